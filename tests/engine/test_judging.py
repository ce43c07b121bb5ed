"""Judging never stalls sending, ends with the call's time, and is not lost when the call is cancelled."""

import asyncio
import os
import threading

import pytest
from aiohttp import web

import gauntlet
from gauntlet.drone import offload
from gauntlet.engine import judging
from gauntlet.engine.stress import observers
from gauntlet.store.project import Project
from tests.support.loop import playing
from tests.support.plans import plan, step
from tests.support.waiting import until

ROWS = list(range(1500))
# Each takes minutes on the rows, although the answer is small.
ENDLESS = [
    {
        "kind": "expression",
        "expr": "steps.it.all(r, r.body.rows.all(a, r.body.rows.all(b, r.body.rows.all(c, a + b + c >= 0))))",
    },
    {"kind": "body", "step": "it", "path": "$.rows[?count($.rows[?count($.rows[*]) > 0]) > 0]", "expected": {"min": 0}},
]
# Had the slow work run on the loop, one of these requests would have waited for all of it.
TIMED = plan(
    {"stress": {"steps": [step(path="/wait")], "workers": 2, "duration_s": 1}},
    assertions=[{"kind": "latency", "percentile": 100, "expected": {"max": 900}}],
)


async def rows(request):
    if request.path == "/wait":
        await asyncio.sleep(0.005)
    padding = "x" * int(request.query.get("pad", 0))
    return web.json_response({"rows": ROWS, "n": int(request.query.get("n", 0)), "pad": padding})


@pytest.mark.parametrize("assertion", ENDLESS, ids=["expression", "query"])
@pytest.mark.parametrize("under_load", [False, True])
@pytest.mark.trial
async def test_an_endless_judgement_breaks_no_other_plan_and_ends_in_time(serve, configure, assertion, under_load):
    configure("limits: {max_seconds: 2}")
    subject = {"stress": {"steps": [step()], "iterations": 2}} if under_load else {"race": [step(copies=2)]}
    slow = plan(subject | {"id": "it"}, assertions=[assertion, {"step": "it", "expected": 200}])
    judged, beside = await gauntlet.execute_plans(await serve(rows), [slow, TIMED])
    assert beside.verdict == "held", beside.summary
    assert (judged.verdict, judged.cut_short, judged.assertions[0].verdict) == ("inconclusive", True, "inconclusive")
    assert "max_seconds" in judged.summary


async def test_a_violation_survives_an_assertion_that_runs_out_of_time(execute, serve, configure, monkeypatch):
    monkeypatch.setattr("gauntlet.engine.runner._LEAST_SECONDS_TO_JUDGE", 0)
    configure("limits: {max_seconds: 1}")
    result = await execute(
        await serve(rows), plan({"id": "it", "race": [step(copies=2)]}, assertions=[ENDLESS[0], {"expected": 404}])
    )
    assert [each.verdict for each in result.assertions] == ["inconclusive", "violated"]


@pytest.fixture
def jobs(monkeypatch):
    """The names of the functions that went to a child."""
    names = []

    async def noting(function, *arguments):
        names.append(function.__name__)
        return await offload.in_child(function, *arguments)

    for module in (judging, observers):
        monkeypatch.setattr(module, "in_child", noting)
    return names


@pytest.mark.parametrize(("pad", "moved"), [(0, []), (600_000, ["_decide"])])
async def test_a_trace_is_moved_by_its_bytes(execute, serve, jobs, monkeypatch, pad, moved):
    monkeypatch.setattr(judging, "_MOST_SECONDS_IN_PLACE", 60)
    monkeypatch.setattr(judging, "_MOST_BYTES_IN_A_THREAD", 0)
    written = plan(step(query={"pad": pad}), assertions=[{"kind": "body", "path": "n", "expected": 1}])
    result = await execute(await serve(rows), written, {"alice": {"Authorization": "Bearer a-long-secret"}})
    assert (result.verdict, result.assertions[0].detail.actual, jobs) == ("violated", 0, moved)
    assert "a-long-secret" not in result.model_dump_json()


async def test_large_answers_under_load_are_judged_elsewhere_and_a_bad_one_is_kept(execute, serve, jobs):
    load = {"stress": {"steps": [step(query={"pad": 150_000, "n": "{$iteration}"})], "iterations": 40}}
    assertions = [{"kind": "body", "path": "n", "expected": {"not": 31}}, {"kind": "distinct", "path": "n"}]
    result = await execute(await serve(rows), plan(load, assertions=assertions))
    assert [each.verdict for each in result.assertions] == ["violated", "held"]
    assert 31 in [each["copy"] for each in result.steps]
    assert "_observe_all" in jobs


