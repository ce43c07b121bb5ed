"""What the parts of the learner share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from gauntlet.scanner.bench import Bench
from gauntlet.scanner.given import Given
from gauntlet.scanner.harm import Policy
from gauntlet.scanner.openapi.document import Operation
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
