"""One HTTP/2 connection, on which the caller decides which frames go in which write."""

import asyncio
import contextlib
import zlib
from dataclasses import dataclass, field
from time import perf_counter_ns
from typing import Any, cast

import h2.config
import h2.connection
import h2.errors
import h2.events
import h2.exceptions
import h2.settings
from aiohttp.http_exceptions import HttpProcessingError

from gauntlet.drone.failures import Dropped
from gauntlet.drone.senders import Answer
from gauntlet.drone.target import Target
from gauntlet.drone.wire import HEADER_LIMITS
from gauntlet.trace.response import Response

_GREETING_SECONDS = 3
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


class NoHttp2(Exception):
    """Why this service, or this burst, cannot have HTTP/2."""


@dataclass(slots=True)
class _Stream:
    answer: asyncio.Future[Answer]
    status: int = 0
    headers: list[tuple[str, str]] = field(default_factory=list)
    first_byte_ns: int = 0
    content: bytearray = field(default_factory=bytearray)
    encoding: str = ""
    inflater: Any = None

    def inflate(self, data: bytes, room: int) -> bytes:
        if not data or self.encoding not in ("gzip", "deflate"):
            return data
        if self.inflater is None:
            # Some servers send deflate without zlib's header, and aiohttp takes that too.
            is_bare = self.encoding == "deflate" and data[0] & 0xF != zlib.DEFLATED
            self.inflater = zlib.decompressobj(-zlib.MAX_WBITS if is_bare else _ZLIB_OR_GZIP)
        # zlib would keep whatever follows the end, however much that is.
        return b"" if self.inflater.eof else bytes(self.inflater.decompress(data, room))


class _Connection(h2.connection.H2Connection):
    def _receive_goaway_frame(self, frame: Any) -> tuple[list[Any], list[h2.events.Event]]:
        """h2 refuses every frame after GOAWAY, but a server may still answer the streams that it took."""
        event = h2.events.ConnectionTerminated()
        event.error_code, event.last_stream_id = frame.error_code, frame.last_stream_id
        return [], [event]


