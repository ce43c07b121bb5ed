"""A response whose head has come. Every sender turns its body into an answer here."""

import asyncio
from time import perf_counter_ns

from aiohttp import StreamReader

from gauntlet.drone.decoding import Undecoded, decode, encodings_of, most_encoded_bytes
from gauntlet.drone.failures import Dropped, Unfinished
from gauntlet.drone.wire import Answer
from gauntlet.trace.response import Response


class Incoming:
    __slots__ = ("_cap", "_chunks", "_encodings", "_first_byte_ns", "_headers", "_room", "_status")

    def __init__(self, status: int, headers: list[tuple[str, str]], cap: int, may_be_encoded: bool = True) -> None:
        self._first_byte_ns = perf_counter_ns()
        self._status, self._headers, self._cap = status, headers, cap
        self._encodings = encodings_of(headers) if may_be_encoded else []
        self._room = most_encoded_bytes(cap) if self._encodings else cap
        self._chunks: list[bytes] = []

    @property
    def is_full(self) -> bool:
        """More has come than can be used, so the rest is not read."""
        return self._room < 0

    def add(self, chunk: bytes) -> None:
        self._chunks.append(chunk)
        self._room -= len(chunk)

    async def read(self, stream: StreamReader) -> Answer:
        try:
            while not self.is_full and (chunk := await stream.readany()):
                self.add(chunk)
        except RuntimeError:
            # aiohttp raises this when the connection is lost just as a chunk ends.
            raise stream.exception() or Dropped() from None
        except BaseException:
            # aiohttp raises a failure ahead of the bytes that came before it.
            self._chunks += stream._buffer
            raise
        return self.answer()

    async def read_for(self, stream: StreamReader, seconds: float) -> Answer:
        """What has come by then stands for the whole body."""
        try:
            async with asyncio.timeout(seconds):
                return await self.read(stream)
        except TimeoutError:
            return self._response(has_ended=False), self._first_byte_ns

    def answer(self) -> Answer:
        return self._response(has_ended=not self.is_full), self._first_byte_ns

    def unfinished(self, cause: BaseException) -> Unfinished:
        response, timed_out = self._response(has_ended=False), isinstance(cause, TimeoutError)
        response.unread = response.unread or f"the body did not end{' within timeout_s' if timed_out else ''}"
        is_stream = timed_out and not response.header_values("content-length")
        return Unfinished((response, self._first_byte_ns), cause, is_stream)

    def _response(self, has_ended: bool) -> Response:
        data, cap = b"".join(self._chunks), self._cap
        content, cut = data[:cap], len(data) > cap
        if data and self._encodings:
            try:
                content, cut = decode(data, self._encodings, cap, has_ended)
            except Undecoded as cause:
                # Redaction could not find a secret in these bytes, so they are not kept.
                reason = f"the body was not decoded: {cause}"
                return Response(self._status, self._headers, b"", len(content), cut, reason)
        return Response(self._status, self._headers, content, len(content), cut or self.is_full)
