"""Fills in paths with the ids of things that the scan has made. A guess stands once the service has confirmed it."""

import itertools
import re
from dataclasses import dataclass, replace

from gauntlet.plan.selectors import compile_selector
from gauntlet.scanner import given, markers
from gauntlet.scanner.differences import fields_of
from gauntlet.scanner.envelopes import unwrapped
from gauntlet.scanner.model import PARAMETER, Miss
from gauntlet.scanner.openapi.bench import Outcome
from gauntlet.scanner.openapi.document import Operation
from gauntlet.scanner.openapi.lab import Lab
from gauntlet.scanner.openapi.people import People
from gauntlet.scanner.openapi.recipes import END_OF_LOCATION, Recipe, closure
from gauntlet.scanner.openapi.routes import Slot
from gauntlet.scanner.openapi.samples import Key
from gauntlet.scanner.openapi.schemas import Schema
from gauntlet.scanner.openapi.scripts import Made, Script, Send
from gauntlet.scanner.openapi.values import scalars
from gauntlet.scanner.words import IDS, is_a_person, last_stem
from gauntlet.trace.response import Response

_UNGUESSABLE = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])[\w.~=+-]{16,}")
_MOST_KEYS, _MOST_GUESSES = 4, 12


@dataclass(frozen=True, slots=True)
class Address:
    """A template for each parameter of a path so far."""

    values: tuple[str, ...] = ()
    things: tuple[Recipe, ...] = ()
    needs: tuple[Recipe, ...] = ()
    names_users: frozenset[str] = frozenset()
    # The marker that ends it, where the request itself is to make the thing.
    chosen: str | None = None

    def of(self, thing: Recipe, values: list[str]) -> "Address":
        return Address((*self.values, *values), (*self.things, thing), (*self.needs, thing), self.names_users)

    def fill(self, path: str) -> str:
        values = iter(self.values)
        return PARAMETER.sub(lambda _: next(values), path)


