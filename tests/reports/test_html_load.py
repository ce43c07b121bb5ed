"""A stress block over time: what is recorded, and what the page draws."""

import shutil
from pathlib import Path

import pytest
from aiohttp import web

from gauntlet.reports.html import executions_page
from gauntlet.store.project import Project
from tests.support.browser import browser_page
from tests.support.plans import plan, step

STORES = [Path(__file__).parents[1] / "formats" / name / "load.sqlite3" for name in ("v1", "v2", "v3")]


async def worsening(request):
    """Of 400 iterations: 200 x 200, 100 x 429, 97 x 503, 2 that break off and 1 without an answer."""
    number = int(request.query.get("n", 0))
    if number >= 397:
        if number > 397:
            request.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n1")
        request.transport.close()
    return web.Response(status=200 if number < 200 else 429 if number < 300 else 503)


def load(**block):
    return {"id": "load", "stress": {"workers": 2, "steps": [step(path="/?n={$iteration}")], **block}}


def page_of(execution_id):
    with Project() as opened:
        return executions_page(opened, [execution_id])


@pytest.mark.parametrize("processes", [1, 2])
async def test_every_request_is_stored_once_by_its_outcome(execute, serve, processes):
    result = await execute(await serve(worsening), plan(step(), load(iterations=400, processes=processes)))
    with Project() as opened:
        (record,) = opened.executions.trace(result.execution_id).rounds
    (stored,) = record.loads
    history = stored.history
    assert history.outcomes == {"2xx": 200, "4xx": 100, "5xx": 97, "error": 3}
    assert history.outcomes.total() == result.stress[0].requests
    assert history.length_ns - history.tick_ns <= stored.seconds * 1e9 <= history.length_ns
    before, *sample = record.exchanges
    assert before.finished_ns <= stored.started_ns <= min(each.sent_ns for each in sample)
    if processes == 1:
        for each in (each for each in sample if each.ending == "ok"):
            tick = history.ticks[(each.finished_ns - stored.started_ns) // history.tick_ns]
            assert tick.outcomes[f"{each.result[0]}xx"]


async def test_the_columns_read_against_the_axis_add_up_to_the_result(execute, serve):
    result = await execute(await serve(worsening), plan(step(), load(iterations=400)))
    async with browser_page(java_script_enabled=False, viewport={"width": 390, "height": 800}) as page:
        await page.set_content(page_of(result.execution_id))
        rows = await page.locator(".flight .label").all_inner_texts()
        assert [row.partition("?")[0] for row in rows] == ["1. alice GET /", "Load: 400 requests\n400 like alice GET /"]
        assert await page.locator(".flight.load rect.served").count()
        chart = page.locator(".chart").first
        assert await chart.locator(".key").all_inner_texts() == ["2xx: 200", "4xx: 100", "5xx: 97", "error: 3"]
        assert "Requests that ended in each" in await chart.inner_text()
        top = float(await chart.locator(".y-axis span").first.inner_text())
        # Stacked series stand behind each other, so the tallest at each place is the column.
        columns = {}
        for x, height in await chart.locator(".plot rect").evaluate_all(
            "all => all.map(each => [each.x.baseVal.value, each.height.baseVal.value])"
        ):
            columns[x] = max(columns.get(x, 0), round(height * top / 100))
        assert sum(columns.values()) == pytest.approx(400, abs=top / 50)  # a lone request is drawn 1% high
        assert "2 answers broke off" in await page.inner_text(".stress")


async def test_the_totals_are_of_all_rounds_and_the_chart_says_which_it_shows(execute, serve):
    result = await execute(await serve(worsening), plan(load(iterations=30), rounds=3))
    text = page_of(result.execution_id)
    assert "In all 3 rounds: 90 requests" in text
    assert f"The charts are of round {result.witness_round}, with 30 requests." in text
    assert "not recorded over time" not in text


async def test_a_load_that_never_began_has_no_chart(execute, serve):
    result = await execute(await serve(worsening), plan(step(require=201), load(iterations=30)))
    text = page_of(result.execution_id)
    assert "It sent nothing in the round that is shown." in text
    assert 'class="chart"' not in text


@pytest.mark.parametrize("store", STORES, ids=lambda store: store.parent.name)
def test_a_load_of_an_earlier_format_says_what_it_was_and_what_it_lacks(project, store):
    shutil.copy(store, project / ".gauntlet" / "store.sqlite3")
    with Project() as opened, opened.database.reading() as connection:
        (stored,) = connection.execute("SELECT id FROM executions").fetchone()
    text = page_of(stored)
    wanted = ("Load: 40 requests", "its statuses were not recorded over time", "1xx to 4xx: 40")
    assert [each for each in wanted if each not in text] == []
