"""What a trace shows of each race: how tight it was, whether it overlapped, and how it came out."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from gauntlet.plan.program import Program, Race, Schedule, Turn
from gauntlet.trace.model import Exchange, Round, Trace

_MOST_OUTCOMES = 10


@dataclass(frozen=True, slots=True)
class RaceAnswers:
    statuses: dict[str, int]
    count: int


@dataclass(frozen=True, slots=True)
class RaceReport:
    step_index: int
    step: str | None
    lanes: int
    sync: str | None
    release_spread_us: float | None
    rounds_overlapped: int
    outcomes: list[RaceAnswers]


def racing(race: Race, record: Round) -> list[Exchange]:
    """The race's exchanges from the barrier on; a lane's own set-up is not part of the race."""
    return [
        exchange
        for exchange in record.exchanges
        if exchange.phase == "steps"
        and exchange.step_index == race.step_index
        and exchange.lane_step >= race.lanes[exchange.lane].barrier_at
    ]


def as_answered(program: Program, record: Round, skipped: frozenset[Turn] = frozenset()) -> Schedule:
    """The best guess at the order in which the service took a raced round."""
    moves: list[tuple[int, int, list[Turn]]] = []
    for race in program.races:
        answered = {each.turn: each.first_byte_ns or each.finished_ns for each in racing(race, record)}
        for index, lane in enumerate(race.lanes):
            for copy in range(lane.copies):
                at_ns = 0
                for move in lane.moves:
                    turns = [Turn(race.step_index, index, copy, lane_step) for lane_step in move]
                    at_ns = max(at_ns, *(answered.get(turn, 0) for turn in turns))
                    due = [turn for turn in turns if turn in answered or lane.calls[turn.lane_step].when]
                    moves.append((race.step_index, at_ns, due))
    return (*record.schedule, *(turn for *_, turns in sorted(moves) for turn in turns if turn not in skipped))


def overlapped(race: Race, record: Round) -> bool:
    """A lane has one request out at a time, so any two that overlap are in different lanes."""
    flights: list[tuple[int, int]] = []
    for each in racing(race, record):
        if (flight := each.flight) and not each.answered_early:
            if flights and flights[-1][0] < flight[1] and flight[0] < flights[-1][1]:
                return True  # nearly always at the second racer
            flights.append(flight)
    return any(later[0] < earlier[1] for earlier, later in pairwise(sorted(flights)))


def failed_to_overlap(race: Race, record: Round) -> bool:
    has_offsets = any(burst.has_offsets for burst in record.bursts if burst.step_index == race.step_index)
    is_serial_by_design = record.forced is not None and record.forced.order.held.step_index != race.step_index
    return not (has_offsets or is_serial_by_design) and not overlapped(race, record)


def report_race(race: Race, trace: Trace) -> RaceReport:
    bursts = [burst for each in trace.rounds for burst in each.bursts if burst.step_index == race.step_index]
    outcomes = Counter(
        tuple(sorted(Counter(exchange.result for exchange in exchanges).items()))
        for each in trace.rounds
        if (exchanges := racing(race, each))
    )
    return RaceReport(
        race.step_index,
        race.step,
        race.width,
        sync="+".join(sorted({burst.sync for burst in bursts})) or None,
        release_spread_us=round(median(burst.spread_ns for burst in bursts) / 1000, 1) if bursts else None,
        rounds_overlapped=sum(overlapped(race, each) for each in trace.rounds),
        outcomes=[RaceAnswers(dict(statuses), count) for statuses, count in outcomes.most_common(_MOST_OUTCOMES)],
    )
