import json
import re
from pathlib import Path

import aiohttp
import pytest
from yarl import URL

from tests.chaos.dashboard.driving import counts, expect, press, reads, shows

MANUAL = Path(__file__).parents[3] / "docs/chaos.md"


async def fetched(address, path, **query):
    async with aiohttp.request("GET", URL(address).with_path(path, keep_query=True).update_query(query)) as response:
        return json.loads(await response.text(), parse_constant=pytest.fail)


async def column(page, name):
    return await page.locator(f"#rows [data-column='{name}']").all_text_contents()


async def exported(page):
    async with page.expect_download() as download:
        await page.click("#export")
    return json.loads(Path(await (await download.value).path()).read_text())


async def duplicate_a_write(gateway):
    gateway.switch("fault", "duplicate_call", True)
    for _ in range(2):
        await gateway.call_tool({"name": "shop_write", "arguments": {"amount": 12}})
    gateway.switch("fault", "duplicate_call", False)
    await gateway.call_tool({"name": "shop_read", "arguments": {}})


@pytest.mark.trial
async def test_a_search_finds_what_the_rows_show(watching, visit):
    async with watching() as (gateway, address):
        await duplicate_a_write(gateway)
        page = await visit(f"{address}#audit")
        about_the_fault = ["switch", "call", "damage", "call", "fault", "switch"]
        for text, kinds in [
            ("duplicate call", about_the_fault),
            ("Fault ON", ["switch"]),
            ("guard", []),
            ("duplicate_call", about_the_fault),
            ('"executed":true', ["call"] * 3),
        ]:
            await page.fill("#text", text)
            await reads(page, "#count", f"{len(kinds)} records")
            assert await column(page, "Kind") == kinds
            assert [event["kind"] for event in reversed(await exported(page))] == kinds


@pytest.mark.trial
async def test_every_kind_is_offered_and_a_row_names_its_mode(watching, visit):
    table = MANUAL.read_text().partition("| Kind |")[2].partition("\n\n")[0]
    documented = set(re.findall(r"`(\w+)`", " ".join(re.findall(r"(?m)^\| ([^|]+)", table))))
    async with watching() as (gateway, address):
        await duplicate_a_write(gateway)
        gateway.audit.write("of_a_later_version")
        page = await visit(f"{address}#audit")
        await shows(page, "#kind", "of a later version")
        offered = await page.eval_on_selector_all("#kind option", "(all) => all.map((each) => each.value)")
        assert set(offered) >= documented >= {"start", "approval_wanted", "approval_lapsed"}
        await page.select_option("#mode", "duplicate_call")
        await reads(page, "#count", "5 records")
        assert sorted(await column(page, "Mode")) == [*["duplicate call"] * 4, "duplicate call fault"]


@pytest.mark.trial
@pytest.mark.parametrize("is_kept", [True, False])
async def test_every_row_can_be_reached_and_the_export_equals_the_table(watching, visit, tmp_path, is_kept):
    audit, wanted = tmp_path / "audit.jsonl" if is_kept else None, []

    def fill(gateway, name, times):
        for number in range(times):
            gateway.audit.write("warning", detail=f"{name} {number}")
            wanted.append(f"{name} {number}")
            for _ in range(5):
                gateway.audit.write("listed")

    if is_kept:
        async with watching(audit) as (gateway, _):
            fill(gateway, "earlier", 14)
    async with watching(audit) as (gateway, address):
        fill(gateway, "later", 450 - len(wanted))
        page = await visit(f"{address}#audit")
        await page.select_option("#kind", "warning")
        await reads(page, "#count", "the latest 200 of 450")
        seen = await column(page, "Outcome")
        for count in ("201 to 400 of 450", "401 to 450 of 450"):
            await press(page, "Older")
            await reads(page, "#count", count)
            seen += await column(page, "Outcome")
        await counts(page, "#older:disabled", 1)
        assert seen[::-1] == [event["detail"] for event in await exported(page)] == wanted

        for count in ("201 to 400 of 450", "the latest 200 of 450"):
            await press(page, "Newer")
            await reads(page, "#count", count)
        gateway.audit.write("warning", detail="just now")
        await shows(page, "#rows > :first-child", "just now")


@pytest.mark.trial
async def test_a_reload_keeps_the_filters(watching, visit):
    async with watching() as (gateway, address):
        await duplicate_a_write(gateway)
        page = await visit(f"{address}#audit")
        await page.select_option("#kind", "switch")
        await page.select_option("#mode", "duplicate_call")
        await page.fill("#text", "fault off")
        await press(page, "3 Run")
        await page.reload()
        await press(page, "5 Audit")
        await reads(page, "#count", "1 records")
        for selector, value in [("#kind", "switch"), ("#mode", "duplicate_call"), ("#text", "fault off")]:
            await expect(page.locator(selector)).to_have_value(value)


async def test_the_text_query_of_the_export_reads_the_json(watching):
    async with watching() as (gateway, address):
        await duplicate_a_write(gateway)
        found = await fetched(address, "/audit.json", kind="call", mode="duplicate_call", text=gateway.run_id.upper())
        assert found == [event for event in gateway.audit.recent if event.get("fired")] != []


async def test_odd_lines_in_the_file_hide_no_others(watching, tmp_path):
    audit = tmp_path / "audit.jsonl"
    odd = [
        {"kind": "call", "fired": 7, "flags": [], "input": float("nan")},
        {"kind": "guard", "detail": "\ud83d\0 end"},
    ]
    long = {"kind": "answered", "output": "x" * 600_000 + " end"}
    audit.write_text("\n".join([*map(json.dumps, [*odd, long, {"kind": []}, []]), '{"kind":"torn']))
    async with watching(audit) as (gateway, address):
        kinds = [event["kind"] for event in await fetched(address, "/audit.json")]
        assert kinds[:4] == ["call", "guard", "answered", "start"]
        assert (await fetched(address, "/rows", search=" end", before="x"))["count"] == "2 records"

        audit.write_text("")
        gateway.audit.write("listed")
        assert [event["kind"] for event in await fetched(address, "/audit.json")] == ["listed"]


async def test_a_log_that_cannot_be_read_back_still_fills_the_table(watching):
    async with watching(Path("/dev/null")) as (_, address):
        assert (await fetched(address, "/rows", kind="start"))["count"] == "1 records"
