"""Rewinds a database that nobody else uses, and leaves every row as it was."""

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncIterator, Collection
from dataclasses import asdict
from pathlib import Path

from gauntlet.database.protocol import ServiceDatabase
from gauntlet.errors import DatabaseError
from gauntlet.trace.rows import RowChange, net_changes

_SECONDS_TO_WATCH = 1.0
_MOST_NAMED = 5


class Rewinder:
    def __init__(self, database: ServiceDatabase, start: int, strays_file: Path, busy: Collection[str] = ()) -> None:
        """Somebody else was seen to update the `busy` tables."""
        self._database, self.start, self._strays_file, self.busy = database, start, strays_file, busy
        # Set this if the database is not the service's after all, so that it is left as it is.
        self.is_abandoned = False
        self._requests, self._idle_since = 0, start
        # What changed while no request was in flight, each with its mark. It may be somebody else's work.
        self._strays: list[tuple[int, RowChange]] = []
        self._counting = asyncio.Lock()
        self.has_saved_strays = False
        # Once a tape is cut: its last mark, and the mark on it at which the database stands.
        self._tape_end: int | None = None
        self._position = start
        # How often it has gone to such a mark, which ends all state that was made before.
        self.trips = 0

    async def mark(self) -> int:
        await self._database.settle()
        return await self._database.mark()

    @contextlib.asynccontextmanager
    async def request(self) -> AsyncIterator[None]:
        """What changes within this is taken for a request's doing."""
        async with self._counting:
            await self._note_strays()
            self._requests += 1
        try:
            yield
        finally:
            async with self._counting:
                self._requests -= 1
                if not self._requests:
                    self._idle_since = await self.mark()

    async def cut(self) -> None:
        """Keeps all changes so far as a tape, to any of whose marks `go` can then lead, as often as needed."""
        end = await self.mark()
        await self._save_strays(self.start)
        await self._database.cut(self.start)
        self._tape_end = self._position = end

    async def go(self, mark: int) -> None:
        """Leads to the state at a mark of the tape. What came after the tape is lost."""
        if self.is_abandoned:
            return
        self.trips += 1
        await self.rewind(self._tape_end or mark)
        if self._tape_end and mark != self._position:
            await self._database.wind(self._position, mark)
            self._position = mark

    async def rewind(self, mark: int) -> None:
        await self._database.settle()
        await self._save_strays(mark)
        await self._database.rewind(mark)

    async def _save_strays(self, mark: int) -> None:
        await self._note_strays()
        if undone := [change for since, change in self._strays if since >= mark]:
            self._save(undone)
            self._strays = [stray for stray in self._strays if stray[0] < mark]

    async def _note_strays(self) -> None:
        if not self._requests and (statements := await self._database.changes(self._idle_since)):
            self._strays += [(statement.mark, change) for statement in statements for change in statement.rows]
            self._idle_since = await self._database.mark()

    def _save(self, changes: list[RowChange]) -> None:
        try:
            with open(self._strays_file, "a", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.writelines(f"{json.dumps(asdict(change))}\n" for change in changes)
        except OSError as error:
            raise DatabaseError(f"Nothing was rewound, since {self._strays_file} cannot be written: {error}.") from None
        self.has_saved_strays = True


@contextlib.asynccontextmanager
async def rewinding(database: ServiceDatabase, strays_file: Path) -> AsyncIterator[Rewinder]:
    """Takes a database that is attached. Raises DatabaseError, having changed nothing, if it must not be rewound."""
    if reason := (await database.survey()).unrewindable:
        raise DatabaseError(f"Gauntlet cannot rewind {database.name}. {reason}")
    async with database.recording():
        idle = await database.mark()
        await asyncio.sleep(_SECONDS_TO_WATCH)
        start = await database.mark()
        changes = net_changes(await database.changes(idle) or ())
        if busy := sorted({change.table for change in changes if not change.is_an_update}):
            raise DatabaseError(
                f"Something else adds or removes rows in {', '.join(busy[:_MOST_NAMED])}, so Gauntlet does not rewind "
                f"{database.name}. Stop that, or list those tables under database.background in the config."
            )
        rewinder = Rewinder(database, start, strays_file, {change.table for change in changes})
        try:
            yield rewinder
        finally:
            last = asyncio.ensure_future(rewinder.go(start))
            try:
                await asyncio.shield(last)
            except asyncio.CancelledError:
                await last
                raise
