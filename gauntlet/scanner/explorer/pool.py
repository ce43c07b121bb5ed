"""The pool: the values that the scan's own requests and their answers offer to later ones."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from gauntlet.plan.templates import names_in
from gauntlet.scanner import markers
from gauntlet.scanner.dataflow import Dataflow
from gauntlet.scanner.differences import is_a_plain_key
from gauntlet.scanner.lexicon import HANDLES, IDS, KEYS, NAMES, PEOPLE, VERSIONS, WRAPPERS
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.runner import ScriptRun
from gauntlet.scanner.sources.openapi.routes import Routes
from gauntlet.scanner.sources.openapi.schemas import Schema
from gauntlet.scanner.success import KnownAnswer
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import is_a_version, last_stem, noun, tails, without_key
from gauntlet.trace.credentials import is_secret_name
from gauntlet.trace.forms import UUID
from gauntlet.trace.response import Response

LOCATION, ETAG = "header:Location", "header:ETag"
_END_OF_LOCATION = rf"{LOCATION} | regex:([^/?]+)/?(?:\?.*)?$"
_DEEPEST, _MOST_OFFERS, _LONGEST = 4, 40, 4_000


@dataclass(frozen=True, slots=True)
class PooledValue:
    step: Step
    variable: str
    # The name of its field, and the value that it had.
    name: str
    value: Any
    # The nouns for what it names, and whether that is what the step makes or lists.
    kinds: frozenset[str]
    is_own: bool
    depth: int = 0

    def fits(self, schema: Schema | None) -> bool:
        if schema and schema.type == "integer":
            return str(self.value).isdecimal()
        return not schema or not schema.text("format").startswith("uuid") or bool(UUID.fullmatch(str(self.value)))


class Pool:
    def __init__(self, flow: Dataflow, routes: Routes, asked_for: Collection[str]) -> None:
        """`asked_for` has the names of all the fields and parameters that the document's operations take."""
        self._flow, self._routes, self._asked_for = flow, routes, set(map(noun, asked_for))
        self.offers: dict[Step, list[PooledValue]] = {}
        # The steps that have yet to be served, and the variables of those that were.
        self.awaited: set[Step] = set()
        self.taken: set[str] = set()
        # The variables by which a path has named a resource, and the table whose key each variable is.
        self.addresses: set[str] = set()
        self.tables: dict[str, str] = {}
        # The nouns for the tables into which each write has inserted.
        self.filled: dict[Step, set[str]] = {}
        # Each field's name with the variables that were served in it.
        self.served: set[tuple[str, str]] = set()
        # The latest value of each variable.
        self.latest: dict[str, Any] = {}

    def new_variable(self, label: str, avoiding: Collection[str] = ()) -> str:
        base = "_".join(re.findall(r"[a-z]+", label.lower())).removesuffix("_x")[-40:].strip("_") or "value"
        names = (
            base if number == 1 else f"{base}_{number}" for number in range(1, len(self.taken) + len(avoiding) + 2)
        )
        return next(name for name in names if name not in self.taken and name not in avoiding)

    def take_in(self, run: ScriptRun) -> None:
        """Gives each awaited step that was served its answer and its variables."""
        for step, sent in run.served:
            if step.root in self.awaited and step not in self.offers and sent.response:
                self._settle(step, sent.response, run.values)
            self.latest |= {own: run.values.get(name) for own, name in zip(step.root.gives, step.gives, strict=False)}

    def note_the_rows(self, step: Step, run: ScriptRun) -> None:
        inserts = [row for statement in run.statements or () for row in statement.rows if row.before is None]
        self.filled[step] = {name for row in inserts for name in tails(row.table)}
        for offer in (offer for offer in self.offers.get(step, ()) if offer.is_own):
            tables = [row.table for row in inserts if str(offer.value) in map(str, row.key.values())]
            tables.sort(key=lambda table: last_stem(table) not in offer.kinds)
            self.tables |= {offer.variable: tables[0]} if tables else {}

    def keys_of(self, step: Step, name: str, nouns: Collection[str], schema: Schema | None) -> list[PooledValue]:
        """Gives its offers that a field or a parameter of that name may take, the likeliest first."""
        word, about = last_stem(name), set(tails(without_key(name)))
        wants_an_id = word in IDS or (word not in KEYS | NAMES and schema is not None and schema.type == "integer")
        classes = (
            {word},
            *((IDS, KEYS - NAMES) if wants_an_id else (HANDLES, {"name"}, KEYS - IDS, IDS)),
            NAMES,
        )

        def distance(offer: PooledValue) -> tuple[Any, ...]:
            rank = next((index for index, words in enumerate(classes) if last_stem(offer.name) in words), len(classes))
            is_an_address = offer.variable in self.addresses and word not in KEYS | NAMES
            is_named = noun(offer.name) == noun(name) and bool(about)
            kinds = (about.isdisjoint(offer.kinds) and not is_named, offer.kinds.isdisjoint(nouns))
            is_new_there, is_sent = (noun(name), offer.variable) not in self.served, offer.variable in step.lets
            return is_new_there, *kinds, not offer.is_own, offer.depth, not is_named, not is_an_address, rank, is_sent

        offers = (offer for offer in self.offers.get(step, ()) if last_stem(offer.name) in {*KEYS, *NAMES, word})
        return sorted((offer for offer in offers if offer.fits(schema)), key=distance)

    def _settle(self, step: Step, response: Response, values: dict[str, Any]) -> None:
        flow, operation = self._flow, self._routes.by_name[step.operation]
        step.answer, kinds = KnownAnswer.like(response), self._routes.kinds(operation)
        self.taken.update(step.lets)
        sent = (*values_in(step.request), *step.request["headers"].items())
        self.served.update((noun(name), variable) for name, value in sent for variable in names_in(value))
        variables = {selector: name for name, selector in step.extract.items()}
        found = list(_fields(response.body, self._names_before(step, values) if step.only_reads else None))
        found = [one for one in found if self._may_be_asked_for(one[1][-1])]
        found = sorted(found, key=lambda one: (last_stem(one[1][-1]) not in KEYS | NAMES, len(one[1])))[:_MOST_OFFERS]
        for location in response.header_values("location")[:1] if not step.only_reads else ():
            found += [(_END_OF_LOCATION, ("id",), location.partition("?")[0].rstrip("/").rpartition("/")[2])]
            found += [(LOCATION, ("location",), location)]
        found += [(ETAG, ("etag",), etag) for etag in response.header_values("etag")[:1] if step.only_reads]
        offers, has_an_id = [], any(len(keys) == 1 and noun(keys[0]) in IDS for _, keys, _ in found)
        for selector, (*holders, name), value in found:
            if selector not in variables:
                label = name if without_key(name) in kinds else " ".join([kinds[0], *holders[-1:], name])
                variables[selector] = self.new_variable(noun(label))
                self.taken.add(variables[selector])
            values[variable := variables[selector]] = value
            if is_a_version(name) or (is_secret_name(name) and (step.signs_in or step.spends_its_account)):
                flow.walkthrough.incidental.add(variable)
            named_after = "" if noun(name) in NAMES else without_key(name)
            about = named_after or noun("".join(holders[-1:]))
            is_its_own = about in ("", *kinds) or (not has_an_id and not named_after and len(holders) == 1)
            is_its_own |= not holders and any(values.get(sent) == value for sent in step.lets)
            named = {*tails(about), *(kinds if is_its_own else ())}
            is_a_row = "[" in selector and not named_after
            offers.append(
                PooledValue(step, variable, name, value, frozenset(named), is_its_own or is_a_row, len(holders))
            )
        shown = {(offer.name, str(offer.value)) for offer in offers}
        lets = ((name, let) for name, let in step.lets.items() if name in values)
        lets = ((name, let) for name, let in lets if (let.group, str(values[name])) not in shown)
        offers += [PooledValue(step, name, let.group, values[name], frozenset(kinds), True) for name, let in lets]
        step.extract, self.offers[step] = {name: selector for selector, name in variables.items()}, offers
        flow.add(step)
        self._tell_what_it_makes(step, values)

    def _tell_what_it_makes(self, step: Step, values: Mapping[str, Any]) -> None:
        """An action may answer with the resource that it acted on, and an id may be named after its kind."""
        flow, ours = self._flow, step.answer.fields
        own = {step.extract.get(one.variable, ""): one for one in self.offers[step] if one.is_own and not one.depth}
        for variable in flow.resources(step):
            giver = flow.giver(variable)
            same = own.get(giver.extract.get(variable, "-")) if giver else None
            is_alike = giver is not None and len(ours & giver.answer.fields) >= max(2, 0.8 * len(ours))
            if giver and same and same.value == values.get(variable) and is_alike:
                step.creates, theirs = False, set(giver.extract.values())
                known = {name for name, selector in step.extract.items() if selector in theirs}
                self.offers[step] = [
                    replace(one, is_own=one.is_own and one.variable not in known) for one in self.offers[step]
                ]
        ids = [path for path, one in own.items() if path in ours and last_stem(one.name) in IDS]
        step.answer = replace(step.answer, identifiers=tuple(dict.fromkeys([*step.answer.identifiers, *ids])))

    def _may_be_asked_for(self, name: str) -> bool:
        return noun(name) in self._asked_for or last_stem(name) in KEYS | NAMES | PEOPLE | VERSIONS | {"email"}

    def _names_before(self, read: Step, values: Mapping[str, Any]) -> dict[str, str]:
        """Gives the variable of each name that the writes before a read have made up."""
        lets = ((name, let) for step in read.needs for name, let in step.lets.items() if name in values)
        return {str(values[name]): name for name, let in lets if markers.is_marker(let.options[0])}


