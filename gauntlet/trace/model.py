"""Exchanges, rounds and traces. They stand in plan order; the timestamps show what overlapped."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from operator import attrgetter
from typing import Any, Literal

from gauntlet.plan.experiments import Control
from gauntlet.plan.program import Phase, Place, Schedule, Turn
from gauntlet.trace.load import Load
from gauntlet.trace.response import Response
from gauntlet.trace.rows import Forced, Statement, Visit

Ending = Literal[
    "ok",
    "timeout",
    "connection_refused",
    "connection_reset",
    "dns_failure",
    "tls_error",
    "protocol_error",
    "other_error",
    "hung_up",
]
SETUP_ROUND = -1


@dataclass(slots=True)
class Binding:
    """A value that a `let` gave a variable; or, at step 0, one that the round had from a login."""

    phase: Phase
    step_index: int
    lane: int
    copy: int
    # How many of its lane's requests came before.
    lane_step: int
    name: str
    # None if it was left without one.
    value: Any
    # These tell redaction whether it is a secret, and are not stored.
    inputs: dict[str, Any] = field(default_factory=dict)
    is_template: bool = False
    secrets: list[Any] = field(default_factory=list)


@dataclass(slots=True)
class Exchange:
    round: int
    phase: Phase
    step_index: int
    lane: int
    copy: int
    lane_step: int
    step: str | None
    user: str
    method: str
    path: str
    request_headers: list[tuple[str, str]]
    request_body: Any
    sent_ns: int
    first_byte_ns: int | None = None
    finished_ns: int = 0
    # Until a sender says otherwise, which it cannot if the call's time runs out first.
    ending: Ending = "timeout"
    note: str | None = None
    response: Response | None = None
    # None stands for an extraction that found nothing.
    extracted: dict[str, Any] | None = None
    redirects: list[tuple[int, str]] | None = None
    answered_early: bool = False
    control: bool = False
    # In a stress block, where `copy` is the worker.
    iteration: int | None = None
    # For each variable of which the body could not tell whether it had a value: why not.
    unextracted: dict[str, str] | None = None
    # From 1, for a read that was sent again to see whether its answer lasts.
    look: int = 0
    # Of a step with `until`, which has only its last exchange: how often it was sent, and whether none fitted.
    attempts: int | None = None
    ran_out: bool = False
    # When the first attempt was sent and answered.
    first_flight: tuple[int, int] | None = None
    # Where there are replicas.
    origin: str | None = None
    set_aside: bool = False
    # Whether it has `read_for_ms` or `hang_up_ms`.
    is_cut_off: bool = False
    # In a stress block, whose round keeps none: those of its iteration. They are not stored.
    bindings: list[Binding] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Several times quicker than a dataclass's own, and a large trace is pickled to be judged."""
        return Exchange, _FIELDS(self)

    @property
    def turn(self) -> Turn:
        return Turn(self.step_index, self.lane, self.copy, self.lane_step)

    @property
    def place(self) -> Place:
        return Place(self.phase, self.step_index, self.lane, self.lane_step)

    def shifted(self, nanoseconds: int) -> "Exchange":
        first_byte_ns = self.first_byte_ns and self.first_byte_ns + nanoseconds
        sent_ns, finished_ns = self.sent_ns + nanoseconds, self.finished_ns + nanoseconds
        return replace(self, sent_ns=sent_ns, first_byte_ns=first_byte_ns, finished_ns=finished_ns)

    @property
    def order(self) -> tuple[bool, int, int, int, int, int]:
        """The key that sorts a round's exchanges."""
        return self.phase == "cleanup", self.look, self.step_index, self.lane, self.strand, self.lane_step

    @property
    def strand(self) -> int:
        """Tells apart the runs of one lane: its copies, or a stress block's iterations."""
        return self.copy if self.iteration is None else self.iteration

    @property
    def flight(self) -> tuple[int, int] | None:
        """When it was first in the service's hands, if it ever was."""
        end = self.finished_ns if self.ending == "hung_up" else self.first_byte_ns
        return self.first_flight or (None if end is None else (self.sent_ns, end))

    @property
    def label(self) -> str:
        return request_label(self.user, self.method, self.path)

    @property
    def result(self) -> str:
        """The status, or what came instead."""
        return str(self.response.status) if self.response else self.ending


_FIELDS = attrgetter(*(each.name for each in fields(Exchange)))


@dataclass(slots=True)
class Halt:
    """Why a round stopped before its last step."""

    step_index: int
    cause: Literal["no_response", "not_processed", "precondition", "cut_short"]
    message: str


@dataclass(slots=True)
class Burst:
    """How one race was released in one round."""

    step_index: int
    sync: str
    spread_ns: int
    has_offsets: bool
    late: int = 0


@dataclass(slots=True)
class Round:
    number: int
    unique: str
    exchanges: list[Exchange] = field(default_factory=list)
    bursts: list[Burst] = field(default_factory=list)
    halt: Halt | None = None
    # The order in which blocks take turns: an interleaving's, and in a serial control the races' too.
    schedule: Schedule = ()
    control: Control | None = None
    loads: list[Load] = field(default_factory=list)
    bindings: list[Binding] = field(default_factory=list)
    # Whether a login had replaced a user's account, and no race had run on the new one.
    has_a_new_account: bool = False
    forced: Forced | None = None
    # What the database saw from the first race to the last step. None with no database, and if that was too much.
    statements: list[Statement] | None = None

    @property
    def has_a_poll_that_ran_out(self) -> bool:
        polled = (each.ran_out for each in self.exchanges if each.phase != "cleanup" and not each.look)
        return any(polled) or any(load.polls_ran_out for load in self.loads)

    def load_at(self, place: Place) -> Load | None:
        for load in self.loads:
            if load.step_index == place.step_index and place.phase == "steps":
                return load
        return None


@dataclass(slots=True)
class Trace:
    origin: str
    started_at: str
    setup: Round
    rounds: list[Round] = field(default_factory=list)
    cut_short: str | None = None
    warnings: list[str] = field(default_factory=list)
    # Numbered on from the last round that was planned, although some run before the first.
    controls: list[Round] = field(default_factory=list)

    # The other origins of the same service.
    replicas: list[str] = field(default_factory=list)
    # Logins, and runs that are no evidence. They are numbered down from setup's, and are never judged.
    asides: list[Round] = field(default_factory=list)
    # The base URL's path.
    base_path: str = ""
    # What the config had under `tls`.
    tls: dict[str, Any] = field(default_factory=dict)
    visit: Visit | None = None
    # Whether a scan ran it with few controls and no second looks, to choose what deserves a full execution.
    is_brief: bool = False

    @property
    def is_rewound(self) -> bool:
        return self.visit is not None and self.visit.is_rewound

    def judged_rounds(self) -> list[Round]:
        return [self.setup, *self.rounds, *self.controls]

    def all_rounds(self) -> list[Round]:
        return [*self.judged_rounds(), *self.asides]

    def set_aside(self, record: Round) -> None:
        record.number = SETUP_ROUND - 1 - len(self.asides)
        for each in record.exchanges:
            each.round, each.set_aside = record.number, each.phase != "login"
        self.asides.append(record)

    def exchanges(self) -> Iterator[Exchange]:
        for each in self.all_rounds():
            yield from each.exchanges


def request_label(user: str, method: str, path: str) -> str:
    return f"{user}'s {method} {path}"
