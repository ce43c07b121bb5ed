"""Names the operation of each call: its method, and its path with a placeholder for each id."""

import re
from collections.abc import Callable

from gauntlet.plan.jsonvalue import printable
from gauntlet.scanner.harmless import may_be_a_key
from gauntlet.scanner.lexicon import MAKING
from gauntlet.scanner.model import PARAMETER
from gauntlet.scanner.sources.traffic.calls import ID_LIKE, Place, RecordedCall, Slot
from gauntlet.scanner.sources.traffic.links import Links
from gauntlet.scanner.words import is_plural, noun, words

# For a method and a path, the name that a document has for its operation.
Namer = Callable[[str, str], str | None]


class Operations:
    def __init__(self, links: Links, namer: Namer) -> None:
        self._links, self._namer = links, namer
        self._by_shape: dict[str, str] = {}

    def of(self, call: RecordedCall) -> tuple[str, list[Place]]:
        """Gives the name, and the segments that name a resource which no call made."""
        links, older = self._links.of[call], list[Place]()
        declared = None if call.graphql else self._namer(call.method, call.path)
        parameters = ["{" in part for part in declared.split("/")[1:]] if declared else []
        # A document's paths may lack the start of the recorded ones.
        parameters = [False] * (len(call.segments) - len(parameters)) + parameters
        spelt = list(call.segments)
        for slot in (slot for slot in call.slots if slot.is_in_the_path):
            index = int(slot.place[1])
            if declared and not parameters[index]:
                links.pop(slot.place, None)
            elif slot.place in links or slot.place in self._links.made_up[call]:
                spelt[index] = f"{{{self._parameter(call, slot, spelt[:index])}}}"
            elif declared or self._is_older(call, slot, spelt[:index]):
                older.append(slot.place)
                spelt[index] = "{id}"
        method = "QUERY" if call.graphql and call.only_reads else call.method
        told = call.acts_as if any(slot.name == "_method" for slot in call.slots) else None
        name = printable(f"{told or method} /{'/'.join(spelt)}{f'#{call.graphql.fields}' if call.graphql else ''}")
        return declared or self._by_shape.setdefault(PARAMETER.sub("{}", name), name), older

    def _parameter(self, call: RecordedCall, slot: Slot, before: list[str]) -> str:
        offer = next((link.offers[0] for link in self._links.of[call].get(slot.place, ())), None)
        name = "key" if offer is None else noun(offer.name) if offer.is_a_key else "id"
        if f"{{{name}}}" not in before:
            return name
        return f"{noun(before[-1]) if '{' not in before[-1] else 'inner'}_{name}"

    def _is_older(self, call: RecordedCall, slot: Slot, before: list[str]) -> bool:
        value, after = slot.value, call.segments[len(before) + 1 :]
        if ID_LIKE.fullmatch(value) or may_be_a_key(value):
            is_a_version = re.fullmatch(r"v?\d[\w.-]{0,9}", value) and (value[0] == "v" or before[-1:] in ([], ["api"]))
            return not is_a_version
        # One word between two collections, as `apollo` is in /projects/apollo/tasks, names a resource.
        is_between = bool(before and after) and is_plural(before[-1]) and is_plural(after[0]) and not is_plural(value)
        return is_between and MAKING.isdisjoint(words(value)) and value not in ("me", "my", "self", "current")
