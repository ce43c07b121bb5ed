"""A document as the source of a scan's recipes."""

from collections.abc import Awaitable, Callable
from functools import partial

from gauntlet.errors import InputError
from gauntlet.plan.config import Config
from gauntlet.plan.selectors import MISSING
from gauntlet.scanner.bench import Bench
from gauntlet.scanner.given import Given
from gauntlet.scanner.openapi.describing import route_of
from gauntlet.scanner.openapi.document import Document, Operation
from gauntlet.scanner.openapi.learner import Learner
from gauntlet.scanner.openapi.preflight import Preflight, refusal
from gauntlet.scanner.openapi.routes import Routes
from gauntlet.scanner.recipes import Book
from gauntlet.scanner.safety import Gate


class OpenApiSource:
    def __init__(self, document: Document, config: Config) -> None:
        self.given = Given(config)
        self._routes = Routes(document.operations, partial(_in_a_path, self.given))
        self._learner: Learner | None = None
        self.routes = [route_of(operation, self._routes) for operation in document.operations]
        self._warnings = list(document.warnings)

    @property
    def book(self) -> Book:
        return self._learner.book if self._learner else Book()

    @property
    def warnings(self) -> list[str]:
        return self._warnings

    async def begin(
        self, bench: Bench, gate: Gate, owner: str, other: str | None, tidy: Callable[[], Awaitable[None]]
    ) -> None:
        """Raises InputError, and Stop."""
        preflight = Preflight(self._routes, gate, bench, owner)
        if warning := await preflight.find_the_base():
            self._warnings.append(warning)
            gate.move({one.name: one.base + path for one, path in self._routes.paths.items()})
        for user in filter(None, (owner, other)):
            await preflight.check_credentials(user)
        self._learner = Learner(self._routes, gate, bench, owner, other, tidy)

    async def learn(self, seconds: float) -> bool:
        """Goes on for about that time, and tells whether it has finished. Raises InputError."""
        assert self._learner
        is_finished = await self._learner.learn(seconds)
        self._check_that_the_owner_may_write(self._learner.lab.owner, self._learner.lab.bench)
        return is_finished

    async def finish(self) -> None:
        """Finds out how to delete what was made last. Raises Stop."""
        if self._learner:
            await self._learner.find_homes()

    def _check_that_the_owner_may_write(self, owner: str, bench: Bench) -> None:
        misses = {name: each for name, each in self.book.misses.items() if each.status and not name.startswith("GET ")}
        refused = [name for name, each in misses.items() if each.status == 401]
        if not self.book.writes and all(each.status in (401, 403) for each in misses.values()):
            refused = list(misses)
        if len(refused) > len(self.book.writes):
            evidence = f"{refused[0]} {misses[refused[0]].reason.removeprefix('it ')}"
            raise InputError(refusal(owner, evidence, owner in bench.engine.headers))


def _in_a_path(given: Given, operation: Operation, name: str) -> str | None:
    """The text for a parameter that is given, or that is a choice among a few words."""
    if (value := given.value(operation.name, name)) is MISSING:
        declared = (each for each in operation.parameters if (each.place, each.name) == ("path", name))
        value = next((choice for each in declared for choice in each.schema.choices), None)
    return None if value is None else given.in_a_path(value)
