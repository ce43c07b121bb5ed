"""The calls of one or more HAR files, sorted into operations."""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from gauntlet.drone.target import Target
from gauntlet.errors import InputError
from gauntlet.plan.jsonvalue import printable
from gauntlet.scanner.harmless import may_be_a_key
from gauntlet.scanner.traffic.calls import ID_LIKE, Call, Slot
from gauntlet.scanner.traffic.flows import Flows
from gauntlet.scanner.traffic.gifts import gifts_of, is_against_forgery
from gauntlet.scanner.traffic.har import HOW_TO_EXPORT, read_har
from gauntlet.scanner.traffic.origins import calls_to
from gauntlet.scanner.traffic.people import People
from gauntlet.scanner.words import KEYS, MAKING, NAMES, is_plural, last_stem, noun, vocabulary, words

# For a method and a path, the name that a document has for its operation.
Namer = Callable[[str, str], str | None]
_PARAMETER = re.compile(r"\{[^{}]*\}")
_NO_NAMES = vocabulary("me my self current mine search latest default public")
_MOST_VALUES, _MOST_EXAMPLES, _MOST_EARLIER, _FURTHEST_BACK = 500, 40, 8, 60


class Recording:
    def __init__(self, files: Sequence[Path], target: Target, origin: str | None, namer: Namer) -> None:
        """Raises InputError."""
        self.warnings: list[str] = []
        self.people, self._namer, calls = People(), namer, list[Call]()
        for file in files:
            found, warnings = read_har(file)
            calls += _checked(calls_to(target, found, origin, str(file)), str(file))
            self.warnings += warnings
        for number, call in enumerate(calls):
            call.number, call.gifts = number, gifts_of(call)
        self.people.read(calls)
        self.calls = [each for each in calls if each.is_served]
        (flows := Flows(calls)).link()
        self.kinds, self._names = flows.kinds, {name for each in self.calls for name in _names_in(each.response.body)}
        self._by_shape: dict[str, str] = {}
        self.examples: dict[str, list[Call]] = defaultdict(list)
        for call in self.calls:
            call.operation = self._operation_of(call)
            self.examples[call.operation].append(call)
        self.givers = {gifts[0].call.operation for each in self.calls for gifts in each.links.values()}
        self._writes = [each for each in self.calls if not each.only_reads]
        for operation, examples in self.examples.items():
            # A form that is shown again was refused.
            led_on = [each for each in examples if each.manner == "form"]
            self.examples[operation] = sorted(led_on or examples, key=_fitness)[:_MOST_EXAMPLES]
        self.refused = list(dict.fromkeys(self._operation_of(each) for each in calls if _is_worth_naming(each)))

    def earlier_writes(self, call: Call) -> list[Call]:
        """Those that may have prepared the ground: on its things, or in the own state of those who made them."""
        lineage = ancestors(call)
        things, people = {each for each in lineage if not each.only_reads}, {each.person for each in (call, *lineage)}
        end = bisect.bisect_left(self._writes, call.number, key=lambda each: each.number)
        found: dict[str, Call] = {}
        for each in reversed(self._writes[max(end - _FURTHEST_BACK, 0) : end]):
            is_near = not things.isdisjoint(ancestors(each)) or (each.person in people and not each.is_anonymous)
            if is_near and each not in things and each.operation != call.operation:
                found.setdefault(each.operation, each)
        return list(found.values())[:_MOST_EARLIER][::-1]

    def _operation_of(self, call: Call) -> str:
        """It also notes which segments name an older thing."""
        slots = {each.place[1]: each for each in call.slots if each.is_in_the_path}
        declared = None if call.graphql else self._namer(call.method, call.path)
        parameters = [bool(_PARAMETER.search(each)) for each in declared.split("/")[1:]] if declared else []
        # A document's paths may lack the start of the recorded ones.
        parameters = [False] * (len(call.segments) - len(parameters)) + parameters if declared else []
        spelt = list(call.segments)
        for index, slot in ((int(index), slot) for index, slot in slots.items()):
            if declared and not parameters[index]:
                call.links.pop(slot.place, None)
            elif slot.place in call.links or slot.place == call.chosen:
                spelt[index] = f"{{{_parameter_name(call, slot, spelt[:index])}}}"
            elif declared or self._names_an_older_thing(call, slot, spelt[:index]):
                call.older.append(slot.place)
                spelt[index] = "{id}"
        method = "QUERY" if call.graphql and call.only_reads else call.method
        told = call.acts_as if any(each.name == "_method" for each in call.slots) else None
        name = printable(f"{told or method} /{'/'.join(spelt)}{f'#{call.graphql.fields}' if call.graphql else ''}")
        return declared or self._by_shape.setdefault(_PARAMETER.sub("{}", name), name)

    def _names_an_older_thing(self, call: Call, slot: Slot, before: list[str]) -> bool:
        value, after = slot.value, call.segments[len(before) + 1 :]
        if ID_LIKE.fullmatch(value) or value in self.people.secrets or may_be_a_key(value):
            return not re.fullmatch(r"v?\d[\w.-]{0,9}", value) or (
                bool(before) and before[-1] != "api" and value[0] != "v"
            )
        if not before or value.lower() in _NO_NAMES or not MAKING.isdisjoint(words(value)):
            return False
        follows_a_collection = is_plural(before[-1]) and not is_plural(value)
        if value in self._names:
            return follows_a_collection or (
                before[-1] == "{id}" and ("path", len(before) + 1) not in call.links and bool(after)
            )
        leads_on = ("path", len(before) + 1) in call.links or not MAKING.isdisjoint(words("".join(after[:1])))
        return follows_a_collection and any(after) and not leads_on and "{" not in "".join(before)


