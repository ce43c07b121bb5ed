"""Every tab and every reload show what the server holds."""

import asyncio
import json
import re

import aiohttp
import pytest
from yarl import URL

from gauntlet.chaos.pipeline.workspace import Workspace
from tests.chaos.dashboard.driving import PATIENCE_MS, another_tab, counts, expect, press, reads, shows, switch

pytestmark = pytest.mark.trial

PHASES = ("load", "route", "run", "chaos", "audit")
# What a person could scroll sideways, or would find cut off at the right.
TOO_WIDE = """() => [...document.querySelectorAll("html, header, main, section, .stream, .markdown")]
    .filter((each) => each.scrollWidth > each.clientWidth + 1).map((each) => each.id || each.tagName)"""


async def ordered(address, **order):
    async with aiohttp.request("POST", URL(address).with_path("/order", keep_query=True), json=order) as response:
        return response.status, await response.text()


async def logged(address, kind):
    url = URL(address).with_path("/audit.json", keep_query=True).update_query(kind=kind)
    async with aiohttp.request("GET", url) as response:
        return await response.json()


async def test_single_agent_and_repeat_are_the_same_in_every_tab(address, visit):
    page = await visit(f"{address}#run")
    await page.check("#single")
    await page.check("#repeat")
    await press(page, "Run the pipeline")
    await shows(page, "#graph .working", "Single agent")
    await page.reload()
    other = await another_tab(page)
    for tab in (page, other):
        await counts(tab, "#controls :checked", 2)
    await other.uncheck("#single")
    await expect(page.locator("#single")).not_to_be_checked(timeout=PATIENCE_MS)
    await shows(page, "#graph .working", "Single agent")
    await press(page, "Approve")
    await shows(page, "#graph .working", "Approval gate")


async def test_unticking_repeat_ends_the_runs(address, visit):
    page = await visit(f"{address}#run")
    assert await ordered(address, action="run", single=False, repeat=True) == (204, "")
    await counts(page, "#repeat:checked", 1)
    await page.uncheck("#repeat")
    await press(page, "Approve")
    await counts(page, "#stop:disabled", 1)
    assert [event["state"] for event in await logged(address, "pipeline")] == ["started", "booked"]


async def test_a_spoiled_run_stays_broken_until_a_clean_one(address, visit):
    page = await visit(f"{address}#chaos")
    await switch(page, "state rot fault", True)
    await press(page, "Run the pipeline")
    await shows(page, ".question .caution", "stale data")
    await press(page, "All faults off")
    await counts(page, ".armed", 0)
    await page.reload()
    await shows(page, "#health", "Broken: stale data")
    await press(page, "Reject")
    await reads(page, "#health", "Healthy")
    await shows(page, ".question", "48,200 orders")
    await counts(page, ".caution", 0)


async def test_health_is_idle_once_its_cause_is_gone(address, visit):
    page = await visit(f"{address}#chaos")
    await switch(page, "duplicate call fault", True)
    await switch(page, "duplicate call guard", True)
    await press(page, "Run the pipeline")
    await press(page, "Approve")
    await shows(page, "#log > :first-child", ": booked")
    await reads(page, "#health", "A guard is holding")
    await switch(page, "duplicate call guard", False)
    await reads(page, "#health", "Idle")

    await press(page, "Run the pipeline")
    await counts(page, ".question", 1)
    await press(page, "Stop")
    await shows(page, "#graph .stopped", "Approval gate")
    await reads(page, "#health", "Idle")


async def test_the_gauge_counts_equal_calls_that_reached_no_server(address, visit):
    page = await visit(f"{address}#chaos")
    await switch(page, "retry storm fault", True)
    await press(page, "Run the pipeline")
    await shows(page, "#log > :first-child", ": failed")
    await reads(page, "#loop strong", "LOOP \N{MULTIPLICATION SIGN}9")


