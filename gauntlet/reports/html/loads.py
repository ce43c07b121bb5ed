"""What a page shows of a stress block."""

from dataclasses import dataclass

from gauntlet.engine.stress.report import StressReport
from gauntlet.reports.html.charts import Chart, answers_over_time, histogram, latency_over_time
from gauntlet.trace.load import Counts, Load, total_of
from gauntlet.trace.model import Exchange, Round


@dataclass(frozen=True, slots=True)
class RoundLoad:
    """The block in one round."""

    load: Load
    total: Counts
    # For each request of an iteration that was sent: one that was kept, and how often it went.
    examples: list[tuple[Exchange, int]]
    # On the clock of the round's exchanges.
    flight: tuple[int, int]
    answers: Chart | None
    latency: list[Chart]


def loads_of(blocks: list[StressReport], record: Round) -> dict[int, RoundLoad]:
    """By step index, for the blocks that sent something in this round."""
    indexes = {block.step_index for block in blocks}
    sent = (load for load in record.loads if load.step_index in indexes and total_of(load.steps).requests)
    return {load.step_index: _round_load(load, record) for load in sent}


def _round_load(load: Load, record: Round) -> RoundLoad:
    total, history = total_of(load.steps), load.history
    kept = [each for each in record.exchanges if each.phase == "steps" and each.step_index == load.step_index]
    firsts = {each.lane_step: each for each in reversed(kept)}
    latency = [latency_over_time(history)] if history.ticks else []
    return RoundLoad(
        load,
        total,
        [(firsts[index], load.steps[index].requests) for index in sorted(firsts)],
        (load.started_ns, load.started_ns + max(1, int(load.seconds * 1e9))),
        answers_over_time(history) if history.outcomes else None,
        [*latency, histogram(total.latencies)] if total.latencies else [],
    )
