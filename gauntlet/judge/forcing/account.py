"""Tells a violated order by its statements: what each racer did before, during and after the hold."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from gauntlet.judge.forcing import patterns
from gauntlet.judge.forcing.patterns import Clash, Diagnosis
from gauntlet.judge.forcing.solos import exchanges_of, solo_of
from gauntlet.judge.serial.tables import is_a_stamp
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.program import Program, Turn
from gauntlet.trace.model import Round, Trace
from gauntlet.trace.rows import Forced, Moment, Racer, Row, RowChange, Statement

_RACERS: tuple[Racer, Racer] = ("held", "rival")
_MOST_STATEMENTS, _MOST_ROWS, _LONGEST_ROW = 6, 4, 200


@dataclass(frozen=True, slots=True)
class Event:
    racer: Racer
    kind: Literal["write", "hold", "wait", "release", "answer", "more"]
    text: str
    # Each row that a write changed, as it was before and after.
    rows: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Account:
    round: int
    # The two racers' requests, and the number of the write before which the first was held.
    held: str
    rival: str
    write: int
    events: list[Event]
    diagnosis: Diagnosis | None


def account_of(record: Round, program: Program, trace: Trace) -> Account:
    """Takes a forced round of a trace that is redacted."""
    forced = record.forced
    assert forced
    held, rivals, write = forced.order
    statements = [one for one in record.statements or () if one.step_index == held.step_index]
    now = datetime.fromisoformat(trace.started_at).timestamp()
    diagnosis = _diagnose(forced, statements, program, trace, now)

    def writes(moment: Moment) -> list[Event]:
        # An upsert is logged as an insert and as an update, and a statement that is blocked has a line of its own.
        some = [one for one in statements if one.moment == moment]
        following = [*(one.sql for one in some[1:]), forced.blocked_sql if moment == "during" else None]
        return _writes(
            [one for one, sql in zip(some, following, strict=False) if one.rows or one.sql != sql], diagnosis, now
        )

    def answers(racer: Racer, turns: Collection[Turn]) -> Event:
        results = (" then ".join(one.result for one in exchanges_of(turn, record)) for turn in turns)
        return Event(racer, "answer", f"is answered {', '.join(list(results)[:_MOST_STATEMENTS])}")

    hold = f"is held before {forced.held_sql}" if forced.held_sql else f"is held before its write {write}"
    events = [*writes("before"), Event("held", "hold", hold), *writes("during")]
    events += [answers("rival", rivals) if forced.rival == "done" else Event("rival", "wait", _wait(forced))]
    events += [Event("held", "release", "is let go"), *writes("after")]
    if not forced.held_sql and diagnosis and diagnosis.pattern == "lost_update":
        # SQLite shows no write that leaves a row as it is.
        idle = (racer for racer in _RACERS if all(one.racer != racer for one in statements))
        events += [Event(racer, "write", "writes", [f"{diagnosis.table}: the same values again"]) for racer in idle]
    events += [answers("held", [held]), *([] if forced.rival == "done" else [answers("rival", rivals)])]
    times = f" and {len(rivals) - 1} more" if len(rivals) > 1 else ""
    return Account(record.number, _label(held, record), _label(rivals[0], record) + times, write, events, diagnosis)


def order_in_words(record: Round) -> str:
    assert record.forced
    held, rivals, write = record.forced.order
    others = " and ".join(dict.fromkeys(_label(rival, record) for rival in rivals))
    racer = f"{_label(held, record)} (lane {held.lane + 1})"
    return f"Round {record.number}: {racer} is held before its write {write}, and waits for {others}"


def _wait(forced: Forced) -> str:
    if forced.rival == "waited":
        return "waits for something outside the database"
    return f"waits for a lock in {forced.blocked_sql}" if forced.blocked_sql else "runs until it too must write"


def _label(racer: Turn, record: Round) -> str:
    return next((exchange.label for exchange in exchanges_of(racer, record)), "a racer that was not sent")


def _diagnose(
    forced: Forced, statements: list[Statement], program: Program, trace: Trace, now: float
) -> Diagnosis | None:
    assert trace.visit
    held, rivals, _ = forced.order
    ours, theirs = ([one for one in statements if one.racer == racer] for racer in _RACERS)
    before, after = ([one for one in ours if (one.moment == "before") == is_before] for is_before in (True, False))
    if forced.deadlocked:
        return patterns.deadlock(_tables(statements))
    if not _tables(theirs) and forced.rival == "done":
        return patterns.torn_read(_tables(before), _tables(after)) if _tables(before) and _tables(after) else None
    lock = "with SELECT … FOR UPDATE" if trace.visit.sees_statements else "inside BEGIN IMMEDIATE"

    def clash(early: list[Statement], late: list[Statement], racer: Turn) -> Clash:
        solo = solo_of(program.race_of(racer).leader_of(racer), program, trace)
        return Clash(early, late, solo.statements if solo else [], lock, now)

    is_rival_first = forced.rival == "done" or forced.ended_first == "rival"
    return patterns.diagnose(clash(theirs, after, held) if is_rival_first else clash(ours, theirs, rivals[0]))


def _tables(statements: list[Statement]) -> list[str]:
    return list(dict.fromkeys(change.table for statement in statements for change in statement.rows))


def _writes(statements: list[Statement], diagnosis: Diagnosis | None, now: float) -> list[Event]:
    """Of many, it keeps those on the table that is to blame."""
    table = diagnosis.table if diagnosis else None
    kept = sorted(statements, key=lambda one: table not in (one.table, *_tables([one])))[:_MOST_STATEMENTS]
    events = [_write(one, table, now) for one in statements if any(one is other for other in kept)]
    if more := len(statements) - len(kept):
        events.append(Event(events[-1].racer, "more", f"and {more} more statements"))
    return events


def _write(statement: Statement, table: str | None, now: float) -> Event:
    changes = sorted(statement.rows, key=lambda change: change.table != table)
    rows = [_in_words(_telling(change, now)) for change in changes[:_MOST_ROWS]] or ["no row"]
    rows += [f"and {len(changes) - _MOST_ROWS} more rows"] if len(changes) > _MOST_ROWS else []
    return Event(statement.racer or "held", "write", statement.sql or "writes", rows)


def _telling(change: RowChange, now: float) -> RowChange:
    """Leaves out a whole row's nulls and time stamps, and the stamps that an update renewed."""
    if change.before is not None and change.after is not None:
        renewed = {
            name for name, old in change.before.items() if old is not None and is_a_stamp(change.after[name], now)
        }
        return replace(change, after={name: value for name, value in change.after.items() if name not in renewed})
    before, after = (
        row and {name: value for name, value in row.items() if value is not None and not is_a_stamp(value, now)}
        for row in (change.before, change.after)
    )
    return replace(change, before=before, after=after)


def _in_words(change: RowChange) -> str:
    row = f"{change.table} {_values(change.key)}".strip()
    if change.before is None or change.after is None:
        rest = {name: value for name, value in (change.after or change.before or {}).items() if name not in change.key}
        return f"{row} is {'deleted' if change.after is None else 'inserted'}: {_values(rest)}".removesuffix(": ")
    steps = (f"{name} {brief(change.before[name], 60)} → {brief(value, 60)}" for name, value in change.after.items())
    return f"{row}: {_cut(', '.join(steps)) or 'the same values again'}"


def _values(row: Row) -> str:
    return _cut(", ".join(f"{name}={brief(value, 60)}" for name, value in row.items()))


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_ROW else f"{text[:_LONGEST_ROW]}…"
