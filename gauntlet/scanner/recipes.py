"""Recipes: the seam between a source, which learns them, and the rest of the scan."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from gauntlet.plan.freshness import READS
from gauntlet.plan.steps import Written
from gauntlet.plan.templates import names_in
from gauntlet.scanner import markers
from gauntlet.scanner.model import Miss
from gauntlet.scanner.words import last_stem, vocabulary

# A field's value before a write, and after it.
Changes = dict[str, tuple[Any, Any]]
LOCATION = "header:Location"
END_OF_LOCATION = rf"{LOCATION} | regex:([^/?]+)/?(?:\?.*)?$"
# Starts a selector that is for the answer to a recipe's `finder`.
FOUND = "found:"
# How its service answers: a form that is served leads elsewhere, and a page that is refused does.
Manner = Literal["api", "form", "page", "graphql"]
# The variants of the markers of a second thing, and of another user's.
_TWIN, _THEIRS = 13, 17
_CAPABILITIES = vocabulary("code token secret key link")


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

    manner: Manner = "api"
    # The method that says what it does, where all is sent as a POST.
    acts_as: str | None = None
    # A read among its needs that gives a token of the sender's session, such as one against CSRF.
    token_page: "Recipe | None" = None
    # Whether its user is an account that the scan signs up, and whether it leaves that unfit for other recipes.
    has_own_account: bool = False
    spends_its_account: bool = False
    # Whether its request has its user's credential, so that no stranger can send it as themselves.
    carries_a_credential: bool = False
    # Whether its source has seen it work twice.
    is_proven: bool = False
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
    # Of a write: what it changes in each read.
    footprint: dict["Recipe", Changes] = field(default_factory=dict)
    # Of a write: whether it worked on fresh state. None until that is tried.
    is_measured: bool | None = None
    # Of a write: whether reads around it were left out for lack of time.
    was_measured_in_haste: bool = False
    # Of a write: whether it gives its thing another address.
    moves: bool = False
    # Of a write: whether it is served again on the same things.
    repeats: bool = False
    # Of a write that lowers a number of the user's own: the write that raises it, and where it is read.
    fuel: "tuple[Recipe, Recipe, str] | None" = None
    # Of a second thing of one kind: the first.
    original: "Recipe | None" = None
    variant: int = 0
    _twin: "Recipe | None" = None
    _for_users: dict[tuple[str, frozenset["Recipe"]], "Recipe"] = field(default_factory=dict)
    _for_twins: dict["Recipe", "Recipe"] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<{self.name}: {self.operation}>"

    @property
    def method(self) -> str:
        return self.acts_as or str(self.request["method"])

    @property
    def path(self) -> str:
        """In GraphQL, with its field."""
        return str(self.request["path"]).rstrip("/") + "".join(self.operation.partition("#")[1:] * self.is_graphql)

    @property
    def is_graphql(self) -> bool:
        return self.manner == "graphql"

    @property
    def served_with(self) -> list[str | int]:
        """For a step's `require`."""
        return [302, 303] if self.manner == "form" and not self.only_reads else ["2xx"]

    @property
    def needs_a_new_account(self) -> bool:
        return any(each.spends_its_account for each in closure([self]))

    @property
    def only_reads(self) -> bool:
        return self.method in READS

    @property
    def has_worked_twice(self) -> bool:
        """A source sends a read or a create twice by itself."""
        return self.only_reads or self.creates or self.is_proven or bool(self.is_measured)

    @property
    def is_an_empty_update(self) -> bool:
        """Such a request may still count up a version, but it tests no field."""
        return self.method == "PATCH" and _is_empty(self.request.get("body", False))

    @property
    def is_conditional(self) -> bool:
        """Whether it sends what it has just read of its thing, such as an ETag."""
        return any(each.only_reads and each.things and each is not self.token_page for each in self.needs)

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
        return [] if self.has_own_account and self.needs_a_new_account else closure([*outer, *self.parents[:-1]])

    @property
    def reader(self) -> "Recipe | None":
        return self.original.read and self.original.read.for_twin(self) if self.original else self.read

    @property
    def remover(self) -> "Recipe | None":
        return self.original.remove and self.original.remove.for_twin(self) if self.original else self.remove

    def removes(self, thing: "Recipe") -> bool:
        return self.method == "DELETE" and thing.remover is not None and thing.remover.path == self.path

    def is_a_capability_for(self, thing: "Recipe") -> bool:
        """Whether it names the thing by a code or a token, which whoever has is meant to use."""
        used = [name for name in names_in(self.request) if name in thing.extract or name in thing.lets]
        return bool(used) and all(last_stem(each) in _CAPABILITIES for each in used)

    def answered(self, selector: str, label: str = "") -> str:
        """A template for that part of its answer."""
        label = "location" if selector.startswith("header:Loc") else label or selector
        return self._variable(self.extract, markers.varied(selector, self.variant), label)

    def sent(self, marker: str, label: str) -> str:
        """A template for one of its markers, which stays the same when the thing outlives its round."""
        return self._variable(self.lets, markers.varied(marker, self.variant), label)

    def twin(self) -> "Recipe":
        """A second thing of its kind, in the same surroundings."""
        if self._twin is None:
            request = markers.varied(self.request, _TWIN)
            self._twin = replace(self._with_needs("other", self._prepared_anew), request=request, original=self)
            self._twin.follow, self._twin.variant = self._renamed(self.follow, self._twin), _TWIN
        return self._twin

    def _prepared_anew(self, need: "Recipe") -> "Recipe":
        """What was put into the user's own state is used up by the first."""
        is_used_up = need in self.preparations and not (need.creates or need.parents)
        return replace(need._with_needs("other", lambda each: each), remove=None) if is_used_up else need

    def for_twin(self, twin: "Recipe") -> "Recipe":
        """This recipe, with the twin in the place of the thing that it was made from."""
        first = twin.original
        if first is None or first not in closure([self]):
            return self
        if self is first:
            return twin
        if twin not in self._for_twins:
            copy = self._for_twins[twin] = self._with_needs("other", lambda each: each.for_twin(twin))
            copy.follow = self._renamed(self.follow, copy)
            # Its own reader and remover would name the first of its kind.
            copy.read = copy.remove = None
        return self._for_twins[twin]

    def for_user(self, user: str, shared: frozenset["Recipe"] = frozenset()) -> "Recipe":
        """This recipe as another user sends it, with things of their own but for the `shared` ones."""
        if self in shared or self.user == user:
            return self
        key = user, shared.intersection(closure([self]))
        if key not in self._for_users:
            copy = self._for_users[key] = self._with_needs("their", lambda each: each.for_user(user, shared))
            copy.request, copy.variant = markers.varied(copy.request, _THEIRS), self.variant + _THEIRS
            copy.user, copy.original, copy.footprint = user, None, {}
            copy.follow = [
                each | {"user": user} if "user" in each else each for each in self._renamed(self.follow, copy)
            ]
            copy.read, copy.remove = (each and each.for_user(user, shared) for each in (self.reader, self.remover))
        return self._for_users[key]

    def through(self, outer: list["Recipe"], user: str) -> "Recipe":
        """This recipe with the user's own things in the place of the `outer` ones, and the rest as they are."""
        copy = self._with_needs("their", lambda each: each.for_user(user) if each in outer else each)
        copy.follow, copy.creates = [], False
        return copy

    def with_the_token_of(self, user: str, request: Written) -> "tuple[Recipe, Written]":
        """The `token_page` as that user reads it, and the request with their token."""
        assert self.token_page
        theirs = self.token_page.for_user(user)
        return theirs, self.token_page._renamed(request, theirs)

    def _with_needs(self, prefix: str, instead: Callable[["Recipe"], "Recipe"]) -> "Recipe":
        needs, (request, finder) = [instead(each) for each in self.needs], (self.request, self.finder)
        for old, new in zip(self.needs, needs, strict=True):
            request, finder = old._renamed([request, finder], new) if old is not new else (request, finder)
        fresh: dict[str, Any] = {"extract": {}, "lets": {}, "_twin": None, "_for_twins": {}, "_for_users": {}}
        fresh |= {"finder": finder, "token_page": self.token_page and needs[self.needs.index(self.token_page)]}
        parents = [instead(each) for each in self.parents]
        return replace(self, name=f"{prefix}_{self.name}", request=request, needs=needs, parents=parents, **fresh)

    def _renamed(self, value: Any, other: "Recipe") -> Any:
        text = json.dumps(value)
        for name in (name for name in (*self.extract, *self.lets) if re.search(rf"\b{name}\b", text)):
            label = name.removeprefix(f"{self.name}_")
            new = self._as_of(other, name, label)
            text = re.sub(rf"(?<=[{{.]){name}\b", new.strip("{}"), text)
        return json.loads(text)

    def _as_of(self, other: "Recipe", name: str, label: str) -> str:
        if name in self.lets:
            return other.sent(markers.varied(self.lets[name], -self.variant), label)
        return other.answered(markers.varied(self.extract[name], -self.variant), label)

    def _variable(self, table: dict[str, str], value: str, label: str) -> str:
        if (name := next((name for name, known in table.items() if known == value), None)) is None:
            name = f"{self.name}_{re.sub(r'[^a-z0-9]+', '_', label.lower().removeprefix('header:'))[-30:]}"
            while name in self.extract or name in self.lets:
                name += "_"
            table[name] = value
        return f"{{{name}}}"


def _is_empty(value: Any) -> bool:
    return isinstance(value, dict) and all(map(_is_empty, value.values()))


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
