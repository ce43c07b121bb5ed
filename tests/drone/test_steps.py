"""`until`, `when`, `let`, templated users, streams, hanging up and replicas, on real sockets."""

import asyncio
import base64
import hashlib
import hmac
import json
import re
from collections import Counter

import pytest
from aiohttp import web

from gauntlet import InputError, execute_plans
from gauntlet.drone.target import find_replicas
from gauntlet.plan.config import Config
from tests.judge.serial.counters import READ, Counters, add, racing
from tests.support.plans import plan, step


class Echo:
    """Answers with what it got, and with how often that path was asked for."""

    def __init__(self):
        self.asked, self.seen = Counter(), []

    async def __call__(self, request):
        self.asked[request.path] += 1
        seen = {"n": self.asked[request.path], "who": request.headers.get("X-User"), "query": dict(request.query)}
        self.seen.append(
            seen | {"text": await request.text(), "cookie": request.headers.get("Cookie"), "host": request.host}
        )
        await asyncio.sleep(0.002)
        response = web.json_response(self.seen[-1], status=int(request.query.get("status", 200)))
        response.set_cookie("of", seen["who"])
        return response


@pytest.fixture
async def echo(serve):
    service = Echo()
    service.url = await serve(service.__call__)
    return service


def polling(n=3, **until):
    return step(path="/{$unique}", id="job", until={"path": "n", "expected": n, "every_ms": 1} | until)


def stress(*steps, **options):
    return {"stress": {"steps": list(steps), "iterations": 6, "workers": 2} | options}


async def test_a_poll_has_its_last_exchange(echo, execute):
    result = await execute(echo.url, plan(polling(), assertions=[{"kind": "body", "path": "n", "expected": 3}]))

    assert (result.verdict, [each["attempts"] for each in result.steps]) == ("held", [3])


@pytest.mark.parametrize("wrap", [lambda one: one, lambda one: {"race": [one, step()]}, stress])
async def test_a_poll_that_runs_out_is_inconclusive_and_ends_the_rounds(echo, execute, wrap):
    written = plan(
        wrap(polling(0, timeout_s=0.02)),
        rounds=20,
        assertions=[{"kind": "body", "step": "job", "path": "n", "expected": 0}],
    )

    result = await execute(echo.url, written)

    assert (result.verdict, result.rounds.run) == ("inconclusive", 3)
    assert re.search(
        r"job .* ran out of time waiting for n to be 0.* last answer was 200 where n is \d", result.summary
    )


async def test_one_poll_that_ran_out_is_not_outweighed(echo, execute):
    late = step(query={"round": "{$round}"}, until={"path": "query.round", "expected": {"not": "7"}, "timeout_s": 0.01})

    assert (await execute(echo.url, plan(late, step(), rounds=20))).verdict == "inconclusive"


async def test_an_error_does_not_end_a_poll_by_lacking_the_value(echo, execute):
    failing = step(query={"status": "500"}, until={"path": "state", "expected": {"not": "queued"}, "timeout_s": 0.01})

    assert (await execute(echo.url, plan(failing, step()))).verdict == "inconclusive"


async def test_a_refusal_that_comes_by_polling_is_an_abort(serve, execute):
    service, jobs = Counters(lock=409), []

    async def handler(request):
        if request.path.startswith("/jobs"):
            job = jobs[int(request.query["id"])]
            return web.json_response({"state": job.result().status if job.done() else "running"})
        if "by" not in request.query:
            return await service.handle(request)
        jobs.append(asyncio.ensure_future(service.handle(request)))
        return web.json_response({"job": len(jobs) - 1}, status=202)

    wait = step(path="/jobs", query={"id": "{job}"}, until={"path": "state", "expected": [200, 409], "every_ms": 1})
    written = racing(
        {"copies": 2, "steps": [add(extract={"job": "job"}), wait]}, aborts=[{"path": "state", "expected": 409}]
    )

    result = await execute(await serve(handler), written)

    assert (result.verdict, result.serial.orders) == ("held", 1), result.summary


