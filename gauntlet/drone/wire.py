"""The one definition of a request on the wire and of reading a response, shared by every sender."""

from dataclasses import dataclass
from typing import Any

from aiohttp import StreamReader

# aiohttp's limits of 8 kB and 128 headers fail on real cookies and content-security policies.
HEADER_LIMITS: dict[str, Any] = {"max_line_size": 256 << 10, "max_field_size": 256 << 10, "max_headers": 1024}
READ_CHUNK = 1 << 16
_NEVER_WITH_A_LENGTH = frozenset({"GET", "HEAD", "OPTIONS", "TRACE"})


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

    def all_headers(self) -> list[tuple[str, str]]:
        length = [("Content-Length", str(len(self.content or b"")))] if self._has_length() else []
        return self.usual_headers + self.headers + length

    def head(self) -> bytes:
        lines = self.header_lines or as_lines(self.usual_headers + self.headers)
        length = f"Content-Length: {len(self.content or b'')}\r\n" if self._has_length() else ""
        return f"{self.method} {self.path} HTTP/1.1\r\n{lines}{length}\r\n".encode()

    def _has_length(self) -> bool:
        return self.content is not None or self.method not in _NEVER_WITH_A_LENGTH


def as_lines(headers: list[tuple[str, str]]) -> str:
    return "".join([f"{name}: {value}\r\n" for name, value in headers])


async def read_capped(stream: StreamReader, cap: int) -> tuple[bytes, bool]:
    """The body, and whether it was cut. Reading in chunks keeps a compressed bomb from inflating."""
    chunks, size = [], 0
    while chunk := await stream.read(READ_CHUNK):
        chunks.append(chunk)
        size += len(chunk)
        if size > cap:
            break
    return capped(b"".join(chunks), cap)


def capped(content: bytes, cap: int) -> tuple[bytes, bool]:
    return content[:cap], len(content) > cap
