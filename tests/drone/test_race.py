import asyncio

import pytest
from aiohttp import web

from tests.support.plans import plan, step


async def test_copies_know_their_number_and_user(execute, service):
    lanes = [step(path="/{$user}/{$copy}", copies=2), step(path="/{$user}/{$copy}", user="bob")]
    await execute(service.url, plan({"race": lanes}, rounds=1))
    assert sorted(service.paths) == ["/alice/0", "/alice/1", "/bob/0"]


async def test_lanes_set_up_first_keep_their_own_values_and_the_first_supplies_them(execute, serve):
    paths = []

    async def handler(request):
        paths.append(request.path)
        return web.json_response({} if request.path == "/new/0" else {"id": request.path[-1]})

    def lane(number):
        return {"steps": [step(path=f"/new/{number}", extract={"id": "id"}), step(path="/use/{id}", barrier=True)]}

    empty = {"steps": [step(path="/new/0", extract={"id": "id"}), step(path="/use/none", barrier=True)]}
    await execute(await serve(handler), plan({"race": [empty, lane(1), lane(2)]}, step(path="/end/{id}"), rounds=1))
    assert sorted(paths[:3]) == ["/new/0", "/new/1", "/new/2"]
    assert sorted(paths[3:6]) == ["/use/1", "/use/2", "/use/none"]
    assert paths[6:] == ["/end/1"]


async def test_nothing_races_if_one_lane_cannot_be_rendered(execute, service):
    lanes = [step(path="/fine"), step(path="/{id}")]
    result = await execute(service.url, plan(step(extract={"id": "id"}), {"race": lanes}, rounds=1))
    assert (result.verdict, service.paths, len(result.steps)) == ("inconclusive", ["/"], 1)


@pytest.mark.parametrize("sync", ["auto", "none"])
@pytest.mark.parametrize("delay_ms", [30, 80], ids=["staged", "not staged"])
async def test_a_delayed_lane_goes_last(execute, service, sync, delay_ms):
    lanes = [step(path="/late", delay_ms=delay_ms), step(path="/early")]
    result = await execute(service.url, plan({"race": lanes, "sync": sync}, rounds=1))
    assert result.verdict == "held"
    assert result.steps[0]["sent_ns"] > result.steps[1]["sent_ns"]


async def test_each_round_takes_the_next_stagger(execute, service):
    lanes = [step(path="/a", delay_ms=20), step(path="/b")]
    await execute(service.url, plan({"race": lanes, "stagger_ms": [0, 45]}, rounds=3))
    assert service.paths == ["/b", "/a", "/a", "/b", "/b", "/a"]


async def test_the_trace_is_in_plan_order_whatever_finished_first(execute, serve):
    turns = [asyncio.Event() for _ in range(3)]

    async def backwards(request):
        _, kind, copy = request.path.split("/")
        if kind == "first" and copy != "2":
            await turns[int(copy) + 1].wait()
        if kind == "second":
            turns[int(copy)].set()
        return web.Response()

    lane = {"steps": [step(path="/first/{$copy}"), step(path="/second/{$copy}")], "copies": 3}
    result = await execute(await serve(backwards), plan({"race": [lane]}, rounds=1))
    paths = [each["request"]["path"] for each in result.steps]
    assert paths == [f"/{kind}/{copy}" for copy in range(3) for kind in ("first", "second")]
    assert result.steps[4]["finished_ns"] < result.steps[2]["finished_ns"] < result.steps[0]["finished_ns"]
