"""What a recipe's first answers showed, and which of those values could name the thing."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gauntlet.scanner.differences import fields_of
from gauntlet.scanner.envelopes import payload_in
from gauntlet.scanner.markers import is_marker
from gauntlet.scanner.openapi.document import Operation
from gauntlet.scanner.openapi.recipes import END_OF_LOCATION, Recipe
from gauntlet.scanner.openapi.scripts import Made
from gauntlet.scanner.words import IDS, KEYS, NAMES, last_stem, noun, stems, without_key

_ID_LIKE = re.compile(r"[\w.~@+=:-]{1,200}")
_DEEPEST = 3


class Key(NamedTuple):
    """A value of a thing: a selector into its answer, or else a marker that it sent."""

    name: str
    selector: str | None
    marker: str | None = None
    # Within the answer, or within what its envelope holds.
    depth: int = 0

    def of(self, thing: Recipe) -> str:
        return thing.answered(self.selector) if self.selector else thing.sent(self.marker or "", self.name)


@dataclass(eq=False)
class Sample:
    operation: Operation
    made: Made
    values: dict[Key, Any]
    # Those that no other thing of its kind has, and that it did not take from a thing that it needs.
    own: list[Key]
    # The keys by which the service was seen to know it, for each kind of path.
    addresses: list[list[Key]] = field(default_factory=list)

    @property
    def address(self) -> list[Key]:
        return [key for each in self.addresses for key in each]

    @property
    def identifiers(self) -> list[str]:
        """Where its answer has ids and numbers that the service gave it."""
        ours = [each.lower() for each in self.made.markers]
        given = (key for key in self.own if not any(each in str(self.values[key]).lower() for each in ours))
        return [key.selector for key in given if key.selector and last_stem(key.name) in KEYS]

    def is_like(self, other: "Sample") -> bool:
        return len(self.values) > 1 and self.values.keys() == other.values.keys()

    def keys_for(self, wanted: str, nouns: list[str], *, own: bool) -> list[Key]:
        """The likeliest first."""
        word, about = last_stem(wanted), without_key(wanted)

        def distance(key: Key) -> tuple[Any, ...]:
            path = (key.selector or key.name).split(".")
            is_its_own = without_key(key.name) in ("", *nouns)
            is_about = bool(about) and about in map(noun, path[:-1]) and about not in nouns
            kinds = (word, *(IDS if word in IDS else ())), NAMES if word not in KEYS or word in NAMES else KEYS
            rank = next((index for index, each in enumerate(kinds) if last_stem(key.name) in each), 2)
            is_named = noun(key.name) == noun(wanted)
            is_likely = key in self.address or (word not in IDS and last_stem(key.name) == word and bool(about))
            return not is_about, key.depth > 0, not is_named, not is_its_own, not is_likely, rank

        found = self.own if own else self.values
        return sorted((key for key in found if _may_name(key, wanted)), key=distance)


def sample_of(operation: Operation, made: Made, again: Made | None) -> Sample:
    """`again` is a second thing of its kind, if it is a thing."""
    values = _values(made)
    if again is None or _answers_with_a_need(made):
        return Sample(operation, made, values, [])
    second = _values(again)
    own = [key for key, value in values.items() if second.get(key, value) != value]
    # A quantity differs too, and names nothing.
    own = [key for key in own if isinstance(values[key], str) or last_stem(key.name) in KEYS | NAMES]
    if again.needs != made.needs:
        # What it has from its needs differs too.
        sent_names = str([each.recipe.request for each in made.lineage.values()])
        is_named = (key for key in own if without_key(key.name) in ("", *stems(operation.path)[-1:]))
        own = list(is_named) or [key for key in own if repr(key.name) not in sent_names]
        nearest = min((key.depth for key in own), default=0)
        own = [key for key in own if key.depth == nearest]
    request = made.recipe.request
    sent = request.get("body") or request.get("form") or request.get("multipart") or request.get("query")
    for name, marker in sent.items() if isinstance(sent, dict) else ():
        if is_marker(marker) and made.rendered(marker) not in values.values():
            own.append(key := Key(name, None, marker))
            values[key] = made.rendered(marker)
    return Sample(operation, made, values, own)


def _answers_with_a_need(made: Made) -> bool:
    """As an action does that gives back the thing that it acted on."""
    ours = {key: value for key, value in _values(made).items() if not key.depth}
    for theirs in (_values(each) for each in made.needs.values() if each.recipe.creates):
        ids = [key for key in ours if key.name in IDS]
        is_alike = len(ours.keys() & theirs.keys()) >= max(2, 0.8 * len(ours))
        if (
            ids
            and is_alike
            and all(ours[key] == theirs.get(key) for key in ours if key in ids or last_stem(key.name) in NAMES)
        ):
            return True
    return False


def _values(made: Made) -> dict[Key, Any]:
    response = made.exchange.response
    assert response
    body, prefix = response.body, ""
    if payload := payload_in(body):
        body, prefix = body[payload], payload
    if isinstance(body, list) and len(body) == 1:
        body, prefix = body[0], f"{prefix}.0".lstrip(".")
    fields = fields_of(body, prefix)
    if not any(noun(each.removeprefix(prefix)) in IDS for each in fields):
        # It may answer with a list of what it made, as a checkout does with its orders.
        for path, rows in list(fields.items()):
            if path[:1] not in "$" and isinstance(rows, list) and len(rows) == 1 and isinstance(rows[0], dict):
                fields |= fields_of(rows[0], f"{path}.0")
    depths = {path: path.removeprefix(prefix).lstrip(".").count(".") for path in fields}
    found = {
        Key(path.rpartition(".")[2] or "id", path or "$", depth=depths[path]): value
        for path, value in fields.items()
        if type(value) in (str, int) and _ID_LIKE.fullmatch(str(value)) and depths[path] < _DEEPEST
    }
    for location in response.header_values("location")[:1]:
        found[Key("id", END_OF_LOCATION)] = location.partition("?")[0].rstrip("/").rpartition("/")[2]
    return found


def _may_name(key: Key, wanted: str) -> bool:
    return last_stem(key.name) in KEYS | NAMES or last_stem(key.name) == last_stem(wanted)