@pytest.mark.trial
@pytest.mark.parametrize("cause", ["another plan", "cancellation"])
async def test_a_judgement_in_a_thread_gives_way(execute, serve, jobs, project, cause):
    url = await serve(rows)
    written = plan({"id": "it", "race": [step(copies=2)]}, assertions=[ENDLESS[0], {"expected": 404}])
    slow = asyncio.ensure_future(execute(url, written))
    await until(lambda: judging._in_threads, slow)
    if cause == "another plan":
        assert (await execute(url, plan(step()))).verdict == "held"
        assert jobs == ["_decide"]
    slow.cancel()
    await asyncio.wait([slow])
    assert [each["verdict"] for each in stored(project) if each["cut_short"]] == ["violated"]


async def test_where_no_child_can_start_a_thread_does_the_work(monkeypatch):
    def refuse():
        raise OSError("no more processes")

    monkeypatch.setattr(offload, "_take_child", refuse)
    assert await offload.in_child(threading.get_ident) != threading.get_ident()


def stored(project):
    with Project(project) as opened, opened.database.reading() as connection:
        return [
            opened.executions.result(each) for (each,) in connection.execute("SELECT id FROM executions").fetchall()
        ]


class Hangs:
    """Answers /bad with a 500, and hangs from the fifth request on."""

    def __init__(self):
        self.requests, self.hanging = 0, asyncio.Event()

    async def handle(self, request):
        self.requests += request.path != "/"
        if self.requests >= 5 and request.path != "/":
            self.hanging.set()
            await asyncio.Future()
        return web.Response(status=500 if request.path == "/bad" else 200)

    async def cancel_when_hanging(self, call):
        task = asyncio.ensure_future(call)
        await until(self.hanging.is_set, task)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()


def endless(path, processes=None):
    load = {"stress": {"steps": [step(path=path)], "workers": 2, "duration_s": 100, "processes": processes}}
    return plan(load) if processes else plan(step(path=path), rounds=100)


@pytest.mark.parametrize("processes", [None, 1, 2])
@pytest.mark.parametrize(("path", "verdict"), [("/bad", "violated"), ("/good", "inconclusive")])
async def test_what_a_cancelled_call_had_is_stored(execute, serve, project, processes, path, verdict):
    service = Hangs()
    url = await serve(service.handle)
    task = asyncio.ensure_future(execute(url, endless(path, processes)))
    await until(lambda: not processes or service.requests >= 6, task)  # each worker has had its last answer
    await service.cancel_when_hanging(task)
    (result,) = stored(project)
    assert (result["verdict"], result["cut_short"]) == (verdict, True)
    assert "cancelled" in result["summary"]


async def test_a_clearance_asked_for_at_once_has_the_cancelled_attack(project):
    service = Hangs()
    async with playing(project, service.handle) as loop:
        await loop.attack()
        await loop.hold_all()
        assert await loop.outcome() == "pass"
        await service.cancel_when_hanging(loop.attack(endless("/bad") | {"cleanup": [{"wait_ms": 200}]}))
        assert await loop.outcome() == "conditional"


@pytest.mark.trial
@pytest.mark.parametrize("under_load", [False, True])
async def test_an_endless_extraction_breaks_no_other_plan_and_ends_in_time(serve, configure, under_load):
    configure("limits: {max_seconds: 2}")
    taking = step(extract={"x": ENDLESS[1]["path"]})
    slow = plan({"stress": {"steps": [taking], "iterations": 2}} if under_load else taking)
    stuck, beside = await gauntlet.execute_plans(await serve(rows), [slow, TIMED])
    assert (stuck.verdict, stuck.cut_short, beside.verdict) == ("inconclusive", True, "held")


async def test_a_value_is_extracted_from_a_large_body(execute, serve):
    steps = step(query={"pad": 300_000, "n": 7}, extract={"n": "n", "none": "absent"}), step(query={"n": "{n}"})
    result = await execute(await serve(rows), plan(*steps))
    assert (result.steps[0]["extracted"], result.steps[1]["response"]["body"]["n"]) == ({"n": 7, "none": None}, 7)


async def test_a_child_is_kept_however_long_it_took_to_start(monkeypatch):
    offload._end_the_idle()
    monkeypatch.setattr(offload, "_LONGEST_JOB_TO_KEEP_SECONDS", 0.02)
    assert await offload.in_child(os.getpid) == await offload.in_child(os.getpid)
