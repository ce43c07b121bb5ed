"""The stored form of a trace. Every field is stored by name, so one that is added needs only a default."""

from collections import Counter
from dataclasses import asdict, replace
from dataclasses import fields as fields_of
from typing import Any

from gauntlet.plan import jsonvalue
from gauntlet.plan.program import Turn
from gauntlet.trace import format_1
from gauntlet.trace.load import Counts, Load, Tally
from gauntlet.trace.model import Burst, Exchange, Halt, Round, Trace
from gauntlet.trace.response import Response

_DEFAULTS = [(each.name, each.default) for each in fields_of(Exchange)]


def encode_exchange(exchange: Exchange) -> bytes:
    fields = {name: value for name, default in _DEFAULTS if (value := getattr(exchange, name)) is not default}
    fields["ending"] = exchange.ending
    if response := exchange.response:
        fields["response"] = {
            "status": response.status,
            "headers": response.headers,
            "content": response.text,
            "size": response.size,
            "cut": response.cut,
            "unread": response.unread,
        }
    return jsonvalue.dumps(fields)


def decode_exchange(raw: bytes) -> Exchange:
    fields = jsonvalue.loads(raw)
    if isinstance(fields, list):
        fields = format_1.exchange(fields)
    if fields.get("response"):
        fields["response"] = Response(**fields["response"])
    return Exchange(**fields)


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
        outline["schedule"] = [list(turn) for turn in each.schedule]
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
        tuple(Turn(*turn) for turn in outline.get("schedule", ())),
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
