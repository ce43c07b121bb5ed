"""Fills in a path with the ids of what the scan has made. A guess that a read confirms comes first."""

import itertools
import re
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace

from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.templates import names_in
from gauntlet.scanner import given, markers
from gauntlet.scanner.explorer.model import Address, Effort, Learner, RequestDraft
from gauntlet.scanner.explorer.preparations import Preparations
from gauntlet.scanner.explorer.references import References
from gauntlet.scanner.explorer.values import plain_values
from gauntlet.scanner.lexicon import IDS
from gauntlet.scanner.model import PARAMETER, Miss
from gauntlet.scanner.sources.openapi.document import Operation
from gauntlet.scanner.sources.openapi.routes import PathSlot
from gauntlet.scanner.sources.openapi.schemas import Schema
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import is_a_person, last_stem

_MOST_KEYS, _MOST_GUESSES, _MOST_OTHERS, _MOST_PREPARATIONS = 4, 6, 6, 3


class Addresses:
    """All its work raises Stop."""

    def __init__(self, learner: Learner, references: References, preparations: Preparations) -> None:
        self._learner, self._references, self._preparations = learner, references, preparations
        self._flow, self._routes = learner.track.flow, learner.routes
        # For each slot, the first address that was served there.
        self.known: dict[str, Address] = {}

    def filled(self, operation: Operation, address: Address) -> str:
        """Gives its path, as far as the address goes."""
        pieces = PARAMETER.split(self._routes.paths[operation])[::2]
        ends = pieces[len(address.values) :] if len(address.values) == len(pieces) - 1 else []
        return operation.base + "".join([*itertools.chain(*zip(pieces, address.values, strict=False)), *ends])

    def of(self, operation: Operation, step: Step) -> Address | None:
        """Gives the address that a step has, if its path is the operation's."""
        pieces = PARAMETER.split(operation.base + self._routes.paths[operation])[::2]
        found = re.fullmatch("([^/]+?)".join(map(re.escape, pieces)), step.path)
        return Address(found.groups(), step.names_users, step.names_an_older_resource) if found else None

    def remember(self, operation: Operation, step: Step) -> None:
        address, count = self.of(operation, step), 0
        for slot in self._routes.slots[operation] if address else ():
            assert address
            values = address.values[: (count := count + len(slot.names))]
            ours = all(map(self._flow.names_a_resource, names_in(values))) and all(map(names_in, values))
            if ours and not (address.may_be_older and count == len(address.values) and step.only_reads):
                self.known.setdefault(slot.shape, Address(values, may_be_older=address.may_be_older))
                self._learner.pool.addresses.update(names_in(values))

    async def for_operation(self, operation: Operation) -> AsyncIterator[Address]:
        outer, slots, seen = Address(), self._routes.slots[operation], set()
        for slot in slots[:-1]:
            if (found := await anext(self._at(slot, outer, operation), None)) is None:
                return
            outer = found
        if not slots:
            yield outer
            return
        async for address in self._at(slots[-1], outer, operation):
            if address.values not in seen:
                seen.add(address.values)
                yield address

    def miss(self, operation: Operation) -> Miss:
        """Says why it has no address."""
        slots = self._routes.slots[operation]
        slot = next((slot for slot in slots if slot.shape not in self.known), slots[-1])
        makers = [maker.name for maker in self._routes.makers_for(slot) if maker is not operation]
        names = ", ".join(f"{{{name}}}" for name in slot.names)
        why = f"; {makers[0]} should, but did not" if makers else ""
        return Miss(f"nothing that the scan could make gives {names}{why}", given.hint(operation.name, [*slot.names]))

    async def _at(self, slot: PathSlot, outer: Address, operation: Operation) -> AsyncIterator[Address]:
        learner, routes, name = self._learner, self._routes, slot.names[-1]
        is_a_user = len(slot.names) == 1 and (is_a_person(name) or slot.nouns[:1] == ["user"])
        choosers = [] if is_a_user else list(filter(None, map(routes.at(slot.shape).get, ("POST", "PUT"))))
        marker = self._marker(slot, operation) if operation in choosers and len(slot.names) == 1 else None
        if marker and len(choosers) > 1 and operation is choosers[0]:
            yield replace(outer, values=(*outer.values, marker))
        if (known := self.known.get(slot.shape)) and known.values[: len(outer.values)] == outer.values:
            yield replace(known, names_users=outer.names_users)
        makers = routes.declared_makers(slot) if is_a_user else routes.makers_for(slot)
        makers = [] if is_a_user and slot.outer and last_stem(name) not in IDS else makers
        for maker in (maker for maker in (*makers, *choosers) if maker is not operation):
            for step in list(await learner.learn(maker)):
                async for address in self.of_a_resource(slot, outer, step, operation):
                    yield address
        if is_a_user:
            async for address in self._of_users(slot, outer, operation):
                yield address
            return
        if marker:
            yield replace(outer, values=(*outer.values, marker))
        async for step in self._other_givers(slot, outer):
            async for address in self._guesses(slot, outer, step, operation, is_likely=False):
                yield address
        async for address in self._made_on_the_side(slot, outer, operation):
            yield address
        if learner.effort == Effort.LAST or not makers:
            for choice in await self._references.older(name, _schema(operation, name), operation, slot.nouns):
                if len(slot.names) == 1:
                    yield Address((*outer.values, as_text(choice.value)), outer.names_users, may_be_older=True)

    async def of_a_resource(
        self, slot: PathSlot, outer: Address, step: Step, operation: Operation
    ) -> AsyncIterator[Address]:
        """Gives where what a step makes may be. If its answer does not tell, a list may show it by its name."""
        is_found = False
        async for address in self._guesses(slot, outer, step, operation, is_likely=True):
            is_found = True
            yield address
        if not is_found and step.lets and (finder := await self._list(slot, outer, step)):
            async for address in self._guesses(slot, outer, finder, operation, is_likely=False):
                yield address

    async def _guesses(
        self, slot: PathSlot, outer: Address, step: Step, operation: Operation, *, is_likely: bool
    ) -> AsyncIterator[Address]:
        """A likely maker's id is also given unconfirmed where no read could confirm it. The gate then decides."""
        pool, there, unconfirmed = self._learner.pool, self._routes.at(slot.shape), list[Address]()
        ranked = [pool.keys_of(step, name, slot.nouns, _schema(operation, name))[:_MOST_KEYS] for name in slot.names]
        guesses = (keys for keys in itertools.product(*ranked) if len({key.variable for key in keys}) == len(keys))
        for keys in itertools.islice((keys for keys in guesses if keys[-1].is_own), _MOST_GUESSES):
            address = replace(outer, values=(*outer.values, *(f"{{{key.variable}}}" for key in keys)))
            place = operation.base + PARAMETER.sub("{}", slot.shape).replace("{}", "\0")
            for value in address.values:
                place = place.replace("\0", value, 1)
            proof = await self._learner.track.replay.ids.at(place, keys[-1].variable)
            if proof == "shown":
                yield address
                return
            is_inside = any(map(self._flow.names_a_resource, names_in(outer.values)))
            is_inserted = keys[-1].variable in pool.tables and not keys[-1].kinds.isdisjoint(slot.nouns)
            # A link between two resources cannot be read until it has been put there.
            if "GET" not in there or "PUT" in there or (step.follow and proof):
                unconfirmed.append(
                    replace(address, may_be_older=outer.may_be_older or not (proof or is_inside or is_inserted))
                )
        for address in unconfirmed[:2] if is_likely or (step.only_reads and outer.values) else ():
            yield address

    async def _made_on_the_side(self, slot: PathSlot, outer: Address, operation: Operation) -> AsyncIterator[Address]:
        """Gives a row of its list after a write that the database saw insert one, as a checkout may an invoice."""
        pool, name = self._learner.pool, slot.names[-1]
        writes = [steps[0] for steps in self._learner.learnt.values() if steps and len(slot.names) == 1]
        for write in [one for one in writes if not pool.filled.get(one, set()).isdisjoint(slot.nouns)][
            :_MOST_PREPARATIONS
        ]:
            read = await self._list(slot, outer, write)
            for key in pool.keys_of(read, name, slot.nouns, _schema(operation, name))[:1] if read else ():
                yield Address((*outer.values, f"{{{key.variable}}}"), outer.names_users, may_be_older=True)

    async def _other_givers(self, slot: PathSlot, outer: Address) -> AsyncIterator[Step]:
        """Gives the steps whose answers list that kind, then its own list, and with more effort any create."""
        learner = self._learner
        firsts = [steps[0] for steps in learner.learnt.values() if steps and not steps[0].only_reads]
        for step in firsts:
            if any(offer.is_own and not offer.kinds.isdisjoint(slot.nouns) for offer in learner.pool.offers[step]):
                yield step
        if outer.values and (read := await self._list(slot, outer)):
            yield read
            writes = await self._preparations.near(read, "") if learner.effort >= Effort.PATIENT else []
            for write in writes[:_MOST_PREPARATIONS]:
                if later := await self._list(slot, outer, write):
                    yield later
        for step in self._creates_within(outer, firsts) if learner.effort >= Effort.PATIENT else ():
            yield step

    def _creates_within(self, outer: Address, steps: list[Step]) -> Iterator[Step]:
        """Leaves out those whose ids are known to belong elsewhere."""
        pool, around = self._learner.pool, set(names_in(outer.values))
        creates = (step for step in steps if step.creates and pool.addresses.isdisjoint(step.gives))
        return itertools.islice((step for step in creates if around <= set(self._flow.uses(step))), _MOST_OTHERS)

    async def _list(self, slot: PathSlot, outer: Address, *before: Step) -> Step | None:
        read = self._routes.at(slot.collection).get("GET")
        user = before[0].user if before else self._learner.owner
        return await self._learner.work(RequestDraft(read, user, outer, before)) if read else None

    async def _of_users(self, slot: PathSlot, outer: Address, operation: Operation) -> AsyncIterator[Address]:
        """A write is about another user if it can be, since what it does to its sender is often nothing."""
        learner, name = self._learner, slot.names[-1]
        users = [await learner.other_than(learner.owner), learner.owner]
        is_inside = bool(outer.values) or learner.track.permits.gate.routes[operation.name].has_a_tenant
        if not is_inside or operation.only_reads:
            users.reverse()
        elif users[0] and learner.effort < Effort.LAST:
            users.pop()
        for user in filter(None, users):
            for choice in await self._references.user(name, _schema(operation, name), user):
                yield Address((*outer.values, choice.value), outer.names_users | choice.names_users, outer.may_be_older)

    def _marker(self, slot: PathSlot, operation: Operation) -> str | None:
        """Gives a name for what the request itself is to make. A number that the service gives out is not for that."""
        schema = _schema(operation, slot.names[-1])
        if schema and schema.type == "integer" and self._routes.declared_makers(slot):
            return None
        values = plain_values("key", schema) if schema else markers.FORMS
        return next((value for value in values if "{$" in str(value) and not markers.is_weak(value)), None)


def _schema(operation: Operation, name: str) -> Schema | None:
    return next((one.schema for one in operation.parameters if (one.place, one.name) == ("path", name)), None)
