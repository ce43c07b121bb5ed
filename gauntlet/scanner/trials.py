"""A trial: one plan that a scan has derived, and what came of running it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from gauntlet.engine.conclusion import Execution
from gauntlet.plan.steps import Written
from gauntlet.scanner.recipes import Recipe
from gauntlet.scanner.scripts import Script

Shape = Literal["twice", "variants", "two users", "two things", "limit", "fields", "pair", "stranger"]

MOST_DOUBTS = 2


@dataclass(eq=False)
class Trial:
    shape: Shape
    tested: list[Recipe]
    script: Script
    # Without its rounds.
    plan: Written
    # What the plan does, as the start of a sentence.
    story: str
    # How likely it is to find a bug, beside the others.
    worth: float = 1
    # Whether it shares state with other plans, such as a user's credit or cart.
    runs_alone: bool = True
    # For each step that reads afterwards, its operation.
    reads: dict[str, str] = field(default_factory=dict)
    # The writes whose effect its reads or its observed ids show.
    visible: frozenset[Recipe] = frozenset()
    # The same with no thing that outlasts a round, since such a thing may run out of room.
    unshared: "Callable[[], Trial] | None" = None

    # Of a stranger's: its anomaly, whether the service may well mean it, and the same plan without the stranger's part.
    anomaly: str | None = None
    may_be_meant: bool = False
    control: "Trial | None" = None

    violations: list[Execution] = field(default_factory=list)
    rounds_held: int = 0
    # Executions since its first violation that came to a verdict.
    second_looks: int = 0
    # Its executions that came to no verdict.
    doubts: int = 0
    # Whether its wrong state was given some seconds to come right.
    was_left_to_settle: bool = False

    def ignore(self, fields: list[str]) -> None:
        """Its violations were of those fields alone."""
        (assertion,) = self.plan["assertions"]
        assertion["ignore"] = [*assertion.get("ignore", []), *fields]
        self.violations.clear()

    @property
    def operations(self) -> list[str]:
        return list(dict.fromkeys(each.operation for each in self.tested))

    @property
    def is_open(self) -> bool:
        """Whether more rounds could tell more."""
        return not self.violations and (bool(self.rounds_held) or self.doubts < MOST_DOUBTS)

    @property
    def leaves_things_behind(self) -> bool:
        made = (each.recipe for each in self.script.sends.values() if each.recipe.creates)
        return any(not any(one.remover for one in (each, *each.parents)) for each in made)

    @property
    def is_untried(self) -> bool:
        return not (self.violations or self.rounds_held or self.doubts)

    @property
    def has_a_verdict(self) -> bool:
        return bool(self.violations or self.rounds_held)
