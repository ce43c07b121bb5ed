"""Keeps what has been worked out about long lists, whose rows mostly come back unchanged in every run and every pass.

It changes no result. A value from here is shared, and must not be changed.
"""

import itertools
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import orjson

from gauntlet.plan import jsonvalue
from gauntlet.trace.response import Response

LONG = 100
_LEAST_BYTES = 4_000
_DEEPEST = 4
_MOST_BYTES, _MOST_ROWS = 48 << 20, 100_000
_sorted_json = partial(orjson.dumps, option=orjson.OPT_SORT_KEYS)


class _Shelf:
    def __init__(self) -> None:
        self.bodies: dict[bytes, Any] = {}
        self.bytes = 0
        # Each row's key, so that equal ones are one object; and the row for each.
        self.keys: dict[bytes, bytes] = {}
        self.rows: dict[bytes, Any] = {}
        self.columns: dict[Hashable, dict[bytes, bytes]] = {}


_shelves = [_Shelf()]


class Rows(list[Any]):
    def __init__(self, rows: list[Any], shelf: _Shelf) -> None:
        fresh = list(map(jsonvalue.trimmed, map(_sorted_json, rows)))
        self.keys, self._shelf = list(map(shelf.keys.setdefault, fresh, fresh)), shelf
        super().__init__(map(shelf.rows.setdefault, self.keys, rows))
        self._columns: dict[Hashable, list[bytes]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)

    def column(self, name: Hashable, of_a_row: Callable[[Any], bytes]) -> list[bytes]:
        """`name` stands for the function."""
        known = self._shelf.columns.setdefault(name, {})
        if name not in self._columns:
            for each in itertools.filterfalse(known.__contains__, self.keys):
                known[each] = of_a_row(self._shelf.rows[each])
            self._columns[name] = list(map(known.__getitem__, self.keys))
        return self._columns[name]


def column(rows: list[Any], name: Hashable, of_a_row: Callable[[Any], bytes]) -> list[bytes]:
    return rows.column(name, of_a_row) if type(rows) is Rows else list(map(of_a_row, rows))


def shelved(response: Response) -> Any:
    """Its JSON with long lists as Rows; or None, unless it is large, whole and plain."""
    raw, shelf = response.content, _shelves[0]
    if response.size < _LEAST_BYTES or response.cut or response.unread or not isinstance(raw, bytes):
        return None
    if raw not in shelf.bodies:
        if shelf.bytes > _MOST_BYTES or len(shelf.rows) > _MOST_ROWS:
            shelf = _shelves[0] = _Shelf()
        shelf.bodies[raw] = _with_rows(jsonvalue.plainly(raw), shelf, _DEEPEST)
        shelf.bytes += len(raw)
    is_utf8 = all(
        "charset" not in each or "utf-8" in each for each in map(str.lower, response.header_values("content-type"))
    )
    return shelf.bodies[raw] if is_utf8 else None


def forget() -> None:
    _shelves[0] = _Shelf()


def _with_rows(value: Any, shelf: _Shelf, depth: int) -> Any:
    if isinstance(value, list):
        return Rows(value, shelf) if len(value) >= LONG else value
    if isinstance(value, dict) and depth:
        return {name: _with_rows(item, shelf, depth - 1) for name, item in value.items()}
    return value
