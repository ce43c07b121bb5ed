"""Follows one round's writes in the database, and tells whose each was."""

import hashlib
from typing import Any

from gauntlet.database.protocol import ServiceDatabase
from gauntlet.plan.jsonvalue import as_text, deeper_than
from gauntlet.plan.program import Turn
from gauntlet.trace.rows import Moment, Racer, Row, RowChange, Statement, Visit, narrowed

MOST_ROWS = 2_000
_LONGEST_VALUE, _DEEPEST_VALUE = 2_000, 20


class RowLog:
    """All its work raises DatabaseError."""

    def __init__(self, database: ServiceDatabase, visit: Visit) -> None:
        self.database, self._visit = database, visit
        # For each mark, the race, the racer and the moment of what follows it.
        self._parts: dict[int, tuple[int | None, Racer | None, Moment]] = {}
        # The sessions that are known to be a racer's, from a mark on.
        self._sessions: dict[tuple[int, int | None], Racer] = {}
        self._first_racers: dict[int, tuple[int, int] | None] = {}

    @property
    def has_begun(self) -> bool:
        return bool(self._parts)

    async def settle_and_mark(self, step_index: int | None = None, racer: Racer | None = None) -> None:
        await self.database.settle()
        await self.mark(step_index, racer, "before")

    async def mark(self, step_index: int | None, racer: Racer | None, moment: Moment) -> int:
        mark = await self.database.mark()
        self._parts[mark] = step_index, racer, moment
        return mark

    def attribute(self, mark: int, racer: Racer, sessions: dict[int, Racer]) -> None:
        """Says afterwards whose writes followed that mark, apart from those of these sessions."""
        step_index, _, moment = self._parts[mark]
        self._parts[mark] = step_index, racer, moment
        self._sessions |= {(mark, session): owner for session, owner in sessions.items()}

    async def before_a_turn(self, turn: Turn) -> None:
        """In a serial control, sets apart the writes of each race's first racer."""
        racer, step_index = (turn.lane, turn.copy), turn.step_index
        if step_index not in self._first_racers:
            self._first_racers[step_index] = racer
            await self.settle_and_mark(step_index, "held")
        elif self._first_racers[step_index] not in (racer, None):
            self._first_racers[step_index] = None
            await self.settle_and_mark()
        else:
            await self.database.settle()

    async def read(self) -> list[Statement] | None:
        await self.database.settle()
        if (statements := await self.database.changes(min(self._parts), MOST_ROWS)) is None:
            note = f"A round wrote more than {MOST_ROWS:,} rows and statements, so no rows are compared."
            self._visit.notes += [] if note in self._visit.notes else [note]
            return None
        statements = [statement for statement in statements if statement.sql not in self._visit.background]
        for statement in statements:
            statement.step_index, racer, statement.moment = self._parts[statement.mark]
            statement.racer = self._sessions.get((statement.mark, statement.session), racer)
            statement.rows = [_small(narrowed(change)) for change in statement.rows]
            self._visit.tables |= {change.table: self.database.tables[change.table] for change in statement.rows}
        return statements


def _small(change: RowChange) -> RowChange:
    def row(values: Row) -> Row:
        return {name: _stand_in(value) for name, value in values.items()}

    before, after = (values and row(values) for values in (change.before, change.after))
    return RowChange(change.table, row(change.key), before, after)


def _stand_in(value: Any) -> Any:
    """A long value is not cut, since redaction would not know a part of a secret."""
    if not isinstance(value, str | dict | list):
        return value
    if len(text := as_text(value)) <= _LONGEST_VALUE and not deeper_than(value, _DEEPEST_VALUE):
        return value
    return f"<a long value, {hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}>"
