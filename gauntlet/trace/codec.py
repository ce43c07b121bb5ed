"""The stored form of a trace. Fields may be added at the end, with a default, and never moved."""

from collections import Counter
from dataclasses import asdict, replace
from dataclasses import fields as fields_of
from typing import Any

from gauntlet.plan import jsonvalue
from gauntlet.trace.load import Counts, Load, Tally
from gauntlet.trace.model import Burst, Exchange, Halt, Round, Trace
from gauntlet.trace.response import Response

_RESPONSE_FIELD = 17


def encode_exchange(exchange: Exchange) -> bytes:
    response = exchange.response
    return jsonvalue.dumps(
        [
            exchange.round,
            exchange.phase,
            exchange.step_index,
            exchange.lane,
            exchange.copy,
            exchange.lane_step,
            exchange.step,
            exchange.user,
            exchange.method,
            exchange.path,
            exchange.request_headers,
            exchange.request_body,
            exchange.sent_ns,
            exchange.first_byte_ns,
            exchange.finished_ns,
            exchange.ending,
            exchange.note,
            response and [response.status, response.headers, response.text, response.size, response.cut],
            exchange.extracted,
            exchange.redirects,
            exchange.answered_early,
            exchange.control,
        ]
    )


def decode_exchange(raw: bytes) -> Exchange:
    fields = jsonvalue.loads(raw)
    if fields[_RESPONSE_FIELD]:
        fields[_RESPONSE_FIELD] = Response(*fields[_RESPONSE_FIELD])
    return Exchange(*fields)


def outline_of(trace: Trace) -> dict[str, Any]:
    """All of a trace but its exchanges, which are stored one by one so that they can be paged."""
    return {
        "origin": trace.origin,
        "started_at": trace.started_at,
        "setup": _outline(trace.setup),
        "rounds": [_outline(each) for each in trace.rounds],
        "controls": [_outline(each) for each in trace.controls],
        "cut_short": trace.cut_short,
        "warnings": trace.warnings,
    }


def trace_from(fields: dict[str, Any], exchanges: list[Exchange]) -> Trace:
    decoded: dict[str, Any] = {"setup": _round(fields["setup"]), "rounds": list(map(_round, fields["rounds"]))}
    decoded["controls"] = [replace(_round(each), control=True) for each in fields.get("controls", ())]
    trace = Trace(**fields | decoded)
    by_number = {each.number: each for each in trace.all_rounds()}
    for exchange in exchanges:
        by_number[exchange.round].exchanges.append(exchange)
    return trace


def _outline(each: Round) -> dict[str, Any]:
    outline: dict[str, Any] = {"number": each.number, "unique": each.unique}
    if each.bursts:
        outline["bursts"] = [asdict(burst) for burst in each.bursts]
    if each.schedule:
        outline["schedule"] = each.schedule
    if each.loads:
        outline["loads"] = [_load_outline(load) for load in each.loads]
    if each.halt:
        outline["halt"] = asdict(each.halt)
    return outline


def _round(outline: dict[str, Any]) -> Round:
    bursts = [Burst(**burst) for burst in outline.get("bursts", ())]
    halt = Halt(**outline["halt"]) if "halt" in outline else None
    return Round(
        outline["number"],
        outline["unique"],
        [],
        bursts,
        halt,
        tuple(map(tuple, outline.get("schedule", ()))),
        loads=[_load(each) for each in outline.get("loads", ())],
    )


def _load_outline(load: Load) -> dict[str, Any]:
    steps = [
        [sorted(counter.items()) for counter in (each.statuses, each.errors, each.latencies)] for each in load.steps
    ]
    tallies = {
        key: {name: value for name, value in _shallow(tally).items() if name != "values"}
        for key, tally in load.tallies.items()
    }
    return _shallow(load) | {"steps": steps, "tallies": tallies}


def _load(outline: dict[str, Any]) -> Load:
    decoded: dict[str, Any] = {
        "steps": [Counts(*(Counter(dict(pairs)) for pairs in each)) for each in outline["steps"]],
        "tallies": {key: Tally(**tally) for key, tally in outline["tallies"].items()},
    }
    return Load(**outline | decoded)


def _shallow(record: Any) -> dict[str, Any]:
    return {each.name: getattr(record, each.name) for each in fields_of(record)}
