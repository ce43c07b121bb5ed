import asyncio
import contextlib

import pytest
import yaml
from aiohttp import web

from gauntlet.demo import PLANS
from gauntlet.engine import shrink
from gauntlet.plan.reduction import reductions
from tests.support.loop import Loop, finding, write_weapon
from tests.support.mcp_client import Refused, in_memory
from tests.support.plans import plan, step

WALLET, TASK = "/wallets/{wallet}", "/tasks/{task}"
NEW_TASK = step("POST", "/tasks", body={"title": "t{$unique}", "notes": "old"}, extract={"task": "id"})
NEW_WALLET = step("POST", "/wallets", body={"balance": 100}, extract={"wallet": "id"})
NEW_THING = step("POST", "/things", extract={"thing": "id"})
OVERWRITE = step("PUT", TASK, "bob", body={"title": "mine"})
PAID = {"kind": "count", "step": "racers", "where": {"status": 200}}


@pytest.fixture
def found(project):
    """`async with found(url, plan) as shrink_it` records the plan's violation as a finding."""

    @contextlib.asynccontextmanager
    async def record(url, written):
        write_weapon(project)
        async with in_memory(project) as host:
            loop = await Loop(host, url).new_run()
            await loop.record(finding(await loop.attack(written)))
            yield lambda url=url, seconds=60: host.shrink_finding(**loop.ids, finding_index=0, url=url, seconds=seconds)

    return record


@pytest.fixture
def shrunk(found, execute, buggy, twin):
    """Shrinks a plan, and checks that what is left still tells the buggy service from its twin."""

    async def run(written):
        async with found(buggy, written) as shrink_it:
            answer = await shrink_it()
        assert [(await execute(url, answer["plan"])).verdict for url in (buggy, twin)] == ["violated", "held"]
        return answer

    return run


def padded(assertion):
    return plan(
        step(path="/tasks", user="carol"),
        NEW_TASK,
        NEW_WALLET,
        step(path=WALLET),
        step("PATCH", TASK, body={"notes": "new"}),
        step("POST", "/projects", body={"name": "p{$unique}"}),
        step(path=TASK),
        {"id": "racers", "race": [step("POST", f"{WALLET}/withdraw", body={"amount": 60}, copies=20)]},
        step(path=WALLET),
        step(path=f"{TASK}/history"),
        step("DELETE", TASK),
        step(path=TASK),
        assertions=[assertion],
        rounds=3,
    )


def paths(steps):
    return [each["request"]["path"] for each in steps]


@pytest.mark.parametrize(
    "assertion",
    [PAID | {"expected": {"max": 1}}, PAID | {"expected": 1}, {"kind": "serializable"}],
    ids=["at most one", "exactly one", "serializable"],
)
@pytest.mark.trial
async def test_a_padded_race_shrinks_to_its_set_up_and_two_racers(shrunk, assertion):
    answer = await shrunk(padded(assertion))
    assert (answer["before"]["steps"], answer["before"]["racers"]) == (12, 20)
    assert answer["after"] == {"steps": 2, "racers": 2, "requests_a_round": 3}
    assert answer["minimal"]


async def test_body_fields_go_unless_the_assertion_needs_them(shrunk):
    answer = await shrunk(yaml.safe_load((PLANS / "double_patch.yaml").read_text()) | {"rounds": 5})
    create, race, _ = answer["plan"]["steps"]
    assert list(create["request"]["body"]) == ["title"]
    assert [list(lane["request"]["body"]) for lane in race["race"]] == [["title"], ["notes"]]


async def test_a_plain_bug_keeps_the_steps_that_make_it_wrong(shrunk):
    share, revoke = step("POST", f"{TASK}/shares", body={"user": "bob"}), step("DELETE", f"{TASK}/shares/bob")
    steps = NEW_WALLET, NEW_TASK, share, step(path="/tasks"), revoke, step(path=WALLET), OVERWRITE
    answer = await shrunk(plan(*steps, expect=403))
    assert paths(answer["plan"]["steps"]) == paths([NEW_TASK, share, revoke, OVERWRITE])


async def test_an_interleaving_loses_only_its_padding(shrunk):
    lean, written = (yaml.safe_load((PLANS / "publish_after_transfer.yaml").read_text()) for _ in range(2))
    lanes = written["steps"][1]["interleave"]
    lanes[0]["steps"].insert(1, step(path="/tasks"))
    lanes.append(step(path="/projects", user="carol"))
    written["steps"].insert(0, NEW_TASK)
    assert (await shrunk(written))["plan"]["steps"] == lean["steps"]


NEW_KEY = step("POST", "/things/{thing}/keys", extract={"key": "id"})
FOUR_USES = {"id": "racers", "race": [step("POST", "/things/{thing}", copies=4)]}
ALL_NEEDED = {
    "a one-time link": plan(NEW_THING, step(path="/links/{thing}"), step(path="/links/{thing}"), expect=410),
    "a revoked key": plan(NEW_THING, NEW_KEY, step("DELETE", "/keys/{key}"), step(path="/things/{thing}"), expect=403),
    "a limit": plan(NEW_THING, FOUR_USES, assertions=[PAID | {"expected": 3}], rounds=2),
}


@pytest.mark.parametrize("rule", ALL_NEEDED)
async def test_nothing_goes_that_a_correct_service_would_need(found, serve, rule):
    async def allow_anything(request):
        return web.json_response({"id": 1})

    async with found(await serve(allow_anything), ALL_NEEDED[rule]) as shrink_it:
        answer = await shrink_it()
    assert answer["after"] == answer["before"]


