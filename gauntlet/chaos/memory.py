"""What the faults and guards remember. Values are JSON, and are replaced and never changed in place."""

import json
import sqlite3
from collections import OrderedDict
from collections.abc import Iterator, MutableMapping
from pathlib import Path
from typing import Any, Generic, TypeVar

V = TypeVar("V")
_REMEMBERED = 500


class Recent(OrderedDict[str, V], Generic[V]):
    """Forgets its oldest entries, so that a gateway's memory stays flat."""

    def __setitem__(self, key: str, value: V) -> None:
        super().__setitem__(key, value)
        self.move_to_end(key)
        if len(self) > _REMEMBERED:
            self.popitem(last=False)


class GuardMemory:
    """In the process, or in a file that several gateways share."""

    def __init__(self, path: Path | None) -> None:
        self._file = sqlite3.connect(path, isolation_level=None) if path else None
        if self._file:
            self._file.execute("PRAGMA synchronous = OFF")
            self._file.execute("CREATE TABLE IF NOT EXISTS memory (topic, key, value, PRIMARY KEY (topic, key))")

    def of(self, topic: str) -> MutableMapping[str, Any]:
        return _Shared(self._file, topic) if self._file else Recent()

    def close(self) -> None:
        if self._file:
            self._file.close()


class _Shared(MutableMapping[str, Any]):
    def __init__(self, file: sqlite3.Connection, topic: str) -> None:
        self._execute, self._topic = file.execute, topic

    def __getitem__(self, key: str) -> Any:
        query = "SELECT value FROM memory WHERE topic = ? AND key = ?"
        if not (rows := self._execute(query, (self._topic, json.dumps(key))).fetchall()):
            raise KeyError(key)
        return json.loads(rows[0][0])

    def __setitem__(self, key: str, value: Any) -> None:
        self._execute("REPLACE INTO memory VALUES (?, ?, ?)", (self._topic, json.dumps(key), json.dumps(value)))

    def __delitem__(self, key: str) -> None:
        self._execute("DELETE FROM memory WHERE topic = ? AND key = ?", (self._topic, json.dumps(key)))

    def __iter__(self) -> Iterator[str]:
        rows = self._execute("SELECT key FROM memory WHERE topic = ? ORDER BY rowid", (self._topic,))
        return iter([json.loads(key) for (key,) in rows])

    def __len__(self) -> int:
        return sum(1 for _ in self)
