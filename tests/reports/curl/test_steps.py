"""Blocks, polls and conditions in a script that is run, and what it says where it cannot follow the plan."""

import asyncio
import collections
import itertools
import re

import pytest
import yaml
from aiohttp import web

from gauntlet.demo import PLANS
from gauntlet.demo.service import running
from gauntlet.engine.result import Result
from gauntlet.reports.curl import curl_script
from gauntlet.store import formats
from gauntlet.store.project import Project
from gauntlet.trace import codec
from tests.reports.curl.building import post, step


def echo(n):
    return lambda request: {"id": f"{n}{request.path.replace('/', '-')}"}


@pytest.mark.parametrize("kind", ["race", "interleave"])
async def test_lanes_have_their_own_values_and_the_first_is_kept(listen, script_of, bash, kind):
    def lane(name):
        return [step(f"/{name}{{$copy}}", extract={"id": "id"}), step("/use/{id}", barrier=kind == "race")]

    block = {kind: [{"copies": 2, "steps": lane("a")}, {"steps": lane("b")}]}
    block |= {"max_orders": 3} if kind == "interleave" else {}
    script = await script_of((await listen(echo(1)))[0], {"steps": [block, step("/after/{id}")]})
    url, seen = await listen(echo(2))
    assert (await bash(script, URL=url)).status == 0
    assert sorted(path for _, path, _, _ in seen) == [
        "/a0",
        "/a1",
        "/after/2-a0",
        "/b0",
        "/use/2-a0",
        "/use/2-a1",
        "/use/2-b0",
    ]


async def test_racers_overlap_and_are_dealt_across_replicas(serve, script_of, bash):
    together, ports = asyncio.Barrier(3), []

    async def handler(request):
        ports.append(request.url.port)
        await together.wait()
        return web.Response()

    urls = [await serve(handler), await serve(handler)]
    race = {"race": [step("/", copies=2), step("/late", delay_ms=20)]}
    script = await script_of(urls[0], {"steps": [race]}, replicas=urls[1:])
    assert (await bash(script)).out == "200 alice GET /\n200 alice GET /\n200 alice GET /late\n"
    assert sorted(ports[:3]) == sorted(ports[3:])
    assert len(set(ports)) == 2


@pytest.mark.trial
@pytest.mark.parametrize(
    "until",
    [
        {"status": 200},
        {"path": "state", "expected": ["done", "failed"]},
        {"path": "state", "expected": {"not": "pending"}},
        {"path": "state", "expected": {"matches": "^d", "length": 4}},
        {"path": "tries", "expected": {"min": "{goal}"}},
        {"path": "$.rows[*].id", "expected": "{goal}"},
        {"path": "rows", "expected": {"exists": True}},
        {"path": "$", "expected": {"contains": {"state": "done"}}},
        {"path": "header:Left", "expected": 0},
    ],
)
async def test_a_poll_polls_until_the_new_answer_fits(compare, until):
    def service(n):
        tries, goal = itertools.count(), 2 * n

        def answer(request):
            now = next(tries)
            body = {"state": "pending"} if now < goal else {"state": "done", "rows": [{"id": goal}]}
            body |= {"tries": now, "goal": goal}
            return web.json_response(body, status=202 if now < goal else 200, headers={"Left": str(goal - now)})

        return answer

    steps = [step("/", extract={"goal": "goal"}), step("/job", until=until | {"every_ms": 1}, extract={"s": "state"})]
    assert (await compare({"steps": [*steps, step("/{s}")]}, service)).errors == ""


@pytest.mark.parametrize(
    ("last", "said"),
    [(step("/{job}"), "{job} has no value"), (step("/", require=[201, "4xx"]), "requires 201 4xx, and got 200")],
)
async def test_it_skips_stops_and_cleans_up_where_the_plan_does(compare, last, said):
    steps = [step("/", extract={"job": "job", "id": "id"}), step("/{job}", when="has(vars.job)")]
    steps += [step("/none", when="!has(vars.job) && has(vars.id)"), last, step("/never")]
    plan = {"steps": steps, "cleanup": [step("/{job}", "DELETE"), step("/{id}", "DELETE")]}
    ran = await compare(plan, lambda n: lambda _: {"id": n, "job": 5 if n == 1 else None})
    assert ran.status == 1
    assert said in ran.errors


async def test_no_cleanup_follows_a_setup_that_stops(compare):
    plan = {"setup": [step("/", require=201)], "steps": [step("/")], "cleanup": [step("/{$unique}", "DELETE")]}
    assert (await compare(plan)).status == 1


async def test_a_request_that_cannot_be_built_is_not_sent(compare):
    steps = [step("/"), post("/", headers={"X-Note": "{note}"})]
    assert "line break" in (await compare({"vars": {"note": "a\nb"}, "steps": steps})).errors


