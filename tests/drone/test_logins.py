"""Logins from the config: shared, renewed between rounds, never retried, and redacted."""

import asyncio
import base64
import json
import re
import time
from collections import Counter

import pytest
from aiohttp import web

from gauntlet import InputError, execute_plans
from gauntlet.store.project import Project
from tests.support.plans import plan, step

ME, WRITE = step(path="/me"), step("POST", "/things/{$unique}")


def login(user="alice", **fields):
    usual = {"extract": {"ticket": "ticket", "team": "team"}, "session_headers": {"X-Auth": "{ticket}"}}
    return [step("POST", "/login", user, **{"body": {"name": user}} | usual | fields)]


class Service:
    """A ticket is good for `uses` requests, and with `seconds` it is a JWT."""

    def __init__(self, uses=10**6, seconds=None, logins_allowed=10**6):
        self.uses, self.seconds, self.logins_allowed = uses, seconds, logins_allowed
        self.tickets, self.requests, self.totals = {}, Counter(), Counter()

    def issue(self, name):
        ticket, expiry = f"ticket{len(self.tickets):04}", time.time() + (self.seconds or 10**6)
        if self.seconds:
            claims = base64.urlsafe_b64encode(json.dumps({"exp": expiry}).encode()).decode().rstrip("=")
            ticket = f"eyJhbGciOiJub25lIn0.{claims}.{ticket}"
        self.tickets[ticket] = {"name": name, "uses": self.uses, "expiry": expiry}
        return {"ticket": ticket, "team": f"team-of-{name}"}

    async def handle(self, request):
        self.requests[request.path] += 1
        if request.path == "/login":
            if self.requests["/login"] > self.logins_allowed:
                return web.json_response({"error": "locked"}, status=423)
            return web.json_response(self.issue((await request.json())["name"]))
        session = self.tickets.get(request.headers.get("X-Auth"))
        if not session or session["uses"] <= 0 or time.time() > session["expiry"] or request.path == "/admin":
            return web.json_response({}, status=401)
        session["uses"] = 0 if request.path == "/logout" else session["uses"] - 1
        self.totals[session["name"]] += request.path == "/add"
        await asyncio.sleep(0.002)
        return web.json_response({"total": self.totals[session["name"]], "query": dict(request.query)})


@pytest.fixture
def start(serve, configure):
    async def started(service, handler=None, **logins):
        configure(json.dumps({"logins": logins or {"alice": login()}}))
        return await serve(handler or service.handle)

    return started


def trace_of(result):
    with Project() as project:
        return project.executions.trace(result.execution_id)


async def test_the_plans_of_a_call_share_one_login(start):
    service = Service()
    url = await start(service, alice=login(), unused=login("unused"))

    results = await execute_plans(url, [plan(ME, step(path="/admin"), expect=401, rounds=3)] + [plan(ME, rounds=3)] * 5)

    assert [each.verdict for each in results] == ["held"] * 6
    assert service.requests["/login"] == 1


async def test_a_round_that_meets_a_401_runs_anew_and_the_trace_has_both(start, execute):
    service = Service(uses=5)

    result = await execute(await start(service), plan(WRITE, ME, rounds=6))

    assert (result.verdict, result.rounds.held) == ("held", 6), result.summary
    asides = [[(each.set_aside, each.result) for each in record.exchanges] for record in trace_of(result).asides]
    assert asides == [[(False, "200")], [(True, "401"), (True, "401")], [(True, "200"), (True, "401")]] * 2 + [
        [(False, "200")]
    ]
    assert "logged in again" in result.warnings[0]


async def test_a_jwt_is_renewed_before_it_expires(start, execute):
    service = Service(seconds=1)

    result = await execute(await start(service), plan(ME, {"wait_ms": 100}, ME, rounds=12))

    assert (result.verdict, result.warnings) == ("held", [])
    assert 3 <= service.requests["/login"] <= 12


@pytest.mark.parametrize("is_new", [False, True], ids=["one account", "a new account each time"])
@pytest.mark.trial
async def test_state_that_carries_over_is_no_violation_across_logins(start, execute, is_new):
    service = Service(uses=23)
    url = await start(service, alice=login(body={"name": "n{$unique}" if is_new else "alice"}))
    race = {"race": [step("POST", "/add", copies=2)]}

    result = await execute(url, plan(WRITE, race, ME, assertions=[{"kind": "serializable"}]))

    assert result.verdict == "held", result.summary
    assert service.requests["/login"] > 3


