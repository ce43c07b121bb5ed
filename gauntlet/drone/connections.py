"""aiohttp's session, connector, request and protocol, as a user of the service needs them."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http import RawResponseMessage, StreamWriter
from aiohttp.http_exceptions import HttpProcessingError
from yarl import URL

from gauntlet.drone.closing import close_now, skip_time_wait
from gauntlet.drone.target import PinnedResolver, Target
from gauntlet.drone.wire import HEADER_LIMITS, INTERIM_STATUSES, MOST_BYTES_AT_ONCE, READ_CHUNK, Outgoing

NO_TIMEOUT = aiohttp.ClientTimeout(total=None)
_LEFT_TO_THE_PLAN = frozenset({"Content-Type", "Accept", "Accept-Encoding", "User-Agent"})


def open_session(connector: "Connector") -> aiohttp.ClientSession:
    session = aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        request_class=_Request,
        timeout=NO_TIMEOUT,
        auto_decompress=False,
        read_bufsize=READ_CHUNK,
        **HEADER_LIMITS,
    )
    # aiohttp would send a GET, PUT or DELETE again on a lost connection, and a write could happen twice.
    session._retry_connection = False
    return session


class _Request(aiohttp.ClientRequest):
    """Takes an Outgoing as its data. A small one skips aiohttp's preparing, and goes in one write without a task."""

    proxy = proxy_auth = proxy_headers = server_hostname = None
    _ssl = True

    def __init__(self, method: str, url: URL, *, headers: Any, data: Outgoing, **options: Any) -> None:
        self._outgoing = data
        if data.content and len(data.content) > MOST_BYTES_AT_ONCE:
            options["skip_auto_headers"] = _LEFT_TO_THE_PLAN
            super().__init__(method, url, headers=data.usual_headers + data.headers, data=data.content, **options)
            return
        self.method, self.url, self.original_url, self.headers = method, url, url, headers
        self.loop, self._timer, self._session = options["loop"], options["timer"], options["session"]

    async def send(self, conn: Connection) -> aiohttp.ClientResponse:
        protocol, outgoing = conn.protocol, self._outgoing
        if protocol is not None and outgoing.is_the_last:
            protocol.force_close()
        if self._body is not None:
            return await super().send(conn)
        if protocol is None or protocol.transport is None or protocol.transport.is_closing():
            raise aiohttp.ClientConnectionResetError
        if conn._connector.force_close and not any(name.lower() == "connection" for name, _ in outgoing.headers):
            outgoing = replace(outgoing, headers=[*outgoing.headers, ("Connection", "close")], header_lines=None)
        protocol.transport.write(outgoing.whole())
        return aiohttp.ClientResponse(
            self.method,
            self.url,
            writer=None,
            continue100=None,
            timer=self._timer,
            request_info=self.request_info,
            traces=[],
            loop=self.loop,
            session=self._session,
            stream_writer=StreamWriter(protocol, self.loop),
        )


class Protocol(ResponseHandler):
    _has_paused = _has_read_chunks = False
    # Whether a request has had no final answer yet, and how many were sent.
    is_owed, requests = False, 0

    def __init__(self, loop: asyncio.AbstractEventLoop, on_out_of_step: Callable[[], None]) -> None:
        super().__init__(loop)
        self._on_out_of_step = on_out_of_step

    def feed_data(self, data: tuple[RawResponseMessage, aiohttp.StreamReader], size: int = 0) -> None:
        """After one answer too many, those before it may have been taken for the wrong requests."""
        status = data[0].code
        # That is how some servers close an idle connection, and it may cross a request on its way.
        is_a_goodbye = status == 408 and (not self.is_owed or (self.requests > 1 and data[0].should_close))
        if self.is_owed and not is_a_goodbye:
            self.is_owed = status in INTERIM_STATUSES
            return super().feed_data(data, size)
        if self.requests > 1 and not is_a_goodbye:
            self._on_out_of_step()
        self.set_exception(aiohttp.ServerDisconnectedError())
        return self.transport.close() if self.transport else None

    def pause_reading(self) -> None:
        self._has_paused = True
        super().pause_reading()

    def resume_reading(self, resume_parser: bool = True) -> None:
        """aiohttp calls this twice for each answer, and runs its parser again, whether it has paused or not."""
        if self._has_paused:
            super().resume_reading(resume_parser)

    def connection_lost(self, exc: BaseException | None) -> None:
        # aiohttp would take a reset for the end of a body that has no length.
        if exc is not None and self._payload is not None and not self._payload.is_eof():
            self._payload.set_exception(aiohttp.ClientPayloadError("The body was not completed"))
        super().connection_lost(exc)

    def set_response_params(self, *, skip_payload: bool = False, **options: Any) -> None:
        """A parser serves answer after answer, but must be told of a HEAD, and would add a trailer to the next head."""
        self.is_owed = True
        self.requests += 1
        if self._parser is None or skip_payload != self._skip_payload or self._has_read_chunks:
            self._has_read_chunks = False
            super().set_response_params(skip_payload=skip_payload, **options)

    def data_received(self, data: bytes) -> None:
        if data[:5] == b"HTTP/" and b"chunked" in data and 4 <= (body_at := data.find(b"\r\n\r\n") + 4) < len(data):
            # The parser would drop the head along with a bad chunk that came in the same read.
            self._parse(data[:body_at])
            data = data[body_at:]
        self._parse(data)

    def _parse(self, data: bytes) -> None:
        super().data_received(data)
        if self._buffer and self._buffer[-1][0][0].chunked:
            self._has_read_chunks = True
        # A server may close unannounced after a 5xx. This is decided here, before aiohttp can pool the connection.
        if self._buffer and self._buffer[-1][0][0].code >= 500 and self.transport:
            self.force_close()
            skip_time_wait(self.transport)
        if self._exception is None:
            return
        # aiohttp does not tell a body's reader of a bad chunk, which would wait out the timeout.
        error, body = self._exception, self._payload
        if isinstance(error, HttpProcessingError) and body is not None and not body.is_eof():
            body.set_exception(error)


class Connector(aiohttp.TCPConnector):
    def __init__(self, target: Target, on_out_of_step: Callable[[], None]) -> None:
        super().__init__(
            limit=0, resolver=PinnedResolver(target), ssl=next((each.tls for each in target.replicas if each.tls), True)
        )
        self._factory = partial(Protocol, self._loop, on_out_of_step)  # type: ignore[assignment]

    def stop_reusing(self) -> None:
        self._force_close = True
        self.close_idle()

    def close_idle(self) -> None:
        while self._conns:
            for protocol, _ in self._conns.popitem()[1]:
                if protocol.transport:
                    skip_time_wait(protocol.transport)
                    close_now(protocol.transport)
