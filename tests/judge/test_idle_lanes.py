"""A race in which one lane is never served holds only if that lane lost fairly, or must be refused."""

import asyncio
import contextlib
import itertools

import pytest
from aiohttp import web

from tests.support.plans import plan, step


class Claims:
    """A claim is approved or rejected once. Three wrong PINs lock it."""

    def __init__(self, is_fixed=True):
        self._claims, self._ids = {}, itertools.count(1)
        self._turn = asyncio.Lock() if is_fixed else contextlib.nullcontext()

    async def __call__(self, request):
        if request.path == "/claims":
            self._claims[number := str(next(self._ids))] = {"state": "open", "tries": 0}
            return web.json_response({"id": number}, status=201)
        _, _, number, action = request.path.split("/")
        claim = self._claims[number]
        async with self._turn:
            return web.json_response(claim, status=await self._status(claim, action))

    async def _status(self, claim, action):
        if action.isdecimal():
            return int(action)
        if action == "wrong":
            claim["tries"] += 1
            return 403
        if action == "right":
            return 403 if claim["tries"] >= 3 else 200
        if action == "guess":
            return 404 if claim["state"] == "open" else 403
        if action == "read":
            return 200
        if claim["state"] != "open":
            return 422
        await asyncio.sleep(0.01)
        claim["state"] = action
        return 200


def act(action, **fields):
    return step("POST", f"/claims/{{claim}}/{action}", **fields)


SERIALIZABLE = {"kind": "serializable"}
ONE_WINS = {"kind": "count", "step": "it", "where": {"status": "2xx"}, "expected": 1}
EITHER = {"kind": "expression", "expr": "(steps.first.status == 200) != (steps.second.status == 200)"}


@pytest.fixture
def run(execute, serve):
    async def one(lanes, *assertions, is_fixed=True):
        make, read = step("POST", "/claims", extract={"claim": "id"}), step(path="/claims/{claim}/read")
        written = plan(make, {"id": "it", "race": lanes}, read, assertions=list(assertions), rounds=3)
        return await execute(await serve(Claims(is_fixed)), written)

    return one


@pytest.mark.parametrize("assertion", [SERIALIZABLE, ONE_WINS])
@pytest.mark.parametrize(("is_fixed", "verdict"), [(True, "held"), (False, "violated")])
async def test_a_lane_that_always_loses_has_raced(run, assertion, is_fixed, verdict):
    lanes = [act("approve"), {"steps": [act("reject")], "delay_ms": 3}]
    result = await run(lanes, assertion, is_fixed=is_fixed)
    assert (result.verdict, result.warnings) == (verdict, [])


@pytest.mark.parametrize("assertion", [SERIALIZABLE, ONE_WINS, EITHER])
@pytest.mark.parametrize("status", [401, 404, 422])
async def test_a_lane_that_is_refused_even_alone_has_not(run, assertion, status):
    result = await run([act("approve", id="first"), act(status, id="second")], assertion, is_fixed=False)
    assert result.verdict == "inconclusive"
    assert f"/{status} always gets {status}, even when it goes first and alone" in result.summary


@pytest.mark.parametrize(
    ("assertion", "verdict"),
    [
        ({"step": "thief", "expected": 403}, "held"),
        ({"step": "thief", "expected": "4xx"}, "held"),
        ({"kind": "expression", "expr": "steps.thief.status >= 400"}, "held"),
        ({"kind": "count", "step": "it", "where": {"status": 403}, "expected": 1}, "held"),
        ({"step": "it", "expected": [200, 403]}, "inconclusive"),
        ({"step": "thief", "expected": {"not": "5xx"}}, "inconclusive"),
    ],
)
async def test_a_refusal_that_the_plan_demands_is_evidence(run, assertion, verdict):
    assert (await run([act("approve"), act(403, id="thief")], SERIALIZABLE, assertion)).verdict == verdict


async def test_so_is_one_that_it_requires(run):
    assert (await run([act("approve"), act(403, require=403)], SERIALIZABLE)).verdict == "held"


@pytest.mark.parametrize("lanes", [[act("right"), act("wrong", copies=3)], [act("approve"), act("guess")]])
async def test_a_refused_lane_has_raced_if_the_order_decides_some_answer(run, lanes):
    result = await run(lanes, SERIALIZABLE)
    assert (result.verdict, result.warnings) == ("held", [])


async def test_where_others_still_race_it_is_a_warning(run):
    result = await run([act("approve", copies=2), act(404)], ONE_WINS)
    assert result.verdict == "held"
    assert "so only the other lanes raced" in result.warnings[0]


@pytest.mark.parametrize(
    ("status", "verdict", "warnings"), [(409, "held", 0), (404, "held", 1), (405, "inconclusive", 0)]
)
async def test_state_that_cannot_be_made_again_gets_no_control(execute, serve, status, verdict, warnings):
    sent = []

    async def service(request):
        sent.append(request.path)
        return web.Response(status=int(request.path[1:]))

    race = {"id": "it", "race": [step("POST", "/200"), step("POST", f"/{status}")]}
    result = await execute(await serve(service), plan(race, assertions=[ONE_WINS]))
    assert (result.verdict, len(result.warnings), len(sent)) == (verdict, warnings, 2)


@pytest.mark.parametrize(
    ("status", "is_a_stranger", "verdict"),
    [
        (403, True, "held"),
        (404, True, "held"),
        (404, False, "inconclusive"),
        (401, True, "inconclusive"),
        (422, True, "inconclusive"),
    ],
)
async def test_only_a_stranger_may_always_be_denied_access(run, status, is_a_stranger, verdict):
    assert (await run([act("approve"), act(status, stranger=is_a_stranger)], SERIALIZABLE)).verdict == verdict


async def test_a_stranger_who_is_let_in_still_races(run):
    result = await run([act("approve"), act("reject", stranger=True)], SERIALIZABLE, is_fixed=False)
    assert result.verdict == "violated"