class Addresses:
    def __init__(self, lab: Lab, people: People) -> None:
        self._lab, self._people = lab, people
        self._known: dict[str, Address] = {}
        self._tried: dict[tuple[str, Recipe], Address | None] = {}

    async def for_operation(self, operation: Operation, may_make: bool = True) -> Address | Miss:
        address = Address()
        for slot in self._lab.routes.slots[operation]:
            found = self._known.get(slot.shape) or (await self._find(slot, address, operation) if may_make else None)
            if found is None:
                names = ", ".join(f"{{{each}}}" for each in slot.names)
                makers = [each.name for each in self._lab.routes.makers_for(slot) if each is not operation]
                why = f"; {makers[0]} should, but did not" if makers else ""
                hint = None if makers else given.hint(operation.name, list(slot.names))
                return Miss(f"nothing that the scan could make gives {names}{why}", hint)
            if not found.chosen:
                self._known[slot.shape] = found
            address = found
        return address

    def known_things(self, operation: Operation) -> list[Recipe]:
        """Those in its path that have been found already."""
        known = filter(None, (self._known.get(slot.shape) for slot in self._lab.routes.slots[operation]))
        return [thing for each in known for thing in each.things[-1:]]

    async def at(self, slot: Slot, thing: Recipe) -> Address | None:
        """Where that very thing is, if it is there."""
        outer = self._known.get(slot.outer.shape) if slot.outer else Address()
        if outer is None or not set(closure([thing])).issuperset(outer.things):
            return None
        return await self._confirmed(slot, outer, thing)

    def settle(self, slot: Slot, thing: Recipe, chosen: Address) -> None:
        """For a thing whose id the client chose."""
        assert chosen.chosen
        key = Key(slot.names[-1], None, chosen.chosen)
        sample = self._lab.samples[thing]
        sample.addresses, sample.values[key] = [[key]], sample.made.rendered(chosen.chosen)
        sample.own.append(key)
        outer = replace(chosen, values=chosen.values[:-1])
        self._known[slot.shape] = self._tried[slot.shape, thing] = outer.of(thing, [key.of(thing)])

    async def _find(self, slot: Slot, outer: Address, operation: Operation) -> Address | None:
        lab, name = self._lab, slot.names[-1]
        is_person = len(slot.names) == 1 and (is_a_person(name) or slot.nouns[:1] == ["user"])
        makers = lab.routes.declared_makers(slot) if is_person else lab.routes.makers_for(slot)
        if not is_person or not slot.outer or last_stem(name) in IDS:
            for maker in makers:
                thing = await lab.learn(maker)
                if thing and (found := await self._confirmed(slot, outer, thing)):
                    return found
        if is_person:
            user = lab.other if outer.things and lab.other else lab.owner
            for choice in await self._people.choices(name, _schema(operation, name), user):
                needs, named = (*outer.needs, *choice.needs), outer.names_users | choice.names_users
                return Address((*outer.values, choice.value), outer.things, needs, named)
        there = lab.routes.at(slot.shape)
        if len(slot.names) > 1 or not (maker_there := there.get("POST") or there.get("PUT")):
            return None
        if maker_there is not operation:
            await lab.learn(maker_there)
            return self._known.get(slot.shape)
        forms, schema = markers.forms(lab.bench.new_name("chosen")[1], 0), _schema(operation, name)
        own = [each for each in (scalars("key", schema, forms) if schema else forms) if markers.is_marker(each)]
        own = [each for each in own if not markers.is_weak(each)]
        # A number that the service gives out is not the client's to choose, and may be somebody's.
        if own and schema and schema.type == "integer" and lab.routes.declared_makers(slot):
            return None
        marker = own[0] if own else "{$round_uuid}" if schema and schema.text("format") == "uuid" else None
        return replace(outer, values=(*outer.values, marker), chosen=marker) if marker else None

    async def _confirmed(self, slot: Slot, outer: Address, thing: Recipe) -> Address | None:
        if (slot.shape, thing) not in self._tried:
            keys = await self._keys(slot, outer, thing)
            self._tried[slot.shape, thing] = outer.of(thing, [key.of(thing) for key in keys]) if keys else None
        return self._tried[slot.shape, thing]

    async def _keys(self, slot: Slot, outer: Address, thing: Recipe) -> list[Key] | None:
        lab, sample = self._lab, self._lab.samples[thing]
        nouns, there = [*slot.nouns, thing.topic], lab.routes.at(slot.shape)
        ranked = [sample.keys_for(name, nouns, own=name == slot.names[-1])[:_MOST_KEYS] for name in slot.names]
        guesses = [list(each) for each in itertools.product(*ranked) if len(set(each)) == len(each)][:_MOST_GUESSES]
        if not guesses:
            return None
        read = there.get("GET")
        if read := None if read is None or lab.gate.refusal(read.name) else read:
            if keys := await self._read_back(read, outer, thing, guesses):
                sample.addresses.append(keys)
                return keys
            # A link between two things is not found until it has been put there.
            if not ("PUT" in there and sample.address):
                return None
        known = [each for each in sample.addresses if len(each) == len(slot.names)]
        # A path that says `team` of a thing whose own path says `id` wants its name.
        keys = known[0] if known and (len(slot.names) > 1 or last_stem(slot.names[0]) in IDS) else guesses[0]
        is_declared = not read and sample.operation in lab.routes.declared_makers(slot)
        is_of_its_kind = slot.named_noun in lab.routes.kinds(sample.operation) or (
            bool(outer.things) and thing.topic in slot.nouns
        )
        is_harmless = not read and _UNGUESSABLE.fullmatch(str(sample.values[keys[-1]]))
        return keys if is_declared or is_of_its_kind or is_harmless else None

    async def _read_back(
        self, read: Operation, outer: Address, thing: Recipe, guesses: list[list[Key]]
    ) -> list[Key] | None:
        """In a new parent, where a number within the parent is no longer also the id."""
        lab = self._lab
        lent = await lab.bench.lend(thing.surroundings)
        script = Script({} if isinstance(lent, Outcome) else lent)
        script.prepare([*outer.needs, thing])
        sends = []
        for keys in guesses:
            path = outer.of(thing, [key.of(thing) for key in keys]).fill(lab.routes.paths[read])
            sends.append(
                script.add(Send(Recipe(read.name, "guess", thing.user, {"method": "GET", "path": read.base + path})))
            )
        outcome = await lab.bench.probe(script)
        made = next((each for each in outcome.made.values() if each.recipe is thing), None)
        for keys, send in zip(guesses, sends, strict=True):
            response = outcome.response(send)
            if made and response and response.status < 300:
                value = made.values.get(keys[-1].of(thing).strip("{}"))
                if _UNGUESSABLE.fullmatch(str(value)) or _shows(response, made, keys[-1]):
                    return keys
        return None


def _schema(operation: Operation, name: str) -> Schema | None:
    return next((each.schema for each in operation.parameters if (each.place, each.name) == ("path", name)), None)


def _shows(read: Response, made: Made, key: Key) -> bool:
    """By its marker; or, for one without, by having all that its maker answered, which must be more than the id."""
    assert made.exchange.response
    text = read.text.lower()
    if any(each.lower() in text for each in made.markers) or key.marker:
        return True
    if any(each.lower() in made.exchange.response.text.lower() for each in made.markers):
        return made.exchange.response.status == 202 and key.selector in fields_of(read.body)
    holder = (key.selector or "").rpartition(".")[0] if key.selector != END_OF_LOCATION else ""
    answer = compile_selector(holder).or_missing(made.exchange.response) if holder else made.exchange.response.body
    ours, theirs = fields_of(answer), fields_of(unwrapped(read.body))
    if holder and not ours.keys() & theirs.keys():
        ours = fields_of(unwrapped(made.exchange.response.body))
    shared = [each for each in ours if each in theirs]
    if made.exchange.response.status == 202 or not shared:
        return bool(made.exchange.response.header_values("location")) or key.selector in shared
    return len(shared) >= min(2, len(ours)) and all(
        ours[each] == theirs[each] for each in shared if last_stem(each) != "at"
    )
