"""Names the pattern that a violated order's rows show, with the mend for that table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from gauntlet.judge.serial.tables import is_a_stamp
from gauntlet.trace.rows import RowChange, Statement, net_changes

# The likelier cause comes first, where the rows show several.
Pattern = Literal["deadlock", "deleted_row", "lost_update", "stale_check", "two_inserts", "torn_read", "write_skew"]
_RANK: tuple[Pattern, ...] = get_args(Pattern)
_MOST_COLUMNS, _LONGEST_PLAIN_TEXT = 4, 60


@dataclass(frozen=True, slots=True)
class Diagnosis:
    pattern: Pattern
    table: str | None
    columns: list[str]
    # What happened, and what to change. Each is a sentence.
    cause: str
    mend: str


@dataclass(frozen=True, slots=True)
class Clash:
    """The writes of two racers, of which the `late` one had read before the `early` one wrote."""

    early: list[Statement]
    late: list[Statement]
    # What the late one writes when it is alone.
    alone: list[Statement]
    # How to read a row with a lock in this database, and the time in seconds since 1970.
    lock: str
    now: float


def diagnose(clash: Clash) -> Diagnosis | None:
    """A clash on a long text, such as a session's, is seldom what broke if there is another."""
    long_texts = {
        (change.table, column)
        for change in net_changes(clash.early)
        for column, value in (change.after or {}).items()
        if isinstance(value, str) and len(value) > _LONGEST_PLAIN_TEXT and change.is_an_update
    }

    def rank(found: Diagnosis) -> tuple[bool, int]:
        return any((found.table, column) in long_texts for column in found.columns), _RANK.index(found.pattern)

    return min(_patterns(clash), key=rank, default=None)


def deadlock(tables: list[str]) -> Diagnosis:
    where = f" of {' and '.join(tables[:2])}" if tables else ""
    cause = f"That is a deadlock: each had locked a row{where} that the other wanted."
    mend = "Lock the rows in one order in every request, such as by id, or retry the transaction."
    return Diagnosis("deadlock", next(iter(tables), None), [], cause, mend)


def torn_read(before: list[str], after: list[str]) -> Diagnosis:
    cause = f"That is a torn read: the write to {before[-1]} was seen without the one to {after[0]}."
    return Diagnosis("torn_read", before[-1], [], cause, "Make both writes in one transaction.")


def _patterns(clash: Clash) -> Iterator[Diagnosis]:
    early, late, alone = (net_changes(statements) for statements in (clash.early, clash.late, clash.alone))
    by_row = {change.identity: change for change in late}
    for change in early:
        usual = [one for one in alone if one.table == change.table]
        others = [one for one in late if one.table == change.table and one.identity != change.identity]
        if change.after is None:
            yield from _after_a_delete(change, late, usual, clash.lock)
        elif change.before is None:
            yield from (_two_inserts(change.table, clash.lock) for other in others if other.before is None)
        elif change.identity in by_row or not any(other.is_an_update for other in others):
            yield from _on_one_row(change, by_row.get(change.identity), usual, clash)
        else:
            cause = f"That is write skew: each checked a row of {change.table} that the other then changed."
            mend = f"Read every row of the check {clash.lock}, or use SERIALIZABLE with a retry."
            yield Diagnosis("write_skew", change.table, _columns(change, clash.now), cause, mend)


def _after_a_delete(gone: RowChange, late: list[RowChange], usual: list[RowChange], lock: str) -> Iterator[Diagnosis]:
    table = gone.table
    is_back = any(one.table == table and one.before is None for one in late) and all(one.before for one in usual)
    if is_back:
        cause = f"That is an update of a deleted row: it was put back into {table}."
        mend = f"Use a plain UPDATE of {table}, never an upsert, and answer 404 if it changed no row."
        yield Diagnosis("deleted_row", table, [], cause, mend)
    elif any(one.before for one in usual) and not any(one.table == table for one in late):
        cause = f"That is a write to a deleted row: it found nothing left in {table}, and the request went on."
        mend = f"Stop if the statement changed no row of {table}, or read the row {lock}."
        yield Diagnosis("deleted_row", table, [], cause, mend)


def _on_one_row(early: RowChange, late: RowChange | None, usual: list[RowChange], clash: Clash) -> Iterator[Diagnosis]:
    table, was, written = early.table, early.before or {}, (late and late.after) or {}
    changed = _columns(early, clash.now)
    meant = {name: one for one in usual if one.is_an_update for name in one.after or ()}
    shared = [name for name in changed if name in meant]
    if undone := [name for name in changed if name in written and written[name] == was[name] and name not in meant]:
        cause = f"That is a lost update: the old {_named(table, undone)} was written back."
        mend = f"Write only the columns of {table} that the request changes, or read the row {clash.lock}."
        yield Diagnosis("lost_update", table, undone, cause, mend)
    elif stale := [name for name in shared if not _steps_alike(name, late, meant[name])]:
        cause = f"That is a lost update: {_named(table, stale)} was written from what had been read before."
        column = _quoted(stale[0])
        change = f"{column} + ?" if _step(stale[0], early) is not None else "?"
        mend = (
            f"Check and write in one statement, as in UPDATE {_quoted(*table.split('.', 1))} SET {column} = {change} "
            f"WHERE … AND the check, or read the row {clash.lock}."
        )
        yield Diagnosis("lost_update", table, stale, cause, mend)
    elif shared:
        cause = f"That is a stale check: both passed it before either changed {_named(table, shared)}."
        mend = (
            f"Put the check on {shared[0]} into the WHERE of the UPDATE of {table}, and refuse if it changed no row; "
            f"or read the row {clash.lock}."
        )
        yield Diagnosis("stale_check", table, shared, cause, mend)
    elif late and changed and (others := _columns(late, clash.now)):
        cause = f"That is a stale check: one changed {_named(table, others)} unaware of {_named(table, changed)}."
        mend = f"In both requests, read the row of {table} {clash.lock} before you check it."
        yield Diagnosis("stale_check", table, changed, cause, mend)


def _two_inserts(table: str, lock: str) -> Diagnosis:
    cause = f"That is two inserts past a check: each found room in {table}, and neither saw the other's row."
    mend = (
        f"Add a unique or exclusion constraint to {table}, on the columns that the check reads. For a count or a "
        f"sum, first read the row that they belong to {lock}."
    )
    return Diagnosis("two_inserts", table, [], cause, mend)


def _columns(update: RowChange, now: float) -> list[str]:
    return [name for name, value in (update.after or {}).items() if not is_a_stamp(value, now)]


def _named(table: str, columns: list[str]) -> str:
    return ", ".join(f"{table}.{column}" for column in columns[:_MOST_COLUMNS])


def _quoted(*names: str) -> str:
    return ".".join('"{}"'.format(name.replace('"', '""')) for name in names)


def _step(column: str, update: RowChange | None) -> float | None:
    values = [(row or {}).get(column) for row in (update and update.before, update and update.after)]
    old, new = (value if isinstance(value, int | float) and not isinstance(value, bool) else None for value in values)
    return None if old is None or new is None else round(new - old, 9)


def _steps_alike(column: str, one: RowChange | None, other: RowChange) -> bool:
    return _step(column, one) is not None and _step(column, one) == _step(column, other)