ODD = [{"let": {"round": "{$round}"}}, step(id="odd", when="vars.round % 2 == 1", extract={"n": "n"})]


@pytest.mark.parametrize(
    ("assertion", "verdict"),
    [
        ({"step": "odd", "expected": 200}, "held"),
        ({"step": "odd", "expected": 404}, "violated"),
        ({"kind": "count", "step": "odd", "expected": 1}, "held"),
        ({"kind": "expression", "expr": "steps.odd.status == 200"}, "held"),
        ({"kind": "expression", "expr": "vars.n > 0"}, "held"),
        ({"kind": "expression", "expr": "has(steps.odd) || [1][vars.round + 1] == 1"}, "inconclusive"),
        ({"kind": "expression", "expr": "has(steps.odd)"}, "violated"),
        ({"kind": "expression", "expr": "steps.odd.body.missing == 1"}, "inconclusive"),
    ],
)
async def test_an_assertion_passes_over_a_skipped_step(echo, execute, assertion, verdict):
    result = await execute(echo.url, plan(*ODD, rounds=4, assertions=[assertion]))

    assert (result.verdict, echo.asked["/"]) == (verdict, 2), result.summary
    assert ("passed over 2 rounds" in result.summary) == (verdict == "held")


@pytest.mark.parametrize("subject", ["first", "never"])
@pytest.mark.parametrize(
    "wrap", [lambda one: one, lambda one: {"race": [one, step(copies=2)]}, lambda one: stress(step(), one)]
)
async def test_a_step_that_is_always_skipped_never_holds(echo, execute, subject, wrap):
    first = step(id="first", query={"status": "202"}, extract={"job": "job"})
    written = plan(
        first, wrap(step(id="never", when="has(vars.job)")), rounds=2, assertions=[{"step": subject, "expected": "2xx"}]
    )

    result = await execute(echo.url, written)

    assert result.verdict == "inconclusive"
    assert re.search("never was always skipped.*last answer before it was 202", result.summary), result.summary


async def test_a_condition_reads_earlier_steps_and_not_what_is_unknown(echo, execute, configure):
    first = step(id="first", extract={"who": "who"})
    assert (await execute(echo.url, plan(first, step(when="steps.first.status == 200")))).verdict == "held"
    configure("limits: {max_body_bytes: 5}")

    result = await execute(echo.url, plan(first, step(when="!has(vars.who)")))

    assert (result.verdict, "not known whether who" in result.summary) == ("inconclusive", True)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda steps: {"race": [{"copies": 2, "steps": steps}]},
        lambda steps: stress(*steps),
        lambda steps: stress(*steps, processes=2),
    ],
)
async def test_each_copy_signs_as_its_own_user_and_nothing_leaks(echo, execute, configure, project, wrap):
    configure("vars: {key: k3y-k3y, password: hunter2}")
    let = {"body": {"by": "{$copy}"}, "mac": {"expr": "hmac_sha256(vars.key, vars.body)"}}
    let |= {"pair": "me:{password}", "basic": {"expr": "base64(vars.pair)"}, "cut": {"expr": "sha256(vars.basic)"}}
    send = step("POST", user="u{$copy}", body="{body}", query={"a": "{mac}", "b": "{basic}", "c": "{cut}"})

    result = await execute(echo.url, plan(wrap([{"let": let}, send]), rounds=2))

    assert result.verdict == "held", result.summary
    basic = base64.b64encode(b"me:hunter2").decode()
    for each in echo.seen:
        mac = hmac.digest(b"k3y-k3y", each["text"].encode(), "sha256").hex()
        assert each["query"] == {"a": mac, "b": basic, "c": hashlib.sha256(basic.encode()).hexdigest()}
        assert each["who"] == f"u{json.loads(each['text'])['by']}"
        assert each["cookie"] in (None, f"of={each['who']}")
    stored = b"".join(each.read_bytes() for each in (project / ".gauntlet").glob("store*")).decode("latin-1")
    secrets = {"hunter2", "k3y-k3y", *(value.rstrip("=") for each in echo.seen for value in each["query"].values())}
    assert [each for each in secrets if each in stored + result.model_dump_json()] == []


