"""Nothing that a reader needs is cut or hidden, on a phone or on paper."""

import itertools
import re

import pypdfium2
import pytest
from aiohttp import web

from gauntlet.demo import PLANS, WEAPONS
from gauntlet.engine.summary import describe
from gauntlet.reports.html import executions_page, run_page, scan_page
from gauntlet.reports.html.excerpts import contrast, excerpt, in_full
from gauntlet.runs import attacks
from gauntlet.runs.ledger import Ledger
from gauntlet.store.project import Aim, Project
from tests.support.browser import browser_page
from tests.support.plans import plan, step
from tests.support.scans import scan_of_the_demo

LONG_PATH = "/documents/" + "0b9f6c1e5d0a4a55" * 16
PADDING = "word " * 600
# The text of each element that is clipped, runs off the screen or has a tooltip.
CUT = """() => [...document.querySelectorAll("main *")].filter(each =>
    each.matches("[title], title")
    || each.getBoundingClientRect().right > innerWidth && !each.closest("svg")
    || each instanceof HTMLElement && each.clientWidth && each.scrollWidth > each.clientWidth + 1
).map(each => each.textContent.slice(0, 80))"""
OPEN_ALL = "all => all.forEach(each => each.open = true)"


@pytest.fixture
async def crowded(execute, serve):
    """62 racers with long paths and bodies, then a long answer, and a load."""

    async def handler(request):
        body = {"padding": PADDING, "last": "the end"}
        return web.json_response(body, status=409 if request.path.endswith("accept") else 200)

    racers = [
        step("POST", f"{LONG_PATH}/publish", copies=60, body={"padding": PADDING, "mode": "common"}),
        step("POST", f"{LONG_PATH}/publish", body={"padding": PADDING, "mode": "rare"}),
        step("POST", f"{LONG_PATH}/accept", user="bob"),
    ]
    assertions = [
        {"name": "is short", "kind": "body", "step": "after", "path": "padding", "expected": "short"},
        {"name": "has begun", "kind": "expression", "expr": "steps.after.body.last == 'the start'"},
    ]
    load = {"stress": {"iterations": 50, "steps": [step(path=LONG_PATH)]}}
    written = plan({"race": racers}, step(id="after"), load, rounds=1, assertions=assertions)
    return await execute(await serve(handler), written)


@pytest.fixture
async def pages(crowded, buggy):
    scan = await scan_of_the_demo(buggy)
    with Project() as opened:
        run = Ledger(opened).start(opened.weapons(str(WEAPONS)).choose(["limit_overrun"]))
        await attacks.attack(opened, run.id, Aim(buggy), [PLANS / "double_spend.yaml"])
        return [executions_page(opened, [crowded.execution_id]), run_page(opened, run), scan_page(opened, scan)]


def squeezed(text):
    """Lines break anywhere, and a PDF's text has a mark of its own for a hyphen at a line's end."""
    return "".join(text.split()).replace("\ufffe", "-")


async def test_on_a_phone_a_crowded_race_says_what_raced_and_what_broke(crowded):
    with Project() as opened:
        text = executions_page(opened, [crowded.execution_id])
    async with browser_page(java_script_enabled=False, viewport={"width": 390, "height": 800}) as page:
        await page.set_content(text)
        assert [" ".join(each.split()) for each in await page.locator(".racers li").all_inner_texts()] == [
            f"61 × alice POST {LONG_PATH}/publish, answered 61 × 200",  # noqa: RUF001
            f"bob POST {LONG_PATH}/accept, answered 409",
        ]
        accounts = [describe(each) for each in crowded.assertions]
        assert await page.locator(".account").all_inner_texts() == accounts
        above, _, timeline = (await page.inner_text("article")).partition("Timeline of round")
        assert [above.count(each) for each in accounts] == [1, 1]
        assert PADDING not in above
        wanted = ('"mode": "common"', '"mode": "rare"', f"{LONG_PATH}/accept", "Not drawn: 49 more requests")
        assert [each for each in wanted if each not in timeline] == []
        assert await page.locator(".label", has_text="the same request as").count() == 10
        assert PADDING in await page.locator(".values").first.text_content()
        assert '"last": "the end"' in await page.text_content(".exchanges")


async def test_racers_with_many_different_paths_are_all_counted(execute, serve):
    async def handler(_):
        return web.Response()

    result = await execute(await serve(handler), plan({"race": [step(path="/{$copy}", copies=20)]}, rounds=1))
    with Project() as opened:
        assert "12 other requests, answered 12&nbsp;" in executions_page(opened, [result.execution_id])


