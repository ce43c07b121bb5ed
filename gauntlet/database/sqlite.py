"""The back end for SQLite. It puts nothing into the file, so nothing can be left over."""

import asyncio
import contextlib
import hashlib
import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from gauntlet.database.address import SqliteFile
from gauntlet.database.literals import quoted
from gauntlet.database.protocol import LONGEST_HOLD_SECONDS, MOST_VALUES, Capabilities, Waiter
from gauntlet.database.sqlite_images import Image, changes_between
from gauntlet.errors import DatabaseError
from gauntlet.trace.rows import RowChange, Statement, Table

T = TypeVar("T")
# It keeps copies of the whole file in memory.
LARGEST_FILE = 512 << 20
_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
_SECONDS_BETWEEN_TRIES, _SECONDS_TO_START_A_THREAD = 0.1, 0.002


@dataclass(frozen=True, slots=True)
class _UndoStep:
    """What happened after a mark, and what takes it back: the file's size and pages as they were."""

    mark: int
    rows: list[RowChange]
    size: int
    pages: dict[int, bytearray]
    changes_the_schema: bool


class Sqlite:
    """All its work is done in one thread, since SQLite's calls block."""

    sees_statements = False
    _connection: sqlite3.Connection
    _image: Image

    def __init__(self, file: SqliteFile, background: Collection[str]) -> None:
        self.name, self._path, self._background = file.name, file.path, background
        self.tables: dict[str, Table] = {}
        self._thread = ThreadPoolExecutor(1, "gauntlet-sqlite")
        self._opened = contextlib.ExitStack()
        self._inode = self._version = self._mark = 0
        self._steps: list[_UndoStep] = []
        # Each step of the tape with the one that does it again, and the file at the tape's present mark.
        self._tape: list[tuple[_UndoStep, _UndoStep]] = []
        self._wound = bytearray()
        self.is_holding, self._gives_up = False, threading.Event()

    @classmethod
    async def connect(cls, file: SqliteFile, background: Collection[str]) -> "Sqlite":
        database = cls(file, background)
        try:
            await database._do(database._open)
        except BaseException:
            await database.close()
            raise
        return database

    async def close(self) -> None:
        closing = self._thread.submit(self._opened.close)
        self._thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(closing))

    async def survey(self) -> Capabilities:
        survey = Capabilities(f"SQLite {sqlite3.sqlite_version}", len(self.tables))
        if not self.tables:
            survey.unusable = f"There are no tables in {self.name}. Give the file that the running service uses."
        elif not os.access(self._path, os.W_OK):
            survey.unusable = f"Gauntlet may not write to {self.name}, so it cannot lock it. Run as a user who may."
        return survey

    async def attach(self, patience_s: float) -> None:
        end = asyncio.get_running_loop().time() + patience_s
        while not await self._do(self._take_the_lock):
            if asyncio.get_running_loop().time() > end:
                raise DatabaseError(f"Another Gauntlet is using {self.name}. Wait for it to end.")
            await asyncio.sleep(_SECONDS_BETWEEN_TRIES)

    async def detach(self) -> None:
        """There is nothing to remove."""

    @contextlib.asynccontextmanager
    async def recording(self) -> AsyncIterator[None]:
        await self.mark()
        self._steps.clear()
        yield

    async def mark(self) -> int:
        self._gives_up.set()
        await self._do(self._catch_up)
        self._mark += 1
        return self._mark

    async def changes(self, since: int, most_rows: int | None = None) -> list[Statement] | None:
        await self._do(self._catch_up)
        statements = [Statement(None, None, list(step.rows), step.mark) for step in self._since(since) if step.rows]
        return None if most_rows and sum(len(one.rows) for one in statements) > most_rows else statements

    async def first_values(self, table: str, column: str) -> list[Any]:
        query = f"SELECT {quoted(column)} FROM {quoted(table)} ORDER BY 1 LIMIT {MOST_VALUES}"
        return await self._do(lambda: [value for (value,) in self._connection.execute(query)])

    async def settle(self, but: int | None = None) -> None:
        """Only the write lock could tell of an open write, and taking that could make the service fail."""

    @contextlib.asynccontextmanager
    async def hold(self, write: int, table: str | None = None) -> AsyncIterator[None]:
        self.is_holding, self._gives_up = False, threading.Event()
        version = await self._do(self._data_version)
        locking = asyncio.ensure_future(self._do(self._lock_after, write - 1, version))
        try:
            await asyncio.wait([locking], timeout=None if write == 1 else _SECONDS_TO_START_A_THREAD)
            yield
        finally:
            self._gives_up.set()
            await asyncio.shield(asyncio.wrap_future(self._thread.submit(self._connection.rollback)))
            await locking

    async def stall(self, seconds: float) -> None:
        """No lock keeps out the readers of a file in WAL mode."""

        def lock() -> None:
            self._connection.execute("BEGIN EXCLUSIVE")
            time.sleep(seconds)
            self._connection.rollback()

        await self._do(lock)

    async def waiters(self) -> list[Waiter]:
        return []

    async def rewind(self, mark: int) -> None:
        await self._do(self._rewind, mark)

    async def cut(self, since: int) -> None:
        await self._do(self._cut, since)

    async def wind(self, start: int, end: int) -> None:
        await self._do(self._wind, start, end)

    async def _do(self, work: Callable[..., T], *arguments: Any) -> T:
        try:
            if self._inode and self._path.stat().st_ino != self._inode:
                raise FileNotFoundError
            return await asyncio.wrap_future(self._thread.submit(work, *arguments))
        except FileNotFoundError:
            raise DatabaseError(f"Gauntlet lost {self.name}, which was removed or replaced. Run this again.") from None
        except (sqlite3.Error, OSError) as error:
            is_busy = getattr(error, "sqlite_errorcode", None) in _BUSY
            mend = "End the transaction that is open in it" if is_busy else "Give the file that the service uses"
            raise DatabaseError(f"Gauntlet cannot use {self.name}: {error}. {mend}.") from None

    def _open(self) -> None:
        status = self._path.stat()
        if status.st_size > LARGEST_FILE:
            raise DatabaseError(
                f"Gauntlet takes up to {LARGEST_FILE >> 20} MB, and {self.name} is larger. Use less data."
            )
        if not status.st_size and not Path(f"{self._path}-wal").exists():
            raise DatabaseError(f"There are no tables in {self.name}. Give the file that the running service uses.")
        self._connection = sqlite3.connect(
            f"{self._path.as_uri()}?mode=rw", LONGEST_HOLD_SECONDS, isolation_level=None, uri=True
        )
        self._opened.callback(self._connection.close)
        self._connection.execute("PRAGMA synchronous = NORMAL")
        self._inode, self._version = status.st_ino, self._data_version()
        self._image = Image(self._connection.serialize())
        self._opened.callback(lambda: self._image.connection.close())
        self._learn_the_tables()

    def _take_the_lock(self) -> bool:
        """An empty database elsewhere serves as a lock that ends with this process."""
        digest = hashlib.sha256(os.fsencode(self._path)).hexdigest()[:16]
        lock = sqlite3.connect(Path(tempfile.gettempdir(), f"gauntlet-{digest}.lock"), 0, isolation_level=None)
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            lock.close()
            if error.sqlite_errorcode in _BUSY:
                return False
            raise
        self._opened.callback(lock.close)
        return True

    def _lock_after(self, commits: int, version: int) -> None:
        """Takes the write lock as soon as so many commits are seen. It spins, since the next may follow at once."""
        end = time.monotonic() + LONGEST_HOLD_SECONDS
        self._connection.execute("PRAGMA busy_timeout = 0")
        try:
            while not (self.is_holding or self._gives_up.is_set()):
                try:
                    if commits and (now := self._data_version()) != version:
                        commits, version = commits - 1, now
                    if not commits:
                        self._connection.execute("BEGIN IMMEDIATE")
                        self.is_holding = True
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode & 0xFF not in _BUSY or time.monotonic() > end:
                        raise
        finally:
            self._connection.execute(f"PRAGMA busy_timeout = {1000 * LONGEST_HOLD_SECONDS}")

    def _learn_the_tables(self) -> None:
        self.tables = {
            name: self._image.table(name) for name in self._image.table_names if name not in self._background
        }

    def _data_version(self) -> int:
        return int(self._connection.execute("PRAGMA data_version").fetchone()[0])

    def _since(self, mark: int) -> list[_UndoStep]:
        start = len(self._steps)
        while start and self._steps[start - 1].mark >= mark:
            start -= 1
        return self._steps[start:]

    def _catch_up(self) -> None:
        if (version := self._data_version()) == self._version:
            return
        old, new = self._image, Image(self._connection.serialize())
        self._image, self._version, pages = new, version, old.pages_unlike(new)
        if is_altered := [entry[3] for entry in old.schema] != [entry[3] for entry in new.schema]:
            self._learn_the_tables()
        rows = changes_between(old, new, pages, self.tables)
        was = {(number - 1) * old.page_size: old.page(number) for number in pages}
        self._steps.append(_UndoStep(self._mark, rows, len(old.content), was, is_altered))
        old.connection.close()

    def _rewind(self, mark: int) -> None:
        if steps := self._to_take_back(mark):
            self._restore(_after(reversed(steps), self._image.content.copy()))
            del self._steps[-len(steps) :]

    def _cut(self, since: int) -> None:
        steps, self._tape = self._to_take_back(since), []
        self._wound, content = self._image.content.copy(), self._image.content.copy()
        for step in reversed(steps):
            pages = {start: content[start : start + self._image.page_size] for start in step.pages}
            self._tape.append((step, replace(step, size=len(content), pages=pages)))
            content = _after([step], content)
        self._tape.reverse()
        del self._steps[len(self._steps) - len(steps) :]

    def _wind(self, start: int, end: int) -> None:
        self._catch_up()
        between = [pair for pair in self._tape if min(start, end) <= pair[0].mark < max(start, end)]
        steps = [back for back, _ in reversed(between)] if end < start else [forth for _, forth in between]
        self._restore(content := _after(steps, self._wound.copy()))
        self._wound = content
        self._steps.clear()

    def _to_take_back(self, mark: int) -> list[_UndoStep]:
        self._catch_up()
        if any(step.changes_the_schema for step in self._since(mark)):
            raise DatabaseError(
                "A table was made, dropped or altered, so the database cannot be rewound. Finish all migrations first."
            )
        return self._since(mark)

    def _restore(self, content: bytearray) -> None:
        now, then = self._image, Image(content)
        with contextlib.closing(Image(content).connection) as source:
            _copy_the_counters(now.connection, source)
            source.backup(self._connection, progress=_give_up_if_busy)
        now.connection.close()
        # The counters differ from the mark's, and the next look takes that in as a step with no rows.
        self._image, self._version = then, 0


def _after(steps: Iterable[_UndoStep], content: bytearray) -> bytearray:
    """Writes each step's size and pages into the content."""
    for step in steps:
        del content[step.size :]
        content.extend(bytes(step.size - len(content)))
        for start, page in step.pages.items():
            content[start : start + len(page)] = page
    return content


def _copy_the_counters(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    """AUTOINCREMENT is never set back, since a cache may know an id."""
    if source.execute("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'").fetchone():
        counters = dict(target.execute("SELECT name, seq FROM sqlite_sequence").fetchall())
        for name, last in source.execute("SELECT name, seq FROM sqlite_sequence"):
            if name not in counters:
                target.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (name, last))
            elif last > counters[name]:
                target.execute("UPDATE sqlite_sequence SET seq = ? WHERE name = ?", (last, name))


def _give_up_if_busy(status: int, *_: int) -> None:
    """A backup would otherwise try for ever."""
    if status in _BUSY:
        raise DatabaseError("A transaction stays open, so the database cannot be rewound. End it.")
