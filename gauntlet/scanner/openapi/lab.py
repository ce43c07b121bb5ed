"""What the parts of the learner share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from gauntlet.scanner.openapi.bench import Bench
from gauntlet.scanner.openapi.document import Operation
from gauntlet.scanner.openapi.recipes import Recipe
from gauntlet.scanner.openapi.routes import Routes
from gauntlet.scanner.openapi.samples import Sample
from gauntlet.scanner.safety import Gate


@dataclass
class Lab:
    routes: Routes
    gate: Gate
    bench: Bench
    owner: str
    other: str | None
    # An operation's recipe, which is learnt now if it has not been tried.
    learn: Callable[[Operation], Awaitable[Recipe | None]]
    # Sets its `read`, if that has not been looked for.
    find_reader: Callable[[Recipe], Awaitable[None]]
    samples: dict[Recipe, Sample] = field(default_factory=dict)
