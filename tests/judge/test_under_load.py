import pytest
from aiohttp import web

from gauntlet.judge.judgement import judge
from gauntlet.plan.compiler import compile_plan
from gauntlet.store.project import Project
from tests.support.loop import finding, playing
from tests.support.plans import plan, step

SOUND_BODY = {"kind": "body", "path": "ok", "expected": True}
ASSERTIONS = [
    {"expected": 200},
    SOUND_BODY,
    {"kind": "header", "header": "X-Ok", "expected": "True"},
    {"kind": "distinct", "path": "id"},
    {"kind": "count", "where": {"status": 500}, "expected": 0},
    {"kind": "count", "where": {"path": "ok", "expected": False}, "expected": 0},
    {"kind": "expression", "expr": "steps.load.all(r, r.status == 200)"},
    {"kind": "expression", "expr": "steps.load.all(r, r.body.ok)"},
]


def loaded(*assertions, iterations=200, steps=None, after=()):
    block = {"id": "load", "stress": {"steps": steps or [step(path="/{$iteration}")], "iterations": iterations}}
    return plan(block, *after, assertions=[each if "expr" in each else {"step": "load"} | each for each in assertions])


def odd_at(odd, status=500):
    async def handler(request):
        number = int(request.path[1:])
        ok = number != odd
        body = {"ok": ok, "id": number if ok else 0}
        return web.json_response(body, status=200 if ok else status, headers={"X-Ok": str(ok)})

    return handler


def stored(project, result, written):
    with Project(project) as opened:
        return compile_plan(written, opened.config()), opened.executions.trace(result.execution_id)


def kept(trace):
    return [each.iteration for each in trace.exchanges()]


@pytest.mark.parametrize(("odd", "verdict"), [(None, "held"), (150, "violated")])
async def test_every_kind_sees_every_exchange_and_the_stored_trace_agrees(execute, serve, project, odd, verdict):
    written = loaded(*ASSERTIONS)
    result = await execute(await serve(odd_at(odd)), written)
    assert [each.verdict for each in result.assertions] == [verdict] * len(ASSERTIONS)
    assert {each.verdict for each in judge(*stored(project, result, written)).checks} == {verdict}


@pytest.mark.parametrize("assertion", [SOUND_BODY, ASSERTIONS[3], ASSERTIONS[5]])
async def test_one_bad_answer_is_kept_beside_an_assertion_that_always_breaks(execute, serve, project, assertion):
    written = loaded(assertion, {"kind": "body", "path": "id", "expected": -1}, iterations=2000)
    result = await execute(await serve(odd_at(1700, status=200)), written)
    assert result.assertions[0].verdict == "violated"
    sample = kept(stored(project, result, written)[1])
    assert 1700 in sample
    assert len(sample) < 30


@pytest.mark.parametrize(("lost", "verdict"), [(None, "held"), (70, "violated")])
async def test_state_after_the_load_is_compared_with_its_successes(execute, serve, lost, verdict):
    applied = []

    async def handler(request):
        if request.path == "/":
            return web.json_response({"total": len(applied)})
        if (number := int(request.path[1:])) % 7 == 1:
            return web.Response(status=409)
        if number != lost:
            applied.append(number)
        return web.Response()

    written = loaded(
        {"kind": "count", "where": {"status": 200}, "expected": "{total}"},
        {"kind": "expression", "expr": "size(steps.load.filter(r, r.status == 200)) == steps.after.body.total"},
        after=[step(id="after", extract={"total": "total"})],
    )
    result = await execute(await serve(handler), written)
    assert [each.verdict for each in result.assertions] == [verdict] * 2


async def test_a_later_assertion_holds_only_if_the_counts_decide_it(execute, serve, project):
    result = await execute(await serve(odd_at(None)), loaded({"expected": 200}))
    judgement = judge(*stored(project, result, loaded(*ASSERTIONS)), redacted=True)
    assert [each.verdict == "held" for each in judgement.checks] == [1, 0, 0, 0, 1, 0, 1, 0]
    assert judgement.verdict == "inconclusive"


async def test_a_token_from_an_unremarkable_exchange_is_not_stored(execute, serve, project):
    async def handler(request):
        if request.method == "POST":
            return web.json_response({"access_token": f"s3cret-{request.path[1:]}-abcdefgh"})
        return web.json_response({"said": request.path if "-150-" in request.path else "nothing"})

    log_in = step("POST", "/{$iteration}", extract={"it": "access_token"})
    quiet = {"kind": "body", "step": "read", "path": "said", "expected": "nothing"}
    written = loaded(quiet, steps=[log_in, step(path="/{it}", id="read")])
    result = await execute(await serve(handler), written)
    assert result.verdict == "violated"
    trace = stored(project, result, written)[1]
    assert kept(trace).count(150) == 2
    assert "s3cret" not in repr([result, trace.rounds[0].loads, list(trace.exchanges())])


async def test_a_finding_under_load_blocks_and_is_replayed(project, serve):
    async with playing(project, odd_at(150)) as loop:
        await loop.record(finding(await loop.attack(loaded(SOUND_BODY))))
        assert await loop.outcome() == "block"
        for url, outcome in (loop.url, "reproduced"), (await serve(odd_at(None)), "not_reproduced"):
            assert (await loop.host.replay_finding(**loop.ids, finding_index=0, url=url))["replay"] == outcome
