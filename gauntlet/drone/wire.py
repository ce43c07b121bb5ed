"""The one definition of a request on the wire and of an answer, shared by every sender."""

from dataclasses import dataclass
from typing import Any

from gauntlet.trace.response import Response

# aiohttp's limits of 8 kB and 128 headers fail on real cookies and content-security policies.
HEADER_LIMITS: dict[str, Any] = {"max_line_size": 256 << 10, "max_field_size": 256 << 10, "max_headers": 1024}
READ_CHUNK = 1 << 16
# More may not leave in one write, and a server can answer before it has read the rest.
MOST_BYTES_AT_ONCE = 1 << 14
_NEVER_WITH_A_LENGTH = frozenset({"GET", "HEAD", "OPTIONS", "TRACE"})
INTERIM_STATUSES = frozenset(range(100, 200)) - {101}
# A response, and the clock's reading when its head had arrived.
Answer = tuple[Response, int]


@dataclass(slots=True)
class Outgoing:
    method: str
    path: str
    # Host, Accept and the like. They are the same on every request, so the trace leaves them out.
    usual_headers: list[tuple[str, str]]
    headers: list[tuple[str, str]]
    content: bytes | None
    # Both lists as lines. A user whose headers stay the same spells them only once.
    header_lines: str | None = None
    replica: int = 0

    @property
    def is_the_last(self) -> bool:
        """It says that its connection ends with it, whatever the answer says."""
        return any(value.lower() == "close" and name.lower() == "connection" for name, value in self.headers)

    def all_headers(self) -> list[tuple[str, str]]:
        length = [("Content-Length", str(len(self.content or b"")))] if self._has_length() else []
        return self.usual_headers + self.headers + length

    def head(self) -> bytes:
        lines = self.header_lines or as_lines(self.usual_headers + self.headers)
        length = f"Content-Length: {len(self.content or b'')}\r\n" if self._has_length() else ""
        return f"{self.method} {self.path} HTTP/1.1\r\n{lines}{length}\r\n".encode()

    def whole(self) -> bytes:
        return self.head() + self.content if self.content else self.head()

    def _has_length(self) -> bool:
        return self.content is not None or self.method not in _NEVER_WITH_A_LENGTH


def as_lines(headers: list[tuple[str, str]]) -> str:
    return "".join([f"{name}: {value}\r\n" for name, value in headers])
