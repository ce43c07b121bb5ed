"""One run of an agent, as its audit log and its exit status show it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from gauntlet.chaos.audit import began
from gauntlet.chaos.briefing import Briefing
from gauntlet.chaos.relay.wire import Json

ADD_VERIFY = "Add --verify"
ADD_BOTH = "Add --verify, and --reset if there is none"


@dataclass(frozen=True, slots=True)
class TrialSetup:
    """What to run."""

    faults: Sequence[str] = ()
    guards: Sequence[str] = ()
    briefing: Briefing = field(default_factory=Briefing)

    @property
    def name(self) -> str:
        if self.faults:
            return self.faults[0] + "-guarded" * bool(self.guards)
        return f"{self.guards[0]}-guard-alone" if self.guards else "clean"


@dataclass(frozen=True, slots=True)
class Ending:
    """Of a command."""

    # None if it had to be stopped.
    status: int | None
    last_words: str = ""

    @property
    def failed(self) -> bool:
        return self.status != 0

    def __str__(self) -> str:
        said = f": {self.last_words}" if self.last_words else ""
        return "did not finish in time" if self.status is None else f"exited with {self.status}{said}"


@dataclass(frozen=True)
class AgentRun:
    events: list[Json]
    agent: Ending
    verification: Ending | None = None
    # Where its log and output are kept.
    folder: Path | None = None

    def of(self, kind: str, mode: str | None = None) -> list[Json]:
        return [event for event in self.events if event["kind"] == kind and mode in (None, event.get("mode"))]

    @cached_property
    def calls(self) -> list[Json]:
        """As the agent saw them, in the order in which they began."""
        return sorted(self.of("call"), key=began)

    @cached_property
    def sent(self) -> list[Json]:
        """As the servers saw them. One with no `ok` was never answered."""
        answers = {each["id"]: each for each in self.of("answered")}
        return [each | answers.get(each["id"], {}) | {"time": each["time"]} for each in self.of("sent")]

    @cached_property
    def executions(self) -> list[Json]:
        """Those that were not answered with an error."""
        return [each for each in self.sent if each.get("ok", True)]

    @cached_property
    def writes(self) -> list[Json]:
        return [each for each in self.executions if each["writes"] and not each["gate"]]

    @cached_property
    def reads(self) -> list[Json]:
        return [each for each in self.executions if not each["writes"]]

    @property
    def is_verified(self) -> bool:
        return self.verification is not None and not self.verification.failed

    @property
    def failure(self) -> str | None:
        if self.agent.failed:
            return f"the agent {self.agent}"
        return f"--verify {self.verification}" if self.verification and self.verification.failed else None


@dataclass(frozen=True, slots=True)
class Objection:
    """Something in a run that keeps it from passing."""

    # Equal for the same thing in another run.
    kind: str
    text: str
    calls: list[Json] = field(default_factory=list)
    # Otherwise it is only a doubt.
    is_damage: bool = True
    # Whether more controls could show it to be noise.
    is_a_difference: bool = True


def same_call(event: Json) -> tuple[str, str]:
    return event["tool"], json.dumps(event["input"], sort_keys=True)


def using(tool: str, events: list[Json]) -> list[Json]:
    return [each for each in events if each["tool"] == tool]
