"""A recording as the source of a scan's recipes."""

from collections.abc import Awaitable, Callable, Collection

from gauntlet.engine.runner import ANONYMOUS, Engine
from gauntlet.errors import InputError
from gauntlet.plan.config import FOLDER
from gauntlet.scanner.bench import Bench
from gauntlet.scanner.given import Given
from gauntlet.scanner.model import Miss, Route, is_a_read
from gauntlet.scanner.recipes import Book, Recipe
from gauntlet.scanner.safety import Gate
from gauntlet.scanner.scripts import Script, Send
from gauntlet.scanner.traffic import sign_ins
from gauntlet.scanner.traffic.cast import Cast
from gauntlet.scanner.traffic.composer import Studio
from gauntlet.scanner.traffic.halves import halves_of
from gauntlet.scanner.traffic.har import HOW_TO_EXPORT
from gauntlet.scanner.traffic.learner import Learner, is_at_home
from gauntlet.scanner.traffic.ownership import Ownership
from gauntlet.scanner.traffic.recording import Recording, ancestors
from gauntlet.scanner.traffic.rules import Rules
from gauntlet.scanner.traffic.secrets import Secrets

NEVER_SERVED = Miss("the recording has no call of it that was served", "a recording in which it succeeds")


class TrafficSource:
    def __init__(self, recording: Recording, cast: Cast, values: Given) -> None:
        self._recording, self._cast, self.given = recording, cast, values
        self._rules = Rules(cast, recording.calls)
        self._secrets = Secrets(recording.people.secrets, recording.calls)
        self.routes = [self._rules.route_of(calls) for calls in recording.examples.values()]
        refused = [name for name in recording.refused if name not in recording.examples]
        self.routes += [Route(name, *name.partition(" ")[::2]) for name in refused]
        self.book, self.warnings = Book(misses=dict.fromkeys(refused, NEVER_SERVED)), recording.warnings
        # The writes that another source has reached.
        self.covered: Collection[str] = ()
        self._learner: Learner | None = None
        self._halved: set[Recipe] = set()

    def equip(self, engine: Engine) -> Engine:
        """With the recorded credentials that are sent again, which it then keeps out of all that it stores."""
        users = {user: person.static for user, person in self._cast.models.items() if not person.steps}
        config = engine.config.model_copy(update={"users": engine.config.users | users}, deep=True)
        self._secrets.keep_in(config)
        return engine.with_config(config)

    async def begin(
        self, bench: Bench, gate: Gate, owner: str, other: str | None, tidy: Callable[[], Awaitable[None]]
    ) -> None:
        """Raises InputError, and Stop."""

        async def learn(operation: str) -> Recipe | None:
            return await learner.learn(operation)

        studio = self._studio = Studio(self._recording, self._cast, gate, self._secrets, bench, learn, Ownership())
        learner = self._learner = Learner(studio, self._rules, self.book)
        self._tidy = tidy
        await self._check_that_it_answers(bench)
        bench.take_accounts(await sign_ins.learn_accounts(studio))

    async def learn(self, seconds: float) -> bool:
        """Goes on for about that time, and tells whether it has finished. Raises InputError."""
        is_finished = False
        with self._studio.bench.for_at_most(seconds):
            await self._learn()
            is_finished = True
        self._check_that_it_is_let_in()
        return is_finished

    async def finish(self) -> None:
        """Finds out how to delete what was made last. Raises Stop."""
        if self._learner:
            await self._learn_around_things(("DELETE",))

    async def _learn(self) -> None:
        assert self._learner
        learner, examples = self._learner, self._recording.examples
        chosen = [name for name in examples if self._studio.gate.policy.chooses(name) and name not in self.covered]
        writes = sorted(
            (each for each in chosen if not is_a_read(each)), key=lambda each: len(ancestors(examples[each][0]))
        )
        for name in writes:
            await learner.learn(name)
            await self._learn_around_things(("GET", "DELETE"))
            await self._tidy()
        for name in (each for each in examples if is_a_read(each)):
            needed = {call.operation for call in ancestors(examples[name][0])}
            if (name in chosen and not self.covered) or all(learner.learnt.get(each) for each in needed):
                await learner.learn(name)
                await self._tidy()
        for recipe in [each for each in learner.book.writes if each not in self._halved]:
            recipe.halves = await halves_of(recipe, self._studio)
            self._halved.add(recipe)
        for name in writes:
            await learner.learn_variants(name)

    async def _learn_around_things(self, methods: tuple[str, ...]) -> None:
        """How each thing so far is read and deleted."""
        assert self._learner
        for name, (call, *_) in self._recording.examples.items():
            is_wanted = (call.acts_as or call.method) in methods and call.links and is_at_home(call)
            if is_wanted and all(self._learner.learnt.get(each.operation) for each in ancestors(call)):
                await self._learner.learn(name)

    async def _check_that_it_answers(self, bench: Bench) -> None:
        send = (script := Script()).add(Send(Recipe("HEAD /", "first", ANONYMOUS, {"method": "HEAD", "path": "/"})))
        if (exchange := (await bench.probe(script)).exchanges.get(send)) and exchange.ending == "connection_refused":
            raise InputError(f"{bench.engine.target.origin} does not answer. Start it, or mend --url.")

    def _check_that_it_is_let_in(self) -> None:
        bench, misses = self._studio.bench, self.book.misses
        writes = [each for each in self.book.writes if each.user != ANONYMOUS]
        refused = [name for name, each in misses.items() if each.status == 401 and not (writes and is_a_read(name))]
        if len(refused) <= len(writes):
            return
        evidence = f"{refused[0]} {misses[refused[0]].reason.removeprefix('it ')}"
        give = f"with -H, or under `users` or `logins` in {FOLDER}/config.yaml"
        if self._recording.people.has_credentials or self._cast.owner in bench.engine.headers:
            raise InputError(
                f"The service refuses the credentials of {self._cast.owner}: {evidence}. Give good ones {give}."
            )
        raise InputError(
            f"The recording has no credentials, and {evidence}. Give them {give}, or export it again. {HOW_TO_EXPORT}"
        )
