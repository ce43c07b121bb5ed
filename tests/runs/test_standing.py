"""Which holdouts and attacks count."""

import itertools

import pytest
from aiohttp import web

from tests.support.loop import BLOCKERS, HELD, RACED, UNDECIDED, VIOLATED, finding, playing
from tests.support.plans import plan, step

RACE, USERS, LOAD = "Of 5 simultaneous writes one succeeds", "Another user gets 403", "Under load all get 200"
SAME = {user: {"Authorization": "Bearer one-and-the-same"} for user in ("alice", "bob")}
NO_ERROR = {"max": 499}
LOGIN = step("POST", session_headers={"Authorization": "Bearer 0123456789"})


def stress(**options):
    return plan({"stress": {"steps": [step()], **options}})


def answered(status, **fields):
    return step(query={"status": str(status)}, **fields)


def as_first(*steps, **fields):
    return plan(*steps, assertions=[{"step_index": 1, "expected": 200}], **fields)


MISSING = {
    "a ping": (RACE, HELD),
    "an inconclusive ping": (RACE, UNDECIDED),
    "lanes that never meet": (RACE, plan({"race": [step(), step(delay_ms=150)]}, rounds=1)),
    "an interleaving": (RACE, plan({"interleave": [step(), step("POST")]})),
    "a race after the assertions": (RACE, as_first(step(), {"race": [step(copies=2)]}, rounds=1)),
    "a race in setup": (RACE, plan(step(), setup=[{"race": [step(copies=2)]}])),
    "a race of pings before it": (
        RACE,
        plan({"race": [step(copies=2)]}, {"race": [step(), step(delay_ms=150)]}, rounds=1),
    ),
    "one racer who is let in": (
        RACE,
        plan({"race": [step("POST"), answered(401, user="bob", copies=3)]}, rounds=2, expect=NO_ERROR),
    ),
    "a mistyped route": (RACE, plan(step("POST"), {"race": [answered(404, copies=2)]}, rounds=1, expect="4xx")),
    "one iteration a round": (RACE, stress(workers=5, iterations=1) | {"rounds": 3}),
    "a stale token": (USERS, plan(step(), answered(401, user="bob"), expect=[401, 403])),
    "a name where others have tokens": (USERS, plan(LOGIN, step(), answered(404, user="mallory"), expect=404)),
    "a load of one worker": (LOAD, stress(workers=1, iterations=30)),
    "one request a round": (LOAD, stress(workers=2, iterations=1) | {"rounds": 20}),
    "one worker": (RACE, stress(workers=1, iterations=30)),
    "one user": (USERS, RACED),
    "one user who logs in": (USERS, plan(LOGIN, step(headers={"X-CSRF-Token": "abcdefgh"}), step())),
    "one user in each round": (USERS, plan(step(user="u{$unique}"), rounds=3)),
    "nobody": (USERS, plan(step(), step(headers={"X-User": None}))),
    "a user who is skipped": (USERS, plan(step(user="bob", when="false"), step())),
    "a user who only cleans up": (USERS, plan(step(), cleanup=[step(user="bob")])),
    "two names with one session": (USERS, plan(LOGIN, LOGIN | {"user": "bob"}, step(), step(user="bob"))),
    "a race for a load": (LOAD, RACED),
    "a load of two": (LOAD, stress(iterations=2)),
}
FITTING = {
    "a race": (RACE, RACED),
    "a read after a race": (RACE, plan({"race": [step("POST", copies=2)]}, step(), rounds=1)),
    "many workers": (RACE, stress(workers=5, iterations=30)),
    "two users": (USERS, plan(step(), step(user="bob"))),
    "an owner in setup": (USERS, plan(step(user="bob"), setup=[step()])),
    "a user for each copy": (USERS, plan({"race": [step(user="u{$copy}", copies=2)]}, rounds=1)),
    "one name with two tokens": (USERS, plan(*(step(headers={"Authorization": f"Bearer {n * 9}"}) for n in "ab"))),
    "keys in the query": (USERS, plan(*(step(query={"api_key": n * 9}) for n in "ab"))),
    "strangers who get 404": (
        RACE,
        plan(step("POST"), {"race": [answered(404, user="bob", copies=2)]}, rounds=1, expect=404),
    ),
    "a race after a removal": (RACE, plan(step("DELETE"), {"race": [answered(404, copies=2)]}, rounds=1, expect=404)),
    "a load": (LOAD, stress(iterations=30)),
}


@pytest.mark.trial
@pytest.mark.parametrize("name", MISSING)
async def test_a_holdout_that_misses_its_blocker_does_not_count_and_can_be_bettered(project, name):
    blocker, missing = MISSING[name]
    async with playing(project, blockers=[blocker]) as loop:
        await loop.attack(RACED)
        holdout = {"blocker_index": 0, "execution_id": await loop.execute(missing)}
        answer = await loop.host.record_holdout_result(**loop.ids, holdout_result=holdout)
        assert (answer["status"], answer["counts"]) == ("ok", False)
        assert "does not count" in answer["warnings"][0]
        assert (await loop.report())["risk_report"]["blockers"] == ["unchecked"]
        assert f"{holdout['execution_id']} does not count" in (await loop.final())["rationale"]
        await loop.holdout(0, next(better for its, better in FITTING.values() if its == blocker))
        assert await loop.outcome() == "pass"
        assert [row["counts"] for row in await loop.host.read_holdout_results(**loop.ids)] == [False, True]


