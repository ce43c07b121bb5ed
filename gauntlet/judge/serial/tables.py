"""Makes the rows that a run changed look like one more answer for each table, so that the same rules compare them."""

import contextlib
from collections import Counter
from collections.abc import Container
from datetime import UTC, datetime
from typing import Any

from gauntlet.judge.serial.clocks import TIME_AS_TEXT
from gauntlet.plan.assertions import TABLE
from gauntlet.plan.jsonvalue import canonical
from gauntlet.trace.rows import Row, RowChange, Statement, Table, net_changes

_CHANGE = "<change>"
# A time with no zone may be anywhere's.
_SECONDS_FROM_NOW = 15 * 3600


def bodies_of(
    statements: list[Statement], tables: dict[str, Table], ignored: Container[str], now: float
) -> dict[str, list[Row]]:
    """Gives each table's net changes, under the name that `observe` has for it."""
    changes = [change for change in net_changes(statements) if TABLE + change.table not in ignored]
    # A round that is still open may be the first to write to a table.
    tables = {change.table: Table([], {}) for change in changes} | tables
    names, bodies = _names_of_new_keys(changes, tables), dict[str, list[Row]]()
    for change in changes:
        table = tables[change.table]
        kinds = {name: change.table for name in change.key if len(change.key) == 1} | table.references
        values = {name: value for name, value in _values(change, table, now).items() if name not in ignored}
        values = {name: value for name, value in values.items() if f"{TABLE}{change.table}.{name}" not in ignored}
        if values or not change.is_an_update:
            row = change.key | values
            row |= {name: names.get((kinds[name], canonical(row[name])), row[name]) for name in kinds.keys() & row}
            what = "updated" if change.is_an_update else "deleted" if change.after is None else "inserted"
            row = {name: value for name, value in row.items() if f"{TABLE}{change.table}.{name}" not in ignored}
            bodies.setdefault(TABLE + change.table, []).append({_CHANGE: what} | row)
    return bodies


def is_a_stamp(value: Any, now: float) -> bool:
    """Tells whether it is about the present time, as text or as a number of any usual unit."""
    if type(value) in (int, float):
        return any(abs(value - now * unit) < _SECONDS_FROM_NOW * unit for unit in (1, 10**3, 10**6, 10**9))
    if isinstance(value, str) and TIME_AS_TEXT.fullmatch(value):
        with contextlib.suppress(ValueError):
            moment = datetime.fromisoformat(value)
            return abs(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - now) < _SECONDS_FROM_NOW
    return False


def _values(change: RowChange, table: Table, now: float) -> Row:
    """An update gives each number by its step, since the row may carry over from run to run."""
    if change.before is None or change.after is None:
        return change.after or ({} if change.key else change.before or {})
    values = {}
    for name, new in change.after.items():
        old = change.before[name]
        # Whether a coarse clock has ticked since the last write is chance.
        if old is not None and is_a_stamp(new, now):
            continue
        is_a_number = {type(old), type(new)} <= {int, float} and name not in table.references
        values[name] = f"<step {round(new - old, 9):+}>" if is_a_number else new
    return values


def _names_of_new_keys(changes: list[RowChange], tables: dict[str, Table]) -> dict[tuple[str, str], str]:
    """Which new row got which key is chance. What counts is how many changed rows refer to each."""
    references = Counter(
        (target, canonical(change.after[name]))
        for change in changes
        for name, target in tables[change.table].references.items()
        if change.after and name in change.after
    )
    inserts = (change for change in changes if change.before is None and len(change.key) == 1)
    new = (
        (change.table, canonical(value))
        for change in inserts
        for name, value in change.key.items()
        if name not in tables[change.table].references
    )
    return {key: f"<new{f', with {references[key]} rows that name it' if references[key] else ''}>" for key in new}
