"""What paths and names suggest about how operations relate. It is all guesswork, to be tried on the service."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from gauntlet.scanner.lexicon import DRESSING, IDS, KEYS, MAKING, QUANTITIES, TEXTS
from gauntlet.scanner.markers import UNLIKELY_IDS
from gauntlet.scanner.model import PARAMETER
from gauntlet.scanner.sources.openapi.document import Operation, Parameter
from gauntlet.scanner.sources.openapi.schemas import Schema
from gauntlet.scanner.words import is_a_person, is_plural, is_supply, last_stem, noun, stems, tails, without_key, words

_MOST_MAKERS, _MOST_CONSIDERED, _MOST_WORDS = 4, 200, 40


@dataclass(frozen=True, slots=True)
class PathSlot:
    """The parameters of a path that name one thing together, as in /repos/{owner}/{repo}."""

    # The path up to their end, without their names.
    shape: str
    names: tuple[str, ...]
    outer: "PathSlot | None"

    @property
    def collection(self) -> str:
        return self.shape.rstrip("{}/")

    @property
    def named_noun(self) -> str:
        """What its last parameter says that it is."""
        return without_key(self.names[-1])

    @property
    def nouns(self) -> list[str]:
        own = self.collection.removeprefix(self.outer.shape if self.outer else "").split("/")
        return list(dict.fromkeys(filter(None, [*tails(self.named_noun), *map(noun, reversed(own[-2:]))])))


class Routes:
    def __init__(self, operations: list[Operation], fixed: Callable[[Operation, str], Any]) -> None:
        """`fixed` gives the text for a parameter that names no thing of the scan's, or None."""
        self.operations = operations
        self.paths = {each: _filled(each, fixed) for each in operations}
        self._at: dict[str, dict[str, Operation]] = defaultdict(dict)
        for each in operations:
            self._at[self.shape(each)].setdefault(each.method, each)
        self.slots = {each: self._slots_of(self.paths[each]) for each in operations}
        every = {slot.shape: slot for slots in reversed(self.slots.values()) for slot in slots}
        self._every_slot = list(reversed(every.values()))
        self._collections = {slot.collection for slot in self._every_slot}
        self._collected = {noun(each.rpartition("/")[2]) for each in self._collections} - KEYS
        self._item_kinds = {_kind(self.at(shape)["GET"]) for shape in every if "GET" in self.at(shape)} - {""}
        self._by_noun: dict[str, list[Operation]] = defaultdict(list)
        self._by_field: dict[str, list[Operation]] = defaultdict(list)
        self._linking: dict[str, list[Operation]] = defaultdict(list)
        for each in (each for each in operations if each.method == "POST" or self.looks_like_a_create(each)):
            self._index(each)
        self._homes: dict[Operation, list[PathSlot]] | None = None
        self.by_name = {operation.name: operation for operation in operations}

    def shape(self, operation: Operation) -> str:
        return PARAMETER.sub("{}", self.paths[operation]).rstrip("/")

    def at(self, shape: str) -> dict[str, Operation]:
        return self._at.get(shape, {})

    def parameters(self, operation: Operation) -> list[str]:
        return PARAMETER.findall(self.paths[operation])

    def is_a_noun(self, name: str) -> bool:
        """Whether the service has things of that name."""
        return name in self._by_noun or name in self._collected

    def tail(self, operation: Operation) -> list[str]:
        """The words of its path after the last parameter."""
        return list(filter(None, re.split(r"[/:]", self.shape(operation).rpartition("}")[2])))

    def noun_of(self, operation: Operation) -> str:
        """Of what it makes, if it makes anything."""
        literals = [stems(each) for each in re.split(r"[/:]", self.shape(operation))]
        nouns = ["_".join(each[1:] if each[0] in MAKING else each) for each in literals if each]
        return next(filter(None, reversed(nouns)), _kind(operation) or "thing")

    def kinds(self, maker: Operation) -> list[str]:
        """The nouns for what it makes: by its path, by its answer, and by what an answer without an id wraps."""
        return list(dict.fromkeys(filter(None, [self.noun_of(maker), _kind(maker), *_wrapped(maker)])))

    def looks_like_a_create(self, operation: Operation, has_an_id: bool | None = None) -> bool:
        """Without an id of the scan's own it is sent on this guess alone, so more must speak for it."""
        if operation.method not in ("POST", "PUT") or not (tail := self.tail(operation)):
            return False
        says_so, gives_an_item = "201" in operation.statuses, _kind(operation) in self._item_kinds
        has_items = self.shape(operation) in self._collections
        if operation.method == "PUT":
            # Otherwise it may replace the whole collection.
            return has_items and gives_an_item and operation.body is not None and operation.body.schema.type == "object"
        last = words(tail[-1])
        is_a_collection = is_plural(tail[-1]) and (says_so or (len(last) == 1 and operation.answer.type != "array"))
        if has_items or is_a_collection or not MAKING.isdisjoint(last[:1]):
            return True
        if bool(self.slots[operation]) if has_an_id is None else has_an_id:
            return says_so or gives_an_item
        return says_so and (
            gives_an_item or not IDS.isdisjoint(operation.answer.properties) or bool(_wrapped(operation))
        )

    def makers_for(self, slot: PathSlot) -> list[Operation]:
        """The likeliest first."""
        there = self.at(slot.shape)
        kind = _kind(there["GET"]) if "GET" in there else ""
        named = (each for name in (*slot.nouns, kind) for each in self._near(self._by_noun.get(name, []), slot.shape))
        offering = self._near(self._by_field.get(noun(slot.names[-1]), []), slot.shape) if slot.named_noun else []
        found = dict.fromkeys([*self.declared_makers(slot), *named, *offering])
        return [each for each in found if not self.shape(each).startswith(slot.shape)][:_MOST_MAKERS]

    def declared_makers(self, slot: PathSlot) -> list[Operation]:
        """Those of which the document all but says so."""
        linking = [each for there in self.at(slot.shape).values() for each in self._linking.get(there.id, [])]
        paths = (slot.collection, *(f"{slot.collection}/{word}" for word in sorted(MAKING)))
        posted = (each for path in paths for each in self.at(path).values())
        return [*linking, *(each for each in posted if self.looks_like_a_create(each))]

    def makers_of(self, name: str, near: Operation) -> list[Operation]:
        return self._near([each for each in self._by_noun.get(name, []) if each is not near], self.shape(near))

    def offering(self, field: str, near: Operation) -> list[Operation]:
        """Those whose answer has a field of that name."""
        return self._near([each for each in self._by_field.get(noun(field), []) if each is not near], self.shape(near))

    def only_links(self, slot: PathSlot, maker: Operation) -> bool:
        """Whether the thing is only put there, as a label on an issue, and lives on when it is taken away."""
        theirs = self.shape(maker)
        if theirs.startswith(slot.collection) or maker in self.declared_makers(slot):
            return False
        is_put_there = "PUT" in self.at(slot.shape) and "PATCH" not in self.at(slot.shape)
        if slot.outer:
            return not theirs.startswith(slot.outer.shape)
        if "POST" in self.at(slot.collection) and slot.named_noun in self.kinds(maker):
            return slot.named_noun != noun(slot.collection.rpartition("/")[2])
        return is_put_there and self.at(slot.shape)["PUT"].body is None

    def homes(self, maker: Operation) -> list[PathSlot]:
        """Where what it makes may be read or deleted."""
        if self._homes is None:
            self._homes = defaultdict(list)
            for slot in (each for each in self._every_slot if self.at(each.shape)):
                for name in dict.fromkeys([*slot.nouns, *map(_kind, self.at(slot.shape).values())]):
                    for each in self._near(self._by_noun.get(name, []), slot.shape, 8):
                        self._homes[each].append(slot)
                for each in self.declared_makers(slot):
                    self._homes[each].insert(0, slot)
        ranked = sorted(
            self._homes[maker], key=lambda slot: (maker not in self.declared_makers(slot), -len(self.at(slot.shape)))
        )
        return list(dict.fromkeys(ranked))[:_MOST_MAKERS]

    def body_of(self, operation: Operation) -> Schema | None:
        """Gives the fields that it may send. Those of a JSON Patch are the fields of what it changes."""
        if operation.body is None or operation.body.kind != "patch":
            return operation.body.schema if operation.body else None
        there, collection = self.at(self.shape(operation)), self.at(self.shape(operation).rstrip("{}/"))
        read = there.get("GET", operation)
        bodies = [one.body.schema for one in (there.get("PUT"), collection.get("POST")) if one and one.body]
        properties = {name: one for schema in (read.answer, *bodies) for name, one in schema.properties.items()}
        return read.answer.with_only(properties)

    def points_away(self, name: str, schema: Schema, operation: Operation) -> bool:
        """Tells whether a field's name or description says that it names a resource or a user."""
        about = without_key(name)
        if schema.type not in ("string", "integer", "") or schema.choices or noun(name) in TEXTS:
            return False
        if schema.text("format").startswith(("date", "time")):
            return False
        if (
            last_stem(name) in KEYS - IDS
            and about.removeprefix("new_") == self.noun_of(operation)
            and self.looks_like_a_create(operation)
        ):
            return False
        # A number such as `max_fills` counts things of a kind, and names none.
        is_a_number = schema.type == "integer" and last_stem(name) not in KEYS
        if is_a_number and (is_supply(" ".join(words(name)[:-1])) or is_limited(schema)):
            return False
        is_described = may_be_an_id(name, schema) and not IDS.isdisjoint(stems(schema.text("description")))
        is_known = is_described or any(map(self.is_a_noun, tails(about)))
        return is_known or is_a_person(name) or (bool(about) and last_stem(name) in IDS)

    def is_a_tenant(self, header: Parameter) -> bool:
        """Tells whether a header names a kind of resource that the service can make, as X-Org may."""
        said = (*tails(without_key(header.name)), *stems(header.schema.text("description"))[:_MOST_WORDS])
        return any(name in self._by_noun and not is_a_person(name) for name in said[: None if header.required else 2])

    def kinds_named_in(self, text: str, operation: Operation) -> list[str]:
        """Gives the kinds of resource that a description or a refusal speaks of, but for the operation's own."""
        said = stems(text)[:_MOST_WORDS]
        names = ("_".join(said[start : start + length]) for start in range(len(said)) for length in (2, 1))
        return [name for name in dict.fromkeys(names) if self.is_a_noun(name) and name != self.noun_of(operation)]

    def _index(self, operation: Operation) -> None:
        if self.looks_like_a_create(operation) or self.looks_like_a_create(operation, has_an_id=True):
            for name in self.kinds(operation):
                self._by_noun[name].append(operation)
        for name in operation.answer.properties:
            if last_stem(name) in KEYS:
                self._by_field[noun(name)].append(operation)
        for each in operation.links:
            self._linking[each].append(operation)

    def _near(self, operations: list[Operation], shape: str, most: int = _MOST_MAKERS) -> list[Operation]:
        def distance(other: Operation) -> tuple[int, int, bool, int]:
            theirs = self.shape(other)
            foreign = sum(not shape.startswith(slot.shape) for slot in self.slots[other])
            is_plain = self.noun_of(other) in map(noun, shape.split("/")) or is_plural("".join(self.tail(other)[-1:]))
            return foreign, -shared_start(theirs.split("/"), shape.split("/")), not is_plain, theirs.count("/")

        return sorted(operations[:_MOST_CONSIDERED], key=distance)[:most]

    def _slots_of(self, path: str) -> list[PathSlot]:
        slots: list[PathSlot] = []
        names: list[str] = []
        for found in PARAMETER.finditer(path):
            names.append(found[1])
            shape = PARAMETER.sub("{}", path[: found.end()])
            if shape in self._at or not path.startswith("/{", found.end()):
                slots.append(PathSlot(shape, tuple(names), slots[-1] if slots else None))
                names = []
        return slots