async def test_switches_work_with_many_tabs_open(watching, visit):
    async with watching() as (_, address):
        first = await visit(f"{address}#chaos")
        tabs = [first, *[await another_tab(first) for _ in range(7)]]
        await switch(tabs[-1], "tool loop fault", True)
        for tab in tabs:
            await counts(tab, "#card-tool_loop.armed", 1)


async def test_an_order_given_twice_counts_once(address, visit, tmp_path):
    page = await visit(f"{address}#run")
    answers = []
    page.on("response", lambda response: answers.append(response.status))
    await page.get_by_role("button", name="Run the pipeline").dblclick()
    await counts(page, ".question", 1)
    assert await ordered(address, action="run", single=False, repeat=False) == (204, "")
    assert await ordered(address, action="run", single=True, repeat=False) == (400, "The pipeline is already running.")
    await page.get_by_role("button", name="Approve").dblclick()
    await shows(page, "#log > :first-child", ": booked")
    assert answers == [204, 204]
    await expect(page.locator("#problem")).to_be_hidden()

    [decision] = await logged(address, "decision")
    again = {"action": "decide", "id": decision["id"]}
    assert await ordered(address, **again, approved=True) == (204, "")
    assert await ordered(address, **again, approved=False) == (400, "That question was already approved.")
    assert len(Workspace(tmp_path).events()) == 1


async def test_a_click_that_was_meant_for_a_question_that_went_decides_no_other(watching, visit):
    async with watching() as (gateway, address):
        page = await visit(f"{address}#run")
        await page.clock.install(time=0)
        await page.clock.pause_at(60)
        gateway.switch("guard", "skip_approval", True)
        writes = [
            {"name": "shop_write", "arguments": {"amount": each}, "_meta": {"progressToken": 1}} for each in (1, 9)
        ]
        small, big = (asyncio.ensure_future(gateway.call_tool(each)) for each in writes)
        await counts(page, ".question", 2)
        small.cancel()
        await counts(page, ".question", 1)
        await page.get_by_role("button", name="Approve").click(force=True)
        await page.clock.resume()
        await press(page, "Reject")
        assert (await big)["result"]["isError"]


async def test_an_unknown_hash_shows_the_first_phase(watching, visit):
    async with watching() as (_, address):
        for unknown in ("nonsense", "ru", "run chaos"):
            page = await visit(f"{address}#{unknown}")
            await expect(page.locator("#servers .ready")).to_be_visible(timeout=PATIENCE_MS)
            await counts(page, "section:visible", 1)
            await reads(page, "[aria-current=true]", "1 Load")


async def test_no_phase_scrolls_sideways(address, visit):
    page = await visit(f"{address}#chaos")
    await switch(page, "state rot fault", True)
    await press(page, "Run the pipeline")
    await counts(page, ".question", 1)
    await press(page, "5 Audit")
    await shows(page, "#rows", "stale data")
    for width in (390, 700, 920, 1280):
        await page.set_viewport_size({"width": width, "height": 800})
        for phase in PHASES:
            await page.click(f"[data-phase={phase}]")
            await counts(page, f"body.{phase}", 1)
            assert await page.evaluate(TOO_WIDE) == [], (width, phase)


async def test_the_page_says_when_the_gateway_has_stopped(watching, visit):
    async with watching() as (_, address):
        page = await visit(f"{address}#chaos")
        await counts(page, ".card", 8)
    await shows(page, "#problem", "The gateway has stopped")


async def test_a_script_can_follow_the_events(address):
    await ordered(address, action="run", single=True, repeat=False)
    events = []
    async with aiohttp.request("GET", URL(address).with_path("/events", keep_query=True)) as response:
        async for line in response.content:
            if found := re.match(rb"data: (.+)", line):
                update = json.loads(found[1])
                events += update["events"]
                if update["state"]["waiting"]:
                    break
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert update["state"]["pipeline"]["agents"] == ["Single agent"]
    assert "\n- " in update["state"]["waiting"][0]["memo"]
