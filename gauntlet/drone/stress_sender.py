"""A stress worker's sender: bytes on a kept connection from the user's session."""

import asyncio
from time import perf_counter_ns

from gauntlet.drone.failures import FAILURES, Unfinished
from gauntlet.drone.senders import DirectLine
from gauntlet.drone.shortcut import Shortcut
from gauntlet.drone.user import User
from gauntlet.drone.wire import MOST_BYTES_AT_ONCE, Answer, Outgoing


class Outbox:
    """Sends the requests of one turn of the loop back to back, so that a server on this machine is woken only once."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.waiting: list[tuple[asyncio.Transport, bytes]] = []

    def flush(self) -> None:
        waiting, self.waiting = self.waiting, []
        for transport, request in waiting:
            if not transport.is_closing():
                transport.write(request)


class StressSender:
    """Has no timer for each request, which would cost a fifth of the time: call `enforce_deadline` now and then.

    `send` does everything. To save a coroutine, `try_shortcut` may come first, and `finish` if that gave no answer.
    """

    __slots__ = ("_busy", "_cap", "_lines", "_outbox", "deadline_ns")

    def __init__(self, cap: int, outbox: Outbox | None = None) -> None:
        self._cap, self._outbox = cap, outbox or Outbox()
        self._lines: dict[User, Shortcut] = {}
        self._busy: Shortcut | None = None
        self.deadline_ns = 0

    def try_shortcut(self, user: User, request: bytes, deadline_ns: int) -> "asyncio.Future[Answer | None] | None":
        """None if nothing was sent. It is not for a HEAD."""
        shortcut = self._lines.get(user)
        if shortcut is None or not shortcut.is_reading or len(request) > MOST_BYTES_AT_ONCE:
            return None
        transport, outbox = shortcut.line.transport, self._outbox
        if transport.is_closing():
            return None
        self._busy, self.deadline_ns = shortcut, deadline_ns
        if not outbox.waiting:
            outbox.loop.call_soon(outbox.flush)
        outbox.waiting.append((transport, request))
        answered = shortcut.answered = outbox.loop.create_future()
        return answered

    async def send(self, user: User, outgoing: Outgoing, timeout_s: float) -> Answer:
        self._busy, deadline_ns = None, perf_counter_ns() + int(timeout_s * 1e9)
        request, is_plain = outgoing.whole(), outgoing.method != "HEAD" and not outgoing.is_the_last
        shortcut = self._lines.get(user)
        if shortcut is None or shortcut.line.protocol.should_close or shortcut.line.transport.is_closing():
            if shortcut:
                self._drop(user).hang_up()
            async with asyncio.timeout(timeout_s):
                shortcut = self._lines[user] = Shortcut(DirectLine(await user.connect(outgoing.replica)), self._cap)
            if is_plain:
                shortcut.line.expect("GET")
                shortcut.take_over()
        if is_plain and (answered := self.try_shortcut(user, request, deadline_ns)):
            answer = await answered or await self.finish(user, outgoing)
        else:
            shortcut.hand_back()
            self._busy, self.deadline_ns, shortcut.first_byte_ns = shortcut, deadline_ns, 0
            shortcut.line.expect(outgoing.method)
            shortcut.line.write(request)
            answer = await self.finish(user, outgoing)
        if perf_counter_ns() > deadline_ns:
            raise TimeoutError
        return answer

    async def finish(self, user: User, outgoing: Outgoing) -> Answer:
        """Reads the answer with aiohttp's parser."""
        shortcut = self._lines[user]
        line = shortcut.line
        try:
            response, first_byte_ns = await line.read(self._cap)
        except BaseException as error:
            self._drop(user).discard()
            if line.incoming and isinstance(error, FAILURES):
                raise _since(shortcut.first_byte_ns, line.incoming.unfinished(error)) from error
            raise
        finally:
            self._busy = None
        is_over = outgoing.is_the_last or line.protocol.should_close or line.transport.is_closing()
        if is_over or line.transport.get_write_buffer_size():
            self._drop(user).hang_up(outgoing)
        else:
            line.expect("GET")
            shortcut.take_over()
        return response, shortcut.first_byte_ns or first_byte_ns

    def enforce_deadline(self, now_ns: int) -> None:
        busy = self._busy
        if busy and now_ns > self.deadline_ns and (busy.answered or not busy.is_reading):
            busy.hand_back()
            busy.line.fail(TimeoutError())

    def close(self) -> None:
        for user in list(self._lines):
            self._drop(user).discard()

    def _drop(self, user: User) -> DirectLine:
        shortcut = self._lines.pop(user)
        shortcut.hand_back()
        return shortcut.line


def _since(first_byte_ns: int, unfinished: Unfinished) -> Unfinished:
    response, later_ns = unfinished.answer
    unfinished.answer = response, first_byte_ns or later_ns
    return unfinished
