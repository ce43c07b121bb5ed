"""Last-byte synchronisation: stage all of each request but its tail, then write the tails in one loop."""

import asyncio
import contextlib
from dataclasses import dataclass, field
from itertools import count, groupby
from time import perf_counter_ns

from gauntlet.drone.failures import FAILURES, Dropped, HungUp, Unfinished, classify
from gauntlet.drone.senders import DirectLine
from gauntlet.drone.user import User
from gauntlet.drone.wire import Answer, Outgoing

# Time for the server to read what was staged.
SETTLE_SECONDS = 0.002
# A server with few workers accepts nothing more while they wait for tails, so waiting on would be a deadlock.
_STALL_SECONDS = 0.5
# A half-sent request ties up a worker, so one that is due later than this is not staged.
_LONGEST_HOLD_NS = 50_000_000
_STAGING_ATTEMPTS = 3
# A connection that overflows the listen queue is tried again only after a second.
_PACE_NS = 1_000_000


@dataclass(slots=True)
class Seat:
    """One request's place in a burst."""

    user: User
    outgoing: Outgoing
    timeout_s: float
    offset_ns: int
    read_for_s: float | None = None
    hang_up_s: float | None = None
    sent_ns: int = field(default_factory=perf_counter_ns)
    released: bool = False
    late: bool = False
    finished: bool = False
    line: DirectLine | None = None
    # What is still held back.
    tail: bytes = b""
    deadline: asyncio.Timeout | None = None
    is_sent: bool = False

    def start_the_clock(self, now: float) -> None:
        """Once the whole request is written."""
        self.is_sent = True
        if self.deadline and not self.deadline.expired():
            patience = self.timeout_s + (self.read_for_s or 0) if self.hang_up_s is None else self.hang_up_s
            self.deadline.reschedule(now + patience)


async def sleep_until(due_ns: int) -> None:
    """The loop's timers tick in milliseconds, so the last stretch yields instead."""
    while (left := due_ns - perf_counter_ns()) > 0:
        await asyncio.sleep((left - 1_500_000) / 1e9 if left > 2_500_000 else 0)


class Barrier:
    """Run `send` for every seat, and `release` beside them.

    Each seat has a new connection, since a kept one would meet the same worker in every round.
    """

    sync = "last_byte"
    _longest_hold_ns = _LONGEST_HOLD_NS

    def __init__(self, seats: list[Seat], cap: int, paced: bool = False) -> None:
        """If `paced`, the seats connect one after another."""
        self._to_stage = sorted((seat for seat in seats if seat.offset_ns <= self._longest_hold_ns), key=_offset)
        self._cap, self._paced = cap, paced
        self._connect_times = count(perf_counter_ns(), _PACE_NS)
        self._changed = asyncio.Event()
        self._opened = asyncio.Event()
        self._opened_ns = 0
        # Lines that were answered during the release. Closing them at once would delay the seats still due.
        self._to_close: list[tuple[DirectLine, Outgoing]] | None = None

    async def send(self, seat: Seat) -> Answer:
        try:
            if seat.offset_ns > self._longest_hold_ns:
                await self._opened.wait()
                await sleep_until(self._opened_ns + seat.offset_ns)
                seat.released = True
            elif self._paced:
                await sleep_until(next(self._connect_times))
            for _ in range(_STAGING_ATTEMPTS - 1):
                try:
                    return await self._attempt(seat)
                except FAILURES as error:
                    # The server tired of waiting. It never had the whole head, so this is no resend.
                    if not seat.tail or isinstance(error, Unfinished) or classify(error)[0] != "connection_reset":
                        raise
            return await self._attempt(seat)
        finally:
            seat.finished = True
            self._changed.set()

    def _split(self, head: bytes, content: bytes) -> tuple[bytes, bytes]:
        """The head's last byte waits too: a handler that ignores the body would otherwise run early."""
        return head[:-1], head[-1:] + content

    async def _attempt(self, seat: Seat) -> Answer:
        seat.tail, line = b"", None
        try:
            async with asyncio.timeout(seat.timeout_s) as seat.deadline:
                line = DirectLine(await seat.user.connect(seat.outgoing.replica))
                self._begin(seat, line)
                answer = await line.read(self._cap, seat.read_for_s)
        except BaseException as error:
            if line:
                line.discard()
                if seat.hang_up_s is not None and seat.is_sent and isinstance(error, TimeoutError):
                    raise HungUp(line.incoming.unfinished(Dropped()).answer if line.incoming else None) from None
                if line.incoming and isinstance(error, FAILURES):
                    raise line.incoming.unfinished(error) from error
            raise
        finally:
            seat.line = None
        # Not left for the burst's end: a server with one worker takes the next racer only when this one has gone.
        if self._to_close is None:
            line.hang_up(seat.outgoing)
        else:
            self._to_close.append((line, seat.outgoing))
        return answer

    def _begin(self, seat: Seat, line: DirectLine) -> None:
        if not _is_open(line):
            raise Dropped
        head, content = seat.outgoing.head(), seat.outgoing.content or b""
        line.expect(seat.outgoing.method)
        seat.sent_ns = perf_counter_ns()
        if seat.released:
            line.write(head + content)
            seat.start_the_clock(asyncio.get_running_loop().time())
            return
        ahead, tail = self._split(head, content)
        line.write(ahead)
        seat.line, seat.tail = line, tail
        if seat.deadline:
            seat.deadline.reschedule(None)
        self._changed.set()

    async def release(self) -> None:
        await self._await_staging()
        self._opened_ns, self._to_close = perf_counter_ns(), []
        self._opened.set()
        for offset_ns, group in groupby(self._to_stage, key=_offset):
            seats = list(group)
            await sleep_until(self._opened_ns + offset_ns)
            _release_together(seats)
        self.close()

    def close(self) -> None:
        answered, self._to_close = self._to_close or [], None
        for line, outgoing in answered:
            line.hang_up(outgoing)

    async def _await_staging(self) -> None:
        while True:
            while not self._all_staged():
                self._changed.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_STALL_SECONDS):
                        await self._changed.wait()
                        continue
                if any(seat.line for seat in self._to_stage):
                    return
            await asyncio.sleep(SETTLE_SECONDS)
            if self._all_staged():
                return

    def _all_staged(self) -> bool:
        return all(seat.line or seat.finished for seat in reversed(self._to_stage))


class WholeRequests(Barrier):
    """Holds back no part of a request. Those due first only connect ahead, so that no handshake parts them."""

    sync = "none"
    _longest_hold_ns = 0

    def _split(self, head: bytes, content: bytes) -> tuple[bytes, bytes]:
        return b"", head + content


async def send_alone(seat: Seat, cap: int) -> Answer:
    """On a connection of its own."""
    seat.released = True
    return await Barrier([seat], cap).send(seat)


def _release_together(seats: list[Seat]) -> None:
    staged = [seat for seat in seats if seat.line and _is_open(seat.line)]
    writes = [(seat.line.write, seat.tail) for seat in staged if seat.line]
    stamps = []
    for write, tail in writes:
        stamps.append(perf_counter_ns())
        write(tail)
    for seat in seats:
        seat.late = seat.released = not seat.finished
    now = asyncio.get_running_loop().time()
    for seat, sent_ns in zip(staged, stamps, strict=True):
        seat.sent_ns, seat.late, seat.tail = sent_ns, False, b""
        seat.start_the_clock(now)


def _offset(seat: Seat) -> int:
    return seat.offset_ns


def _is_open(line: DirectLine) -> bool:
    return not line.transport.is_closing()