def _fields(
    value: Any, names: Mapping[str, str] | None, selector: str = "", keys: tuple[str, ...] = ()
) -> Iterator[tuple[str, tuple[str, ...], Any]]:
    """Gives each short value with its selector, and the keys that lead to it but for those of envelopes.

    Of a list it takes the row with one of the `names`, or else a read's first row and a write's last.
    """
    if type(value) in (str, int) and 0 < len(str(value)) < _LONGEST:
        yield selector or "$", keys or ("id",), value
    elif selector.count(".") >= _DEEPEST:
        return
    elif isinstance(value, dict):
        for key in (key for key in value if key.isidentifier() or (is_a_plain_key(key) and "$" not in selector)):
            is_a_wrapper = key in WRAPPERS and isinstance(value[key], dict | list)
            yield from _fields(
                value[key], names, f"{selector}.{key}".lstrip("."), keys if is_a_wrapper else (*keys, key)
            )
    elif isinstance(value, list) and (rows := [row for row in value if isinstance(row, dict)]) and "[" not in selector:
        cells = ((row, key) for row in rows for key in row if key.isidentifier() and str(row[key]) in (names or ()))
        if names and (cell := next(cells, None)) and not names_in(selector) and "-" not in selector:
            row, key = cell
            yield from _fields(
                row, names, f"${'.' * bool(selector)}{selector}[?@.{key}=='{{{names[row[key]]}}}']", keys
            )
        else:
            index = -1 if names is None else 0
            yield from _fields(value[index], names, f"{selector or '$'}[{index}]", keys)
