"""A stress block's requests over time, in a number of ticks that does not grow with its duration."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cache

MOST_TICKS = 64
# Where a request without a whole response is counted, in place of a class of status.
ERROR = "error"


@cache
def class_of(status: int) -> str:
    return f"{status // 100}xx"


@dataclass(slots=True)
class Tick:
    """The requests that ended in one stretch of time."""

    outcomes: Counter[str] = field(default_factory=Counter)
    # Errors other than a timeout have no latency.
    untimed: int = 0
    total_us: int = 0
    longest_us: int = 0

    @property
    def mean_us(self) -> float:
        return self.total_us / max(1, self.outcomes.total() - self.untimed)

    def add(self, other: "Tick") -> None:
        self.outcomes.update(other.outcomes)
        self.untimed += other.untimed
        self.total_us += other.total_us
        self.longest_us = max(self.longest_us, other.longest_us)


@dataclass(slots=True)
class History:
    """Ticks only ever double in length, so those of any two shards line up."""

    tick_ns: int = 5_000_000
    ticks: list[Tick] = field(default_factory=list)
    # What a reader must know that it lacks.
    caveat: str = ""

    @property
    def length_ns(self) -> int:
        return self.tick_ns * len(self.ticks)

    @property
    def outcomes(self) -> Counter[str]:
        return sum((tick.outcomes for tick in self.ticks), Counter())

    def tick_at(self, elapsed_ns: int) -> Tick:
        """Grows to reach that moment, after which the ticks given out earlier must not be used."""
        while elapsed_ns >= self.tick_ns * MOST_TICKS:
            self._coarsen()
        index = elapsed_ns // self.tick_ns
        self.ticks += [Tick() for _ in range(len(self.ticks), index + 1)]
        return self.ticks[index]

    def add(self, other: "History") -> None:
        while self.tick_ns < other.tick_ns:
            self._coarsen()
        for index, tick in enumerate(other.ticks):
            self.tick_at(index * other.tick_ns).add(tick)

    def _coarsen(self) -> None:
        for first, second in zip(self.ticks[::2], self.ticks[1::2], strict=False):
            first.add(second)
        self.tick_ns, self.ticks = 2 * self.tick_ns, self.ticks[::2]
