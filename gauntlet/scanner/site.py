"""A site: one write of a walkthrough in the state before it, as the shapes see it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from gauntlet.judge.serial.tables import is_a_stamp
from gauntlet.scanner.dataflow import Dataflow
from gauntlet.scanner.differences import STATUS, Changes, is_number
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.runner import ScriptRun
from gauntlet.scanner.state.protocol import StateSource
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.witnesses import Key, Witnesses
from gauntlet.trace.rows import RowChange


@dataclass(eq=False)
class Site:
    """All its work raises Stop."""

    step: Step
    flow: Dataflow
    state: StateSource
    witnesses: Witnesses
    # The other sites of its walkthrough, and its place among those of its operation.
    others: Sequence["Site"]
    rank: int = 0
    # Where its state is rewound: the rows that it changes, and its number of write statements.
    rows: list[RowChange] | None = None
    writes: int = 0
    # The operations against which it has been raced or ruled out, and those that are known to break by themselves.
    rivals: set[str] = field(default_factory=set)
    is_broken: bool = False
    # The requests that are refused just after it, each with an example of its operation that is served.
    rules_out: list[tuple[Step, Step]] = field(default_factory=list)
    # Otherwise it is a site only for the sake of those.
    is_an_example: bool = True

    async def run(self, *steps: Step, stops: bool = False) -> ScriptRun:
        """With `stops`, it ends at the first refusal."""
        return await self.state.probe(self.step, steps, steps if stops else ())

    async def works(self, *steps: Step) -> bool:
        return (await self.run(*steps, stops=True)).serves(*steps)

    async def seen(self) -> dict[Key, Changes]:
        """Gives what it changes in each read."""
        return await self.witnesses.of(self.step, self.state)

    async def changes(self) -> dict[tuple[str, str], bool]:
        """Gives each table and column that it changes, or else each read and field, with whether that is an amount."""
        if self.rows is not None:
            return {
                (change.table, column): change.is_an_update and is_an_amount(value)
                for change in self.rows
                for column, value in ((change.after or {}) if change.is_an_update else {"": None}).items()
                if not is_a_moment(value)
            }
        seen = ((key[0], path, pair) for key, fields in (await self.seen()).items() for path, pair in fields.items())
        return {(read, path): path != STATUS and is_an_amount(pair[1]) for read, path, pair in seen}


def is_an_amount(value: object) -> bool:
    return is_number(value) or (isinstance(value, str) and value.lstrip("-").replace(".", "", 1).isdecimal())


def is_a_moment(value: object) -> bool:
    return is_a_stamp(value, time.time())


def choices_of(step: Step) -> tuple[object, ...]:
    """Gives the values by which the examples of one operation choose differently, as two transitions do."""
    values = (value for _, value in values_in(step.request) if not step.creates)
    return tuple(
        value for value in values if isinstance(value, bool) or (isinstance(value, str) and value.isidentifier())
    )
