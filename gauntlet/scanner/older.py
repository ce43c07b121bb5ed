"""What the service held before the scan's first write, and whether a write has changed it."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from gauntlet.plan.jsonvalue import as_text, brief, canonical
from gauntlet.scanner.differences import changed_fields
from gauntlet.scanner.listings import Row, id_of, rows_in
from gauntlet.scanner.markers import PREFIX
from gauntlet.scanner.words import KEYS, NAMES, last_stem, stems, without_key
from gauntlet.trace.response import Response

# Gives the answer to a user's read of a path, if it was served.
ReadAs = Callable[[str, str], Awaitable[Response | None]]
# By the path of each list, its first page.
Pages = dict[str, list[Row]]
_MOST_LISTS, _MOST_NEAR = 80, 6


class OlderRows:
    def __init__(self, read: ReadAs, users: list[str]) -> None:
        """The first of the `users` reads."""
        self._read, self._users = partial(read, users[0]), users
        self._pages: Pages = {}
        # The pages that were read since the last write was served.
        self._fresh: Pages = {}
        # The ids and names of all older rows, in lower case.
        self.keys: set[str] = set()

    async def read(self, paths: list[str]) -> None:
        for path, rows in (await self._read_pages(paths[:_MOST_LISTS])).items():
            # An earlier scan's rows are nobody's, and a test user's own row counts what they own.
            older = [row for row in rows if PREFIX not in as_text(_keys_of(row)).lower() and not self._is_a_user(row)]
            self._pages |= {path: older} if older else {}
            self.keys.update(key.lower() for row in older for key in _keys_of(row))

    def ids(self, path: str | None = None) -> set[Any]:
        """Gives those in one list, or in all."""
        pages = (rows for listed, rows in self._pages.items() if path is None or listed.rstrip("/") == path)
        return {id_of(row) for rows in pages for row in rows} - {None}

    def note_a_write(self) -> None:
        self._fresh = {}

    async def near(self, operation: str) -> Pages:
        """Reads the lists with older rows whose paths have most in common with the operation."""
        ours = set(stems(operation))
        paths = sorted(self._pages, key=lambda path: -len(ours.intersection(stems(path))))[:_MOST_NEAR]
        self._fresh |= await self._read_pages([path for path in paths if path not in self._fresh])
        return {path: self._fresh[path] for path in paths if path in self._fresh}

    async def change_since(self, before: Pages) -> str | None:
        """Says what has happened to an older row. What goes on changing with no write in between does not count."""
        after = self._fresh = await self._read_pages(list(before))
        for path, rows in after.items():
            if found := self._changes(path, before[path], rows):
                later = (await self._read_pages([path])).get(path, rows)
                restless = {field for _, field in self._changes(path, rows, later)}
                for row, field in found:
                    if field not in restless:
                        what = f"has another {field}" if field else "is gone"
                        return f"the older row {brief(row)} of GET {path} {what}"
        return None

    async def _read_pages(self, paths: list[str]) -> Pages:
        answers = {path: await self._read(path) for path in paths}
        return {path: rows for path, got in answers.items() if got and (rows := rows_in(got.body)) is not None}

    def _changes(self, path: str, before: list[Row], after: list[Row]) -> list[tuple[Any, str | None]]:
        """Gives each older row with a field that differs, or with None if the row is gone."""
        older, now = {_identity(row) for row in self._pages[path]}, {_identity(row): row for row in after}
        # New rows at the top of a full page push its last rows onto the next.
        kept = list(before)
        while kept and len(after) == len(before) and _identity(kept[-1]) not in now:
            kept.pop()
        found: list[tuple[Any, str | None]] = []
        for row in (row for row in kept if _identity(row) in older):
            name = _identity(row)
            found += [(name, field) for field in changed_fields(row, now[name])] if name in now else [(name, None)]
        return found

    def _is_a_user(self, row: Row) -> bool:
        names = [
            value for name, value in row.items() if last_stem(name) in NAMES | {"email"} and isinstance(value, str)
        ]
        return any(name.partition("@")[0].lower() in self._users for name in names)


def _identity(row: Row) -> Any:
    return canonical(row) if (key := id_of(row)) is None else key


def _keys_of(row: Row) -> list[str]:
    own = (name for name in row if last_stem(name) in NAMES or (last_stem(name) in KEYS and not without_key(name)))
    return [row[name] for name in own if isinstance(row[name], str)]
