"""What the service held before the scan's first write, and whether a write has changed it."""

import time
from collections import Counter
from collections.abc import Callable, Container
from typing import Any
from urllib.parse import quote

from gauntlet.plan.jsonvalue import brief, canonical
from gauntlet.scanner.differences import changed_fields, fields_of
from gauntlet.scanner.envelopes import unwrapped
from gauntlet.scanner.lexicon import KEYS, NAMES
from gauntlet.scanner.listings import Read, Row, id_of, read_listing, rows_in
from gauntlet.scanner.markers import PREFIX
from gauntlet.scanner.words import last_stem, stems, without_key
from gauntlet.trace.response import Response

# By the path of each list, its first page, or more where it lies nearest to a write.
Pages = dict[str, list[Row]]
_MOST_LISTS, _MOST_NEAR, _MOST_PAGES, _MOST_LOSSES, _LONGEST_ROW = 80, 6, 20, 50, 300


class OlderRows:
    def __init__(self, read: Read, users: list[str], redacted: Callable[[Any], Any], made_up: Container[str]) -> None:
        """`made_up` has the paths and the lower-case names of the scan's own rows."""
        self._read, self._users, self._redacted, self._made_up = read, users, redacted, made_up
        self._pages: Pages = {}
        # For each list that lies nearest to a write, whether it has further pages.
        self._is_paged: dict[str, bool] = {}
        # The pages as they were last read, and when that was.
        self._fresh: Pages = {}
        self._read_at = 0.0
        # For each list, the addresses of the rows that are also read by themselves.
        self._sentinels: dict[str, list[str]] = {}
        # The ids and names of all older rows, in lower case.
        self.keys: set[str] = set()

    async def read(self, paths: list[str]) -> None:
        for path, rows in (await self._read_pages(paths[:_MOST_LISTS])).items():
            self._keep(path, rows)

    def _keep(self, path: str, rows: list[Row]) -> None:
        # An earlier scan's rows are nobody's, and a test user's own row counts what they own.
        older = [row for row in rows if not (self._is_a_scans(path, row) or self._is_a_user(row))]
        self._pages |= {path: older} if older else {}
        self.keys.update(key.lower() for row in older for key in _keys_of(row))

    def ids(self) -> set[Any]:
        return {id_of(row) for rows in self._pages.values() for row in rows} - {None}

    async def near(self, operation: str, seconds: float) -> Pages:
        """Reads the lists with older rows whose paths have most in common with the operation.

        What was read within the last `seconds` is not read again.
        """
        if time.monotonic() - self._read_at >= seconds:
            self._fresh, self._read_at = {}, time.monotonic()
        ours = set(stems(operation))
        paths = sorted(self._pages, key=lambda path: -len(ours.intersection(stems(path))))[:_MOST_NEAR]
        self._fresh |= await self._read_pages([path for path in paths if path not in self._fresh])
        return {path: self._fresh[path] for path in paths if path in self._fresh}

    async def exclusive_flags(self, operation: str) -> set[str]:
        """Gives the fields that are true in just one older row of the operation's collection."""
        ours = operation.partition(" ")[2].partition("{")[0].rstrip("/")
        path = next((path for path in self._pages if path.rstrip("/").endswith(ours)), None) if ours else None
        if path is None:
            return set()
        await self._read_further_pages(path)
        flags = Counter(name for row in self._pages[path] for name, value in row.items() if value is True)
        return {name for name, count in flags.items() if count == 1 and stems(name)[:1] != stems("has")}

    def outermost(self, path: str) -> list[str]:
        """Gives the addresses of a list's first and last older row, one of which is its oldest."""
        rows = self._pages.get(path) or self._pages.get(f"{path}/", [])
        keys = (key for key in map(id_of, rows[:1] + rows[-1:]) if key is not None)
        return sorted({f"{path.rstrip('/')}/{quote(str(key), safe='')}" for key in keys})

    async def sentinels(self, path: str, may_read: Callable[[str], object]) -> dict[str, Any]:
        """Gives what each of a list's outermost older rows shows, by its address."""
        places = (place + "/" * path.endswith("/") for place in self.outermost(path))
        answers = {place: await self._read(place) for place in places if may_read(place)}
        self._sentinels[path.rstrip("/")] = list(answers)
        return {place: answer.body for place, answer in answers.items() if answer and answer.status < 300}

    async def loss_among(self, sentinels: dict[str, Any]) -> str | None:
        for place, body in sentinels.items():
            if (answer := await self._read(place)) and answer.status in (404, 410):
                return f"the older {place} is gone, which had {brief(self._redacted(body), _LONGEST_ROW)}"
        return None

    async def change_among(self, sentinels: dict[str, Any]) -> str | None:
        """Tells of a lasting change to an older row, as when the oldest is archived to make room."""
        for place, body in sentinels.items():
            if (now := await self._own_row(place)) is None or not isinstance(old := unwrapped(body), dict):
                continue
            if changed := changed_fields(_own_part(old), now):
                restless = changed_fields(now, await self._own_row(place))
                if lasting := {name: was for name, (was, _) in changed.items() if name not in restless}:
                    self._fresh = {}
                    was = brief(self._redacted(lasting), _LONGEST_ROW)
                    return f"the older {place} has another {' and '.join(lasting)}, which had {was}"
        return None

    async def read_again(self, sentinels: dict[str, Any]) -> None:
        for place in sentinels:
            if (answer := await self._read(place)) and answer.status < 300:
                sentinels[place] = answer.body

    async def _own_row(self, place: str) -> Row | None:
        answer = await self._read(place)
        return (
            _own_part(row)
            if answer and answer.status < 300 and isinstance(row := unwrapped(answer.body), dict)
            else None
        )

    async def change_since(self, before: Pages) -> str | None:
        """Says what has happened to an older row. What goes on changing with no write in between does not count."""
        after = self._fresh = await self._read_pages(list(before))
        self._read_at = time.monotonic()
        losses: list[str] = []
        for path, rows in after.items():
            if found := self._changes(path, before[path], rows):
                # The watch's own reads of a row may count as views of it.
                for place in self._sentinels.get(path.rstrip("/"), ()):
                    await self._read(place)
                later = (await self._read_pages([path])).get(path, rows)
                restless = {field for _, fields in self._changes(path, rows, later) for field in fields}
                lasting = ((row, [field for field in fields if field not in restless]) for row, fields in found)
                losses += (self._loss(path, row, fields) for row, fields in lasting if fields)
        rest = [f"and so on for {len(losses) - _MOST_LOSSES} more"] if len(losses) > _MOST_LOSSES else []
        return "; ".join([*losses[:_MOST_LOSSES], *rest]) or None

    def _loss(self, path: str, row: Row, fields: list[str | None]) -> str:
        old = {field: fields_of(row).get(field) for field in fields if field}
        what = f"has another {' and '.join(old)}" if old else "is gone"
        was = brief(self._redacted(old or row), _LONGEST_ROW)
        return f"the older row {brief(_identity(row))} of GET {path} {what}, which had {was}"

    async def _read_further_pages(self, path: str) -> None:
        if path not in self._is_paged and (first := await self._rows(path)) is not None:
            self._is_paged[path] = True
            rows = await self._rows(path) or []
            self._is_paged[path] = len(rows) > len(first)
            known = {_identity(row) for row in first}
            self._keep(path, self._pages[path] + [row for row in rows if _identity(row) not in known])
            self._fresh.pop(path, None)

    async def _read_pages(self, paths: list[str]) -> Pages:
        return {path: rows for path in paths if (rows := await self._rows(path, known=path in self._pages)) is not None}

    async def _rows(self, path: str, *, known: bool = False) -> list[Row] | None:
        """Reads no further pages if the first has all the older rows that are `known`."""

        async def served(address: str) -> Response | None:
            return answer if (answer := await self._read(address)) and answer.status < 300 else None

        rows = rows_in(first.body) if (first := await served(path)) else None
        is_enough = known and set(map(_identity, self._pages[path])) <= set(map(_identity, rows or ()))
        if self._is_paged.get(path) and not is_enough:
            listing = await read_listing(served, path, (), _MOST_PAGES)
            return listing.rows if listing else None
        return rows

    def _changes(self, path: str, before: list[Row], after: list[Row]) -> list[tuple[Row, list[str | None]]]:
        """Gives each older row as it was, with the fields that differ, or with None if the row is gone."""
        older, now = {_identity(row) for row in self._pages[path]}, {_identity(row): row for row in after}
        # New rows at the top of a full page push its last rows onto the next.
        kept = list(before)
        while kept and len(after) >= len(before) and _identity(kept[-1]) not in now:
            kept.pop()
        found: list[tuple[Row, list[str | None]]] = []
        for row in (row for row in kept if _identity(row) in older):
            name = _identity(row)
            fields = changed_fields(_own_part(row), _own_part(now[name])) if name in now else [None]
            found += [(row, [*fields])] if fields else []
        return found

    def _is_a_scans(self, path: str, row: Row) -> bool:
        has_its_id = id_of(row) is not None and f"{path.rstrip('/')}/{id_of(row)}" in self._made_up
        return has_its_id or any(PREFIX in key or key in self._made_up for key in map(str.lower, _keys_of(row)))

    def _is_a_user(self, row: Row) -> bool:
        names = [
            value for name, value in row.items() if last_stem(name) in NAMES | {"email"} and isinstance(value, str)
        ]
        return any(name.partition("@")[0].lower() in self._users for name in names)


def _own_part(row: Row) -> Row:
    """Leaves out the other resources that a row shows, such as its owner, and the order of its lists."""
    own = {name: value for name, value in row.items() if not (isinstance(value, dict) and id_of(value) is not None)}
    return {name: sorted(value, key=canonical) if isinstance(value, list) else value for name, value in own.items()}


def _identity(row: Row) -> Any:
    return canonical(row) if (key := id_of(row)) is None else key


def _keys_of(row: Row) -> list[str]:
    own = (name for name in row if last_stem(name) in NAMES or (last_stem(name) in KEYS and not without_key(name)))
    return [row[name] for name in own if isinstance(row[name], str)]
