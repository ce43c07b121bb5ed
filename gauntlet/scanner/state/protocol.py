"""What the rest of a scan asks of either way to get state. All its work raises Stop."""

from collections.abc import Collection, Sequence
from typing import Protocol

from gauntlet.scanner.layout import Script
from gauntlet.scanner.model import Miss
from gauntlet.scanner.runner import Depth, RaceOutcome, RaceScript, ScriptRun
from gauntlet.scanner.walkthrough import Step


class StateSource(Protocol):
    async def reach(self, step: Step) -> Miss | None:
        """Makes sure that the step gets its known answer, or says why it does not."""

    async def probe(self, step: Step, steps: Sequence[Step], required: Collection[Step] = ()) -> ScriptRun:
        """Sends the `steps`, after all that they rest on, in the state before `step`."""

    async def race(self, race: RaceScript, depth: Depth) -> RaceOutcome | Miss:
        """Runs and judges a race, with the state before its step for each round."""


def script_for(race: RaceScript, before: Sequence[Step]) -> Script:
    """Lays out the steps before a race, the race, and the reads around it."""
    keys = {step: {"id": read_name(index)} for index, step in enumerate(race.after)}
    return Script([*before, *race.carried, race.scenario.lanes, *race.after], required=set(before), keys=keys)


def read_name(index: int) -> str:
    return f"after_{index + 1}" if index else "after"


def lane_name(index: int) -> str:
    return f"racer_{index + 1}"
