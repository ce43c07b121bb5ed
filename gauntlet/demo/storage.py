"""An in-memory stand-in for a database.

Each call is atomic, takes one round trip, and copies rows in and out. Between two calls, other requests run.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

_ROUND_TRIP_S = 0.0015


@dataclass(kw_only=True)
class Row:
    id: int = 0  # assigned by insert


R = TypeVar("R", bound=Row)


class UniqueViolation(Exception):
    """Another row already has this key."""


class Table(Generic[R]):
    def __init__(self, *, unique: Callable[[R], Hashable] | None = None) -> None:
        self._rows: dict[int, R] = {}
        self._ids = count(1)
        self._unique = unique
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def get(self, row_id: int) -> R | None:
        await _round_trip()
        return deepcopy(self._rows.get(row_id))

    async def select(self, where: Callable[[R], bool]) -> list[R]:
        await _round_trip()
        return [deepcopy(row) for row in self._rows.values() if where(row)]

    async def insert(self, row: R) -> R:
        await _round_trip()
        return self._store(replace(row, id=next(self._ids)))

    async def save(self, row: R) -> R:
        """Write every column, and insert the row if it is not there, as an ORM's save() does."""
        await _round_trip()
        return self._store(row)

    async def update(self, row_id: int, change: Callable[[R], R], *, where: Callable[[R], bool]) -> R | None:
        """UPDATE ... WHERE ... RETURNING: test and change the current row in one statement."""
        await _round_trip()
        row = self._rows.get(row_id)
        return self._store(change(deepcopy(row))) if row and where(row) else None

    async def delete(self, row_id: int) -> None:
        await _round_trip()
        self._rows.pop(row_id, None)

    @asynccontextmanager
    async def locked(self, row_id: int) -> AsyncIterator[None]:
        """Hold a row against others who lock it, like SELECT ... FOR UPDATE in a transaction."""
        async with self._locks.setdefault(row_id, asyncio.Lock()):
            yield

    def _store(self, row: R) -> R:
        if key := self._unique:
            taken = (key(other) for other in self._rows.values() if other.id != row.id)
            if key(row) in taken:
                raise UniqueViolation
        self._rows[row.id] = deepcopy(row)
        return row


async def _round_trip() -> None:
    await asyncio.sleep(_ROUND_TRIP_S)
