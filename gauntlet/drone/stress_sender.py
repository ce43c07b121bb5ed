"""A stress worker's sender: bytes on a kept connection from the user's session, read by aiohttp's parser."""

import asyncio
from time import perf_counter_ns

from gauntlet.drone.failures import FAILURES
from gauntlet.drone.senders import DirectLine
from gauntlet.drone.user import User
from gauntlet.drone.wire import Answer, Outgoing


class StressSender:
    """Has no timer for each request, which would cost a fifth of the time: call `enforce_deadline` now and then."""

    __slots__ = ("_busy", "_cap", "_deadline_ns", "_lines")

    def __init__(self, cap: int) -> None:
        self._cap = cap
        self._lines: dict[User, DirectLine] = {}
        self._busy: DirectLine | None = None
        self._deadline_ns = 0

    async def send(self, user: User, outgoing: Outgoing, timeout_s: float) -> Answer:
        self._deadline_ns = perf_counter_ns() + int(timeout_s * 1e9)
        line = self._lines.get(user)
        if line is None or line.protocol.should_close or line.transport.is_closing():
            if line:
                self._lines.pop(user).hang_up()
            async with asyncio.timeout(timeout_s):
                line = self._lines[user] = DirectLine(await user.connect(outgoing.replica))
        self._busy = line
        try:
            line.expect(outgoing.method)
            line.write(outgoing.head() + outgoing.content if outgoing.content else outgoing.head())
            answer = await line.read(self._cap)
        except BaseException as error:
            self._lines.pop(user).discard()
            if line.incoming and isinstance(error, FAILURES):
                raise line.incoming.unfinished(error) from error
            raise
        finally:
            self._busy = None
        if line.protocol.should_close or line.transport.get_write_buffer_size():
            self._lines.pop(user).hang_up(outgoing)
        if perf_counter_ns() > self._deadline_ns:
            raise TimeoutError
        return answer

    def enforce_deadline(self, now_ns: int) -> None:
        if self._busy and now_ns > self._deadline_ns:
            self._busy.fail(TimeoutError())

    def close(self) -> None:
        while self._lines:
            self._lines.popitem()[1].discard()