async def test_a_finding_that_does_not_reproduce_is_refused(found, buggy, twin):
    async with found(buggy, plan(NEW_TASK, OVERWRITE, expect=403)) as shrink_it:
        with pytest.raises(Refused, match="not_reproduced at this URL"):
            await shrink_it(twin)


async def test_the_last_attempt_leaves_a_true_plan(shrunk, monkeypatch):
    monkeypatch.setattr(shrink, "MOST_ATTEMPTS", 2)
    answer = await shrunk(yaml.safe_load((PLANS / "double_spend.yaml").read_text()) | {"rounds": 3})
    assert (answer["attempts"], answer["minimal"], answer["after"]["racers"]) == (2, False, 2)


async def test_with_no_time_the_bystanders_still_go(found, buggy):
    async with found(buggy, padded(PAID | {"expected": {"max": 1}})) as shrink_it:
        answer = await shrink_it(seconds=0.001)
    assert (answer["attempts"], answer["minimal"]) == (1, False)
    assert paths(answer["plan"]["steps"][:-1]) == ["/wallets", "/projects"]
    assert answer["plan"]["rounds"] >= 20


async def test_a_plan_that_cannot_shrink_is_sent_once(found, serve):
    seen = []

    async def count(request):
        seen.append(request.path)
        return web.json_response({"id": 1})

    async with found(await serve(count), ALL_NEEDED["a revoked key"] | {"rounds": 5}) as shrink_it:
        seen.clear()
        answer = await shrink_it()
    assert (answer["attempts"], answer["minimal"], len(seen)) == (0, True, 4)


async def test_a_needed_field_is_tried_once_however_much_else_goes(found, serve):
    balances, lacking = {}, []

    async def handle(request):
        if request.path == "/things":
            balances[number := str(len(balances))] = 1
            lacking.extend([number] * ("limited" not in await request.json()))
            return web.json_response({"id": number})
        number = request.path.rpartition("/")[2]
        has_room = balances[number]
        if number not in lacking:
            await asyncio.sleep(0.02)
        balances[number] = 0
        return web.Response(status=200 if has_room else 409)

    create = NEW_THING | {
        "request": NEW_THING["request"] | {"body": {"limited": 1, **dict.fromkeys("abcde", "{$unique}")}}
    }
    written = plan(create, FOUR_USES, assertions=[PAID | {"expected": {"max": 1}}], rounds=4)
    async with found(await serve(handle), written) as shrink_it:
        answer = await shrink_it()
    assert "limited" in answer["plan"]["steps"][0]["request"]["body"]
    assert len(lacking) == 4


async def test_all_attempts_share_the_limit_on_requests(found, serve, configure):
    seen = []

    async def count(request):
        seen.append(request.path)
        return web.Response()

    async with found(await serve(count), plan(*(step(path=f"/{n}") for n in range(8)), expect=404)) as shrink_it:
        configure("limits: {max_requests: 8}")
        seen.clear()
        answer = await shrink_it()
    assert len(seen) <= 8
    assert (answer["verdict"], answer["minimal"]) == ("violated", False)


def test_a_field_that_a_fix_would_rely_on_is_never_dropped():
    body = {"title": "new", "version": 1, "base": "{seen}"}
    written = {"name": "p", "steps": [{"user": "a", "request": {"method": "PUT", "path": "/", "body": body}}]}
    smaller = reductions(written, lambda step: False, True)
    bodies = [each["steps"][0]["request"]["body"] for each in smaller if each["steps"]]
    assert bodies == [{"version": 1, "base": "{seen}"}]


def used_once(misses=0, is_fixed=False):
    """A thing may be used once. The first few races for one without a colour do no harm, as if by luck."""
    has_a_colour, users, missed = {}, {}, []

    async def handle(request):
        if request.path == "/things":
            has_a_colour[number := str(len(has_a_colour))] = "colour" in await request.json()
            return web.json_response({"id": number})
        number = request.path.rpartition("/")[2]
        if number not in users:
            users[number] = "busy"
            await asyncio.sleep(0.01)
            users[number] = "done"
        elif is_fixed or users[number] == "done":
            return web.Response(status=409)
        elif not has_a_colour[number] and len(missed) < misses:
            missed.append(number)
            return web.Response(status=409)
        return web.Response()

    return handle


COLOURED = step("POST", "/things", body={"colour": "{$unique}"}, extract={"thing": "id"})
TWO_USES = {"id": "racers", "race": [step("POST", "/things/{thing}", copies=2)]}


@pytest.mark.parametrize(
    ("assertion", "misses"),
    [(PAID | {"expected": {"max": 1}}, 4), ({"kind": "serializable"}, 2)],
    ids=["a whole attempt misses", "the first rounds of serializable miss"],
)
async def test_a_part_is_not_kept_because_the_bug_was_missed(found, serve, execute, assertion, misses):
    written = plan(COLOURED, TWO_USES, assertions=[assertion], rounds=2)
    async with found(await serve(used_once(misses)), written) as shrink_it:
        answer = await shrink_it()
    assert (answer["plan"]["steps"][0]["request"]["body"], answer["minimal"]) == ({}, True)
    assert (await execute(await serve(used_once(is_fixed=True)), answer["plan"])).verdict == "held"


async def test_an_attempt_with_serializable_goes_on_after_a_round_that_holds(found, serve):
    written = plan(COLOURED, TWO_USES, assertions=[{"kind": "serializable"}], rounds=2)
    attempts = []
    for misses in (0, 2):
        async with found(await serve(used_once(misses)), written) as shrink_it:
            attempts.append((await shrink_it())["attempts"])
    assert attempts[0] == attempts[1]
