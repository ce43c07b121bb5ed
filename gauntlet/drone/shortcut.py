"""Reads the plainest answers on a stress connection with httptools, at a fraction of aiohttp's cost.

It takes only what is whole, small and strictly valid, sets no cookie, is not encoded and keeps the connection. Anything
else goes to aiohttp's parser, from its first byte, so the two cannot differ on what is odd.
"""

import asyncio
from collections.abc import Callable
from functools import cached_property, partial
from time import perf_counter_ns

import httptools
from aiohttp import hdrs
from multidict import istr

from gauntlet.drone.senders import DirectLine
from gauntlet.drone.wire import HEADER_LIMITS, Answer
from gauntlet.trace.response import UNPARSED, Response

# A connection is not kept after a 5xx.
_PLAIN_STARTS = (b"HTTP/1.1 2", b"HTTP/1.1 3", b"HTTP/1.1 4")
_MOST_BYTES = 1 << 18
# A longer head could have more headers than aiohttp allows, at four bytes for each.
_LONGEST_HEAD = 4 * HEADER_LIMITS["max_headers"]
# aiohttp respells the names that it knows.
_USUAL_SPELLINGS = {name.lower(): name for name in vars(hdrs).values() if isinstance(name, istr)}
_BLANK_LINE = b"\r\n\r\n"
_ONE_MESSAGE = ["began", "ended"]


class _PlainResponse(Response):
    """Its headers are split only if something reads them."""

    # Quicker as the class's own than set for each answer.
    cut = _too_deep = _is_json = False
    unread = stream = None
    _body = UNPARSED

    def __init__(self, status: int, head: bytes, content: bytes) -> None:
        self.status, self._head, self.content, self.size = status, head, content, len(content)

    @cached_property
    def headers(self) -> list[tuple[str, str]]:  # type: ignore[override]
        lines = (line.partition(":") for line in self._head.decode(errors="surrogateescape").split("\r\n")[1:-2])
        return [(_USUAL_SPELLINGS.get(name.lower(), name), value.strip(" \t")) for name, _, value in lines]


class Shortcut(asyncio.Protocol):
    """Stands in for the line's protocol while an answer is awaited, and stays until one is not plain."""

    def __init__(self, line: DirectLine, cap: int) -> None:
        self.line, self._most_bytes = line, min(cap, _MOST_BYTES)
        self.is_reading = False
        self.first_byte_ns = 0
        # Gets the answer, or None if aiohttp's parser has it.
        self.answered: asyncio.Future[Answer | None] | None = None
        self._raw = b""
        # The last head, with its blank line. Many servers repeat one for a second.
        self._head = b""
        # The length of a whole answer with that head, or 0 if it comes in chunks.
        self._status = self._whole_length = 0
        self._chunks: list[bytes] = []
        self._events: list[str] = []
        self.on_body = self._chunks.append
        self.on_message_begin, self.on_message_complete = (partial(self._events.append, each) for each in _ONE_MESSAGE)
        self._feed: Callable[[bytes], None]

    def take_over(self) -> None:
        """Only between two answers."""
        self._raw, self._chunks[:], self._events[:] = b"", [], []
        self._feed = httptools.HttpResponseParser(self).feed_data
        self.line.transport.set_protocol(self)
        self.is_reading = True

    def hand_back(self) -> None:
        if not self.is_reading:
            return
        self.is_reading, answered, self.answered = False, self.answered, None
        del self._feed  # the parser refers back to this
        if not self.line.transport.is_closing():
            self.line.transport.set_protocol(self.line.protocol)
        self.line.protocol.is_owed = answered is not None
        self.line.protocol.requests += bool(self._head)
        if self._raw:
            self.line.protocol.data_received(self._raw)
        if answered and not answered.done():
            answered.set_result(None)

    def data_received(self, data: bytes) -> None:
        if not self.is_reading:
            return self.line.protocol.data_received(data)
        answered = self.answered
        if self._raw:
            raw = self._raw = self._raw + data
        elif len(data) == self._whole_length and answered and data.startswith(self._head) and not answered.done():
            # The parser has passed this very head, and the body has the length that the head gives.
            self.answered, content = None, data[len(self._head) :]
            return answered.set_result((_PlainResponse(self._status, self._head, content), perf_counter_ns()))
        else:
            raw, self._raw, self.first_byte_ns = data, data, perf_counter_ns()
        if len(raw) > self._most_bytes or answered is None or answered.done():
            return self.hand_back()
        try:
            self._feed(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            return self.hand_back()
        if self._events != _ONE_MESSAGE:
            return self.hand_back() if len(self._events) > 1 else None
        head, content = raw[: raw.find(_BLANK_LINE) + len(_BLANK_LINE)], b"".join(self._chunks)
        if head != self._head:
            if not _is_plain(head):
                return self.hand_back()
            self._head, self._status = head, int(head[9:12])
            self._whole_length = len(raw) if len(head) + len(content) == len(raw) else 0
        answered.set_result((_PlainResponse(self._status, head, content), self.first_byte_ns))
        self._raw, self.answered = b"", None
        self._chunks.clear()
        return self._events.clear()

    def connection_lost(self, error: Exception | None) -> None:
        self.hand_back()
        self.line.protocol.connection_lost(error)

    def pause_writing(self) -> None:
        self.line.protocol.pause_writing()

    def resume_writing(self) -> None:
        self.line.protocol.resume_writing()


def _is_plain(head: bytes) -> bool:
    lowered = head.lower()
    is_odd = lowered.find(b"set-cookie") >= 0 or lowered.find(b"content-encoding") >= 0 or lowered.find(b"close") >= 0
    return not is_odd and head.startswith(_PLAIN_STARTS) and len(head) <= _LONGEST_HEAD
