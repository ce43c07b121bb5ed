"""Chooses the few exchanges of a stress block that are kept whole."""

import heapq
from collections.abc import Iterable

from gauntlet.trace.model import Exchange

_SLOWEST = 5


class ExchangeSample:
    """The notable exchanges and the slowest; or, up to `everything`, all."""

    def __init__(self, everything: int = 0) -> None:
        self.room_for_all = everything
        # An exchange must take longer than this to be among the slowest.
        self.slow_ns = -1
        self._kept: list[Exchange] = []
        self._slowest: list[tuple[int, int, list[Exchange]]] = []

    def offer(self, exchange: Exchange, sources: Iterable[Exchange], *, notable: bool) -> None:
        """`sources` came before it in its iteration. Without them, redaction would not know a token that it has."""
        if self.room_for_all > 0:
            self.room_for_all -= 1
            self._kept.append(exchange)
        elif notable:
            self._kept += [*sources, exchange]
        else:
            heapq.heappush(self._slowest, (exchange.finished_ns - exchange.sent_ns, id(exchange), [*sources, exchange]))
            if len(self._slowest) > _SLOWEST:
                heapq.heappop(self._slowest)
                self.slow_ns = self._slowest[0][0]

    def exchanges(self) -> Iterable[Exchange]:
        offered = [*self._kept, *(exchange for _, _, group in self._slowest for exchange in group)]
        return {(exchange.iteration, exchange.lane_step): exchange for exchange in offered}.values()
