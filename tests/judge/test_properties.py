"""What must be true of the judge for any answers, whichever way they reach it."""

import json
import pickle
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gauntlet.engine.stress.block import halt_after
from gauntlet.engine.stress.observers import checks_under_load
from gauntlet.judge.judgement import judge
from gauntlet.judge.observation import Observation
from gauntlet.plan.assertions import Assertion
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.config import Config
from gauntlet.plan.templates import Scope
from gauntlet.store import formats
from gauntlet.trace import codec
from gauntlet.trace.load import Counts, Load, Tally, buckets
from gauntlet.trace.model import Burst, Exchange, Halt, Round, Trace
from gauntlet.trace.response import Response
from gauntlet.trace.served import is_served
from tests.support.plans import plan, step

ASSERTIONS = [
    {"expected": "2xx"},
    {"expected": [200, 409]},
    {"expected": "4xx"},
    {"expected": "{good}"},
    {"kind": "body", "path": "ok", "expected": True},
    {"kind": "body", "path": "secret", "expected": {"exists": False}},
    {"kind": "body", "expected": {"not": {"contains": "leak"}}},
    {"kind": "header", "header": "X-Id", "expected": {"max": 8}},
    {"kind": "count", "where": {"status": 200}, "expected": {"max": 2}},
    {"kind": "count", "where": {"path": "ok", "expected": False}, "expected": 0},
    {"kind": "distinct", "path": "id"},
    {"kind": "distinct", "path": "$.ids[*]", "where": {"status": 200}},
    {"kind": "latency", "percentile": 60, "expected": {"max": 8}},
    {"kind": "expression", "expr": "size(steps.it.filter(r, r.status == 200)) < 3"},
    {"kind": "expression", "expr": "steps.it.all(r, r.status != 200 || r.body.id > 0)"},
]
IDS = st.integers(0, 12)
BODIES = st.one_of(
    *[st.fixed_dictionaries({"ok": st.just(True), "id": IDS, "ids": st.lists(IDS, max_size=2)})] * 4,
    st.fixed_dictionaries({"ok": st.booleans()}, optional={"id": IDS | st.none(), "secret": st.just("a leak")}),
    st.just("<p>a page</p>"),
)
STATUSES = st.sampled_from([200] * 6 + [201, 401, 409, 500])
# A status, a body, and how many milliseconds it took.
ANSWERS = st.lists(st.tuples(STATUSES, BODIES, st.integers(1, 10)), min_size=2, max_size=5)


def program_for(block, assertions):
    named = [each if "expr" in each else each | {"step": "it"} for each in assertions]
    return compile_plan(plan({"id": "it", **block}, vars={"good": 200}, assertions=named), Config())


def exchange_of(index, answer, number=0):
    status, body, milliseconds = answer
    text = body if isinstance(body, str) else json.dumps(body)
    exchange = Exchange(
        number, "steps", 1, 0, index, 0, "it", "alice", "POST", "/", [], None, 0, 1, milliseconds * 10**6, "ok"
    )
    exchange.response = Response(status, [("X-Id", str(milliseconds))], text.encode(), len(text))
    return exchange


def raced(exchanges, number=0):
    halt = None if all(each.response for each in exchanges) else Halt(1, "no_response", "lost")
    return Round(number, "u", exchanges, [Burst(1, "last_byte", 0, False)], halt)


def in_shards(program, shards):
    """As a stress block does it: each shard counts and observes, and is then pickled and merged."""
    (block,) = program.stresses
    checks, record = checks_under_load(program, block), Round(0, "u", loads=[Load(1, [Counts()])])
    for exchanges in shards:
        load = Load(1, [Counts()], {signature: Tally() for signature in checks})
        for each in exchanges:
            load.steps[0].statuses[each.response.status] += 1
            load.steps[0].latencies.update(buckets([each.finished_ns // 1000]))
            answer = Observation(block.calls[0], each.response, Scope(program.constants), is_served(each))
            wanted = [check.take(load.tallies[signature], answer) for signature, check in checks.items()]
            if any(wanted) or block.keeps_whole or load.steps[0].statuses[each.response.status] == 1:
                record.exchanges.append(replace(each, iteration=each.copy))
        load = pickle.loads(pickle.dumps(load))
        record.loads[0].add(load)
        for signature, tally in load.tallies.items():
            checks[signature].merge(record.loads[0].tallies.setdefault(signature, Tally()), tally)
    record.halt = halt_after(record.loads[0], record)
    return record


def judged(program, *rounds):
    trace = Trace("http://127.0.0.1", "2026-01-01T00:00:00+00:00", Round(-1, "s"), list(rounds))
    stored = codec.encode(trace)
    exchanges = [formats.exchange(raw) for _, raw in stored.exchanges]
    return judge(program, codec.trace_from(json.loads(json.dumps(stored.outline)), exchanges))


def test_every_kind_that_a_stress_block_can_have_is_tried():
    assert {each.get("kind", "status_code") for each in ASSERTIONS} == Assertion.kinds.keys() - {"serializable"}


@settings(max_examples=400)
@given(st.sampled_from(ASSERTIONS), ANSWERS, st.data())
@pytest.mark.trial
def test_rounds_and_shards_split_anywhere_give_one_ruling(assertion, answers, data):
    exchanges = [exchange_of(*each) for each in enumerate(answers)]
    shard_of = [data.draw(st.integers(0, 2)) for _ in exchanges]
    shards = [[each for each in exchanges if shard_of[each.copy] == shard] for shard in range(3)]
    race = program_for({"race": [step("POST", copies=len(answers))]}, [assertion])
    stress = program_for({"stress": {"steps": [step("POST")], "iterations": len(answers)}}, [assertion])
    (ordinary,), (sharded,) = judged(race, raced(exchanges)).checks, judged(stress, in_shards(stress, shards)).checks
    assert sharded.verdict == ordinary.verdict
    if assertion.get("kind") in ("count", "latency"):
        assert sharded.ruling.actual == ordinary.ruling.actual


def lost(exchange):
    return replace(exchange, response=None, first_byte_ns=None, ending="connection_reset")


def cut(exchange):
    response = exchange.response
    return replace(exchange, response=Response(response.status, response.headers, response.content[:3], 3, cut=True))


def undecoded(exchange):
    response = exchange.response
    return replace(exchange, response=Response(response.status, response.headers, b"", 9, unread="not decoded"))


@settings(max_examples=400)
@given(st.lists(st.sampled_from(ASSERTIONS), min_size=1, max_size=2), ANSWERS, st.sampled_from([0, 19]), st.data())
def test_losing_answers_or_cutting_bodies_never_makes_it_hold(assertions, answers, sound_rounds, data):
    program = program_for({"race": [step("POST", copies=len(answers))]}, assertions)
    sound = [
        (200 if index < 2 else 409, {"ok": True, "id": index + 1, "ids": [index]}, 1) for index in range(len(answers))
    ]
    others = [
        raced([exchange_of(*each, number) for each in enumerate(sound)], number)
        for number in range(1, sound_rounds + 1)
    ]
    exchanges = [exchange_of(*each) for each in enumerate(answers)]
    damaged = [data.draw(st.sampled_from([lambda whole: whole, lost, cut, undecoded]))(each) for each in exchanges]
    if judged(program, raced(damaged), *others).verdict == "held":
        assert judged(program, raced(exchanges), *others).verdict == "held"
