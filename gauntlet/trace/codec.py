"""The stored form of a trace. Every field is stored by name, so one that is added needs only a default."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from dataclasses import fields as fields_of
from itertools import compress
from operator import attrgetter, is_not
from typing import Any, TypeVar

from gauntlet.plan import jsonvalue
from gauntlet.plan.experiments import Control, Order
from gauntlet.plan.program import Turn
from gauntlet.trace.history import History, Tick
from gauntlet.trace.load import Counts, Load, Tally
from gauntlet.trace.model import Binding, Burst, Exchange, Halt, Round, Trace
from gauntlet.trace.response import Response
from gauntlet.trace.rows import Forced, RowChange, Statement, Table, Visit

Record = TypeVar("Record", Counts, Tally, Tick)
_NAMES, _DEFAULTS = zip(
    *((each.name, each.default) for each in fields_of(Exchange) if each.name != "bindings"), strict=True
)
_VALUES = attrgetter(*_NAMES)
_STORED_OF_A_BINDING = ("phase", "step_index", "lane", "copy", "lane_step", "name", "value")


@dataclass(frozen=True, slots=True)
class Encoded:
    """The exchanges are apart, each with its round, so that they can be paged."""

    outline: dict[str, Any]
    exchanges: list[tuple[int, bytes]]


def encode(trace: Trace) -> Encoded:
    return Encoded(outline_of(trace), [(each.round, encode_exchange(each)) for each in trace.exchanges()])


def encode_exchange(exchange: Exchange) -> bytes:
    values = _VALUES(exchange)
    fields = dict(compress(zip(_NAMES, values, strict=True), map(is_not, values, _DEFAULTS)))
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


def exchange_from(fields: dict[str, Any]) -> Exchange:
    if fields.get("response"):
        fields["response"] = Response(**fields["response"])
    if fields.get("first_flight"):
        fields["first_flight"] = tuple(fields["first_flight"])
    return Exchange(**fields)


def outline_of(trace: Trace) -> dict[str, Any]:
    """All of a trace but its exchanges."""
    return {
        "origin": trace.origin,
        "started_at": trace.started_at,
        "setup": _outline(trace.setup),
        "rounds": [_outline(each) for each in trace.rounds],
        "controls": [_outline(each) for each in trace.controls],
        "cut_short": trace.cut_short,
        "warnings": trace.warnings,
        "replicas": trace.replicas,
        "asides": [_outline(each) for each in trace.asides],
        "base_path": trace.base_path,
        "is_brief": trace.is_brief,
        "tls": trace.tls,
        "visit": trace.visit and asdict(trace.visit),
    }


def trace_from(fields: dict[str, Any], exchanges: list[Exchange]) -> Trace:
    decoded: dict[str, Any] = {"setup": _round(fields["setup"]), "rounds": list(map(_round, fields["rounds"]))}
    decoded["controls"] = list(map(_control, fields.get("controls", ())))
    decoded["asides"] = list(map(_round, fields.get("asides", ())))
    if visit := fields.get("visit"):
        decoded["visit"] = Visit(**visit | {"tables": {name: Table(**one) for name, one in visit["tables"].items()}})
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
    if control := each.control:
        outline["control"] = control._asdict() | {"schedule": None, "alone": control.alone and list(control.alone)}
    if each.loads:
        outline["loads"] = [_load_outline(load) for load in each.loads]
    if each.bindings:
        outline["bindings"] = [{name: getattr(one, name) for name in _STORED_OF_A_BINDING} for one in each.bindings]
    if each.has_a_new_account:
        outline["has_a_new_account"] = True
    if each.halt:
        outline["halt"] = asdict(each.halt)
    if each.forced:
        held, rivals, write = each.forced.order
        outline["forced"] = _shallow(each.forced) | {"order": [list(held), list(map(list, rivals)), write]}
    if each.statements is not None:
        outline["statements"] = [_shallow(one) | {"rows": list(map(_shallow, one.rows))} for one in each.statements]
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
        bindings=[Binding(**each) for each in outline.get("bindings", ())],
        has_a_new_account=outline.get("has_a_new_account", False),
        forced=_forced(outline["forced"]) if "forced" in outline else None,
        statements=list(map(_statement, outline["statements"])) if "statements" in outline else None,
    )


def _forced(fields: dict[str, Any]) -> Forced:
    held, rivals, write = fields["order"]
    return replace(Forced(**fields), order=Order(Turn(*held), tuple(Turn(*turn) for turn in rivals), write))


def _statement(fields: dict[str, Any]) -> Statement:
    return replace(Statement(**fields), rows=[RowChange(**row) for row in fields["rows"]])


def _control(outline: dict[str, Any]) -> Round:
    record, fields = _round(outline), outline.get("control", {})
    alone = fields.get("alone") and Turn(*fields["alone"])
    return replace(record, control=Control(**fields | {"schedule": record.schedule, "alone": alone}))


def _load_outline(load: Load) -> dict[str, Any]:
    tallies = {key: _stored(replace(tally, kept={})) for key, tally in load.tallies.items()}
    history = history_outline(load.history)
    return _shallow(load) | {"steps": list(map(_stored, load.steps)), "tallies": tallies, "history": history}


def history_outline(history: History) -> dict[str, Any]:
    return {"tick_ns": history.tick_ns, "ticks": list(map(_stored, history.ticks))}


def _load(outline: dict[str, Any]) -> Load:
    history = outline["history"]
    decoded: dict[str, Any] = {
        "steps": [_restored(Counts(), each) for each in outline["steps"]],
        "tallies": {key: _restored(Tally(), tally) for key, tally in outline["tallies"].items()},
        "history": History(**history | {"ticks": [_restored(Tick(), each) for each in history["ticks"]]}),
    }
    return Load(**outline | decoded)


def _stored(record: Counts | Tally | Tick) -> dict[str, Any]:
    """A counter goes as pairs, since JSON's keys cannot be numbers."""
    fields = _shallow(record).items()
    return {name: sorted(value.items()) if isinstance(value, Counter) else value for name, value in fields if value}


def _restored(empty: Record, fields: dict[str, Any]) -> Record:
    for name, value in fields.items():
        setattr(empty, name, Counter(dict(value)) if isinstance(getattr(empty, name), Counter) else value)
    return empty


def _shallow(record: Any) -> dict[str, Any]:
    return {each.name: getattr(record, each.name) for each in fields_of(record)}
