"""Keeps each turn of the loop short while many plans run, so that other calls are answered meanwhile.

Those who wait go on in the order in which they came. The plans thus stay in step, which is cheaper than
letting each run to its end, since the same code runs many times in a row.
"""

import asyncio
from collections import deque

# In units of about one request.
_WORK_IN_A_TURN = 6


class Turnstile:
    def __init__(self) -> None:
        self._left = _WORK_IN_A_TURN
        self._waiting: deque[tuple[int, asyncio.Future[None]]] = deque()

    async def wait(self, work: int) -> None:
        if self._left > 0 and not self._waiting:
            self._spend(work)
            return
        self._waiting.append((work, turn := asyncio.get_running_loop().create_future()))
        await turn

    def _spend(self, work: int) -> None:
        if self._left == _WORK_IN_A_TURN:
            asyncio.get_running_loop().call_soon(self._begin_a_turn)
        self._left -= work

    def _begin_a_turn(self) -> None:
        self._left = _WORK_IN_A_TURN
        while self._waiting and self._left > 0:
            work, turn = self._waiting.popleft()
            if not turn.cancelled():
                self._spend(work)
                turn.set_result(None)
