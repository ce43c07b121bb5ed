"""Last-byte synchronisation: stage all of each request but its tail, then write the tails in one loop."""

import asyncio
import contextlib
from dataclasses import dataclass, field
from itertools import groupby
from time import perf_counter_ns

from gauntlet.drone.failures import FAILURES, Dropped, classify
from gauntlet.drone.senders import Answer, DirectLine
from gauntlet.drone.user import User
from gauntlet.drone.wire import Outgoing

# Time for the server to read what was staged.
SETTLE_SECONDS = 0.002
# A server with few workers accepts nothing more while they wait for tails, so waiting on would be a deadlock.
_STALL_SECONDS = 0.5
# A half-sent request ties up a worker, so one that is due later than this is not staged.
_LONGEST_HOLD_NS = 50_000_000
_STAGING_ATTEMPTS = 3


@dataclass(slots=True)
class Seat:
    """One request's place in a burst."""

    user: User
    outgoing: Outgoing
    timeout_s: float
    offset_ns: int
    sent_ns: int = field(default_factory=perf_counter_ns)
    released: bool = False
    late: bool = False
    finished: bool = False
    line: DirectLine | None = None
    # What is still held back.
    tail: bytes = b""
    deadline: asyncio.Timeout | None = None


async def sleep_until(due_ns: int) -> None:
    """The loop's timers tick in milliseconds, so the last stretch yields instead."""
    while (left := due_ns - perf_counter_ns()) > 0:
        await asyncio.sleep((left - 1_500_000) / 1e9 if left > 2_500_000 else 0)


class Barrier:
    """Run `send` for every seat, and `release` beside them."""

    sync = "last_byte"

    def __init__(self, seats: list[Seat], cap: int) -> None:
        self._to_stage = sorted((seat for seat in seats if seat.offset_ns <= _LONGEST_HOLD_NS), key=_offset)
        self._cap = cap
        self._changed = asyncio.Event()
        self._opened = asyncio.Event()
        self._opened_ns = 0

    async def send(self, seat: Seat) -> Answer:
        try:
            if seat.offset_ns > _LONGEST_HOLD_NS:
                await self._opened.wait()
                await sleep_until(self._opened_ns + seat.offset_ns)
                seat.released = True
            for _ in range(_STAGING_ATTEMPTS - 1):
                try:
                    return await self._attempt(seat)
                except FAILURES as error:
                    # The server closed an idle connection. It never had the whole head, so this is no resend.
                    if not seat.tail or classify(error)[0] != "connection_reset":
                        raise
            return await self._attempt(seat)
        finally:
            seat.finished = True
            self._changed.set()

    async def _attempt(self, seat: Seat) -> Answer:
        head, content = seat.outgoing.head(), seat.outgoing.content or b""
        seat.tail = b""
        async with asyncio.timeout(seat.timeout_s) as seat.deadline:
            line = DirectLine(await seat.user.connect())
            try:
                if line.transport.is_closing():
                    raise Dropped
                line.expect(seat.outgoing.method)
                seat.sent_ns = perf_counter_ns()
                if seat.released:
                    line.write(head + content)
                else:
                    # The head's last byte waits too: a handler that ignores the body would otherwise run early.
                    line.write(head[:-1])
                    seat.line, seat.tail = line, head[-1:] + content
                    seat.deadline.reschedule(None)
                    self._changed.set()
                answer = await line.read(self._cap)
            except BaseException:
                line.discard()
                raise
            finally:
                seat.line = None
        if seat.tail:
            line.discard()  # it still holds half a request
        else:
            line.release()
        return answer

    async def release(self) -> None:
        await self._await_staging()
        self._opened_ns = perf_counter_ns()
        self._opened.set()
        loop = asyncio.get_running_loop()
        for offset_ns, group in groupby(self._to_stage, key=_offset):
            seats = list(group)
            await sleep_until(self._opened_ns + offset_ns)
            staged = [(seat, seat.line.write, seat.tail) for seat in seats if seat.line and _is_open(seat.line)]
            for seat, write, tail in staged:
                seat.sent_ns = perf_counter_ns()
                write(tail)
            for seat in seats:
                seat.late = seat.released = not seat.finished
            for seat, _, _ in staged:
                seat.late, seat.tail = False, b""
                if seat.deadline and not seat.deadline.expired():
                    seat.deadline.reschedule(loop.time() + seat.timeout_s)

    def close(self) -> None:
        """Each seat has closed its own connection, or given it back."""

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
        return all(seat.line or seat.finished for seat in self._to_stage)


def _offset(seat: Seat) -> int:
    return seat.offset_ns


def _is_open(line: DirectLine) -> bool:
    return not line.transport.is_closing()
