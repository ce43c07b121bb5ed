"""What a result says of a stress block."""

from dataclasses import dataclass

from gauntlet.plan.program import StressBlock
from gauntlet.trace.load import percentile_ms, total_of
from gauntlet.trace.model import Trace


@dataclass(frozen=True, slots=True)
class StressReport:
    """Over all rounds. `rate` is in requests a second, and latencies are in ms."""

    step_index: int
    step: str | None
    requests: int
    iterations: int
    seconds: float
    rate: float
    statuses: dict[str, int]
    errors: dict[str, int]
    p50: float | None
    p95: float | None
    p99: float | None
    max: float | None
    late_arrivals: int
    missed_arrivals: int
    abandoned_iterations: int


def report_stress(block: StressBlock, trace: Trace) -> StressReport:
    loads = [load for record in trace.rounds for load in record.loads if load.step_index == block.step_index]
    total, seconds = total_of(counts for load in loads for counts in load.steps), sum(load.seconds for load in loads)
    p50, p95, p99, longest = (percentile_ms(total.latencies, percentile) for percentile in (50, 95, 99, 100))
    return StressReport(
        block.step_index,
        block.step,
        total.requests,
        iterations=sum(load.iterations for load in loads),
        seconds=round(seconds, 3),
        rate=round(total.requests / seconds, 1) if seconds else 0,
        statuses={str(status): count for status, count in sorted(total.statuses.items())},
        errors=dict(sorted(total.errors.items())),
        p50=p50,
        p95=p95,
        p99=p99,
        max=longest,
        late_arrivals=sum(load.late_arrivals for load in loads),
        missed_arrivals=sum(load.missed_arrivals for load in loads),
        abandoned_iterations=sum(load.abandoned for load in loads),
    )