@pytest.mark.trial
async def test_controls_that_only_met_new_accounts_make_no_violation(start, execute):
    service, count = Service(), Counter()

    async def handler(request):
        """A session lasts for one run, but for one that lasts for the second round and the third."""
        if request.path == "/login":
            service.seconds = None if count["races"] == 1 else 0.4
        if request.path.startswith("/things") and count["races"] == 3 and not count["ended"]:
            count["ended"] = 1
            service.tickets[request.headers["X-Auth"]]["uses"] = 0
        for ticket in service.tickets.values():
            ticket["expiry"] += 60  # so that only the token's own word ends it
        count["running"] += 1
        count["races"] += count["running"] > 1
        try:
            await asyncio.sleep(0.02 if request.path == "/add" else 0)
            return await service.handle(request)
        finally:
            count["running"] -= 1

    url = await start(service, handler, alice=login(body={"name": "n{$unique}"}))
    steps = WRITE, {"wait_ms": 60}, {"race": [step("POST", "/add", copies=2)]}, ME

    result = await execute(url, plan(*steps, rounds=3, assertions=[{"kind": "serializable"}]))

    assert (result.verdict, "carries over" in result.summary) == ("inconclusive", True), result.summary
    assert "made new accounts" in result.summary


async def test_a_401_that_a_race_causes_is_not_run_away(start, execute):
    service = Service()

    async def handler(request):
        response = await service.handle(request)
        return web.json_response({}, status=401) if hits.pop(request.query.get("n"), False) else response

    hits = {"3.1": True}
    race = {"race": [step("POST", "/things/{$unique}", query={"n": "{$round}.{$copy}"}, copies=2)]}

    result = await execute(await start(service, handler), plan(race, rounds=6))

    assert (result.verdict, result.witness_round, service.requests["/login"]) == ("violated", 3, 1)


async def test_a_plan_may_log_out_on_purpose(start, execute):
    result = await execute(await start(Service()), plan(WRITE, step("POST", "/logout"), ME, expect=401, rounds=3))

    assert (result.verdict, result.rounds.held) == ("held", 3), result.summary


@pytest.mark.parametrize(
    ("service", "written", "cause"),
    [
        (Service(logins_allowed=0), plan(ME), r'login of alice failed at its step 1.*423 {"error": "locked"}'),
        (Service(uses=41, logins_allowed=1), plan(WRITE, ME, rounds=21), "login of alice failed.*423"),
        (Service(seconds=0.1), plan(ME, {"wait_ms": 150}, ME), "do not last for a whole round"),
        (Service(uses=3), plan(ME, {"stress": {"steps": [ME], "iterations": 9}}), "only just logged in"),
        (Service(uses=1), plan(WRITE, ME), "only just logged in"),
    ],
    ids=["at first", "later", "short tokens", "under load", "within the first round"],
)
async def test_a_login_that_fails_or_does_not_last_never_holds(start, service, written, cause):
    results = await execute_plans(await start(service), [written], concurrency=1)

    assert results[0].verdict == "inconclusive"
    assert re.search(cause, results[0].summary), results[0].summary
    assert service.requests["/login"] <= 3


async def test_a_failed_login_is_not_tried_again(start):
    service = Service(logins_allowed=0)

    results = await execute_plans(await start(service), [plan(ME, rounds=5)] * 8)

    assert {each.verdict for each in results} == {"inconclusive"}
    assert service.requests == {"/login": 1}


async def test_setup_does_not_go_on_under_another_account(start, execute):
    url = await start(Service(uses=4), alice=login(body={"name": "n{$unique}"}))

    result = await execute(url, plan(WRITE, rounds=9, setup=[WRITE]))

    assert (result.verdict, "another account" in result.summary) == ("inconclusive", True)


async def test_each_user_has_their_own_variables_and_none_is_stored(start, execute, project):
    service, seen = Service(), []

    async def handler(request):
        seen.append(dict(request.query))
        return await service.handle(request)

    url = await start(service, handler, u0=login("u0"), u1=login("u1"))
    read = step(path="/me", user="u{$copy}", query={"own": "{team}", "other": "{u1.team}"}, copies=2)

    result = await execute(url, plan({"race": [read]}))

    assert result.verdict == "held"
    assert sorted(each["own"] + each["other"] for each in seen[2:]) == ["team-of-u0team-of-u1", "team-of-u1team-of-u1"]
    stored = b"".join(each.read_bytes() for each in (project / ".gauntlet").glob("store*")).decode("latin-1")
    assert [each for each in ("team-of", "ticket0") if each in stored + result.model_dump_json()] == []


