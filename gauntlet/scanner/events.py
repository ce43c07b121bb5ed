"""What a scan tells of its work. Progress, `--verbose` and the coverage ledger all listen to these."""

from collections.abc import Callable
from dataclasses import dataclass

from gauntlet.engine.result import Result
from gauntlet.scanner.model import Miss
from gauntlet.scanner.walkthrough import Scenario


@dataclass(frozen=True, slots=True)
class Began:
    stage: str


@dataclass(frozen=True, slots=True)
class Reached:
    operation: str


@dataclass(frozen=True, slots=True)
class NotReached:
    operation: str
    miss: Miss


@dataclass(frozen=True, slots=True)
class Raced:
    scenario: Scenario
    result: Result


@dataclass(frozen=True, slots=True)
class Tested:
    operation: str


@dataclass(frozen=True, slots=True)
class NotTested:
    operation: str
    miss: Miss


@dataclass(frozen=True, slots=True)
class Found:
    severity: str
    anomaly: str
    operation: str


@dataclass(frozen=True, slots=True)
class Decided:
    """A choice that changes what the scan does next, with its reason."""

    text: str


Event = Began | Reached | NotReached | Raced | Tested | NotTested | Found | Decided
Tell = Callable[[Event], None]


def line_for(event: Event) -> str:
    match event:
        case Began(text) | Decided(text):
            return text
        case Reached(operation):
            return f"Reached {operation}"
        case NotReached(operation, miss):
            return f"Not reached: {operation}, since {miss.reason}"
        case Raced(scenario, result):
            return f"{scenario.story}: {result.verdict}. {result.summary}"
        case Tested(operation):
            return f"Tested {operation}"
        case NotTested(operation, miss):
            return f"Not tested yet: {operation}, since {miss.reason}"
        case Found(severity, anomaly, operation):
            return f"Found ({severity}): {anomaly} in {operation}"
