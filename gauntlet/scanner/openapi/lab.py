"""What the parts of the learner share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from gauntlet.scanner.bench import Bench
from gauntlet.scanner.harm import Policy
from gauntlet.scanner.openapi.document import Operation
from gauntlet.scanner.openapi.given import Given
from gauntlet.scanner.openapi.routes import Routes
from gauntlet.scanner.openapi.samples import Sample
from gauntlet.scanner.recipes import Recipe


@dataclass
class Lab:
    routes: Routes
    given: Given
    policy: Policy
    bench: Bench
    owner: str
    other: str | None
    # An operation's recipe, which is learnt now if it has not been tried.
    learn: Callable[[Operation], Awaitable[Recipe | None]]
    # Sets its `read`, if that has not been looked for.
    find_reader: Callable[[Recipe], Awaitable[None]]
    samples: dict[Recipe, Sample] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    _names: dict[str, int] = field(default_factory=dict)

    def new_name(self, wanted: str) -> tuple[str, int]:
        """For a recipe's variables, with a number for its markers."""
        base = wanted[:24].strip("_") if wanted[:1].isalpha() else "thing"
        name = next(
            each for each in (base, *(f"{base}{n}" for n in range(2, len(self._names) + 3))) if each not in self._names
        )
        return name, self._names.setdefault(name, len(self._names))
