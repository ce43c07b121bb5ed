"""What every kind of check has. The judge knows checks through this class alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar, cast

from gauntlet.judge.evidence import Case, Evidence
from gauntlet.judge.explaining.excerpts import Seen
from gauntlet.judge.explaining.wording import in_words
from gauntlet.judge.observation import Observation
from gauntlet.judge.verdicts import Ruling
from gauntlet.plan.assertions import Assertion
from gauntlet.plan.experiments import Control
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.program import Claim, Place, Program
from gauntlet.trace.model import Round

A = TypeVar("A", bound=Assertion)
LONGEST_NAME = 100
LONGEST_REASON = 400


@dataclass(frozen=True, slots=True)
class Opinion:
    """What a check makes of a trace."""

    # One for each round.
    rulings: list[Ruling]
    # The controls that it needs before it can decide.
    wanted: list[Control] = field(default_factory=list)
    # Parts of the result that it fills in, by their name there.
    reports: dict[str, Any] = field(default_factory=dict)


# Given a round whose steps are done, and the run before it: whether to send its last reads again. It is pickled.
Watch = Callable[[Round, Round | None], bool]


@dataclass(frozen=True, slots=True)
class Guidance:
    """What a check needs before the next raced round."""

    controls: list[Control] = field(default_factory=list)
    watch: Watch | None = None
    # Whether no further round is needed.
    is_over: bool = False


@dataclass(frozen=True, slots=True, repr=False)
class Breach:
    """A violated ruling, for its check to explain."""

    expected: Seen
    actual: Seen
    # Already redacted.
    reason: str | None
    # When its round ended, in seconds since 1970.
    ended_at: float
    redact: Callable[[Any, str], Any]


def because(reason: str | None) -> str:
    return f" ({reason[:LONGEST_REASON]})" if reason else ""


class Check(ABC, Generic[A]):
    # True if a violation needs concurrency by its nature, so that no control has to show that.
    finds_only_races: ClassVar[bool] = False
    # True if it judges how long requests took, so that nothing else may delay them.
    judges_time: ClassVar[bool] = False
    # True if it judges a step that failed as an outcome, so that a round which was stopped can hold.
    judges_halts: ClassVar[bool] = False

    def __init__(self, claim: Claim, program: Program) -> None:
        self.claim, self.program = claim, program
        self.assertion = cast(A, claim.assertion)
        self.prepare()

    def prepare(self) -> None:
        """Compiles what the assertion has. The plan's compiler has refused all that could fail here."""

    @abstractmethod
    def judge(self, case: Case) -> Opinion: ...

    def gap(self, held: list[Ruling], case: Case) -> str | None:
        """Why the assertion was never put to the test, given its rulings that held. Asked if none was violated."""
        return None

    def guide(self, case: Case) -> Guidance:
        """Asked before the first two rounds, and after any whose looks were used up, if its assertion uses controls."""
        return Guidance()

    def least_controls(self) -> int:
        """How many controls it is sure to ask for."""
        return 0

    def named_statuses(self, evidence: Evidence) -> set[int]:
        """The statuses that the assertion spells out, as against those that a class or a bound lets in."""
        return set()

    def breaks_on(self, answers: list[Observation], evidence: Evidence) -> bool:
        """Whether these answers, had they been all that it reads, would have violated it."""
        return False

    def holds_on_the_content(self, place: Place, answers: list[Observation], evidence: Evidence) -> bool:
        """Whether it would hold on these answers, by reading the bodies or headers of those at that place."""
        return False

    def explain(self, breach: Breach) -> str | None:
        """Asked once, for the round that is shown. With None, or if it raises Undecidable, `describe` speaks."""
        return None

    @classmethod
    def describe(cls, held: bool, expected: Any, actual: Any, reason: str | None) -> str:
        """A decisive ruling, for a person."""
        return f"expected {in_words(Seen(expected, expected))}, got {brief(actual, 160)}{because(reason)}"
