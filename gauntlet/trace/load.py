"""What is kept of a stress block: counts that can be merged across shards, and a sample of exchanges."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from gauntlet.trace.history import History

# Latencies keep this many leading bits, so a percentile is within 0.2% and a histogram stays small.
# Fed in batches, this costs 0.2 µs a value, where hdrhistogram costs 0.9 to 2.4 and ddsketch 0.7 to 1.9.
SIGNIFICANT_BITS = 10


def buckets(microseconds: Iterable[int]) -> list[int]:
    return [
        each >> shift << shift if (shift := each.bit_length() - SIGNIFICANT_BITS) > 0 else each for each in microseconds
    ]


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
    """For one request step, however often it was sent."""

    statuses: Counter[int] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    latencies: Counter[int] = field(default_factory=Counter)
    # Answers whose body broke off. Each is among both the statuses and the errors.
    broken_off: int = 0
    # Answers that were still streaming when their time was up. Each is among the statuses alone.
    streaming: int = 0
    # By status: the answers that were not served although their status says so.
    refused_in_body: Counter[int] = field(default_factory=Counter)

    @property
    def unanswered(self) -> int:
        return self.errors.total() - self.broken_off

    @property
    def requests(self) -> int:
        return self.statuses.total() + self.unanswered

    @property
    def answers(self) -> str:
        """For a person: 3 x 200, 1 x timeout."""
        return ", ".join(
            f"{times:,} x {each}" for part in (self.statuses, self.errors) for each, times in sorted(part.items())
        )

    def add(self, other: "Counts") -> None:
        self.statuses.update(other.statuses)
        self.errors.update(other.errors)
        self.latencies.update(other.latencies)
        self.broken_off += other.broken_off
        self.streaming += other.streaming
        self.refused_in_body.update(other.refused_in_body)


def total_of(counts: Iterable[Counts]) -> Counts:
    total = Counts()
    for each in counts:
        total.add(each)
    return total


@dataclass(slots=True)
class Tally:
    """What one check has made of the exchanges that it observed."""

    broken: int = 0
    # Exchanges that could not be judged, and why the first could not.
    unknown: int = 0
    doubt: str | None = None
    # The variable that had no value, if that is the doubt.
    lacked: str | None = None
    # The expected and the actual value of the first exchange that broke the assertion, or else of the first.
    example: list[Any] | None = None
    # The check's own counts, by name.
    counts: Counter[str] = field(default_factory=Counter)
    # Values that the check needs until the last shard is merged. They are not stored.
    kept: dict[Any, Any] = field(default_factory=dict)

    def miss(self, reason: object, times: int = 1, lacked: str | None = None) -> None:
        self.unknown += times
        if not self.doubt:
            self.doubt, self.lacked = str(reason), lacked

    def add(self, other: "Tally") -> None:
        if self.example is None or (other.broken and not self.broken):
            self.example = other.example
        self.broken += other.broken
        self.unknown += other.unknown
        if not self.doubt:
            self.doubt, self.lacked = other.doubt, other.lacked
        self.counts.update(other.counts)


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
    polls_ran_out: int = 0
    late_arrivals: int = 0
    missed_arrivals: int = 0
    seconds: float = 0
    fell_over: bool = False
    # On the clock of the round's exchanges.
    started_ns: int = 0
    history: History = field(default_factory=History)

    def add(self, other: "Load") -> None:
        """All but the tallies, which only their checks can merge."""
        for ours, theirs in zip(self.steps, other.steps, strict=True):
            ours.add(theirs)
        self.iterations += other.iterations
        self.abandoned += other.abandoned
        self.abandoned_because = self.abandoned_because or other.abandoned_because
        self.polls_ran_out += other.polls_ran_out
        self.late_arrivals += other.late_arrivals
        self.missed_arrivals += other.missed_arrivals
        self.seconds = max(self.seconds, other.seconds)
        self.fell_over |= other.fell_over
        self.history.add(other.history)
