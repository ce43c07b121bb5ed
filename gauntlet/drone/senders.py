"""Two ways to send a request: through the session, or as bytes on one of the session's connections."""

import asyncio
from collections.abc import Callable
from time import perf_counter_ns

from aiohttp import StreamReader
from aiohttp.connector import Connection
from aiohttp.hdrs import CONTENT_ENCODING
from multidict import CIMultiDictProxy

from gauntlet.drone.closing import close_now, skip_time_wait
from gauntlet.drone.connections import Protocol
from gauntlet.drone.failures import FAILURES, Dropped
from gauntlet.drone.incoming import Incoming
from gauntlet.drone.user import User
from gauntlet.drone.wire import HEADER_LIMITS, INTERIM_STATUSES, READ_CHUNK, Answer, Outgoing
from gauntlet.trace.response import Response

# A server that answered has read a body this small, since it came with the head's last byte.
_SURELY_READ_BYTES = 1_400


async def send_through_session(user: User, outgoing: Outgoing, timeout_s: float, cap: int) -> Answer:
    incoming = None
    try:
        async with asyncio.timeout(timeout_s):
            url = user.url(outgoing.path, outgoing.replica)
            reply = await user.session.request(outgoing.method, url, data=outgoing, allow_redirects=False)
            try:
                if answer := _at_once(reply.status, reply.headers, reply.content, cap):
                    return answer
                incoming = Incoming(reply.status, list(reply.headers.items()), cap, CONTENT_ENCODING in reply.headers)
                return await incoming.read(reply.content)
            finally:
                if connection := reply.connection:
                    # aiohttp's own close would go on reading an endless body over TLS.
                    if connection.transport and not reply.content.is_eof():
                        close_now(connection.transport)
                    reply.release()
    except FAILURES as error:
        if incoming:
            raise incoming.unfinished(error) from error
        raise


def _at_once(status: int, headers: CIMultiDictProxy[str], body: StreamReader, cap: int) -> Answer | None:
    """Most answers are plain and have come whole."""
    if not body.is_eof() or body.total_bytes > cap or CONTENT_ENCODING in headers:
        return None
    first_byte, content = perf_counter_ns(), body.read_nowait()
    return Response(status, list(headers.items()), content, len(content)), first_byte


class DirectLine:
    """A connection on which the caller decides when each byte goes. aiohttp's parser reads the answer."""

    __slots__ = ("_connection", "incoming", "protocol", "transport", "write")

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        if not isinstance(connection.protocol, Protocol) or connection.transport is None:
            connection.close()
            raise Dropped
        self.protocol: Protocol = connection.protocol
        self.transport: asyncio.Transport = connection.transport
        self.write: Callable[[bytes], None] = connection.transport.write
        # What a `read` that failed had got, if that includes the head.
        self.incoming: Incoming | None = None

    def expect(self, method: str) -> None:
        self.protocol.set_response_params(
            skip_payload=method == "HEAD",
            read_until_eof=True,
            auto_decompress=False,
            read_bufsize=READ_CHUNK,
            **HEADER_LIMITS,
        )

    def fail(self, error: BaseException) -> None:
        """Ends a `read`, whether it waits for the head or the body."""
        if (body := self.protocol._payload) is not None and not body.is_eof():
            body.set_exception(error)
        self.protocol.set_exception(error)

    async def read(self, cap: int, for_seconds: float | None = None) -> Answer:
        head, stream = await self.protocol.read()
        while head.code in INTERIM_STATUSES:
            head, stream = await self.protocol.read()
        if answer := _at_once(head.code, head.headers, stream, cap):
            return answer
        self.incoming = Incoming(head.code, list(head.headers.items()), cap, CONTENT_ENCODING in head.headers)
        answer = await (
            self.incoming.read(stream) if for_seconds is None else self.incoming.read_for(stream, for_seconds)
        )
        if self.incoming.is_full:
            self.protocol.force_close()
        self.incoming = None
        return answer

    def hang_up(self, answered: Outgoing | None = None) -> None:
        """Closes a line on which nothing is awaited any more."""
        skip_time_wait(self.transport, answered is not None and len(answered.content or b"") > _SURELY_READ_BYTES)
        self.discard()

    def discard(self) -> None:
        """Closes in the ordinary way, since the server may not have come to the request yet."""
        close_now(self.transport)
        self.protocol.abort()
        self._connection.close()
