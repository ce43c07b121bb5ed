"""The runs that a check can ask for beside the raced rounds. The judge names them, and the drone carries them out."""

from collections.abc import Sequence
from typing import NamedTuple

from gauntlet.plan.program import Call, Let, Program, Race, Schedule, Turn, Wait

# A run can send its last reads again. Each such *look* comes this long after the one before.
LOOK_PAUSES = (0.05, 0.15, 0.4)
# A read that gets one of these was not really answered.
TRY_AGAIN = (429, 503)
_MOST_SECONDS_BETWEEN_ALL_RACERS = 3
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


def last_reads(program: Program) -> list[Call]:
    """The reads that end a round after its last race. Only they can be sent again and mean the same."""
    reads: list[Call] = []
    for stage in reversed(program.steps):
        if isinstance(stage, Call) and stage.request.only_reads:
            reads.insert(0, stage)
        elif not isinstance(stage, Wait | Let):
            break
    return reads


def pause_between_racers(program: Program, race: Race, control: Control) -> float:
    """If the plan waits for a race's work to be done, a control that is really serial waits for each racer's."""
    waited = waiting = 0.0
    for stage in program.steps[race.step_index :]:
        if isinstance(stage, Wait):
            waiting += stage.seconds
        else:
            waited = waiting
        if isinstance(stage, Race):
            break
    return max(waited, min(control.pause_s, _MOST_SECONDS_BETWEEN_ALL_RACERS / race.width))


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
