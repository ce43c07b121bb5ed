"""Chooses the few exchanges of a stress block that are kept whole."""

import heapq
from collections.abc import Iterable

from gauntlet.trace.model import Exchange

_SLOWEST, _FAILING = 5, 20


class Sample:
    """The first of each status, the slowest, and the first failing ones; or, up to `everything`, all."""

    def __init__(self, everything: int = 0) -> None:
        self.room_for_all, self.room_for_failing = everything, _FAILING
        # An exchange must take longer than this to be among the slowest.
        self.slow_ns = -1
        self._kept: list[Exchange] = []
        self._slowest: list[tuple[int, int, Exchange]] = []

    def offer(self, exchange: Exchange, *, first: bool, failing: bool) -> None:
        if self.room_for_all > 0 or first or (failing and self.room_for_failing > 0):
            self.room_for_all -= 1
            self.room_for_failing -= failing
            self._kept.append(exchange)
            return
        heapq.heappush(self._slowest, (exchange.finished_ns - exchange.sent_ns, id(exchange), exchange))
        if len(self._slowest) > _SLOWEST:
            heapq.heappop(self._slowest)
            self.slow_ns = self._slowest[0][0]

    def exchanges(self) -> Iterable[Exchange]:
        return [*self._kept, *(exchange for _, _, exchange in self._slowest)]
