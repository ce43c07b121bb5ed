"""The runs that a check can ask for beside the raced rounds. The judge names them, and the drone carries them out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gauntlet.plan.program import Call, Let, Program, Race, Schedule, Stage, Turn, Wait

# A run can send its last reads again. Each such *look* comes this long after the one before.
LOOK_PAUSES = (0.05, 0.15, 0.4)
LONGEST_IDLE_SECONDS = 10
# A read that gets one of these was not really answered.
TRY_AGAIN = (429, 503)
MOST_FORCED_ROUNDS = 100
_MOST_SECONDS_BETWEEN_ALL_RACERS = 3
# How many times as long as its longest poll a racer's work is taken to last.
_SAFETY = 2
_LEAST_SECONDS_FOR_A_POLL = 0.05
_EVERY_SO_MANY_ROUNDS_APART = 4
_FRACTIONS = (0.5, 0.75, 0.25, 0.9, 0.1)
_LONGEST_SPREAD_SECONDS = 2


class Control(NamedTuple):
    """A run of the plan's steps in which the races' requests go one at a time."""

    # The requests that are sent, in their order. With none, it is the blank control.
    schedule: Schedule = ()
    # How many looks follow the last step.
    looks: int = 0
    # How long to wait after each racer, for a service that finishes its work after it has answered.
    pause_s: float = 0
    # A reading racer that races copies of itself, while no other racer is sent.
    alone: Turn | None = None
    # Whether only the last reads are sent, which leaves single-use state as it is.
    reads_only: bool = False
    # How long to do nothing before the racers. A number that time moves, and not they, then takes another step.
    idle_s: float = 0
    # Whether a racer was held in it. Such a run shows whether that hold does harm by itself, and no serial order.
    has_a_hold: bool = False


class Order(NamedTuple):
    """A forced order: one racer is held before its write statement of that number, while its rivals run."""

    # Each is a racer's first turn.
    held: Turn
    rivals: tuple[Turn, ...]
    write: int


def last_reads(program: Program) -> list[Call]:
    """The reads that end a round after its last race. Only they can be sent again and mean the same."""
    reads: list[Call] = []
    for stage in reversed(program.steps):
        if isinstance(stage, Call) and stage.request.only_reads:
            reads.insert(0, stage)
        elif not isinstance(stage, Wait | Let):
            break
    return reads


def pause_between_racers(program: Program, race: Race, control: Control, polled: Mapping[Call, float]) -> float:
    """If the plan waits for a race's work to be done, a control that is really serial waits for each racer's.

    `polled` has the longest time that each polling step has taken.
    """
    streams = (call.request.read_for_s or 0 for lane in race.lanes for call in lane.calls[lane.barrier_at + 1 :])
    waited = waiting = max(streams, default=0.0)
    for stage in _up_to_the_next_race(program, race):
        if isinstance(stage, Wait):
            waiting += stage.seconds
        else:
            waited = waiting = waiting + ((stage.request.read_for_s or 0) if isinstance(stage, Call) else 0)
    for call in loose_polls(program, race):
        waited += max(_SAFETY * polled.get(call, 0), _LEAST_SECONDS_FOR_A_POLL) if call in polled else 0
    return max(waited, min(control.pause_s, _MOST_SECONDS_BETWEEN_ALL_RACERS / race.width))


def loose_polls(program: Program, race: Race) -> list[Call]:
    """The polling steps that may wait for a racer's work, and that no order keeps right behind that racer."""
    polls = [each for each in _up_to_the_next_race(program, race) if isinstance(each, Call) and each.until]
    for lane in race.lanes:
        has_unwatched_work = False
        for first, *others in ([lane.calls[place] for place in move] for move in lane.moves):
            polls += others if has_unwatched_work else []
            has_unwatched_work |= not others and not first.request.only_reads
    return polls


def _up_to_the_next_race(program: Program, race: Race) -> Iterator[Stage]:
    for stage in program.steps[race.step_index :]:
        yield stage
        if isinstance(stage, Race):
            return


def automatic_offsets(round_number: int, durations: Sequence[float]) -> list[float]:
    """When each racer starts, in seconds. `durations` are how long they took when they last started together.

    In every fourth round one racer leads, and the others are spread over a part of the time that it takes.
    """
    turn, place = divmod(round_number, _EVERY_SO_MANY_ROUNDS_APART)
    count = len(durations)
    if place != _EVERY_SO_MANY_ROUNDS_APART - 1:
        return [0] * count
    leader = turn % count
    spread = min(_FRACTIONS[turn % len(_FRACTIONS)] * durations[leader], _LONGEST_SPREAD_SECONDS)
    return [spread * ((index - leader) % count) / (count - 1) for index in range(count)]