def may_be_an_id(name: str, schema: Schema) -> bool:
    """A number may be an id although its name does not say so, as `payer` does not."""
    return schema.type == "integer" and not is_limited(schema) and QUANTITIES.isdisjoint(stems(name))


def is_limited(schema: Schema) -> bool:
    """Tells whether it takes only a few values, or only small numbers."""
    return bool(schema.choices) or (schema.number("maximum") or UNLIKELY_IDS[0]) < UNLIKELY_IDS[0]


def shared_start(ours: Iterable[str], theirs: Iterable[str]) -> int:
    pairs = list(zip(ours, theirs, strict=False))
    return next((index for index, (one, other) in enumerate(pairs) if one != other), len(pairs))


def _kind(operation: Operation) -> str:
    """Of what it answers with, by the name of the schema."""
    return "_".join(each for each in stems(operation.answer.name) if each not in DRESSING)


def _wrapped(operation: Operation) -> list[str]:
    fields = operation.answer.properties if IDS.isdisjoint(operation.answer.properties) else {}
    inner = ((name, each.items if each.type == "array" else each) for name, each in fields.items())
    return [noun(name) for name, each in inner if not IDS.isdisjoint(each.properties)]


def _filled(operation: Operation, fixed: Callable[[Operation, str], Any]) -> str:
    return PARAMETER.sub(lambda found: fixed(operation, found[1]) or found[0], operation.path.partition("#")[0])
