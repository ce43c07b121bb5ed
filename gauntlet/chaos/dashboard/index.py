"""A searchable copy of an audit log, in a private temporary database, so that memory stays flat."""

import json
import os
import re
import sqlite3
from dataclasses import dataclass
from typing import Any

from gauntlet.chaos.audit import KINDS
from gauntlet.chaos.dashboard.rows import cells_of, is_bad, modes_of
from gauntlet.chaos.dashboard.text import as_json, words
from gauntlet.chaos.relay.wire import Json

_PAGE_ROWS = 200
_BATCH_ROWS, _BATCH_BYTES = 500, 250_000
# `seq` starts again for each gateway, so an event's id is its place in the log.
_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, kind, modes, shown, record);
CREATE INDEX by_kind ON events (kind);
"""


@dataclass(frozen=True, slots=True)
class AuditQuery:
    kind: str = ""
    mode: str = ""
    # In what the row shows.
    search: str = ""
    # In the event's JSON.
    text: str = ""


class Index:
    """Slow for a long log, so keep it off the event loop. One thread at a time may use it."""

    def __init__(self, log: int) -> None:
        self._log, self._offset = log, 0
        # The pipeline's run that is under way. An event that names no run, such as a decision, belongs to it.
        self._run = ""
        self._kinds = dict.fromkeys(KINDS)
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._database.create_function("lowered", 1, lambda record: _bytes(_text(record).lower()), deterministic=True)

    def close(self) -> None:
        self._database.close()

    def read_on(self, size: int) -> bool:
        """Takes in one batch, and says whether more is left of the log's first `size` bytes."""
        with self._database:
            if os.fstat(self._log).st_size < self._offset:  # the file was emptied
                self._database.execute("DELETE FROM events")
                self._offset = 0
            lines = self._whole_lines()
            for line in lines.split(b"\n"):
                self._add(line)
        self._offset += len(lines)
        return bool(lines) and self._offset < size

    def page(self, query: AuditQuery, before: int | None) -> Json:
        """The newest rows below the id `before`. `older` and `newer` are the `before` of the pages beside it."""
        before = before or self.last_id() + 1
        [(total, skipped)] = self._select("count(*), count(CASE WHEN id >= :id THEN 1 END)", query, id=before)
        found = self._select("id, record", query, f"AND id < :id ORDER BY id DESC LIMIT {_PAGE_ROWS}", id=before)
        newer = None
        if skipped > _PAGE_ROWS:
            [(newer,)] = self._select("id", query, f"AND id >= :id ORDER BY id LIMIT {_PAGE_ROWS}, 1", id=before)
        events = [(number, json.loads(_text(record))) for number, record in found]
        return {
            "rows": [{"id": number, "cells": cells_of(event), "bad": is_bad(event)} for number, event in events],
            "count": _count(skipped, len(found), total),
            "older": found[-1][0] if skipped + len(found) < total else None,
            "newer": newer,
            "is_latest": not skipped,
            "kinds": list(self._kinds),
        }

    def batch(self, query: AuditQuery, after: int, last: int) -> list[tuple[int, Json]]:
        within = f"AND id > :after AND id <= :last ORDER BY id LIMIT {_BATCH_ROWS}"
        found = self._select("id, record", query, within, after=after, last=last)
        return [(number, json.loads(_text(record))) for number, record in found]

    def last_id(self) -> int:
        return int(self._database.execute("SELECT max(id) FROM events").fetchone()[0] or 0)

    def _whole_lines(self) -> bytes:
        """A line that is still being written is left for the next time."""
        wanted = _BATCH_BYTES
        while b"\n" not in (read := os.pread(self._log, wanted, self._offset)) and len(read) == wanted:
            wanted *= 2
        return read[: read.rfind(b"\n") + 1]

    def _add(self, line: bytes) -> None:
        try:
            event = json.loads(line, parse_constant=str)  # NaN is not JSON to a browser
        except (ValueError, RecursionError):
            return
        if isinstance(event, dict) and isinstance(event.get("kind"), str):
            self._kinds.setdefault(event["kind"])
            modes = "".join(f"\n{name}\n" for name, _ in modes_of(event))
            run = str(event.get("run") or self._run)
            if event["kind"] in ("start", "pipeline"):
                self._run = run if event.get("state") == "started" else ""
            values = (
                event["kind"],
                modes,
                "\n".join(_folded(cell) for cell in (*cells_of(event), run) if cell),
                as_json(event),
            )
            self._database.execute("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", [*map(_bytes, values)])

    def _select(self, columns: str, query: AuditQuery, rest: str = "", **numbers: int) -> list[Any]:
        tests = ["1"]
        if query.kind:
            tests.append("kind = :kind")
        if query.mode:
            tests.append("instr(modes, :mode)")
        if query.search:
            # A quoted key, as in "approved":true, asks for a field, shown or not.
            tests.append("(instr(shown, :search)" + " OR instr(lowered(record), :field)" * ('":' in query.search) + ")")
        if query.text:
            tests.append("instr(lowered(record), :text)")
        texts = {"kind": query.kind, "mode": f"\n{query.mode}\n", "search": _folded(query.search)}
        texts |= {"field": re.sub(r'":\s+', '":', query.search.lower()), "text": query.text.lower()}
        statement = f"SELECT {columns} FROM events WHERE {' AND '.join(tests)} {rest}"
        values = {name: _bytes(text) for name, text in texts.items()}
        return self._database.execute(statement, {**values, **numbers}).fetchall()


def _count(skipped: int, shown: int, total: int) -> str:
    if shown == total:
        return f"{total} records"
    if not shown:
        return f"none of {total}"
    return f"{skipped + 1} to {skipped + shown} of {total}" if skipped else f"the latest {shown} of {total}"


def _folded(text: str) -> str:
    """As it reads: a browser shows any white space as one space, and a name may be typed either way."""
    return " ".join(words(text).casefold().split())


def _bytes(text: str) -> bytes:
    """A tool's text may hold half a surrogate pair, which SQLite refuses as text."""
    return text.encode(errors="surrogatepass")


def _text(stored: bytes) -> str:
    return stored.decode(errors="surrogatepass")
