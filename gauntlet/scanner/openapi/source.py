"""A document as the source of a scan's walkthrough."""

from collections import Counter
from functools import partial

from gauntlet.errors import InputError
from gauntlet.plan.selectors import MISSING
from gauntlet.plan.steps import Written
from gauntlet.scanner.events import NotReached, Reached, Tell
from gauntlet.scanner.given import Given
from gauntlet.scanner.openapi.adapter import walkthrough_of
from gauntlet.scanner.openapi.bench import Bench
from gauntlet.scanner.openapi.checkpoint import Checkpoint
from gauntlet.scanner.openapi.cleaning import Cleaner
from gauntlet.scanner.openapi.describing import route_of
from gauntlet.scanner.openapi.document import Document, Operation
from gauntlet.scanner.openapi.learner import Learner
from gauntlet.scanner.openapi.preflight import Preflight, refusal
from gauntlet.scanner.openapi.recipes import Recipe
from gauntlet.scanner.openapi.routes import Routes
from gauntlet.scanner.safety import Gate
from gauntlet.scanner.sender import Sender
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step, Walkthrough


class OpenApiSource:
    def __init__(self, document: Document, given: Given) -> None:
        self._routes = Routes(document.operations, partial(_in_a_path, given))
        self._learner: Learner | None = None
        self.routes = [route_of(operation, self._routes) for operation in document.operations]
        self.warnings = list(document.warnings)
        self._recipes: dict[Step, Recipe] = {}

    async def begin(self, sender: Sender, gate: Gate, owner: str, other: str | None) -> None:
        """Raises InputError, and Stop."""
        self._users = [owner, *filter(None, [other])]
        bench = self._bench = Bench(sender)
        self._checkpoint = bench.checks = Checkpoint(bench, gate, self._users)
        self._cleaner, preflight = Cleaner(bench, self._users), Preflight(self._routes, gate, bench, owner)
        if warning := await preflight.find_the_base():
            self.warnings.append(warning)
            gate.move({one.name: one.base + path for one, path in self._routes.paths.items()})
        for user in self._users:
            await preflight.check_credentials(user)
        self._learner = Learner(self._routes, gate, bench, owner, other, self._cleaner.sweep)

    async def learn(self, seconds: float, tell: Tell) -> bool:
        """Goes on for about that time, and tells whether it has finished. Raises InputError."""
        assert self._learner
        is_finished, book = await self._learner.learn(seconds), self._learner.book
        self._check_that_the_owner_may_write(self._learner)
        for recipe in (recipe for recipe in book.recipes if recipe.has_worked_twice):
            tell(Reached(recipe.operation))
        for operation, miss in book.misses.items():
            tell(NotReached(operation, miss))
        return is_finished

    def walkthrough(self) -> Walkthrough | None:
        """Gives all that it has learnt, if any of that is new."""
        assert self._learner
        recipes = self._learner.book.recipes
        if set(recipes) <= set(self._recipes.values()):
            return None
        walkthrough, self._recipes = walkthrough_of(recipes, self._bench, self._users)
        return walkthrough

    def guard(self, track: Track) -> None:
        """Keeps the gate's findings about its recipes in force for their steps and all copies of those."""
        recipes = self._recipes

        def screened(step: Step, request: Written) -> Written:
            recipe = recipes.get(step.root)
            return recipe.screen(request) if recipe and recipe.screen else request

        track.runner.screen, track.replay.look_back = screened, self._checkpoint.watch.look_for_evictions

    @property
    def left(self) -> Counter[str]:
        return self._cleaner.left

    @property
    def has_litter(self) -> bool:
        return bool(self._cleaner.removable)

    def forget_resources(self) -> None:
        """Is for a database that has been rewound."""
        for table in (self._bench.shelf, self._bench.litter, self._bench.unnamed, self._bench.kept):
            table.clear()

    async def clean_up(self) -> None:
        """Raises Stop."""
        if self._learner:
            await self._learner.find_homes()
        await self._cleaner.sweep(thoroughly=True)
        await self._cleaner.find_orphans()

    def _check_that_the_owner_may_write(self, learner: Learner) -> None:
        book, owner = learner.book, learner.lab.owner
        misses = {name: miss for name, miss in book.misses.items() if miss.status and not name.startswith("GET ")}
        refused = [name for name, miss in misses.items() if miss.status == 401]
        if not book.writes and all(miss.status in (401, 403) for miss in misses.values()):
            refused = list(misses)
        if len(refused) > len(book.writes):
            evidence = f"{refused[0]} {misses[refused[0]].reason.removeprefix('it ')}"
            raise InputError(refusal(owner, evidence, owner in self._bench.engine.headers))


def _in_a_path(given: Given, operation: Operation, name: str) -> str | None:
    """The text for a parameter that is given, or that is a choice among a few words."""
    if (value := given.value(operation.name, name)) is MISSING:
        declared = (each for each in operation.parameters if (each.place, each.name) == ("path", name))
        value = next((choice for each in declared for choice in each.schema.choices), None)
    return None if value is None else given.in_a_path(value)
