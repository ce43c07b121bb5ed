"""What a trace shows of the service's database: the rows that a race changed, and the order that was forced."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from gauntlet.plan.experiments import Order
from gauntlet.plan.jsonvalue import canonical

Row = dict[str, Any]
Racer = Literal["held", "rival"]
# When a statement began, with respect to the hold.
Moment = Literal["before", "during", "after"]


@dataclass(frozen=True, slots=True)
class Table:
    key: list[str]
    # For each column that is a foreign key by itself, the table that it names.
    references: dict[str, str]


@dataclass(slots=True)
class RowChange:
    """An insert has no `before`, and a delete no `after`. In a trace, an update has only the changed columns."""

    table: str
    key: Row
    before: Row | None
    after: Row | None

    @property
    def is_an_update(self) -> bool:
        return self.before is not None and self.after is not None

    @property
    def identity(self) -> tuple[str, str]:
        return self.table, canonical(self.key or self.before or self.after)


@dataclass(slots=True)
class Statement:
    """One write. SQLite shows no statements, so there it is all that changed between two marks."""

    # With ? for each literal.
    sql: str | None
    # The table that it names.
    table: str | None
    rows: list[RowChange]
    # The database's last mark before it, and the session that sent it.
    mark: int
    session: int | None = None
    # Its race, and whose it is, where that is known. In a serial control, the first racer counts as the held one.
    step_index: int | None = None
    racer: Racer | None = None
    moment: Moment = "before"


@dataclass(slots=True)
class Forced:
    """A round in which one racer is held before a write while its rival runs, and how that went."""

    order: Order
    # How long the racer may take to get to that write, and the rival to end.
    seconds_to_hold: float
    seconds_to_wait: float
    # The table of that write, and its number among the racer's writes to that table. Others' writes then do not count.
    table: str | None = None
    write_there: int | None = None
    # How long the racer takes if it is not held.
    usual_s: float = 0
    was_held: bool = False
    held_s: float = 0
    # The rival was done, was blocked in the database, or was waited for in vain. None if there was no rival.
    rival: Literal["done", "blocked", "waited"] | None = None
    held_sql: str | None = None
    blocked_sql: str | None = None
    ended_first: Racer | None = None
    deadlocked: bool = False


@dataclass(slots=True)
class Visit:
    """An execution's use of the database."""

    database: str
    sees_statements: bool
    # The statements that were seen while nothing was sent, and are therefore no racer's.
    background: list[str] = field(default_factory=list)
    # Those that its races changed.
    tables: dict[str, Table] = field(default_factory=dict)
    # Why orders were left out.
    notes: list[str] = field(default_factory=list)
    # Whether the database was put back before each run, so that every run met the same state.
    is_rewound: bool = False


def changes_of(table: str, key: list[str], before: Row | None, after: Row | None) -> list[RowChange]:
    """An update that gives a row another key, or one in a table with no key, is a delete and an insert."""
    old, new = ({name: row.get(name) for name in key} if row is not None else {} for row in (before, after))
    if before is not None and after is not None and not (key and old == new):
        return [RowChange(table, old, before, None), RowChange(table, new, None, after)]
    return [RowChange(table, old or new, before, after)]


def net_changes(statements: Iterable[Statement]) -> list[RowChange]:
    """Gives one change for each row that is not as it was."""
    by_row: dict[tuple[str, str], list[RowChange]] = {}
    for change in (change for statement in statements for change in statement.rows):
        by_row.setdefault(change.identity, []).append(change)
    return [change for changes in by_row.values() for change in _merged(changes)]


def _merged(changes: list[RowChange]) -> list[RowChange]:
    first, last = changes[0], changes[-1]
    if not first.key:
        inserts, deletes = ([one for one in changes if (one.before is None) == is_new] for is_new in (True, False))
        return inserts[len(deletes) :] + deletes[len(inserts) :]
    before = {name: value for change in reversed(changes) for name, value in (change.before or {}).items()}
    after = {name: value for change in changes for name, value in (change.after or {}).items()}
    if first.before is None:
        return [] if last.after is None else [RowChange(first.table, first.key, None, after)]
    if last.after is None:
        return [RowChange(first.table, first.key, before, None)]
    update = narrowed(RowChange(first.table, first.key, before, after))
    return [update] if update.after else []


def narrowed(change: RowChange) -> RowChange:
    """Leaves out the columns that an update did not change."""
    if change.before is None or change.after is None:
        return change
    names = [name for name, value in change.after.items() if change.before.get(name) != value]
    before, after = ({name: row.get(name) for name in names} for row in (change.before, change.after))
    return RowChange(change.table, change.key, before, after)