async def test_what_cannot_be_carried_is_said(listen, script_of, bash):
    url, seen = await listen(lambda _: [{"name": "ab", "id": 7}])
    steps = [step("/", extract={"id": "$[?length(@.name) == 2].id"}), {"let": {"next": {"expr": "vars.id + 1"}}}]
    steps += [{"let": {"mac": {"expr": "hmac_sha256('very-private', 'x')"}}}, step("/{next}/{mac}", when="vars.id > 1")]
    script = await script_of(url, {"steps": steps})
    ran = await bash(script, VALUE_mac="given")
    assert "very-private" not in script
    assert seen[-1][1] == "/8/given"
    assert [line.split()[4:7] for line in ran.errors.splitlines()] == [
        ["jq", "cannot", "select"],
        ["bash", "cannot", "compute"],
        ["bash", "cannot", "compute"],
        ["bash", "cannot", "decide"],
    ]


async def test_a_long_number_is_never_rounded(listen, script_of, bash):
    url, seen = await listen(lambda _: {"id": 2**60 + 1})
    ran = await bash(await script_of(url, {"steps": [step("/", extract={"id": "id"}), step("/{id}")]}))
    assert seen[2:] == (seen[:1] if "too long for jq" in ran.errors else seen[:2])


async def test_a_hang_up_does_not_stop_it(serve, script_of, bash):
    async def handler(request):
        if request.path == "/slow":
            await asyncio.Event().wait()
        return web.Response()

    script = await script_of(await serve(handler), {"steps": [post("/slow", hang_up_ms=50), step("/")]})
    assert (await bash(script)).out == "000 alice POST /slow\n200 alice GET /\n"


async def test_a_load_is_described_and_sent(listen, script_of, bash):
    url, seen = await listen(echo(1))
    steps = [step("/{$iteration}", extract={"id": "id"}), post("/{id}", text="{$unique}")]
    script = await script_of(url, {"steps": [{"stress": {"workers": 3, "iterations": 7, "steps": steps}}]})
    assert "# The load was: 3 workers, 7 iterations.\n  # It made 14 requests in " in script
    assert (await bash(script)).out == "14 x 200\n"
    assert set(collections.Counter(path for _, path, _, _ in seen).values()) == {2}
    assert len({body for _, _, _, body in seen if body}) == 14


@pytest.mark.parametrize(
    ("load", "said", "requests"),
    [
        ({"rate": 20, "duration_s": 0.2}, "4 workers, 20 iterations a second, for 0.2 s.", "4"),
        ({"workers": 1, "duration_s": 0.1}, "1 worker, for 0.1 s.", r"\d+"),
    ],
)
async def test_a_load_by_rate_or_duration(listen, script_of, bash, load, said, requests):
    script = await script_of((await listen())[0], {"steps": [{"stress": load | {"steps": [step("/")]}}]})
    assert f"# The load was: {said}" in script
    assert re.fullmatch(f"{requests} x 200\n", (await bash(script)).out)


async def test_an_older_trace_gives_its_base_path_by_its_requests(listen, execute, bash):
    url, seen = await listen(echo(1))
    plan = {"name": "old", "vars": {"n": 1}, "steps": [step("/a/{n}?to=/b")]}
    result = await execute(f"{url}/api/v1", plan)
    with Project() as opened:
        trace, stored = opened.executions.trace(result.execution_id), opened.executions.result(result.execution_id)
        outline = codec.outline_of(trace)
        del outline["base_path"], outline["tls"]
        trace = formats.trace(outline, list(trace.exchanges()), lambda: plan, opened.config)
        await bash(curl_script(plan, trace, Result.model_validate(stored), opened.config()))
    assert seen[0] == seen[1]


SIGNS_OF_THE_BUG = {
    "double_patch": lambda out: "old notes" in out.splitlines()[-1] or "new title" not in out.splitlines()[-1],
    "double_spend": lambda out: out.count("200 alice POST") > 1,
    "duplicate_create": lambda out: out.count("201 alice POST") > 1,
    "non_owner_write": lambda out: "200 bob PUT" in out and "from bob" in out.splitlines()[-1],
    "publish_after_transfer": lambda out: "terms" in out.splitlines()[-4] and '"new"' in out.splitlines()[-1],
    "update_undoes_delete": lambda out: "204 alice DELETE" in out and "200 alice GET" in out,
    "views_lost_under_load": lambda out: "200 x 204" in out and '"views": 200' not in out,
    "write_undoes_revoke": lambda out: out.splitlines()[-2].startswith("200 bob PATCH"),
}


@pytest.mark.trial
@pytest.mark.parametrize("name", SIGNS_OF_THE_BUG)
async def test_the_demos_scripts_show_their_bugs_on_a_fresh_service(buggy, twin, script_of, bash, stack, name):
    plan = yaml.safe_load((PLANS / f"{name}.yaml").read_text().replace("1500", "200")) | {"rounds": 3}
    script, shows = await script_of(buggy, plan), SIGNS_OF_THE_BUG[name]
    assert f"# Expected: {plan['assertions'][0]['name']}" in script
    fixed = await bash(script, URL=twin)
    assert (fixed.status, shows(fixed.out)) == (0, False), fixed
    fresh = await stack.enter_async_context(running(fixed=False))
    for _ in range(40):
        if shows((ran := await bash(script, URL=fresh)).out):
            return
    pytest.fail(ran.out)
