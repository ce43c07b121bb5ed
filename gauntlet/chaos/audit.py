"""The audit log: JSON Lines, one write for each line, so that kill -9 loses at most the last."""

import hmac
import json
import os
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from gauntlet.chaos.relay.wire import Json
from gauntlet.errors import InputError

FORMAT = 1
KINDS = (
    *("start", "server", "call", "fault", "spared", "guard", "damage", "warning", "sent", "answered", "listed"),
    *("switch", "route", "approval_wanted", "approval_lapsed", "decision", "pipeline", "agent", "prompt"),
)
# An event is written a little after what it tells of, so its time may be late by this much.
LAG_SECONDS = 0.002
# The fields that hold what an agent or a server said.
_FREE_FIELDS = frozenset({"input", "output", "detail", "stale"})
_MASK = "[masked]"
_SECRET_NAME = (
    r"(?:passw(?:or)?d|pwd|passphrase|secret|token|(?:api|access|private|secret)[_-]?key"
    r"|authorization|cookie|credentials?)"
)
_SECRET_KEY = re.compile(rf"{_SECRET_NAME}$", re.IGNORECASE)
_IN_TEXT = re.compile(
    rf"""({_SECRET_NAME}["']?\s*[:=]\s*")(?:[^"\\\n]|\\.)+|"""
    r"(-----BEGIN [A-Z ]*PRIVATE KEY-----)[^-]+|"
    rf"""({_SECRET_NAME}\\?["']?\s*[:=]\s*\\?["']?(?:(?:Bearer|Basic|Token) )?|\bBearer )[^\s"'&,;\\]+"""
    r"|(://[^/\s:]+:)[^/\s]+(?=@)"
    r"|()\b(?:sk-|gh[pousr]_|github_pat_|xox[abp]-|tvly-|gsk_|AKIA|eyJ)[\w.-]{12,}",
    re.IGNORECASE,
)
_SHORTEST_SECRET, _LONGEST_TEXT, _MOST_ITEMS, _DEEPEST, _KEPT_IN_MEMORY = 8, 2_000, 50, 20, 2_000


class AuditLog:
    def __init__(self, path: Path | None, secrets: Iterable[str], whole: bool = False, salt: str = "") -> None:
        """A check needs the inputs `whole`, and a `salt` to tell masked values apart: they may be what differs."""
        self._salt = salt.encode()
        self._longest, self._most_items = (sys.maxsize // 2,) * 2 if whole else (_LONGEST_TEXT, _MOST_ITEMS)
        longest_first = sorted((each for each in secrets if len(each) >= _SHORTEST_SECRET), key=len, reverse=True)
        self._stand_ins = {each: self._hidden(each) for each in longest_first}
        self.recent: deque[Json] = deque(maxlen=_KEPT_IN_MEMORY)
        self.listeners: list[Callable[[Json], None]] = []
        self._count = 0
        self._file = LogFile(_open(path)) if path else None

    def write(self, kind: str, **fields: Any) -> None:
        self._count += 1
        time = datetime.now(UTC).isoformat(timespec="microseconds")
        event = {"format": FORMAT, "seq": self._count, "time": time, "kind": kind}
        event |= {name: self.mask(value) if name in _FREE_FIELDS else value for name, value in fields.items()}
        self.recent.append(event)
        if self._file is not None:
            self._file.append(event)
        for listener in self.listeners:
            listener(event)

    def mask(self, value: Any, depth: int = 0) -> Any:
        """Without credentials, and of a bounded size."""
        if isinstance(value, str):
            return self.mask_text(value, self._longest)
        if depth > _DEEPEST:
            return "…"
        if isinstance(value, dict):
            pairs = list(value.items())[: self._most_items]
            fields = {
                self.mask(key)[:200]: self._hidden(item) if _SECRET_KEY.search(key) else self.mask(item, depth + 1)
                for key, item in pairs
            }
            return fields | ({"…": f"[{len(value):,} fields]"} if len(fields) < len(value) else {})
        if isinstance(value, list):
            items = [self.mask(item, depth + 1) for item in value[: self._most_items]]
            return items + [f"… [{len(value):,} items]"] * (len(items) < len(value))
        return value

    def mask_text(self, value: str, longest: int = _LONGEST_TEXT) -> str:
        for secret, stand_in in self._stand_ins.items():
            value = value.replace(secret, stand_in)
        text = _IN_TEXT.sub(self._hide_in_text, value[: longest + 200])
        return text if len(value) <= longest else f"{text[:longest]}… [{len(value):,} characters]"

    def _hide_in_text(self, found: re.Match[str]) -> str:
        before = found[found.lastindex or 1]
        return before + self._hidden(found[0].removeprefix(before))

    def _hidden(self, secret: Any) -> str:
        if not self._salt:
            return _MASK
        digest = hmac.digest(self._salt, json.dumps(secret).encode(), "sha256")
        return f"[masked-{int.from_bytes(digest[:5])}]"

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file.descriptor)
            self._file = None


class LogFile:
    """A full disk costs lines, and never a call."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._failed = False

    def append(self, event: Json) -> None:
        line = json.dumps(event, separators=(",", ":")).encode() + b"\n"
        try:
            whole = os.write(self.descriptor, b"\n" * self._failed + line) >= len(line)
        except OSError as error:
            if not self._failed:
                print(f"gauntlet: the audit log is losing lines: {error.strerror}.", file=sys.stderr)
            whole = False
        self._failed = not whole


@dataclass(frozen=True, slots=True)
class Filter:
    kind: str | None = None
    tool: str | None = None
    agent: str | None = None
    mode: str | None = None
    failed: bool = False

    def admits(self, event: Json) -> bool:
        return (
            self.kind in (None, event["kind"])
            and self.agent in (None, event.get("agent"))
            and (self.tool is None or fnmatchcase(str(event.get("tool", "")), self.tool))
            and self.mode in (None, event.get("mode"), *event.get("fired", ()), *event.get("guarded", ()))
            and (not self.failed or event.get("ok") is False)
        )


def ended(event: Json) -> float:
    return datetime.fromisoformat(event["time"]).timestamp()


def began(event: Json) -> float:
    return ended(event) - float(event.get("duration_ms", 0)) / 1000


def _open(path: Path) -> int:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        if (size := os.fstat(file).st_size) and os.pread(file, 1, size - 1) != b"\n":
            os.write(file, b"\n")  # the last gateway was killed in the middle of a line
    except OSError as error:
        raise InputError(f"The audit log {path} cannot be written: {error.strerror}.") from None
    return file


def read_audit(path: Path, on_torn_line: Callable[[int], None] = lambda line: None) -> Iterator[Json]:
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    event = json.loads(line) if line.strip() else None
                except (ValueError, RecursionError):
                    event = False
                if isinstance(event, dict) and "kind" in event:
                    yield event
                elif event is not None:
                    on_torn_line(number)
    except OSError as error:
        raise InputError(f"The audit log {path} cannot be read: {error.strerror}.") from None