async def test_basic_auth_and_users_without_an_identity(serve, configure, execute, monkeypatch):
    seen = []

    async def handler(request):
        seen.append((request.headers.get("Authorization"), request.headers.get("X-User")))
        return web.Response(text="pa:ss wörd")

    monkeypatch.setenv("PASSWORD", "pa:ss wörd")
    configure('{basic_auth: {admin: [root, "${PASSWORD}"]}, users: {nobody: {}}}')

    result = await execute(await serve(handler), plan(*(step(user=each) for each in ("admin", "nobody", "anonymous"))))

    assert seen == [("Basic cm9vdDpwYTpzcyB3w7ZyZA==", None), (None, None), (None, "anonymous")]
    assert (result.warnings, "wörd" in result.model_dump_json()) == ([], False)


@pytest.mark.parametrize(
    ("logins", "cause"),
    [
        (
            {"alice": login(body="{password}")},
            r"config.yaml:1: logins.alice\[0\].request.body: {password} is not declared",
        ),
        ({"alice": login("bob")}, "none of its steps is sent by alice"),
        ({"a": login("b") + login("a"), "b": login("a") + login("b")}, "needs another's login first"),
        ({"alice": [{"include": "x.yaml"}]}, "reads a local file"),
    ],
)
async def test_a_bad_login_is_refused(start, execute, logins, cause):
    with pytest.raises(InputError, match=cause):
        await execute(await start(Service(), **logins), plan(ME))


async def test_a_violation_before_the_401_is_not_run_away(start, execute):
    service = Service(uses=5)

    async def handler(request):
        response = await service.handle(request)
        return web.Response(status=500) if sum(service.requests.values()) == 6 else response

    result = await execute(
        await start(service, handler), plan(WRITE, ME, rounds=5, assertions=[{"step_index": 1, "expected": 200}])
    )

    assert (result.verdict, result.rounds.run, result.rounds.violated) == ("violated", 5, 1)


async def test_a_write_to_fixed_state_is_not_sent_twice(start):
    service = Service(uses=2)
    once = plan(step("POST", "/add"), ME)

    _, result = await execute_plans(await start(service), [plan(ME), once], concurrency=1)

    assert (result.verdict, service.totals["alice"]) == ("inconclusive", 1)
    assert "cannot run anew" in result.summary


async def test_a_session_that_another_plan_ended_is_no_refusal(start):
    plans = [plan(step("POST", "/logout")), plan({"wait_ms": 50}, ME, expect=[401, 403])]

    assert (await execute_plans(await start(Service()), plans))[1].verdict == "violated"


async def test_a_session_that_setup_used_up_is_renewed(start, execute):
    result = await execute(await start(Service(uses=3)), plan(ME, setup=[ME] * 3, rounds=2))

    assert result.verdict == "held", result.summary


async def test_sessions_that_end_together_are_all_renewed(start, execute):
    users = [f"u{n}" for n in range(5)]
    service = Service()

    async def handler(request):
        if service.requests["/me"] == 20:
            service.tickets = dict.fromkeys(service.tickets)
        return await service.handle(request)

    url = await start(service, handler, **{each: login(each) for each in users})

    result = await execute(url, plan(*(step(path="/me", user=each, require=200) for each in users), rounds=9))

    assert (result.verdict, result.rounds.held) == ("held", 9), result.summary


async def test_a_401_to_a_session_that_lives_stands(start, execute):
    service = Service()

    async def handler(request):
        response = await service.handle(request)
        return web.Response(status=401) if service.requests["/me"] == 5 else response

    assert (await execute(await start(service, handler), plan(ME, rounds=8))).verdict == "violated"


async def test_a_login_renews_the_user_as_whom_it_sends(start, execute):
    invite = [step("POST", "/invite", "admin", require=200)] * 2
    url = await start(Service(uses=3), admin=login("admin"), alice=invite + login())

    assert (await execute(url, plan(ME, rounds=10))).verdict == "held"


async def test_the_session_of_another_plan_is_redacted(start):
    service = Service()

    async def handler(request):
        return web.json_response(list(service.tickets)) if request.path == "/all" else await service.handle(request)

    _, result = await execute_plans(
        await start(service, handler), [plan(ME), plan(step(path="/all", user="anonymous"))], concurrency=1
    )

    assert (result.verdict, "ticket0" in result.model_dump_json()) == ("held", False)


async def test_one_racer_whose_session_lives_does_not_vouch_for_another(start, execute):
    service = Service()

    async def handler(request):
        if service.requests["/me"] == 6:
            service.tickets["ticket0000"] = None
        return await service.handle(request)

    url = await start(service, handler, u0=login("u0"), u1=login("u1"))

    result = await execute(url, plan({"race": [step(path="/me", user="u{$copy}", copies=2)]}, rounds=6))

    assert result.verdict == "held", result.summary
