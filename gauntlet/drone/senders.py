"""Two ways to send a request: through the session, or as bytes on one of the session's connections."""

import asyncio
from collections.abc import Callable
from time import perf_counter_ns

from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection

from gauntlet.drone.failures import Dropped
from gauntlet.drone.user import User
from gauntlet.drone.wire import HEADER_LIMITS, READ_CHUNK, Outgoing, capped, read_capped
from gauntlet.trace.response import Response

# A response, and the clock's reading when its head had arrived.
Answer = tuple[Response, int]


async def send_through_session(user: User, outgoing: Outgoing, timeout_s: float, cap: int) -> Answer:
    async with (
        asyncio.timeout(timeout_s),
        user.session.request(
            outgoing.method,
            user.url(outgoing.path),
            headers=outgoing.usual_headers + outgoing.headers,
            data=outgoing.content,
            allow_redirects=False,
        ) as reply,
    ):
        first_byte = perf_counter_ns()
        content, cut = await read_capped(reply.content, cap)
        if cut:
            reply.close()
        return Response(reply.status, list(reply.headers.items()), content, len(content), cut), first_byte


class DirectLine:
    """A connection on which the caller decides when each byte goes. aiohttp's parser reads the answer."""

    __slots__ = ("_connection", "_expects_head", "protocol", "transport", "write")

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._expects_head: bool | None = None
        if connection.protocol is None or connection.transport is None:
            connection.close()
            raise Dropped
        self.protocol: ResponseHandler = connection.protocol
        self.transport: asyncio.Transport = connection.transport
        self.write: Callable[[bytes], None] = connection.transport.write

    def expect(self, method: str) -> None:
        """The parser serves answer after answer, but must be told that one to a HEAD has no body."""
        if (head := method == "HEAD") is not self._expects_head:
            self._expects_head = head
            self.protocol.set_response_params(
                skip_payload=head, read_until_eof=True, read_bufsize=READ_CHUNK, **HEADER_LIMITS
            )

    def fail(self, error: BaseException) -> None:
        """Ends a `read`, whether it waits for the head or the body."""
        if (body := self.protocol._payload) is not None and not body.is_eof():
            body.set_exception(error)
        self.protocol.set_exception(error)

    async def read(self, cap: int) -> Answer:
        head, stream = await self.protocol.read()
        while head.code < 200 and head.code != 101:
            head, stream = await self.protocol.read()
        first_byte = perf_counter_ns()
        content, cut = capped(stream.read_nowait(), cap) if stream.is_eof() else await read_capped(stream, cap)
        if cut:
            self.protocol.force_close()
        return Response(head.code, list(head.headers.items()), content, len(content), cut), first_byte

    def release(self) -> None:
        if self.transport.is_closing() or self.transport.get_write_buffer_size():
            self.discard()
        else:
            self._connection.release()

    def discard(self) -> None:
        self.protocol.abort()
        self._connection.close()