def ancestors(call: Call) -> list[Call]:
    """The calls that gave it values, and theirs, other than those that give a person their session."""
    found: dict[Call, None] = {}
    waiting = [call]
    while waiting and len(found) < _FURTHEST_BACK:
        for gifts in waiting.pop().links.values():
            giver = gifts[0].call
            if (
                giver not in found
                and not (giver.person and giver.is_anonymous)
                and not is_against_forgery(gifts[0].name)
            ):
                found[giver] = None
                waiting.append(giver)
    return list(found)


def _fitness(call: Call) -> tuple[bool, bool, bool, int]:
    """The plainest example comes first."""
    return bool(call.older), call.lacks_its_body, call.response.status == 304, len(call.links) + len(call.query)


def _is_worth_naming(call: Call) -> bool:
    return not (call.is_served or call.only_reads or any(map(ID_LIKE.fullmatch, call.segments)))


def _parameter_name(call: Call, slot: Slot, before: list[str]) -> str:
    gift = call.links[slot.place][0] if slot.place in call.links else None
    name = noun(gift.name) if gift and gift.is_a_key else "id" if gift else "key"
    if f"{{{name}}}" not in before:
        return name
    return f"{noun(before[-1]) if '{' not in before[-1] else 'inner'}_{name}"


def _names_in(body: Any) -> Iterator[str]:
    waiting = [body]
    for value in itertools.islice(waiting, _MOST_VALUES):
        if isinstance(value, dict):
            yield from (item for key, item in value.items() if isinstance(item, str) and last_stem(key) in NAMES | KEYS)
        if isinstance(value, dict | list):
            items = value.values() if isinstance(value, dict) else value
            waiting += (each for each in items if isinstance(each, dict | list))


def _checked(calls: list[Call], file: str) -> list[Call]:
    writes = [each for each in calls if not each.only_reads and each.is_served]
    if not writes:
        raise InputError(f"{file} has no write that was served, so there is nothing to race. Record some that succeed.")
    if all(each.lacks_its_body for each in writes if each.kind or each.lacks_its_body) and any(
        each.lacks_its_body for each in writes
    ):
        raise InputError(f"{file} was exported without the bodies of its requests. {HOW_TO_EXPORT}")
    answers = [each for each in calls if each.is_served and (each.lacks_its_answer or each.response.size)]
    if answers and all(each.lacks_its_answer for each in answers):
        raise InputError(f"{file} was exported without the bodies of its answers, which have the ids. {HOW_TO_EXPORT}")
    return calls
