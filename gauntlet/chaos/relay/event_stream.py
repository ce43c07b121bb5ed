"""Server-sent events, and what is needed to resume them."""

from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass

_LONGEST_RETRY_SECONDS = 30


@dataclass(slots=True)
class EventStream:
    """One stream, over as many responses as the server makes of it."""

    last_id: str = ""
    retry_s: float = 1

    async def read(self, chunks: AsyncIterator[bytes]) -> AsyncGenerator[bytes, None]:
        """Each event's data. An event that was cut off does not count, so that it is sent again."""
        data: list[bytes] = []
        event_id = self.last_id
        async for line in _lines(chunks):
            name, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
            value = value.removeprefix(b" ")
            if not line:
                self.last_id, whole, data = event_id, b"\n".join(data), []
                if whole:
                    yield whole
            elif name == b"data":
                data.append(value)
            elif name == b"id":
                event_id = value.decode(errors="replace")
            elif name == b"retry" and value.isdigit():
                self.retry_s = min(int(value[:9]) / 1000, _LONGEST_RETRY_SECONDS)


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    partial, ended_in_a_return = bytearray(), False
    async for chunk in chunks:
        for piece in chunk.removeprefix(b"\n" * ended_in_a_return).splitlines(keepends=True):
            partial += piece
            if piece.endswith((b"\r", b"\n")):
                yield bytes(partial.rstrip(b"\r\n"))
                partial.clear()
        ended_in_a_return = chunk.endswith(b"\r")
