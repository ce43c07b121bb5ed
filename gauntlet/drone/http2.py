"""One HTTP/2 connection, on which the caller decides which frames go in which write."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter_ns
from typing import Any, cast

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import h2.settings
from aiohttp.http_exceptions import HttpProcessingError
from h2.errors import ErrorCodes

from gauntlet.drone.closing import close_now, skip_time_wait
from gauntlet.drone.failures import Dropped, Refused, StreamReset
from gauntlet.drone.incoming import Incoming
from gauntlet.drone.target import Target
from gauntlet.drone.wire import HEADER_LIMITS, Answer

_GREETING_SECONDS = 3
_REFUSALS = (ErrorCodes.REFUSED_STREAM, ErrorCodes.HTTP_1_1_REQUIRED)


class NoHttp2(Exception):
    """Why this service, or this burst, cannot have HTTP/2."""


@dataclass(slots=True)
class Stream:
    """Where one request's answer arrives."""

    answer: asyncio.Future[Answer]
    incoming: Incoming | None = None

    def fail(self, error: Exception) -> None:
        if not self.answer.done():
            self.answer.set_exception(self.incoming.unfinished(error) if self.incoming else error)


class _Connection(h2.connection.H2Connection):
    def __init__(self, config: h2.config.H2Configuration, handle: Callable[[h2.events.Event], None]) -> None:
        super().__init__(config)
        self._handle = handle

    def _receive_frame(self, frame: Any) -> list[h2.events.Event]:
        """h2 drops a whole read's events if one frame is bad, so each frame's are handled at once."""
        for event in super()._receive_frame(frame):
            self._handle(event)
        return []

    def _receive_goaway_frame(self, frame: Any) -> tuple[list[Any], list[h2.events.Event]]:
        """h2 refuses every frame after GOAWAY, but a server may still answer the streams that it took."""
        event = h2.events.ConnectionTerminated()
        event.error_code, event.last_stream_id = frame.error_code, frame.last_stream_id
        return [], [event]


class Http2(asyncio.Protocol):
    def __init__(self, cap: int) -> None:
        # Normalising keeps Authorization out of the header table, so every stream would carry the whole token.
        config = h2.config.H2Configuration(validate_inbound_headers=False, normalize_outbound_headers=False)
        self.h2 = _Connection(config, self._handle)
        self.h2.decoder.max_header_list_size = HEADER_LIMITS["max_field_size"]
        # Queued now, since a server may speak first and the preface must precede our reply.
        self.h2.initiate_connection()
        self.h2.update_settings({h2.settings.SettingCodes.ENABLE_PUSH: 0})
        self._cap = cap
        self._streams: dict[int, Stream] = {}
        self._transport: asyncio.Transport | None = None
        self._pong = asyncio.Event()
        self.closed = False
        self._goaway: h2.events.ConnectionTerminated | None = None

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
        if not await self.round_trip() or self._goaway:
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

    def open_stream(self, headers: list[tuple[bytes, bytes]], stream: Stream, end: bool) -> int:
        if self._goaway:
            raise _refused_by(self._goaway)
        if self.closed:
            raise Dropped
        stream_id = self.h2.get_next_available_stream_id()
        self._streams[stream_id] = stream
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
            if all(stream.incoming for stream in self._streams.values()):
                skip_time_wait(self._transport)
            close_now(self._transport)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._end(_ended_by(self._goaway) if self._goaway else Dropped())

    def data_received(self, data: bytes) -> None:
        try:
            self.h2.receive_data(data)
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
        if (stream := self._streams.get(stream_id)) is None:
            return
        if isinstance(event, h2.events.DataReceived):
            self._take_data(stream_id, stream, event.data)
        elif stream.answer.done():
            return
        elif isinstance(event, h2.events.ResponseReceived):
            self._take_head(stream, event.headers)
        elif isinstance(event, h2.events.StreamEnded) and stream.incoming:
            stream.answer.set_result(stream.incoming.answer())
        elif isinstance(event, h2.events.StreamReset):
            stream.fail(_reset_by(event))

    def _go_away(self, event: h2.events.ConnectionTerminated) -> None:
        self._goaway = event
        for stream_id, stream in self._streams.items():
            if stream_id > (event.last_stream_id or 0) or event.error_code == ErrorCodes.HTTP_1_1_REQUIRED:
                stream.fail(_refused_by(event))
        if event.error_code or not self._streams:
            self._end(_ended_by(event))

    def _take_head(self, stream: Stream, headers: Any) -> None:
        pairs = [(name.decode("latin-1"), value.decode(errors="surrogateescape")) for name, value in headers]
        named = [pair for pair in pairs if not pair[0].startswith(":")]
        stream.incoming = Incoming(int(dict(pairs)[":status"]), named, self._cap)

    def _take_data(self, stream_id: int, stream: Stream, data: bytes) -> None:
        if stream.incoming and not stream.answer.done():
            stream.incoming.add(data)
            if stream.incoming.is_full:
                stream.answer.set_result(stream.incoming.answer())
        if stream.answer.done():  # it was cut, or its time ran out
            with contextlib.suppress(h2.exceptions.StreamClosedError):
                self.h2.reset_stream(stream_id, ErrorCodes.CANCEL)

    def _end(self, error: Exception) -> None:
        self.closed = True
        self._pong.set()
        for stream in self._streams.values():
            stream.fail(error)
        self.close()


def _reset_by(event: h2.events.StreamReset) -> Exception:
    code = _code_name(event.error_code)
    if not event.remote_reset:
        return HttpProcessingError(message=f"bad HTTP/2 frames, {code}")
    if event.error_code in _REFUSALS:
        return Refused(f"the service refused the request over HTTP/2 (RST_STREAM with {code})")
    return StreamReset(f"the service reset the HTTP/2 stream (RST_STREAM with {code})")


def _refused_by(goaway: h2.events.ConnectionTerminated) -> Refused:
    return Refused(f"the service refused the request over HTTP/2 (GOAWAY with {_code_name(goaway.error_code)})")


def _ended_by(goaway: h2.events.ConnectionTerminated) -> StreamReset:
    return StreamReset(f"the service ended the HTTP/2 connection (GOAWAY with {_code_name(goaway.error_code)})")


def _code_name(code: int | None) -> str:
    try:
        return ErrorCodes(code or 0).name
    except ValueError:
        return f"code {code}"