@pytest.mark.parametrize("name", FITTING)
async def test_a_holdout_that_fits_counts(project, name):
    blocker, fitting = FITTING[name]
    async with playing(project, blockers=[blocker]) as loop:
        await loop.attack(RACED)
        assert "does not count" not in str(await loop.holdout(0, fitting))
        assert await loop.outcome() == "pass"


@pytest.mark.parametrize("more", [{}, {"X-Request-Id": "1"}, {"Authorization": "bearer one-and-the-same"}])
async def test_two_names_with_the_same_token_are_one_identity(project, more):
    async with playing(project, blockers=[USERS]) as loop:
        execution = await loop.execute(FITTING["two users"][1], user_headers=SAME | {"bob": SAME["bob"] | more})
        assert "only one identity" in (await loop.cite(blocker_index=0, execution_id=execution))[0]


async def test_a_violated_holdout_always_counts(project):
    async with playing(project, blockers=[RACE]) as loop:
        await loop.attack(RACED)
        assert await loop.holdout(0, VIOLATED) == []
        await loop.holdout(0, RACED)
        assert (await loop.report())["risk_report"]["blockers"] == ["violated"]


async def test_pings_do_not_pass_the_built_in_limit_overrun(project):
    async with playing(project) as loop:
        loop = await loop.new_run(weapons_path="builtin", weapon_ids=["limit_overrun"])
        loop.weapon_id = "limit_overrun"
        assert (await loop.host.get_weapon(**loop.ids))["needs"] == [["race"], ["race"]]
        await loop.attack()
        await loop.hold_all()
        assert await loop.outcome() == "block"
        await loop.hold_all(plan=RACED)
        final = await loop.final()
        assert (final["final_recommendation"], "no attack with a race" in final["rationale"]) == ("conditional", True)
        await loop.attack(RACED)
        assert await loop.outcome() == "pass"


async def test_only_a_mutant_that_was_given_out_in_this_run_is_excused(project):
    async def negated(loop):
        await loop.hold_all()
        await loop.attack(plan(step(query={"parent": "1"})))
        return next(each for each in await loop.host.mutate_plans(**loop.ids) if "negated" in each["name"])

    async with playing(project) as loop:
        mutant = await negated(loop)
        violated = await loop.attack(mutant)
        assert await loop.outcome() == "pass"
        assert violated in str((await loop.report())["risk_report"]["suspicious_patterns"])
        await loop.attack(mutant | {"assertions": VIOLATED["assertions"]})
        assert await loop.outcome() == "conditional"

        loop = await loop.new_run()
        await loop.attack(mutant)
        assert await negated(loop) == mutant
        assert await loop.outcome() == "conditional"


def failing_first():
    statuses = itertools.chain([500], itertools.repeat(200))

    async def handle(request):
        return web.Response(status=next(statuses) if request.path == "/flaky" else 200)

    return handle


@pytest.mark.parametrize("as_an_attack", [False, True])
async def test_trying_a_holdout_until_it_holds_gains_nothing(project, as_an_attack):
    flaky = plan(step(path="/flaky"))
    async with playing(project, failing_first()) as loop:
        await loop.attack()
        await loop.holdout(0)
        if as_an_attack:
            await loop.record(finding(await loop.attack(flaky), "low"))
        else:
            await loop.execute(flaky)
        await loop.holdout(1, flaky | {"name": "again", "rounds": 2})
        assert (await loop.report())["risk_report"]["blockers"] == ["held", "violated"]


async def test_a_pass_names_violations_that_nothing_cites(project):
    async with playing(project) as loop:
        await loop.attack()
        await loop.hold_all()
        stray = await loop.execute(VIOLATED)
        final = await loop.final()
        assert (final["final_recommendation"], stray in final["rationale"]) == ("pass", True)


@pytest.mark.parametrize(("is_buggy", "outcome"), [(False, "pass"), (True, "conditional")])
async def test_a_dismissal_for_a_wrong_token_speaks_only_of_that_token(project, is_buggy, outcome):
    async def notes(request):
        return web.Response(status=200 if is_buggy or "same" in request.headers.get("Authorization", "same") else 403)

    theft, right = plan(step(), step(user="bob"), expect=403), SAME | {"bob": {"Authorization": "Bearer 0123456789"}}
    async with playing(project, notes, blockers=BLOCKERS[:1]) as loop:
        await loop.attack()
        await loop.dismiss(await loop.execute(theft, user_headers=SAME, **loop.ids))
        await loop.execute(theft, user_headers=right, **loop.ids)
        await loop.cite(
            blocker_index=0, execution_id=await loop.execute(HELD if is_buggy else theft, user_headers=right)
        )
        assert await loop.outcome() == outcome


@pytest.mark.parametrize(("port", "outcome"), [(None, "pass"), (1, "conditional")])
async def test_evidence_must_come_from_the_target(project, port, outcome):
    async with playing(project) as loop:
        loop = await loop.new_run(target={"url": f"http://localhost:{port or loop.url.rpartition(':')[2]}"})
        await loop.attack()
        await loop.hold_all()
        final = await loop.final()
        assert (final["final_recommendation"], "the Target is" in final["rationale"]) == (outcome, bool(port))
