"""A plan after checking: templates, selectors and matchers compiled, and references resolved."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol, assert_never

from gauntlet.plan.aborts import Aborts
from gauntlet.plan.assertions import Assertion
from gauntlet.plan.assignments import Assignment
from gauntlet.plan.cel import CelExpression
from gauntlet.plan.matchers import Matcher
from gauntlet.plan.model import Plan
from gauntlet.plan.polling import Poll
from gauntlet.plan.request import RequestTemplate
from gauntlet.plan.selectors import Selector
from gauntlet.plan.steps import requests_in
from gauntlet.plan.templates import Scope, TextTemplate

Phase = Literal["login", "setup", "steps", "cleanup"]
_MOST_TURNS_SPELT = 12


class Turn(NamedTuple):
    """One request's position among the steps of a round."""

    step_index: int
    lane: int
    copy: int
    lane_step: int


Schedule = tuple[Turn, ...]


class Place(NamedTuple):
    """A step, a lane or a lane's step. What is None stands for all of them."""

    phase: Phase
    step_index: int
    lane: int | None = None
    lane_step: int | None = None
    many: bool = False

    def covers(self, one: "Call | Positioned") -> bool:
        return (
            one.step_index == self.step_index
            and one.phase == self.phase
            and self.lane in (None, one.lane)
            and self.lane_step in (None, one.lane_step)
        )


class Positioned(Protocol):
    phase: Phase
    step_index: int
    lane: int
    lane_step: int


@dataclass(frozen=True, slots=True)
class Let:
    phase: Phase
    step_index: int
    assignments: tuple[Assignment, ...]
    # In a lane: how many of its requests come before.
    lane: int = 0
    lane_step: int = 0

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.assignments]


@dataclass(frozen=True, slots=True)
class Condition:
    expression: CelExpression
    # The earlier steps that it reads.
    places: dict[str, Place]


@dataclass(frozen=True, slots=True, eq=False)
class Call:
    phase: Phase
    step_index: int
    lane: int
    lane_step: int
    step: str | None
    user: str
    request: RequestTemplate
    extract: tuple[tuple[str, Selector], ...]
    require: Matcher | None
    session_headers: Callable[[Scope], list[tuple[str, str | None]]] | None
    until: Poll | None = None
    when: Condition | None = None
    # If `user` is a template.
    user_template: TextTemplate | None = None
    # The variables that it takes from its own user's login, since several logins have them.
    from_own_login: tuple[str, ...] = ()
    # In a lane or an iteration, a `let` goes with the request after it, or else with the last.
    lets_before: tuple[Let, ...] = ()
    lets_after: tuple[Let, ...] = ()

    @property
    def name(self) -> str:
        return self.step or f"{'' if self.phase == 'steps' else self.phase + ' '}step {self.step_index}"

    @property
    def is_always_due(self) -> bool:
        """Whether nothing is to be set or asked before it is sent."""
        return not self.lets_before and self.when is None

    @property
    def sets(self) -> list[str]:
        lets = self.lets_before + self.lets_after
        return [*(name for name, _ in self.extract), *(name for let in lets for name in let.names)]

    @property
    def label(self) -> str:
        return f"{self.request.method} {self.request.path}"

    @property
    def place(self) -> Place:
        return Place(self.phase, self.step_index, self.lane, self.lane_step)


@dataclass(frozen=True, slots=True)
class Lane:
    calls: tuple[Call, ...]
    copies: int
    delay_ms: float
    # The place in `calls` of the request that the barrier holds.
    barrier_at: int
    # Equal for lanes that are written alike.
    signature: str
    copies_differ: bool
    is_a_stranger: bool

    @property
    def only_reads(self) -> bool:
        """From the barrier on."""
        return all(call.request.only_reads for call in self.calls[self.barrier_at :])

    @property
    def moves(self) -> list[list[int]]:
        """The places in `calls` from the barrier on. A polling step goes with the request before it."""
        moves: list[list[int]] = []
        for call in self.calls[self.barrier_at :]:
            if call.until and moves:
                moves[-1].append(call.lane_step)
            else:
                moves.append([call.lane_step])
        return moves


