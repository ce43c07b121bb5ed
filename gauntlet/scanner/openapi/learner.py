"""Learns a recipe for each operation of a document."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import replace
from itertools import filterfalse

from gauntlet.scanner.model import Miss
from gauntlet.scanner.openapi import footprints, waiting
from gauntlet.scanner.openapi.addresses import Address, Addresses
from gauntlet.scanner.openapi.attempts import Attempts
from gauntlet.scanner.openapi.bench import Bench
from gauntlet.scanner.openapi.document import Operation
from gauntlet.scanner.openapi.drafts import Draft, Place
from gauntlet.scanner.openapi.halves import halves_of
from gauntlet.scanner.openapi.lab import Lab
from gauntlet.scanner.openapi.people import People
from gauntlet.scanner.openapi.preconditions import Preconditions
from gauntlet.scanner.openapi.preparations import Preparations
from gauntlet.scanner.openapi.recipes import Book, Recipe
from gauntlet.scanner.openapi.references import References
from gauntlet.scanner.openapi.routes import Routes
from gauntlet.scanner.safety import Gate
from gauntlet.scanner.sender import Stop

_ORDER = ("POST", "PUT", "PATCH", "DELETE")
_MOST_LINKS, _MOST_PASSES = 3, 4
# A thing is slow to make if it takes this share of the time to learn, and as long as this many usual requests.
_SLOW_SHARE, _SLOW_REQUESTS = 0.004, 10
_SHARE_FOR_SLOW_THINGS = 0.25


class Learner:
    def __init__(
        self,
        routes: Routes,
        gate: Gate,
        bench: Bench,
        owner: str,
        other: str | None,
        tidy: Callable[[], Awaitable[None]],
    ) -> None:
        self.book = Book()
        self.lab = Lab(routes, gate, bench, owner, other, self._learn, self._find_reader)
        people = People(self.lab)
        self._addresses, self._references = Addresses(self.lab, people), References(self.lab, people)
        self._preconditions = Preconditions(self.lab)
        self._learnt: dict[Operation, Recipe | None] = {}
        self._attempts: dict[Operation, Attempts] = {}
        self._homeless: list[Recipe] = []
        self._unread: set[Recipe] = set()
        self._halved: set[Recipe] = set()
        self._varied: set[tuple[Operation, Place]] = set()
        self._patience: float | None = None
        self._has_put_off = False
        self._preparations, self._tidy = Preparations(self.lab), tidy
        chosen = (each for each in routes.operations if not each.only_reads and gate.policy.chooses(each.name))
        self._writes = sorted(chosen, key=lambda each: (len(routes.slots[each]), _ORDER.index(each.method)))

    async def learn(self, seconds: float) -> bool:
        """Tells whether it has finished. At first, what needs a slow thing gets only the time that is to spare."""
        bench, started = self.lab.bench, self.lab.bench.seconds_left
        self._patience = _SLOW_SHARE * seconds if self._patience is None else math.inf
        is_finished = await self._go_on(seconds)
        if self._has_put_off and started - bench.seconds_left < _SHARE_FOR_SLOW_THINGS * seconds:
            self._patience = math.inf
            is_finished = await self._go_on(_SHARE_FOR_SLOW_THINGS * seconds)
        return is_finished

    async def _go_on(self, seconds: float) -> bool:
        """Each stage goes on where it was stopped."""
        stages = {self._learn_writes: 0.55, self._try_again: 0.17, self._learn_reads: 0.15, self._learn_halves: 0.1}
        finished, self._has_put_off = [], False
        for stage, share in (stages | {self._learn_variants: 0.03}).items():
            with self.lab.bench.for_at_most(share * seconds):
                await stage()
                finished.append(stage)
        return len(finished) > len(stages) and not self._has_put_off

    def _is_slow(self, recipe: Recipe) -> bool:
        bench = self.lab.bench
        is_slow = bench.cost_of(recipe) > max(self._patience or 0, _SLOW_REQUESTS * bench.usual_seconds)
        self._has_put_off |= is_slow
        return is_slow

    def _must_wait(self, operation: Operation) -> bool:
        return any(map(self._is_slow, self._addresses.known_things(operation)))

    async def _learn_writes(self) -> None:
        for each in filterfalse(self._must_wait, self._writes):
            recipe = await self._learn(each)
            if recipe:
                await footprints.notice_a_move(recipe, self.lab.bench)
            await self.find_homes()

    async def _learn_reads(self) -> None:
        """Those that were not chosen make nothing."""
        routes, policy = self.lab.routes, self.lab.gate.policy
        for each in (each for each in routes.operations if each.only_reads and not self._must_wait(each)):
            if policy.chooses(each.name) or isinstance(await self._addresses.for_operation(each, False), Address):
                await self._learn(each)
                await self.find_homes()

    async def _try_again(self) -> None:
        """What was refused may need another write first, or another user. What it then makes may help the rest."""
        for _ in range(_MOST_PASSES):
            known = len(self.book.recipes)
            for each in (each for each in self._writes if self._learnt.get(each) is None and not self._must_wait(each)):
                miss, attempts = self.book.misses.get(each.name), self._attempts.get(each)
                if self.lab.gate.refusal(each.name):
                    continue
                if miss is None or miss.status is None:
                    self._learnt.pop(each, None)
                    await self._learn(each)
                elif attempts:
                    helpers = list(filterfalse(self._is_slow, self.book.writes))
                    if found := await self._preparations.find(attempts, miss, helpers):
                        await self._take(each, found, attempts.draft.address)
                await self.find_homes()
            if len(self.book.recipes) == known:
                return

    async def _learn_halves(self) -> None:
        for operation in filterfalse(self._must_wait, self._writes):
            recipe = self._learnt.get(operation)
            if recipe and recipe not in self._halved and (draft := self._attempts[operation].best):
                recipe.halves = await halves_of(recipe, draft)
                self._halved.add(recipe)
                await self.find_homes()

    async def _learn_variants(self) -> None:
        """A write with an optional reference, as an order with a coupon."""
        for operation in self._writes:
            if (recipe := self._learnt.get(operation)) is None or (draft := self._attempts[operation].best) is None:
                continue
            links = [place for place, each in draft.fields.items() if each.is_reference and each.choices is None]
            for place in links[:_MOST_LINKS] if operation.method == "POST" else ():
                if (operation, place) in self._varied:
                    continue
                self._varied.add((operation, place))
                name, number = self.lab.bench.new_name(recipe.name)
                fuller = replace(draft, included=draft.included | {place}, number=number)
                request = await fuller.build()
                if {each for choice in fuller.used for each in choice.needs if each.creates} - {*recipe.needs}:
                    found = await Attempts(fuller, name).once(fuller, request, recipe.user, recipe.preparations)
                    if isinstance(found, Recipe):
                        await self._take(operation, found, fuller.address)
            await self.find_homes()

    async def find_homes(self) -> None:
        """How each new thing is read and deleted. Raises Stop."""
        while self._homeless:
            thing = self._homeless[0]
            await self._find_reader(thing)
            thing.remove = await self._at_home(thing, "DELETE")
            del self._homeless[0]
        await self._tidy()

    async def _find_reader(self, thing: Recipe) -> None:
        if thing in self._unread:
            self._unread.remove(thing)
            thing.read = await self._at_home(thing, "GET")

    async def _at_home(self, thing: Recipe, method: str) -> Recipe | None:
        lab, maker = self.lab, self.lab.samples[thing].operation
        own = [] if lab.routes.tail(maker) else lab.routes.slots[maker][-1:]
        # A copy lives where its original does.
        is_a_copy = bool(thing.parents) and lab.samples[thing].is_like(lab.samples[thing.parents[-1]])
        for slot in own or [*lab.routes.homes(maker), *(lab.routes.slots[maker][-1:] if is_a_copy else ())]:
            operation = lab.routes.at(slot.shape).get(method)
            if not operation or lab.routes.only_links(slot, maker) or lab.gate.refusal(operation.name):
                continue
            if (address := await self._addresses.at(slot, thing)) is None:
                continue
            if address == await self._addresses.for_operation(operation) and (
                operation not in self._learnt or self._learnt[operation]
            ):
                found: Recipe | Miss | None = await self._learn(operation)
            else:
                found = await self._start(operation, address).until_served(thing.user)
            if isinstance(found, Recipe):
                return found
        return None

    async def _learn(self, operation: Operation) -> Recipe | None:
        if operation in self._learnt:
            return self._learnt[operation]
        # Until it is known, so that a cycle ends here.
        self._learnt[operation] = None
        try:
            found = await self._first_try(operation)
        except Stop:
            if self._learnt[operation] is None:
                del self._learnt[operation]
            raise
        if isinstance(found, Miss):
            self.book.misses[operation.name] = found
        return self._learnt[operation]

    async def _first_try(self, operation: Operation) -> Miss | None:
        lab = self.lab
        if miss := lab.gate.refusal(operation.name):
            return miss
        address = await self._addresses.for_operation(operation)
        if isinstance(address, Miss):
            return address
        attempts = self._attempts[operation] = self._start(operation, address)
        put_there = await self._to_delete(operation, address)
        found = await attempts.until_served(lab.owner, put_there)
        if isinstance(found, Miss) and found.status == 404 and (first := await self._to_read(operation)):
            found = await attempts.until_served(lab.owner, first)
        if isinstance(found, Miss):
            return found
        for each in (each for each in put_there if not each.creates):
            each.remove = found
        attempts.best = attempts.draft
        await self._take(operation, found, address)
        return None

    def _start(self, operation: Operation, address: Address) -> Attempts:
        lab = self.lab
        noun = lab.routes.noun_of(operation)
        makes = lab.routes.looks_like_a_create(operation) or address.chosen
        name, number = lab.bench.new_name(noun if makes else f"{operation.method.lower()}_{noun}")
        draft = Draft(operation, address, lab, self._references, self._preconditions, number)
        return Attempts(draft, name)

    async def _take(self, operation: Operation, recipe: Recipe, address: Address) -> None:
        lab = self.lab
        self._learnt[operation] = self._learnt[operation] or recipe
        self.book.misses.pop(operation.name, None)
        self.book.recipes.append(recipe)
        if recipe.creates:
            recipe.topic = lab.routes.noun_of(operation)
            self._homeless.append(recipe)
            self._unread.add(recipe)
        if address.chosen:
            self._addresses.settle(lab.routes.slots[operation][-1], recipe, address)
        response = lab.samples[recipe].made.exchange.response
        if response and response.status == 202 and not recipe.only_reads:
            await self._find_reader(recipe)
            recipe.follow = await waiting.steps_after(recipe, response, lab.bench)

    async def _to_read(self, operation: Operation) -> list[Recipe]:
        """A read may find nothing until a write has put something there."""
        routes = self.lab.routes
        there = routes.at(routes.shape(operation)) if operation.only_reads and routes.tail(operation) else {}
        return await self._first_learnt(there)

    async def _first_learnt(self, there: dict[str, Operation]) -> list[Recipe]:
        for each in filter(None, map(there.get, ("PUT", "POST"))):
            if found := await self._learn(each):
                return [found]
        return []

    async def _to_delete(self, operation: Operation, address: Address) -> list[Recipe]:
        """A DELETE of something that is no thing needs the write that puts it there."""
        routes = self.lab.routes
        if operation.method != "DELETE" or not address.things:
            return []
        slot, maker = routes.slots[operation][-1], self.lab.samples[address.things[-1]].operation
        there = dict(routes.at(routes.shape(operation)))
        if not routes.tail(operation):
            if len(address.things) == len(routes.slots[operation]) and not routes.only_links(slot, maker):
                return []
            there = {key: each for key, each in routes.at(slot.collection).items() if key == "POST"} | there
        return await self._first_learnt(there)