async def test_an_assertion_sees_what_let_set(echo, execute):
    steps = [
        step(extract={"n": "n"}),
        {"let": {"next": {"expr": "vars.n + 1"}, "at": {"expr": "now()"}}},
        step(id="last"),
    ]
    assertions = [{"kind": "body", "step": "last", "path": "n", "expected": "{next}"}]
    assertions += [{"kind": "expression", "expr": "vars.next > 0 && now() - vars.at in [-1, 0, 1, 2, 3, 4, 5]"}]

    assert (await execute(echo.url, plan(*steps, rounds=3, assertions=assertions))).verdict == "held"


async def test_events_that_came_in_time_become_a_list(serve, execute):
    async def handler(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream; charset=utf-8"})
        await response.prepare(request)
        await response.write(b": hi\r\n\r\nevent: tick\r\nid: 7\r\ndata: a\r\ndata:b\r\n\r\ndata: [1]\n\ndata: half\n")
        await asyncio.sleep(60)

    events = [{"event": "tick", "data": "a\nb", "id": "7"}, {"event": "message", "data": [1], "id": "7"}]
    race = {"race": [step(read_for_ms=200, timeout_s=5, copies=2)]}

    result = await execute(
        await serve(handler), plan(race, assertions=[{"kind": "body", "expected": {"equals": events}}])
    )

    assert (result.verdict, result.warnings) == ("held", []), result.summary


@pytest.mark.parametrize(("lock", "verdict"), [("atomic", "held"), ("none", "violated")])
async def test_a_racer_that_hangs_up_is_compared_by_what_it_left(serve, execute, lock, verdict):
    service, hung_up = Counters(lock=lock), []

    async def handler(request):
        response = await asyncio.shield(service.handle(request))
        if request.query.get("by") == "2":
            hung_up.append(request)
            await asyncio.sleep(60)
        return response

    written = racing(add(1), add(2, hang_up_ms=20), after=[{"wait_ms": 10}, READ], rounds=4)

    result = await execute(await serve(handler), written)

    assert result.verdict == verdict, result.summary
    assert "hung_up" in [each["outcome"] for each in result.steps]
    assert hung_up[0].transport is None


async def test_racers_and_workers_are_dealt_across_replicas(serve, execute):
    service = Echo()
    urls = [await serve(service.__call__) for _ in range(3)]
    steps = step(), {"race": [step(copies=6)]}, stress(step(), workers=3, iterations=30, processes=2), step()

    result = await execute(urls[0], plan(*steps), replicas=urls[1:])

    assert result.verdict == "held", result.summary
    assert [each["origin"] for each in result.steps if each["step_index"] != 3] == [urls[0], *urls, *urls, urls[0]]
    assert {f"http://{each['host']}" for each in service.seen[7:]} == set(urls)
    assert {each["cookie"] for each in service.seen[1:]} == {"of=alice"}


async def test_what_tells_replicas_apart_is_no_violation(serve, execute):
    service = Counters()

    async def handler(request):
        response = await service.handle(request)
        if "by" in request.query:
            service.rows[-1]["written_at"] = request.host
        return response

    result = await execute(await serve(handler), racing(), replicas=[await serve(handler)])

    assert result.verdict == "held", result.summary


async def test_replicas_that_share_no_state_prove_nothing(serve, execute):
    async def stranger(request):
        return web.Response(status=404)

    written = racing() | {"assertions": [{"kind": "body", "step": "after", "path": "n", "expected": {"max": 1}}]}

    result = await execute(await serve(Counters().handle), written, replicas=[await serve(stranger)])

    assert (result.verdict, "answered only 404" in result.summary) == ("inconclusive", True)


async def test_every_replica_must_be_in_scope():
    async def resolve(host):
        return ["203.0.113.7"]

    with pytest.raises(InputError, match=r"elsewhere\.test is not a loopback address"):
        await find_replicas(["http://127.0.0.1:1", "http://elsewhere.test"], Config(), resolve)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([step(headers={"Upgrade": "WebSocket"})], "does not speak WebSocket"),
        ([step(until={"timeout_s": 1})], "say what to wait for"),
        ([step(when="has(vars.typo)")], "vars.typo is not declared"),
        ([step(id="me", when="steps.me.status == 200")], "ends before this step begins"),
        ([step(hang_up_ms=1, require=200)], "waits for no answer"),
        ([step(base64="no!")], "not base64"),
        ([step(user="{$uuid}")], "must stay the same"),
        ([stress(step(read_for_ms=1))], "keeps its connections"),
        ([stress(step(user="u{$iteration}"))], "lasts as long as a worker"),
        ([{"race": [{"let": {"a": 1}}, step()]}], "not a lane"),
        ([step(id="a"), {"let": {"b": {"expr": "steps.a.status"}}}, step()], "reads no steps"),
    ],
)
async def test_what_makes_no_sense_is_refused_before_any_request(echo, execute, steps, cause):
    with pytest.raises(InputError, match=cause):
        await execute(echo.url, plan(*steps))
    assert not echo.seen


