import json

import pytest
from aiohttp import web

from gauntlet.judge.judgement import judge
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.config import Config
from gauntlet.store import formats
from gauntlet.trace import codec
from gauntlet.trace.model import Burst, Exchange, Halt, Round, Trace
from gauntlet.trace.response import Response
from tests.support.plans import plan, step

ONE_WINNER = {"kind": "count", "where": {"status": 200}, "expected": 1}
DISTINCT = {"kind": "distinct", "path": "id"}
WON, LOST = (200, {"id": 1}), (409, {"id": None})


def raced(answers, number=0, apart=False, offsets=False):
    """An answer is a status and a body, or None for no response."""
    record = Round(number, "u", bursts=[Burst(1, "last_byte", 0, offsets)])
    for copy, answer in enumerate(answers):
        sent = copy * (100 if apart else 1)
        exchange = Exchange(number, "steps", 1, 0, copy, 0, "r", "alice", "GET", "/", [], None, sent)
        if answer:
            exchange.response = Response(answer[0], [("ETag", "1")], json.dumps(answer[1]).encode(), 9)
            exchange.ending, exchange.first_byte_ns = "ok", sent + 50
        else:
            record.halt = Halt(1, "no_response", "no response")
        record.exchanges.append(exchange)
    return record


def verdict_of(assertion, *rounds, cut_short=None):
    """Also checks that storing the trace does not change its verdict."""
    program = compile_plan(plan({"id": "r", "race": [step(copies=2)]}, assertions=[assertion]), Config())
    trace = Trace("http://127.0.0.1", "2026-01-01T00:00:00+00:00", Round(-1, "s"), list(rounds), cut_short)
    exchanges = [formats.exchange(codec.encode_exchange(each)) for each in trace.exchanges()]
    first, again = judge(program, trace), judge(program, codec.trace_from(codec.outline_of(trace), exchanges))
    assert (first.verdict, first.rounds, first.doubt) == (again.verdict, again.rounds, again.doubt)
    return first.verdict


@pytest.mark.parametrize(
    ("assertion", "answers", "verdict"),
    [
        ({"expected": 200}, [WON, WON], "held"),
        ({"expected": 200}, [WON, LOST], "violated"),
        ({"expected": {"not": 500}}, [WON, None], "inconclusive"),
        ({"kind": "header", "header": "etag", "expected": 1}, [WON, LOST], "held"),
        ({"kind": "body", "path": "other", "expected": 1}, [WON, WON], "violated"),
        (ONE_WINNER, [WON, LOST], "held"),
        (ONE_WINNER, [WON, WON, None], "violated"),
        (ONE_WINNER, [LOST, None], "inconclusive"),
        (ONE_WINNER, [WON, None], "inconclusive"),
        (DISTINCT, [WON, (200, {"id": 2})], "held"),
        (DISTINCT, [WON, (200, {"id": 1.0})], "violated"),
        (DISTINCT, [WON, LOST, LOST], "held"),
        (DISTINCT, [WON, (200, {})], "inconclusive"),
        (DISTINCT, [LOST, LOST], "inconclusive"),
        ({"kind": "expression", "expr": "steps.r.exists(x, x.status == 409)"}, [WON, LOST], "held"),
        ({"kind": "expression", "expr": "steps.r[0] == steps.r[1]"}, [WON, (200, {"id": 2})], "violated"),
        ({"kind": "expression", "expr": "steps.r[0].body.other != 1"}, [WON, WON], "inconclusive"),
        ({"kind": "expression", "expr": "steps.r[0].status"}, [WON, WON], "inconclusive"),
    ],
)
def test_each_kind(assertion, answers, verdict):
    assert verdict_of(assertion, raced(answers)) == verdict


@pytest.mark.parametrize(
    ("others", "verdict"),
    [
        ([[LOST, LOST]], "held"),
        ([[LOST, LOST]] * 2, "inconclusive"),
        ([[WON, None]], "inconclusive"),
        ([[WON, WON]], "violated"),
    ],
)
def test_nine_rounds_in_ten_must_hold(others, verdict):
    rounds = [raced(answers, number) for number, answers in enumerate([[WON, LOST]] * 9 + others)]
    assert verdict_of(ONE_WINNER | {"expected": {"max": 1}}, *rounds) == verdict


def test_a_race_must_overlap_unless_it_has_offsets():
    assert verdict_of(ONE_WINNER, raced([WON, LOST], apart=True)) == "inconclusive"
    assert verdict_of(ONE_WINNER, raced([WON, LOST], apart=True, offsets=True)) == "held"
    assert verdict_of(ONE_WINNER, raced([WON, WON], apart=True)) == "violated"


def test_what_was_cut_short_does_not_hold():
    assert verdict_of(ONE_WINNER, raced([WON, LOST]), cut_short="out of time") == "inconclusive"
    assert verdict_of(ONE_WINNER) == "inconclusive"


async def refuse(request):
    return web.json_response({"pad": "x" * 200}, status=404)


@pytest.mark.parametrize(
    ("written", "verdict", "said"),
    [
        (plan(step(require=201), step(), expect=200), "inconclusive", "requires 201"),
        (plan(step(extract={"x": "header:X"}), step(path="/{x}"), expect=404), "inconclusive", "{x} has no value"),
        (plan(step(extract={"x": "header:X"}), expect={"not": "{x}"}), "inconclusive", "{x} has no value"),
        (plan(step(), assertions=[]), "inconclusive", "no assertions"),
        (plan(step(), setup=[step(require=200)], expect=404), "inconclusive", "setup failed"),
        (plan(step(), assertions=[{"kind": "body", "expected": {"not": 1}}]), "inconclusive", "was cut"),
        (plan(step(), cleanup=[step(require=200)], expect=404), "held", "1 assertion"),
        (plan({"race": [step(copies=2)]}, expect=404), "held", "as the plan asserts"),
        (plan(step()), "violated", "expected 200, got 404"),
    ],
)
async def test_verdicts_end_to_end(execute, serve, configure, written, verdict, said):
    configure("limits: {max_body_bytes: 100}")
    result = await execute(await serve(refuse), written)
    assert result.verdict == verdict
    assert said in result.summary


@pytest.mark.parametrize(
    "body", [b'{"a": "\\ud800"}', b'{"a": NaN}', b"\xff\x00", b"[" * 5000, b"9" * 5000], ids=range(5)
)
async def test_an_odd_body_gives_a_verdict(execute, serve, body):
    async def handler(request):
        return web.Response(body=body, content_type="application/json")

    assertions = [{"kind": "body", "expected": 1}, {"kind": "expression", "expr": "steps.a.body.a == 1"}]
    result = await execute(await serve(handler), plan(step(id="a"), assertions=assertions))
    assert result.verdict != "held"
    assert json.loads(json.dumps(result.model_dump()))["summary"].encode()