class Http2(asyncio.Protocol):
    def __init__(self, cap: int) -> None:
        # Normalising keeps Authorization out of the header table, so every stream would carry the whole token.
        config = h2.config.H2Configuration(validate_inbound_headers=False, normalize_outbound_headers=False)
        self.h2 = _Connection(config)
        self.h2.decoder.max_header_list_size = HEADER_LIMITS["max_field_size"]
        # Queued now, since a server may speak first and the preface must precede our reply.
        self.h2.initiate_connection()
        self.h2.update_settings({h2.settings.SettingCodes.ENABLE_PUSH: 0})
        self._cap = cap
        self._streams: dict[int, _Stream] = {}
        self._transport: asyncio.Transport | None = None
        self._pong = asyncio.Event()
        self.closed = False
        self.going_away = False

    @classmethod
    async def connect(cls, target: Target, cap: int) -> "Http2":
        """Raises NoHttp2, or OSError if no connection can be made at all."""
        failure = OSError("the name does not resolve")
        for address in target.addresses:
            try:
                async with asyncio.timeout(_GREETING_SECONDS):
                    _, line = await asyncio.get_running_loop().create_connection(
                        lambda: cls(cap),
                        address,
                        target.url.port or 0,
                        ssl=target.tls_h2,
                        server_hostname=target.url.raw_host if target.tls_h2 else None,
                    )
            except OSError as error:
                failure = error
                continue
            try:
                await line._greet()
            except BaseException:
                line.close()
                raise
            return line
        raise failure

    async def _greet(self) -> None:
        tls = self._transport and self._transport.get_extra_info("ssl_object")
        if tls and tls.selected_alpn_protocol() != "h2":
            raise NoHttp2("TLS did not negotiate HTTP/2")
        if not await self.round_trip() or self.going_away:
            raise NoHttp2("the service does not speak HTTP/2 here")

    async def round_trip(self) -> bool:
        """True once the server has read all that was sent, and its settings have come."""
        self._pong.clear()
        if not self.closed:
            self.h2.ping(b"gauntlet")
            self.flush()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_GREETING_SECONDS):
                    await self._pong.wait()
        return self._pong.is_set() and not self.closed

    def open_stream(self, headers: list[tuple[bytes, bytes]], answer: asyncio.Future[Answer], end: bool) -> int:
        if self.closed or self.going_away:
            raise Dropped
        stream_id = self.h2.get_next_available_stream_id()
        self._streams[stream_id] = _Stream(answer)
        self.h2.send_headers(stream_id, headers, end_stream=end)
        return stream_id

    def send_data(self, stream_id: int, data: bytes, end: bool) -> None:
        size = self.h2.max_outbound_frame_size
        for start in range(0, max(len(data), end), size):
            self.h2.send_data(stream_id, data[start : start + size], end_stream=end and start + size >= len(data))

    def flush(self) -> int:
        """Writes what is queued, at once, and gives the clock's reading just before."""
        data, now = self.h2.data_to_send(), perf_counter_ns()
        if data and self._transport and not self._transport.is_closing():
            self._transport.write(data)
        return now

    def close(self) -> None:
        if self._transport:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._end(Dropped())

    def data_received(self, data: bytes) -> None:
        try:
            for event in self.h2.receive_data(data):
                self._handle(event)
        except (h2.exceptions.ProtocolError, ValueError, KeyError):
            self._end(HttpProcessingError(message="bad HTTP/2 frames"))
        self.flush()

    def _handle(self, event: h2.events.Event) -> None:
        if isinstance(event, h2.events.PingAckReceived):
            self._pong.set()
        elif isinstance(event, h2.events.ConnectionTerminated):
            self._go_away(event)
        elif isinstance(event, h2.events.DataReceived):
            self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        stream_id = getattr(event, "stream_id", 0)
        if (stream := self._streams.get(stream_id)) is None or stream.answer.done():
            return
        if isinstance(event, h2.events.ResponseReceived):
            self._take_head(stream, event.headers)
        elif isinstance(event, h2.events.DataReceived):
            self._take_data(stream_id, stream, event.data)
        elif isinstance(event, h2.events.StreamEnded):
            self._answer(stream)
        elif isinstance(event, h2.events.StreamReset):
            stream.answer.set_exception(Dropped())

    def _go_away(self, event: h2.events.ConnectionTerminated) -> None:
        self.going_away = True
        if event.error_code or not self._streams:
            self._end(Dropped())
        for stream_id, stream in self._streams.items():
            if stream_id > (event.last_stream_id or 0) and not stream.answer.done():
                stream.answer.set_exception(Dropped())

    @staticmethod
    def _take_head(stream: _Stream, headers: Any) -> None:
        pairs = [(name.decode("latin-1"), value.decode(errors="surrogateescape")) for name, value in headers]
        stream.first_byte_ns, stream.status = perf_counter_ns(), int(dict(pairs)[":status"])
        stream.headers = [pair for pair in pairs if not pair[0].startswith(":")]
        stream.encoding = dict(pairs).get("content-encoding", "").lower()

    def _take_data(self, stream_id: int, stream: _Stream, data: bytes) -> None:
        try:
            stream.content += stream.inflate(data, self._cap + 1 - len(stream.content))
        except zlib.error:
            stream.answer.set_exception(HttpProcessingError(message="the body's compression is not valid"))
        if len(stream.content) > self._cap:
            self._answer(stream)
        if stream.answer.done():
            with contextlib.suppress(h2.exceptions.StreamClosedError):
                self.h2.reset_stream(stream_id, h2.errors.ErrorCodes.CANCEL)

    def _answer(self, stream: _Stream) -> None:
        content, cut = bytes(stream.content[: self._cap]), len(stream.content) > self._cap
        stream.answer.set_result(
            (Response(stream.status, stream.headers, content, len(content), cut), stream.first_byte_ns)
        )

    def _end(self, error: Exception) -> None:
        self.closed = True
        self._pong.set()
        for stream in self._streams.values():
            if not stream.answer.done():
                stream.answer.set_exception(error)
        self.close()
