"""The demo's SQLite file, behind a very small ORM.

Each call is one statement in a transaction of its own. It first pauses for as long as a round trip to a database
server takes, and other requests run meanwhile.
"""

import asyncio
import json
import sqlite3
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Generic, TypeVar, get_origin
from weakref import WeakValueDictionary

_ROUND_TRIP_S = 0.0015
# SQLite's own busy timeout would block the event loop. These pauses grow as its do, and add up to five seconds.
_PAUSES_WHILE_BUSY = (0.001, 0.002, 0.005, 0.01, 0.015, 0.02, 0.025, 0.025, 0.025, 0.05, 0.05, *[0.1] * 48)


@dataclass(kw_only=True)
class Row:
    id: int = 0  # assigned by insert


R = TypeVar("R", bound=Row)


class UniqueViolation(Exception):
    """Another row already has this key."""


def open_database(path: Path | str = ":memory:") -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=0, isolation_level=None)
    connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL")
    return connection


class OrmTable(Generic[R]):
    """A list or a dict is stored as JSON."""

    def __init__(
        self, database: sqlite3.Connection, name: str, kind: type[R], *, index: str = "", unique: str = ""
    ) -> None:
        self._database, self._name, self._kind = database, name, kind
        self._columns = [field.name for field in fields(kind) if field.name != "id"]
        self._as_json = {field.name for field in fields(kind) if get_origin(field.type) in (list, dict)}
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        columns = ", ".join([*map(_quoted, self._columns), *([f"UNIQUE ({unique})"] if unique else [])])
        database.execute(f"CREATE TABLE {name} (id INTEGER PRIMARY KEY AUTOINCREMENT, {columns})")
        if index:
            database.execute(f"CREATE INDEX {name}_index ON {name} ({index})")

    async def get(self, row_id: int) -> R | None:
        return next(iter(await self.select("id = ?", row_id)), None)

    async def select(self, where: str, *values: Any) -> list[R]:
        return await self._run(f"SELECT * FROM {self._name} WHERE {where} ORDER BY id", values)

    async def insert(self, row: R) -> R:
        return await self._put(None, row, "")

    async def save(self, row: R) -> R:
        """Writes every column, and inserts the row if it is not there, as an ORM's save() does."""
        changes = ", ".join(f"{column} = excluded.{column}" for column in map(_quoted, self._columns))
        return await self._put(row.id, row, f"ON CONFLICT (id) DO UPDATE SET {changes}")

    async def update(self, row_id: int, change: str, *, where: str = "true", **values: Any) -> R | None:
        """Tests and changes the current row in one statement."""
        statement = f"UPDATE {self._name} SET {change} WHERE id = :id AND {where} RETURNING *"
        return next(iter(await self._run(statement, values | {"id": row_id})), None)

    async def delete(self, row_id: int) -> None:
        await self._run(f"DELETE FROM {self._name} WHERE id = ?", [row_id])

    @asynccontextmanager
    async def locked(self, row_id: int) -> AsyncIterator[None]:
        """Holds a row against others who lock it. SQLite has no FOR UPDATE, and the demo is one process."""
        async with self._locks.setdefault(row_id, asyncio.Lock()):
            yield

    async def _put(self, row_id: int | None, row: R, on_conflict: str) -> R:
        plain = asdict(row)
        values = [json.dumps(plain[name]) if name in self._as_json else plain[name] for name in self._columns]
        statement = f"INSERT INTO {self._name} VALUES (?{', ?' * len(values)}) {on_conflict} RETURNING *"
        return (await self._run(statement, [row_id, *values]))[0]

    async def _run(self, statement: str, values: Sequence[Any] | dict[str, Any]) -> list[R]:
        for pause in (_ROUND_TRIP_S, *_PAUSES_WHILE_BUSY):
            await asyncio.sleep(pause)
            try:
                return [self._read(*found) for found in self._database.execute(statement, values).fetchall()]
            except sqlite3.IntegrityError:
                raise UniqueViolation from None
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
        raise TimeoutError("The database stayed locked.")

    def _read(self, row_id: int, *values: Any) -> R:
        pairs = zip(self._columns, values, strict=True)
        return self._kind(id=row_id, **{name: json.loads(one) if name in self._as_json else one for name, one in pairs})


def _quoted(name: str) -> str:
    return f'"{name}"'
