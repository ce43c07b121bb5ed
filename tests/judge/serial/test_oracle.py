import asyncio
import hashlib
import itertools
import random
import uuid
from types import SimpleNamespace

import pytest
from aiohttp import web

import gauntlet
from gauntlet.judge.judgement import judge
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.config import Config
from gauntlet.store.project import Project
from tests.judge.serial.counters import CREATE, Counters, add, racing
from tests.support.plans import plan, step


@pytest.fixture
def run(serve, execute):
    async def against(service, written=None):
        return await execute(await serve(service.handle), written or racing())

    return against


VIEWS = {
    "growing list": lambda row, rows: rows,
    "shuffled list": lambda row, rows: random.sample(rows, len(rows)),
    "newest page": lambda row, rows: {"items": rows[-3:], "has_more": len(rows) > 3, "total": len(rows)},
    "own id as key": lambda row, rows: {row["id"]: row},
    "uuid as key": lambda row, rows: {str(uuid.uuid4()): row},
    "growing map": lambda row, rows: {each["id"]: each for each in rows},
    "map by name": lambda row, rows: {each["name"]: each["n"] for each in rows},
    "random key": lambda row, rows: row | {f"z{uuid.uuid4().hex}z": 1},
    "etag": lambda row, rows: row | {"etag": f'W/"{hashlib.sha256(repr(row).encode()).hexdigest()}"'},
    "colliding urls": lambda row, rows: row | {"url": f"/api/1/rows/{row['id']}/notes/2"},
    "colliding counts": lambda row, rows: row | {"owner": {"id": 2}, "size": 3},
    "slow clock": lambda row, rows: row | {"at": f"2020-01-01T00:00:0{min(len(rows), 5)}Z"},
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(("lock", "verdict"), [("atomic", "held"), ("none", "violated")])
@pytest.mark.trial
async def test_the_form_of_the_read_neither_raises_an_alarm_nor_hides_a_race(run, view, lock, verdict):
    result = await run(Counters(VIEWS[view], lock))

    assert result.verdict == verdict, result.summary


@pytest.mark.trial
@pytest.mark.parametrize(
    "view",
    [
        lambda row, rows: {"nonce": uuid.uuid4().hex},
        lambda row, rows: {"id": row["id"], "digest": uuid.uuid4().hex},
        lambda row, rows: {"results": rows[:3], "next": "?page=2" if len(rows) > 3 else None},
        lambda row, rows: {"results": [each["n"] for each in rows], "next": None},
    ],
    ids=["noise", "noise and an echo", "oldest page", "rows without names"],
)
async def test_an_outcome_that_is_all_masked_is_inconclusive(run, view):
    result = await run(Counters(view, "none"))

    assert result.verdict == "inconclusive"
    assert "the plan is blind" in result.summary


async def test_a_refused_write_beside_a_served_read_is_named(serve, execute):
    async def handle(request):
        return web.json_response({"balance": 0}, status=402 if request.method == "POST" else 200)

    race = {"race": [step("POST", "/pay"), step()]}
    result = await execute(await serve(handle), plan(race, step(), assertions=[{"kind": "serializable"}], rounds=2))

    assert result.verdict == "inconclusive"
    assert "POST /pay gets 402" in result.summary


@pytest.mark.trial
@pytest.mark.parametrize("before", [[], [CREATE | {"extract": {}, "request": {**CREATE["request"], "body": {}}}]])
@pytest.mark.parametrize(("lock", "verdict"), [("atomic", "held"), ("none", "violated")])
async def test_state_that_carries_over_is_compared_by_its_change(run, before, lock, verdict):
    race = {"race": [step("POST", "/1", query={"by": "1"}, copies=2)]}
    written = plan(*before, race, step("GET", "/1"), setup=[CREATE], assertions=[{"kind": "serializable"}])

    result = await run(Counters(lock=lock), written | {"rounds": 5})

    assert result.verdict == verdict, result.summary
    assert result.serial.normalisers == {f"step {len(before) + 2}.n": "change"}


@pytest.mark.parametrize(
    ("status", "rules", "verdict"), [(409, {}, "held"), (400, {}, "violated"), (400, {"aborts": [400]}, "held")]
)
async def test_a_clean_refusal_counts_as_never_sent(run, status, rules, verdict):
    assert (await run(Counters(lock=status), racing(**rules))).verdict == verdict


async def test_many_distinct_racers_may_be_refused(run):
    result = await run(Counters(lock=409), racing(*(add(2**n) for n in range(6))))

    assert result.verdict == "held", result.summary


async def test_ignored_and_noisy_fields_are_masked_and_listed(run):
    service = Counters(lambda row, rows: row | {"nonce": uuid.uuid4().hex, "is_used": row["n"] > 0}, "none")

    result = await run(service, racing(ignore=["n"]))

    assert result.verdict == "held", result.summary
    assert set(result.serial.masked) == {"after.nonce", "n"}
    assert "after.nonce" in result.summary


async def test_racers_bodies_count_only_when_observed(run):
    blind = await run(Counters(lock="none"), racing(after=()))
    observing = await run(Counters(lock="none"), racing(after=(), observe=["n"]))
    correct = await run(Counters(), racing(after=(), observe=["n"]))

    assert (blind.verdict, observing.verdict, correct.verdict) == ("held", "violated", "held")
    assert "Only statuses were compared: add a read" in blind.summary


async def test_a_read_that_shows_nothing_is_not_asked_for_again(run):
    def service(is_fixed):
        taken = set()

        async def handle(request):
            if request.method == "GET":
                return web.json_response({"first_page": ["old"]})
            if request.path in taken:
                return web.Response(status=409)
            if not is_fixed:
                await asyncio.sleep(0.01)
            taken.add(request.path)
            return web.Response(status=201)

        return SimpleNamespace(handle=handle)

    claims = {"race": [step("POST", "/{$unique}", copies=2)]}
    written = plan(claims, step(), assertions=[{"kind": "serializable"}], rounds=2)
    buggy, fixed = await run(service(False), written), await run(service(True), written)

    assert (buggy.verdict, fixed.verdict) == ("violated", "held")
    assert "A list may have it on a later page" in fixed.summary
    assert "add a read" not in fixed.summary


async def test_a_violation_is_confirmed_and_shows_the_nearest_outcome(run):
    held, violated = await run(Counters()), await run(Counters(lock="none"))

    assert (held.serial.orders, held.serial.controls, violated.serial.controls) == (1, 6, 14)
    detail = violated.assertions[0].detail
    assert (detail.expected, detail.actual) == ({"after.n": 2}, {"after.n": 1})


async def test_confirmation_finds_noise_on_which_two_controls_agreed(run):
    workers = itertools.chain("aaaaaaaa", "bb", itertools.cycle("cd"))

    result = await run(Counters(lambda row, rows: row | {"worker": next(workers)}))

    assert (result.verdict, result.serial.masked) == ("held", ["after.worker"])


@pytest.mark.parametrize(("lock", "verdict"), [("atomic", "held"), ("none", "violated")])
async def test_many_orders_are_sampled(run, lock, verdict):
    result = await run(Counters(lock=lock), racing(*(add(2**n) for n in range(5)), rounds=3))

    assert (result.verdict, result.serial.sampled) == (verdict, True)
    assert "sampled" in result.summary


@pytest.mark.trial
@pytest.mark.parametrize(("lock", "verdict"), [("atomic", "held"), ("none", "violated"), (409, "held")])
async def test_lanes_of_several_steps(run, lock, verdict):
    result = await run(Counters(lock=lock), racing({"steps": [add(1), add(2)]}, {"steps": [add(4), add(8)]}))

    assert (result.verdict, result.serial.orders) == (verdict, 6), result.summary


@pytest.mark.parametrize(("expected", "cause", "words"), [(2, "race", "is a race"), (3, "plain_bug", "plain bug")])
async def test_the_summary_tells_a_race_from_a_plain_bug(run, expected, cause, words):
    assertions = [{"kind": "body", "step": "after", "path": "n", "expected": expected}]

    result = await run(Counters(lock="none"), racing() | {"assertions": assertions})

    assert result.assertions[0].cause == cause
    assert words in result.summary


async def test_controls_count_against_the_limits(run, configure):
    configure("limits: {max_requests: 47}")
    with pytest.raises(gauntlet.InputError, match="48 requests"):
        await run(Counters())

    configure("limits: {max_requests: 48}")
    service = Counters(lock="none")
    result = await run(service)

    assert service.requests <= 48
    assert result.verdict == "inconclusive"


@pytest.mark.parametrize("lock", ["atomic", "none", 409])
async def test_the_stored_trace_has_the_controls_and_gets_the_same_verdict(run, project, lock):
    result = await run(Counters(lock=lock))

    with Project(project) as opened:
        trace = opened.executions.trace(result.execution_id)
    judgement = judge(compile_plan(racing(), Config()), trace)

    for control in trace.controls:
        assert len(control.exchanges) == 2 + len(control.schedule) + control.control.looks
    assert len(trace.controls) == result.serial.controls
    assert (judgement.verdict, judgement.rounds.count("held")) == (result.verdict, result.rounds.held)
    assert not judgement.wanted_controls
