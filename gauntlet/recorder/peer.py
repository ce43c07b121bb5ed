"""One end of a relay: a connection, the state of HTTP on it, and flow control."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable
from typing import cast

import h11

from gauntlet.drone.target import Target

_MOST_HEAD_BYTES = 1 << 20
_MOST_UNREAD_BYTES = 1 << 18
_CONNECT_SECONDS = 30
_NOT_ASCII = re.compile(rb"[\x80-\xff]")


def escaped(target: bytes) -> bytes:
    """h11 takes only ASCII in a target, but curl sends a query as it was typed."""
    return target if target.isascii() else _NOT_ASCII.sub(lambda found: b"%%%X" % found[0][0], target)


class EndWatch:
    """Work that gets a task only if it is started, since most requests end before their client does."""

    def __init__(self, work: Callable[[], Awaitable[None]]) -> None:
        self._work: Callable[[], Awaitable[None]] | None = work
        self._task: asyncio.Future[None] | None = None

    def start(self) -> None:
        if self._work:
            self._task, self._work = asyncio.ensure_future(self._work()), None

    def cancel(self) -> None:
        self._work = None
        if self._task:
            self._task.cancel()


class Peer(asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(
        self, role: type[h11.CLIENT] | type[h11.SERVER], connected: Callable[["Peer"], None] | None = None
    ) -> None:
        self.http = h11.Connection(role, _MOST_HEAD_BYTES)
        # It will send no more, though it may still listen.
        self.has_ended = False
        self._watch: EndWatch | None = None
        self.lost = asyncio.Event()
        self._connected = connected
        self._unread = bytearray()
        self._unsent: list[bytes] = []
        self._readable, self._writable = asyncio.Event(), asyncio.Event()
        self._writable.set()
        self._shut = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        if self._connected:
            self._connected(self)

    def data_received(self, data: bytes) -> None:
        self._unread += data
        self._readable.set()
        if len(self._unread) > _MOST_UNREAD_BYTES:
            self._transport.pause_reading()

    def eof_received(self) -> bool:
        self._end()
        return self._transport.can_write_eof()

    def connection_lost(self, exc: Exception | None) -> None:
        # A service that refuses an upload and closes makes a write fail, with its answer still unread.
        if exc and not self._transport.get_extra_info("sslcontext"):
            with contextlib.suppress(OSError):
                if plain := self._transport.get_extra_info("socket"):
                    with plain.dup() as remains:
                        self._unread += remains.recv(_MOST_UNREAD_BYTES)
        self._end()
        self.lost.set()
        self._writable.set()

    def _end(self) -> None:
        self.has_ended = True
        self._readable.set()
        if self._watch:
            self._watch.start()

    def when_it_ends(self, work: Callable[[], Awaitable[None]]) -> EndWatch:
        self._watch = EndWatch(work)
        if self.has_ended:
            self._watch.start()
        return self._watch

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    @property
    def has_unread(self) -> bool:
        return bool(self._unread or self.http.trailing_data[0])

    @property
    def is_between_messages(self) -> bool:
        return self.http.our_state is h11.DONE and self.http.their_state is h11.DONE

    @property
    def is_reusable(self) -> bool:
        return self.is_between_messages and not (self._shut or self.has_ended or self.has_unread)

    async def read(self) -> bytes:
        """Empty at the end."""
        await self._readable.wait()
        data = bytes(self._unread)
        self._unread.clear()
        if not self.has_ended:
            self._readable.clear()
            if len(data) > _MOST_UNREAD_BYTES and not self._transport.is_closing():
                self._transport.resume_reading()
        return data

    async def wait_for_more(self, sink: "Peer | None" = None) -> None:
        """Flushes `sink` before it waits, so what came in one piece goes on in one, and no faster than it is taken."""
        if sink:
            await sink.drain()
        self.http.receive_data(await self.read())

    async def next_event(self, sink: "Peer | None" = None) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            await self.wait_for_more(sink)
        return event

    async def next_request(self) -> tuple[h11.Request, bytes] | None:
        """With its target as it was sent. None if the client has left."""
        data = self.http.trailing_data[0]
        while b"\n" not in data and len(data) < _MOST_HEAD_BYTES and (more := await self.read()):
            data += more
        line, newline, rest = data.partition(b"\n")
        self.http = h11.Connection(h11.SERVER, _MOST_HEAD_BYTES)
        self.http.receive_data(escaped(line) + newline + rest)
        request = await self.next_event()
        return (request, line.split(b" ")[1]) if isinstance(request, h11.Request) else None

    def send_request(self, request: h11.Request, raw_target: bytes) -> None:
        self.write(self.http.send(request).replace(request.target, raw_target, 1))

    def send(self, event: h11.Event) -> None:
        self.write(self.http.send(event) or b"")

    def write(self, data: bytes) -> None:
        self._unsent.append(data)

    def flush(self) -> None:
        data = b"".join(self._unsent)
        self._unsent.clear()
        if data and not (self._shut or self._transport.is_closing()):
            self._transport.write(data)

    async def drain(self) -> None:
        self.flush()
        await self._writable.wait()

    def shut(self) -> None:
        """Says that no more is coming. TLS has no way to say so but to close."""
        self.flush()
        if self._shut or self._transport.is_closing():
            return
        self._shut = True
        try:
            self._transport.write_eof()
        except (NotImplementedError, OSError):
            self._transport.close()

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def abort(self) -> None:
        self._transport.abort()


async def connect(target: Target) -> Peer:
    """Only ever to a pinned address. Raises OSError."""
    loop, failure = asyncio.get_running_loop(), OSError("its name does not resolve")
    name = target.url.raw_host if target.tls else None
    for address in target.addresses:
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                _, peer = await loop.create_connection(
                    lambda: Peer(h11.CLIENT), address, target.url.port or 0, ssl=target.tls, server_hostname=name
                )
        except OSError as error:
            # A refusal at a second address says less than a bad certificate at the first.
            if address == target.addresses[0] or not isinstance(error, ConnectionRefusedError):
                failure = error
        else:
            return peer
    raise failure
