"""A stress block's throughput and latency, as columns."""

import math
from collections import Counter
from dataclasses import dataclass

from gauntlet.trace.load import TICK_SECONDS, Load, total_of
from gauntlet.trace.model import Round

_MOST_COLUMNS = 60
_BINS = 24


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    # Each has a style, a name and its values. Later ones are drawn in front.
    series: list[tuple[str, str, list[float]]]
    first: str
    last: str

    @property
    def top(self) -> float:
        highest = max(value for _, _, values in self.series for value in values) or 1
        step = 10.0 ** math.floor(math.log10(highest))
        return math.ceil(highest / step) * step


def charts_of(step_index: int, record: Round) -> list[Chart]:
    load = next((each for each in record.loads if each.step_index == step_index), None)
    if load is None:
        return []
    latencies = total_of(load.steps).latencies
    return (_over_time(load) if load.ticks else []) + ([_histogram(latencies)] if latencies else [])


def _over_time(load: Load) -> list[Chart]:
    size = math.ceil(len(load.ticks) / _MOST_COLUMNS)
    rates, failures, means, longest = [], [], [], []
    for index in range(0, len(load.ticks), size):
        ticks = load.ticks[index : index + size]
        ended, failed, total, slowest = zip(*ticks, strict=True)
        rates.append(sum(ended) / len(ticks) / TICK_SECONDS)
        failures.append(sum(failed) / len(ticks) / TICK_SECONDS)
        means.append(sum(total) / max(1, sum(ended)) / 1000)
        longest.append(max(slowest) / 1000)
    end = f"{len(load.ticks) * TICK_SECONDS:.1f} s"
    return [
        Chart("Throughput, requests a second", [("main", "all", rates), ("bad", "5xx or none", failures)], "0 s", end),
        Chart("Latency, ms", [("faint", "slowest", longest), ("main", "mean", means)], "0 s", end),
    ]


def _histogram(latencies: Counter[int]) -> Chart:
    low = max(1, min(latencies))
    high = max(low + 1, *latencies)
    bins = [0.0] * _BINS
    for microseconds, count in latencies.items():
        bins[min(_BINS - 1, int(_BINS * math.log(max(low, microseconds) / low, high / low)))] += count
    ends = f"{low / 1000:,.1f} ms", f"{high / 1000:,.1f} ms"
    return Chart("Requests by latency, log scale", [("main", "requests", bins)], *ends)
