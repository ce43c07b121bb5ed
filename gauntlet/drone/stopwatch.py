"""Counts a shard's answers and latencies into its load, in batches, which is cheaper than one by one."""

from collections import defaultdict

from gauntlet.trace.history import ERROR, Tick, class_of
from gauntlet.trace.load import Load, buckets

_LONGEST_BATCH_NS = 100_000_000
# The key for a request that timed out, beside the statuses.
TIMED_OUT = 0


class Stopwatch:
    """The load lacks what was added since the last `turn`."""

    def __init__(self, load: Load, start_ns: int) -> None:
        self._load, self._start_ns = load, start_ns
        # For each step and each status: the latencies in µs.
        self._batches: list[defaultdict[int, list[int]]] = [defaultdict(list) for _ in load.steps]
        self._batch_end_ns = 0
        self._tick = Tick()

    def add(self, lane_step: int, status: int, since_ns: int, now_ns: int) -> None:
        if now_ns >= self._batch_end_ns:
            self.turn(now_ns)
        self._batches[lane_step][status].append((now_ns - since_ns) // 1000)

    def add_untimed(self, now_ns: int) -> None:
        self.turn(now_ns)
        self._tick.outcomes[ERROR] += 1
        self._tick.untimed += 1

    def turn(self, now_ns: int) -> None:
        tick, history = self._tick, self._load.history
        for counts, by_status in zip(self._load.steps, self._batches, strict=True):
            for status, batch in by_status.items():
                if batch:
                    if status != TIMED_OUT:
                        counts.statuses[status] += len(batch)
                    tick.outcomes[ERROR if status == TIMED_OUT else class_of(status)] += len(batch)
                    tick.total_us += sum(batch)
                    tick.longest_us = max(tick.longest_us, max(batch))
                    counts.latencies.update(buckets(batch))
                    batch.clear()
        self._tick = history.tick_at(now_ns - self._start_ns)
        self._batch_end_ns = min(self._start_ns + history.length_ns, now_ns + _LONGEST_BATCH_NS)
