"""A stress block's answers and latency, as columns."""

import math
from collections import Counter
from dataclasses import dataclass

from gauntlet.trace.history import ERROR, History

_BINS = 24
_STYLES = {"2xx": "served", "3xx": "main", "4xx": "refused", "5xx": "bad", ERROR: "lost"}


@dataclass(frozen=True, slots=True)
class Series:
    style: str
    name: str
    # Where each column ends. It starts at 0, behind the series that follow.
    heights: list[float]


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    series: list[Series]
    y_title: str
    x_title: str
    # At the left, in the middle and at the right.
    x_labels: list[str]

    @property
    def top(self) -> float:
        """Twice a round number, so that the middle has a short label too."""
        half = max(2.0, *(height for each in self.series for height in each.heights)) / 2
        step = 10.0 ** math.floor(math.log10(half))
        return 2 * math.ceil(half / step) * step


def duration(nanoseconds: float) -> str:
    value, unit = (nanoseconds / 1e6, "ms") if nanoseconds < 1e9 else (nanoseconds / 1e9, "s")
    return f"{round(value, 2 if value < 10 else 1):,g} {unit}"


def time_labels(nanoseconds: float) -> list[str]:
    return ["0", duration(nanoseconds / 2), duration(nanoseconds)]


def answers_over_time(history: History) -> Chart:
    """The outcomes are stacked, with successes at the bottom."""
    series: list[Series] = []
    heights = [0.0] * len(history.ticks)
    for outcome, times in sorted(history.outcomes.items()):
        heights = [below + tick.outcomes[outcome] for below, tick in zip(heights, history.ticks, strict=True)]
        series.insert(0, Series(_STYLES.get(outcome, "alone"), f"{outcome}: {times:,}", heights))
    return _over_time(history, "Answers over time", series, f"Requests that ended in each {duration(history.tick_ns)}")


def latency_over_time(history: History) -> Chart:
    slowest = Series("faint", "slowest", [tick.longest_us / 1000 for tick in history.ticks])
    mean = Series("main", "mean", [tick.mean_us / 1000 for tick in history.ticks])
    return _over_time(history, "Latency over time", [slowest, mean], "Milliseconds")


def histogram(latencies: Counter[int]) -> Chart:
    low = max(1, min(latencies))
    high = max(low + 1, *latencies)
    bins = [0.0] * _BINS
    for microseconds, count in latencies.items():
        bins[min(_BINS - 1, int(_BINS * math.log(max(low, microseconds) / low, high / low)))] += count
    labels = [duration(1000 * each) for each in (low, math.sqrt(low * high), high)]
    series = [Series("main", f"timed: {latencies.total():,}", bins)]
    return Chart("Requests by latency", series, "Requests", "Latency, on a log scale", labels)


def _over_time(history: History, title: str, series: list[Series], y_title: str) -> Chart:
    return Chart(title, series, y_title, "Time since the load began", time_labels(history.length_ns))
