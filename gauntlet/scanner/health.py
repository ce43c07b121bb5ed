"""Whether the service and each user's session are still alive: a request that worked must work again."""

import asyncio

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.config import FOLDER
from gauntlet.scanner.bench import Bench, Outcome, Stop
from gauntlet.scanner.recipes import Book, Recipe
from gauntlet.scanner.scripts import Script, Send

_MOST_READS, _MOST_WRITES = 8, 3
_TRIES = 2


class Health:
    """All its work raises Stop."""

    def __init__(self, bench: Bench, users: list[str]) -> None:
        self._bench, self._users = bench, users
        self._is_checking = False
        # For each user of whom no request was served that needs their credentials, the evidence.
        self._refused: dict[str, str] = {}
        bench.check_health = self.check

    @property
    def doubts(self) -> list[str]:
        where = f"Give them good credentials and an ordinary role, under `users` or `logins` in {FOLDER}/config.yaml"
        return [f"the service does not seem to know {user}: {why}. {where}" for user, why in self._refused.items()]

    async def find_canaries(self, book: Book) -> None:
        """Finds a request for each user that is served only while their session is good, as far as there is one."""
        for user in (user for user in self._users if user not in self._bench.canaries):
            public, refusal = None, None
            for recipe in self._candidates(book, user):
                served, outcome = await self._try(recipe, user)
                if not served:
                    refusal = refusal or f"their {recipe.operation} got {self._got(outcome)}"
                elif recipe.only_reads and (await self._try(recipe, ANONYMOUS))[0]:
                    public = public or recipe
                else:
                    self._bench.canaries[user] = recipe
                    self._refused.pop(user, None)
                    break
            else:
                self._refused |= {user: refusal} if refusal else {}
                self._bench.canaries |= {user: public} if public and not refusal else {}

    async def check(self) -> None:
        """Ends the scan if a canary is no longer served."""
        if self._is_checking:
            return
        self._is_checking = True
        try:
            for user, recipe in self._bench.canaries.items():
                await self._check(recipe, user)
        finally:
            self._is_checking = False

    async def _check(self, recipe: Recipe, user: str) -> None:
        for rest in range(_TRIES):
            await asyncio.sleep(rest)
            served, outcome = await self._try(recipe, user)
            if served:
                return
        self._bench.end(f"{user}'s {recipe.operation} was served at first, and now gets {self._got(outcome)}")
        raise Stop

    def _candidates(self, book: Book, user: str) -> list[Recipe]:
        lists = [recipe for recipe in book.reads if not recipe.needs and recipe.user != ANONYMOUS]
        writes = [
            recipe
            for recipe in book.writes
            if recipe.user != ANONYMOUS and not (recipe.needs_a_new_account or user in recipe.names_users)
        ]
        writes.sort(key=lambda recipe: (not recipe.creates, recipe.remover is None, self._bench.cost_of(recipe)))
        items = [recipe.reader for recipe in writes if recipe.reader]
        return [*lists[:_MOST_READS], *(recipe.for_user(user) for recipe in writes[:_MOST_WRITES]), *items[:1]]

    async def _try(self, recipe: Recipe, user: str) -> tuple[bool, Outcome]:
        script = Script()
        script.prepare(recipe.needs)
        send = script.add(Send(recipe, user))
        script.clean_up([recipe])
        outcome = await self._bench.probe(script)
        outcome.last = outcome.exchanges.get(send, outcome.last)
        status = outcome.status(send) or 0
        return send in outcome.made and (status < 300 or not recipe.only_reads), outcome

    def _got(self, outcome: Outcome) -> str:
        return self._bench.quoted(outcome.last) if outcome.last else self._bench.redacted(outcome.halt or "")
