"""What is kept of a stress block: counts that can be merged across shards, and a sample of exchanges."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

TICK_SECONDS = 0.1
# Latencies keep this many leading bits, so a percentile is within 0.2% and a histogram stays small.
SIGNIFICANT_BITS = 10


def bucket(microseconds: int) -> int:
    shift = microseconds.bit_length() - SIGNIFICANT_BITS
    return microseconds >> shift << shift if shift > 0 else microseconds


def percentile_ms(histogram: Counter[int], percentile: float) -> float | None:
    """By nearest rank."""
    rank = max(1, math.ceil(round(histogram.total() * percentile / 100, 6)))
    for microseconds in sorted(histogram):
        rank -= histogram[microseconds]
        if rank <= 0:
            return microseconds / 1000
    return None


@dataclass(slots=True)
class Counts:
    """For one step of the block."""

    statuses: Counter[int] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    latencies: Counter[int] = field(default_factory=Counter)

    @property
    def requests(self) -> int:
        return self.statuses.total() + self.errors.total()

    @property
    def successes(self) -> int:
        return sum(count for status, count in self.statuses.items() if 200 <= status < 400)

    def add(self, other: "Counts") -> None:
        self.statuses.update(other.statuses)
        self.errors.update(other.errors)
        self.latencies.update(other.latencies)


def total_of(counts: Iterable[Counts]) -> Counts:
    total = Counts()
    for each in counts:
        total.add(each)
    return total


@dataclass(slots=True)
class Tally:
    """One assertion's account of every exchange, made as they arrived."""

    fitting: int = 0
    violated: int = 0
    undecided: int = 0
    # Exchanges that had the selected value.
    present: int = 0
    # The first violation's expected and actual values.
    example: list[Any] | None = None
    doubt: str | None = None
    # For `distinct`, until the shards are merged. It is not stored.
    values: set[Any] = field(default_factory=set)

    def add(self, other: "Tally") -> None:
        repeated = self.values & other.values
        self.fitting += other.fitting
        self.violated += other.violated + len(repeated)
        self.undecided += other.undecided
        self.present += other.present
        self.example = self.example or other.example or ([None, next(iter(repeated))] if repeated else None)
        self.doubt = self.doubt or other.doubt
        self.values |= other.values


@dataclass(slots=True)
class Load:
    step_index: int
    steps: list[Counts]
    # By the assertion's signature.
    tallies: dict[str, Tally] = field(default_factory=dict)
    iterations: int = 0
    # Iterations that stopped at an unmet `require` or a missing variable, and why the first did.
    abandoned: int = 0
    abandoned_because: str | None = None
    late_arrivals: int = 0
    missed_arrivals: int = 0
    seconds: float = 0
    fell_over: bool = False
    # For each tick: requests ended, those without a response or with a 5xx, and their total and longest µs.
    ticks: list[list[int]] = field(default_factory=list)

    def add(self, other: "Load") -> None:
        for ours, theirs in zip(self.steps, other.steps, strict=True):
            ours.add(theirs)
        for signature, tally in other.tallies.items():
            self.tallies.setdefault(signature, Tally()).add(tally)
        self.iterations += other.iterations
        self.abandoned += other.abandoned
        self.abandoned_because = self.abandoned_because or other.abandoned_because
        self.late_arrivals += other.late_arrivals
        self.missed_arrivals += other.missed_arrivals
        self.seconds = max(self.seconds, other.seconds)
        self.fell_over |= other.fell_over
        self.ticks += [[0, 0, 0, 0] for _ in other.ticks[len(self.ticks) :]]
        for tick, (requests, failures, total, longest) in zip(self.ticks, other.ticks, strict=False):
            tick[:] = tick[0] + requests, tick[1] + failures, tick[2] + total, max(tick[3], longest)
