"""What a racer does when it goes first and alone, as a serial control shows."""

from dataclasses import dataclass

from gauntlet.plan.program import Program, Schedule, Turn
from gauntlet.trace.model import Exchange, Round, Trace
from gauntlet.trace.rows import Statement


@dataclass(frozen=True, slots=True)
class Solo:
    statements: list[Statement]
    results: list[str]
    seconds: float


def exchanges_of(racer: Turn, record: Round) -> list[Exchange]:
    """Gives a racer's exchanges from its first turn on."""
    steps = (exchange for exchange in record.exchanges if exchange.phase == "steps")
    return [exchange for exchange in steps if exchange.turn[:3] == racer[:3] and exchange.lane_step >= racer.lane_step]


def results_of(racer: Turn, record: Round) -> list[str]:
    return [exchange.result for exchange in exchanges_of(racer, record)]


def schedule_led_by(racer: Turn, program: Program) -> Schedule:
    return tuple(
        first._replace(lane_step=lane_step)
        for race in program.races
        for first in sorted(race.first_turns, key=lambda turn: turn != racer)
        for lane_step in range(first.lane_step, len(race.lanes[first.lane].calls))
    )


def solo_of(racer: Turn, program: Program, trace: Trace) -> Solo | None:
    """Takes the last control that it led, since a service's first answers are slow."""
    own = [turn for turn in schedule_led_by(racer, program) if turn[:3] == racer[:3]]
    for record in reversed(trace.controls):
        turns = [turn for turn in record.schedule if turn.step_index == racer.step_index]
        is_whole = len(record.schedule) == program.racing_requests
        if is_whole and turns[: len(own)] == own and record.statements is not None and exchanges_of(racer, record):
            statements = [one for one in record.statements if (one.step_index, one.racer) == (racer.step_index, "held")]
            seconds = sum(exchange.finished_ns - exchange.sent_ns for exchange in exchanges_of(racer, record)) / 1e9
            return Solo(statements, results_of(racer, record), seconds)
    return None
