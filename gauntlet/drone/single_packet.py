"""A burst over HTTP/2: the final frames of all lanes go in one write, so the network cannot part them."""

import asyncio
import contextlib
from collections.abc import Iterator
from time import perf_counter_ns

import h2.exceptions

from gauntlet.drone.barrier import SETTLE_SECONDS, Seat
from gauntlet.drone.failures import Dropped
from gauntlet.drone.http2 import Http2, NoHttp2, Stream
from gauntlet.drone.target import Target, is_loopback
from gauntlet.drone.wire import Answer, Outgoing

_HTTP_1_ONLY = frozenset({"connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade", "te"})
# One segment on Ethernet; on loopback, one TLS record.
_PACKET_BYTES, _LOOPBACK_PACKET_BYTES = 1_400, 16_000
_BYTES_FOR_A_STREAM = 40


class SinglePacket:
    """Run `send` for every seat, and `release` beside them. Each burst has a connection of its own."""

    sync = "single_packet"

    def __init__(self, line: Http2, target: Target, seats: list[Seat]) -> None:
        """Raises NoHttp2 if the burst does not fit the server's limits."""
        _check_fit(line, seats)
        self._line, self._seats, self._scheme = line, seats, target.url.scheme
        loop = asyncio.get_running_loop()
        self._streams = {id(seat): Stream(loop.create_future()) for seat in seats}
        packet = _LOOPBACK_PACKET_BYTES if all(map(is_loopback, target.addresses)) else _PACKET_BYTES
        # Many servers start a handler on its headers, so nothing goes ahead unless the burst is too big.
        self.stages_bodies = _size(seats) > packet and any(seat.outgoing.content for seat in seats)

    async def send(self, seat: Seat) -> Answer:
        stream = self._streams[id(seat)]
        try:
            async with asyncio.timeout(None) as seat.deadline:
                return await stream.answer
        except TimeoutError as error:
            if stream.incoming:
                raise stream.incoming.unfinished(error) from error
            raise
        finally:
            seat.finished = True

    async def release(self) -> None:
        line = self._line
        staged = {}
        for seat in self._seats:
            if self.stages_bodies and (content := seat.outgoing.content):
                with self._queueing(seat):
                    staged[id(seat)] = self._open(seat, end=False)
                    line.send_data(staged[id(seat)], content[:-1], end=False)
                    seat.sent_ns, seat.tail = perf_counter_ns(), content[-1:]
        if staged:
            await line.round_trip()
        await asyncio.sleep(SETTLE_SECONDS)
        waiting = [seat for seat in self._seats if not self._streams[id(seat)].answer.done()]
        for seat in waiting:
            with self._queueing(seat):
                if id(seat) in staged:
                    line.send_data(staged[id(seat)], seat.tail, end=True)
                elif seat.outgoing.content:
                    line.send_data(self._open(seat, end=False), seat.outgoing.content, end=True)
                else:
                    self._open(seat, end=True)
        sent_ns, now = line.flush(), asyncio.get_running_loop().time()
        for seat in waiting:
            seat.sent_ns, seat.released, seat.tail = sent_ns, True, b""
            if seat.deadline:
                seat.deadline.reschedule(now + seat.timeout_s)

    def close(self) -> None:
        for stream in self._streams.values():
            if not stream.answer.cancel() and not stream.answer.cancelled():
                stream.answer.exception()
        self._line.close()

    @contextlib.contextmanager
    def _queueing(self, seat: Seat) -> Iterator[None]:
        """The server may have left, or lowered its limits, since they were checked."""
        try:
            yield
        except Dropped as error:
            self._streams[id(seat)].fail(error)
        except h2.exceptions.ProtocolError:
            self._streams[id(seat)].fail(Dropped())

    def _open(self, seat: Seat, end: bool) -> int:
        return self._line.open_stream(_headers(seat.outgoing, self._scheme), self._streams[id(seat)], end)


def _headers(outgoing: Outgoing, scheme: str) -> list[tuple[bytes, bytes]]:
    named = {name.lower(): value.strip(" \t") for name, value in outgoing.all_headers()}
    pseudo = {":method": outgoing.method, ":scheme": scheme, ":authority": named.pop("host"), ":path": outgoing.path}
    return [(name.encode(), value.encode()) for name, value in (pseudo | named).items()]


def _size(seats: list[Seat]) -> int:
    """About what the whole burst takes. A header that repeats is sent as an index."""
    headers = {pair for seat in seats for pair in [*seat.outgoing.all_headers(), ("", seat.outgoing.path)]}
    bodies = sum(len(seat.outgoing.content or b"") + _BYTES_FOR_A_STREAM for seat in seats)
    return bodies + sum(len(name) + len(value) for name, value in headers)


def _check_fit(line: Http2, seats: list[Seat]) -> None:
    settings, sizes = line.h2.remote_settings, [len(seat.outgoing.content or b"") for seat in seats]
    if len(seats) > settings.max_concurrent_streams:
        raise NoHttp2(f"the server allows {settings.max_concurrent_streams} streams at once")
    if max(sizes) > settings.initial_window_size or sum(sizes) > line.h2.outbound_flow_control_window:
        raise NoHttp2("the bodies are larger than the server's flow-control window")
    if any(name.lower() in _HTTP_1_ONLY for seat in seats for name, _ in seat.outgoing.headers):
        raise NoHttp2("a request has a header that only HTTP/1.1 allows")
