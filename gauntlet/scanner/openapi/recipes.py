"""Recipes: what the learner knows of each operation."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gauntlet.plan.freshness import READS
from gauntlet.plan.steps import Written
from gauntlet.plan.templates import names_in
from gauntlet.scanner import markers
from gauntlet.scanner.model import Miss

LOCATION = "header:Location"
END_OF_LOCATION = rf"{LOCATION} | regex:([^/?]+)/?(?:\?.*)?$"
# Starts a selector that is for the answer to a recipe's `finder`.
FOUND = "found:"
# The variant of the markers of a second thing.
_TWIN = 13


@dataclass(eq=False)
class Recipe:
    """One request that the service serves once the recipes that it needs have run. One that creates is a *thing*."""

    operation: str
    # Its variables start with this.
    name: str
    user: str
    request: Written
    needs: list["Recipe"] = field(default_factory=list)
    # The things in its path, outermost first.
    parents: list["Recipe"] = field(default_factory=list)
    # What it creates or acts on, and what follows that in its path. Two routes to one handler have the same.
    topic: str = ""
    # Other users whom it names, and so may give rights to.
    names_users: frozenset[str] = frozenset()
    # Among its needs, the writes without which it is refused.
    preparations: Sequence["Recipe"] = ()
    # Steps that wait for the work that it starts.
    follow: list[Written] = field(default_factory=list)
    # Its variables: from its answer, and from what it sends.
    extract: dict[str, str] = field(default_factory=dict)
    lets: dict[str, str] = field(default_factory=dict)

    # Whether it needs no leave from the gate, as a step of a login or one of the gate's own experiments does not.
    is_cleared: bool = False
    # What the gate makes of its request, so that no plain value in it names an older resource.
    screen: Callable[[Written], Written] | None = None

    creates: bool = False
    # Whether it looked like a create, and answered with nothing by which to find what it made.
    may_create: bool = False
    # Of a thing whose answer has no id: the read that shows it beside its marker.
    finder: Written | None = None
    # Of a thing: where its answer has its id and its serial numbers, how it is read, and how it is deleted.
    identifiers: list[str] = field(default_factory=list)
    read: "Recipe | None" = None
    remove: "Recipe | None" = None
    # Of an update: two requests that change different fields.
    halves: tuple[Written, Written] | None = None
    # Of a read: the fields that change by themselves.
    noise: frozenset[str] = frozenset()
    # Of a write: whether it gives its thing another address.
    moves: bool = False
    # Of a second thing of one kind: the first.
    original: "Recipe | None" = None
    _twins: dict["Recipe", "Recipe"] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<{self.name}: {self.operation}>"

    @property
    def method(self) -> str:
        return str(self.request["method"])

    @property
    def path(self) -> str:
        return str(self.request["path"]).rstrip("/")

    @property
    def only_reads(self) -> bool:
        return self.method in READS

    @property
    def has_worked_twice(self) -> bool:
        """A source sends a read or a create twice by itself."""
        return self.only_reads or self.creates

    @property
    def things(self) -> list["Recipe"]:
        """Those whose ids it sends."""
        used = set(names_in(self.request))
        named = (each for each in self.needs if each.creates and not used.isdisjoint({*each.extract, *each.lets}))
        return list(dict.fromkeys([*self.parents, *named]))

    @property
    def subject(self) -> "Recipe | None":
        return self.parents[-1] if self.parents else next(iter(self.things), None)

    @property
    def surroundings(self) -> list["Recipe"]:
        """The things that only hold its subject, and that it can therefore share with other rounds."""
        outer = self.parents[-1].parents if self.parents else []
        return closure([*outer, *self.parents[:-1]])

    @property
    def variant(self) -> int:
        return _TWIN if self.original else 0

    @property
    def remover(self) -> "Recipe | None":
        first = self.original
        return first.remove and first.remove._on_the_twin_of(first) if first else self.remove

    def answered(self, selector: str, label: str = "") -> str:
        """A template for that part of its answer."""
        label = "location" if selector.startswith("header:Loc") else label or selector
        return self._variable(self.extract, markers.varied(selector, self.variant), label)

    def sent(self, marker: str, label: str) -> str:
        """A template for one of its markers, which stays the same when the thing outlives its round."""
        return self._variable(self.lets, markers.varied(marker, self.variant), label)

    def twin(self) -> "Recipe":
        """A second thing of its kind, in the same surroundings."""
        return self._on_the_twin_of(self)

    def _on_the_twin_of(self, thing: "Recipe") -> "Recipe":
        if thing not in closure([self]):
            return self
        if thing not in self._twins:
            fresh: dict[str, Any] = {"extract": {}, "lets": {}, "_twins": {}, "read": None, "remove": None}
            copy = self._twins[thing] = replace(self, name=f"other_{self.name}", **fresh)
            copy.needs = [each._on_the_twin_of(thing) for each in self.needs]
            copy.parents = [each._on_the_twin_of(thing) for each in self.parents]
            if self is thing:
                copy.original, copy.request = self, markers.varied(self.request, _TWIN)
            for old, new in zip([*self.needs, self], [*copy.needs, copy], strict=True):
                if old is not new:
                    copy.request, copy.finder, copy.follow = old._renamed([copy.request, copy.finder, copy.follow], new)
        return self._twins[thing]

    def _renamed(self, value: Any, other: "Recipe") -> Any:
        text = json.dumps(value)
        for name in [name for name in (*self.extract, *self.lets) if re.search(rf"\b{name}\b", text)]:
            label = name.removeprefix(f"{self.name}_")
            new = other.sent(self.lets[name], label) if name in self.lets else other.answered(self.extract[name], label)
            text = re.sub(rf"(?<=[{{.]){name}\b", new.strip("{}"), text)
        return json.loads(text)

    def _variable(self, table: dict[str, str], value: str, label: str) -> str:
        if (name := next((name for name, known in table.items() if known == value), None)) is None:
            name = f"{self.name}_{re.sub(r'[^a-z0-9]+', '_', label.lower().removeprefix('header:'))[-30:]}"
            while name in self.extract or name in self.lets:
                name += "_"
            table[name] = value
        return f"{{{name}}}"


def closure(recipes: Iterable[Recipe]) -> list[Recipe]:
    """With all that they need, in an order in which they can run. A read comes as late as it can."""
    found: dict[Recipe, None] = {}

    def visit(recipe: Recipe) -> None:
        if recipe not in found:
            for each in sorted(recipe.needs, key=lambda each: each.only_reads):
                visit(each)
            found[recipe] = None

    for each in sorted(recipes, key=lambda each: each.only_reads):
        visit(each)
    return list(found)


@dataclass
class Book:
    """What a source has learnt."""

    # An operation's plainest recipe comes before its others.
    recipes: list[Recipe] = field(default_factory=list)
    misses: dict[str, Miss] = field(default_factory=dict)

    @property
    def reads(self) -> list[Recipe]:
        return [each for each in self.recipes if each.only_reads]

    @property
    def writes(self) -> list[Recipe]:
        return [each for each in self.recipes if not each.only_reads]