@dataclass(frozen=True, slots=True)
class Race:
    step_index: int
    step: str | None
    lanes: tuple[Lane, ...]
    sync: str
    stagger_ms: tuple[float, ...]
    # Whether some rounds start the lanes apart, by offsets that come from their durations.
    spreads: bool = False

    @property
    def label(self) -> str:
        return self.step or f"step {self.step_index}"

    @property
    def phase(self) -> Phase:
        return self.lanes[0].calls[0].phase

    @property
    def key(self) -> tuple[Phase, int]:
        return self.phase, self.step_index

    @property
    def only_reads(self) -> bool:
        return all(lane.only_reads for lane in self.lanes)

    @property
    def width(self) -> int:
        return sum(lane.copies for lane in self.lanes)

    @property
    def first_turns(self) -> list[Turn]:
        """One for each racer."""
        lanes = enumerate(self.lanes)
        return [Turn(self.step_index, n, copy, lane.barrier_at) for n, lane in lanes for copy in range(lane.copies)]

    @property
    def leaders(self) -> list[Turn]:
        """The first racer of each set of lanes that are written alike."""
        return list(dict.fromkeys(map(self.leader_of, self.first_turns)))

    def leader_of(self, racer: Turn) -> Turn:
        signature = self.lanes[racer.lane].signature
        lane = next(index for index, lane in enumerate(self.lanes) if lane.signature == signature)
        return racer._replace(lane=lane, copy=0)

    def offset_ms(self, round_number: int) -> float:
        return self.stagger_ms[round_number % len(self.stagger_ms)] if self.stagger_ms else 0


@dataclass(frozen=True, slots=True)
class Interleave:
    step_index: int
    lanes: tuple[Lane, ...]
    # One for each round.
    schedules: tuple[Schedule, ...]
    possible_orders: int


@dataclass(frozen=True, slots=True)
class Wait:
    step_index: int
    seconds: float


@dataclass(frozen=True, slots=True)
class StressBlock:
    step_index: int
    step: str | None
    stages: tuple[Call | Wait, ...]
    workers: int
    # None in the closed model with a duration, where the service's pace decides.
    iterations: int | None
    duration_s: float | None
    rate: float | None
    processes: int | None
    # How many exchanges to keep whole, for an expression that reads them.
    keeps_whole: int = 0

    @property
    def label(self) -> str:
        return self.step or f"step {self.step_index}"

    @property
    def calls(self) -> list[Call]:
        return [stage for stage in self.stages if isinstance(stage, Call)]

    @property
    def least_seconds(self) -> float:
        return self.duration_s or ((self.iterations or 1) - 1) / (self.rate or math.inf)


Stage = Call | Race | Interleave | StressBlock | Wait | Let


@dataclass(frozen=True, slots=True)
class Claim:
    """An assertion that fits its plan."""

    assertion: Assertion
    name: str
    # The steps that it reads, by the name that the plan gives each. With none, it is about the whole round.
    places: dict[str, Place]
    # The extracted variables that it reads.
    variables: frozenset[str]
    # Equal for assertions that ask the same.
    signature: str