POLL = step(path="/idle", until={"path": "running", "expected": 0, "every_ms": 5})


@pytest.mark.parametrize(("lock", "verdict"), [("atomic", "held"), ("none", "violated")])
@pytest.mark.parametrize(
    ("lane", "after"),
    [([add()], [POLL]), ([add(), step(path="/{row}"), POLL], []), ([add()], [step(path="/stream", read_for_ms=80)])],
    ids=["a poll after the race", "a poll later in the lane", "a stream"],
)
@pytest.mark.trial
async def test_controls_wait_for_work_that_the_plan_waits_for(serve, execute, lane, after, lock, verdict):
    service, jobs = Counters(lock=lock), []

    async def later(request):
        await asyncio.sleep(0.02)
        await service.handle(request)

    async def handler(request):
        if request.path in ("/idle", "/stream"):
            await asyncio.gather(*jobs if request.path == "/stream" else ())
            return web.json_response({"running": sum(not each.done() for each in jobs)})
        if "by" not in request.query:
            return await service.handle(request)
        jobs.append(asyncio.ensure_future(later(request)))
        return web.json_response({}, status=202)

    result = await execute(await serve(handler), racing({"copies": 2, "steps": lane}, after=[*after, READ], rounds=3))

    assert result.verdict == verdict, result.summary


@pytest.mark.parametrize(
    "text", [": SECRET\n\n", "data: SECRET\n", 'data: {"a": "SECRET", "a": 1}\n\n', '{"a": "SECRET"}']
)
async def test_what_a_stream_had_outside_its_events_is_not_absent(serve, execute, text):
    async def handler(request):
        return web.Response(text=text, content_type="text/event-stream")

    plans = [
        plan(step(read_for_ms=50), assertions=[{"kind": "body", "expected": {"not": {"contains": word}}}])
        for word in ("SECRET", "OTHER")
    ]

    assert [each.verdict for each in await execute_plans(await serve(handler), plans)] == ["inconclusive", "held"]


async def test_a_race_in_which_all_hang_up_holds_only_by_its_controls(serve, execute):
    service = Counters()

    async def handler(request):
        response = await asyncio.shield(service.handle(request))
        await asyncio.sleep(60 if "by" in request.query else 0)
        return response

    url, written = await serve(handler), racing(add(copies=2, hang_up_ms=20), after=[{"wait_ms": 10}, READ], rounds=3)
    by_a_rule = await execute(url, written | {"assertions": [{"step": "after", "expected": 200}]})

    assert (by_a_rule.verdict, (await execute(url, written)).verdict) == ("inconclusive", "held")