@pytest.mark.trial
async def test_no_page_cuts_anything_at_any_width(pages):
    async with browser_page(java_script_enabled=False) as page:
        for text in pages:
            await page.set_content(text)
            await page.locator("details").evaluate_all(OPEN_ALL)
            for width in (390, 700, 1200):
                await page.set_viewport_size({"width": width, "height": 800})
                assert await page.evaluate(CUT) == []


@pytest.mark.trial
async def test_a_pdf_has_the_text_of_every_closed_fold(pages):
    parts = "h3, .account, .label, .key, .y-title, .racers li, summary, pre, td, .folded li"
    async with browser_page(java_script_enabled=False) as page:
        for text in pages:
            await page.set_content(text)
            assert await page.locator("details[open]").count() == 0
            with pypdfium2.PdfDocument(await page.pdf()) as document:
                printed = squeezed("".join(each.get_textpage().get_text_range() for each in document))
            lines = {line for each in await page.locator(parts).all_text_contents() for line in each.splitlines()}
            assert "Reproduce it" in lines
            assert [line[:80] for line in lines if squeezed(line) not in printed] == []


@pytest.mark.trial
async def test_paper_is_light_and_keeps_the_keys_without_backgrounds(pages):
    async with browser_page(java_script_enabled=False, color_scheme="dark") as page:
        await page.set_content(pages[0])
        await page.emulate_media(media="print")
        assert await page.evaluate("getComputedStyle(document.body).color") == "rgb(27, 32, 41)"
        await page.evaluate("document.body.replaceChildren(document.querySelector('.legend'))")
        with pypdfium2.PdfDocument(await page.pdf(print_background=False)) as document:
            pixels = bytes(document[0].render(rev_byteorder=True).buffer)
    assert bytes.fromhex("3d9e63") in pixels  # the green of 2xx


def test_a_long_value_shows_where_it_differs_and_counts_the_rest():
    ours, theirs = "a" * 100 + "X" + "b" * 100, "a" * 100 + "Y" + "b" * 100
    assert excerpt(ours, [ours, theirs], 8) == "[98 characters left out] aaXbbbbb [95 characters left out]"
    assert excerpt(ours, [], 8) == "aaaaaaaa [193 characters left out]"
    assert excerpt({"a": 1}, [{"a": 2}], 8) == '{"a": 1}'
    assert in_full("<" + "a" * 10_005 + ">") == f"<{'a' * 4999} [7 characters left out] {'a' * 4999}>"


def test_only_the_parts_that_differ_are_marked_and_the_rest_is_cut_around_them():
    ours, theirs = (
        {"a": PADDING, "left": left, "name": "same", "state": state, "z": PADDING}
        for left, state in ((140, "open"), (100, "shut"))
    )
    parts = contrast(ours, theirs, 200)
    assert [text for text, differs in parts if differs] == ["140", "open"]
    assert (parts[0][0].count("left out"), parts[-1][0].count("left out")) == (1, 1)
    assert len("".join(text for text, _ in parts)) < 300


async def test_a_page_of_plans_has_its_date_each_broken_order_and_the_answer_that_broke_a_load(execute, serve):
    count = itertools.count()

    async def handler(request):
        return web.json_response({"owner": "mallory" if request.path == "/load" and next(count) == 150 else "alice"})

    load = {"id": "load", "stress": {"iterations": 300, "steps": [step(path="/load")]}}
    check = {"kind": "body", "step": "load", "path": "owner", "expected": {"not": {"contains": "mallory"}}}
    lanes = [{"steps": [step(path=f"/{name}")] * 2} for name in "ab"]
    plans = [plan(load, assertions=[check]), plan({"interleave": lanes}, expect={"min": 400})]
    url = await serve(handler)
    ids = [(await execute(url, one)).execution_id for one in plans]
    with Project() as opened:
        html = executions_page(opened, ids)
    async with browser_page(viewport={"width": 390, "height": 800}) as page:
        await page.set_content(html)
        assert '"owner": "mallory"' in await page.inner_text(".culprit")
        assert await page.locator(".orders li:visible").count() == 6
        accounts = " ".join(await page.locator(".account").all_inner_texts())
        assert re.search(r'expected nothing that contains "mallory".*expected at least 400, got 200', accounts)
        assert re.search(rf"\d{{4}}-\d\d-\d\d .* UTC · {url}", await page.inner_text("header"))
        assert "keep it from" not in await page.inner_text("footer")