@dataclass(frozen=True, slots=True)
class LoginUse:
    """What a plan takes from the config's logins."""

    # Every login, with the variables that it sets.
    offered: dict[str, list[str]] = field(default_factory=dict)
    # Those that must run.
    users: tuple[str, ...] = ()
    # For each of the plan's names: the user, and the name in that login.
    variables: dict[str, tuple[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Program:
    plan: Plan
    constants: dict[str, Any]
    rounds: int
    setup: tuple[Stage, ...]
    steps: tuple[Stage, ...]
    cleanup: tuple[Stage, ...]
    claims: tuple[Claim, ...]
    warnings: tuple[str, ...]
    # Whether its rounds go on only as long as they are served.
    tentative: bool = False
    logins: LoginUse = field(default_factory=LoginUse)
    # A longer pause before a raced round's last look. Its rounds then end with the first that settles in it.
    last_look_s: float | None = None
    # Whether its rounds end with the first that is violated, or once the first two have tested nothing.
    stops_early: bool = False

    @cached_property
    def written(self) -> dict[str, Any]:
        """Shared, so it must not be changed."""
        return self.plan.as_written()

    @cached_property
    def races(self) -> list[Race]:
        return [stage for stage in self.steps if isinstance(stage, Race)]

    @cached_property
    def stresses(self) -> list[StressBlock]:
        return [stage for stage in self.steps if isinstance(stage, StressBlock)]

    def race_of(self, racer: Turn) -> Race:
        return next(race for race in self.races if race.step_index == racer.step_index)

    @property
    def can_be_forced(self) -> bool:
        """Under load, following the rows would slow what is measured."""
        return bool(self.races) and not self.stresses

    def stress_at(self, place: Place) -> StressBlock | None:
        stage = self.steps[place.step_index - 1] if place.phase == "steps" else None
        return stage if isinstance(stage, StressBlock) else None

    @property
    def aborts(self) -> Aborts:
        return Aborts(each for claim in self.claims for each in claim.assertion.refusals)

    def calls_at(self, place: Place) -> list[Call]:
        stage = {"setup": self.setup, "steps": self.steps, "cleanup": self.cleanup}[place.phase][place.step_index - 1]
        return [call for call, _ in calls_of((stage,)) if place.covers(call)]

    def places_read(self, claim: Claim) -> list[Place]:
        """Those in `steps` that the claim reads, or whose extractions it reads."""
        calls = calls_of(self.steps) if claim.variables else ()
        sources = [call.place for call, _ in calls if claim.variables.intersection(call.sets)]
        return [place for place in (*claim.places.values(), *sources) if place.phase == "steps"]

    def last_step_read(self, claim: Claim) -> int:
        lets = [each for each in self.steps if isinstance(each, Let) and claim.variables.intersection(each.names)]
        return max([0, *(place.step_index for place in self.places_read(claim)), *(let.step_index for let in lets)])

    @property
    def interleave(self) -> Interleave | None:
        return next((stage for stage in self.steps if isinstance(stage, Interleave)), None)

    def spell(self, schedule: Schedule) -> str:
        """An order, for a person."""
        calls = {(call.step_index, call.lane, call.lane_step): call for call, _ in calls_of(self.steps)}
        turns = [
            (calls[step, lane, lane_step], f" #{copy}" if copy else "") for step, lane, copy, lane_step in schedule
        ]
        words = [f"{call.user}{copy} {call.label}" for call, copy in turns]
        return ", then ".join(words[:_MOST_TURNS_SPELT]) + (", and so on" if len(words) > _MOST_TURNS_SPELT else "")

    @property
    def stages(self) -> tuple[Stage, ...]:
        return self.setup + self.steps + self.cleanup

    @cached_property
    def users(self) -> list[str]:
        """Those that are not templates."""
        return list(dict.fromkeys(call.user for call, _ in calls_of(self.stages) if not call.user_template))

    @cached_property
    def peak_in_flight(self) -> int:
        widths = [stage.width for stage in self.stages if isinstance(stage, Race)]
        return max([1, *widths, *(block.workers for block in self.stresses)])

    @cached_property
    def peak_connections(self) -> int:
        kept = [block.workers * len({call.user for call in block.calls}) for block in self.stresses]
        return max([self.peak_in_flight, *kept])

    @property
    def names_401(self) -> bool:
        """Whether an assertion, a `require` or an `until` does."""
        plan = self.written
        expectations = [[each.get("require"), each.get("until")] for each in requests_in(plan["steps"])]
        return re.search(r"\b401\b", str([plan.get("assertions"), expectations])) is not None

    @property
    def racing_requests(self) -> int:
        """In one round, from the barriers on."""
        return sum(lane.copies * (len(lane.calls) - lane.barrier_at) for race in self.races for lane in race.lanes)

    @cached_property
    def requests_per_round(self) -> int:
        return sum(times for _, times in calls_of(self.steps + self.cleanup))

    @property
    def requests(self) -> int:
        return sum(times for _, times in calls_of(self.setup)) + self.rounds * self.requests_per_round

    @property
    def least_seconds(self) -> float:
        return _pauses(self.setup) + self.rounds * _pauses(self.steps + self.cleanup)


def calls_of(stages: tuple[Stage, ...]) -> Iterator[tuple[Call, int]]:
    """Each call, with how often one pass sends it."""
    for stage in stages:
        match stage:
            case Call():
                yield stage, 1
            case StressBlock():
                yield from ((call, stage.iterations or 1) for call in stage.calls)
            case Race() | Interleave():
                yield from ((call, lane.copies) for lane in stage.lanes for call in lane.calls)
            case Wait() | Let():
                pass
            case _:
                assert_never(stage)


def _pauses(stages: tuple[Stage, ...]) -> float:
    waits = sum(stage.seconds for stage in stages if isinstance(stage, Wait))
    delays = sum(max(lane.delay_ms for lane in stage.lanes) for stage in stages if isinstance(stage, Race))
    reads = sum(stage.request.read_for_s or 0 for stage in stages if isinstance(stage, Call))
    return (
        waits + reads + delays / 1000 + sum(stage.least_seconds for stage in stages if isinstance(stage, StressBlock))
    )
