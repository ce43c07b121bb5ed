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

    def all_headers(self) -> list[tuple[str, str]]:
        if self.content is None and self.method in _NEVER_WITH_A_LENGTH:
            return self.usual_headers + self.headers
        return [*self.usual_headers, *self.headers, ("Content-Length", str(len(self.content or b"")))]

    def head(self) -> bytes:
        headers = "".join([f"{name}: {value}\r\n" for name, value in self.all_headers()])
        return f"{self.method} {self.path} HTTP/1.1\r\n{headers}\r\n".encode()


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
