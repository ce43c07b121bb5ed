"""A recorded value that is not plainly harmless goes into a plan only as a variable."""

import json
import re
from collections import Counter
from functools import cached_property, lru_cache
from typing import Any

from gauntlet.plan.config import RECORDED_SECRET
from gauntlet.scanner.harmless import is_harmless
from gauntlet.scanner.markers import literal
from gauntlet.scanner.sources.traffic import texts
from gauntlet.scanner.sources.traffic.calls import RecordedCall, Slot
from gauntlet.trace import forms
from gauntlet.trace.credentials import JWT, is_secret_name

_MAYBE_A_KEY = re.compile(r"(?i)key|sig|auth|sess|^sid$")
_ORDINARY_HEADER = re.compile(r"(?i)if-.*|accept|prefer|x-requested-with")
_MOST_ANSWERS, _MOST_OF_AN_ANSWER, _LONGEST_LABEL, _MOST_REMEMBERED = 5, 50_000, 40, 4096


class RecordedSecrets:
    def __init__(self, calls: list[RecordedCall]) -> None:
        self._calls = calls
        self.values: dict[str, Any] = {}
        self._variables: dict[Any, str] = {}
        self._counts = Counter[str]()
        # Most requests of a recording have the same headers.
        self._is_harmless = lru_cache(maxsize=_MOST_REMEMBERED, typed=True)(self._judge)

    def as_recorded(self, slot: Slot, *, is_a_password: bool = False) -> Any:
        """Gives the template that sends the recorded value."""
        if slot.place == ("text",):
            return self.in_text(slot.value)
        if is_a_password:
            name = "recorded_password"
        elif _lets_a_request_in(slot):
            name = "recorded_token"
        elif self.is_harmless(slot):
            return literal(slot.value)
        else:
            name = _name_for(slot.name)
        # Inside a GraphQL query it is escaped.
        is_escaped = slot.place[0] == "argument" and isinstance(slot.value, str)
        return self._variable(name, json.dumps(slot.value, ensure_ascii=False)[1:-1] if is_escaped else slot.value)

    def is_harmless(self, slot: Slot) -> bool:
        if slot.place[0] == "header" and _ORDINARY_HEADER.fullmatch(slot.name):
            return True
        return self._is_harmless(slot.name, slot.value)

    def _judge(self, name: str, value: Any) -> bool:
        return is_harmless(name, value) or is_harmless(name, value, self._public_words)

    def in_text(self, text: str) -> str:
        """Gives the template for a text, with a variable for each part that is not plainly harmless."""
        pieces, position = [], 0
        for name, start, end in texts.values_in(text):
            value = text[start:end]
            if not (is_harmless(name, value, self._public_words) or (not name and is_harmless("text", value))):
                pieces += [literal(text[position:start]), self._variable(_name_for(name), value)]
                position = end
        return "".join([*pieces, literal(text[position:])])

    @cached_property
    def _public_words(self) -> set[str]:
        """Collects the words in its routes, its fields' names and some answers of each route."""
        words, seen = set[str](), Counter[tuple[str, str]]()
        for call in self._calls:
            seen[call.method, call.last_name] += 1
            if seen[call.method, call.last_name] <= _MOST_ANSWERS:
                said = [call.last_name, *(slot.name for slot in call.slots), call.response.text[:_MOST_OF_AN_ANSWER]]
                words.update(forms.words_in(" ".join(said)))
        return words

    def _variable(self, name: str, value: Any) -> str:
        if value not in self._variables:
            self._counts[name] += 1
            self._variables[value] = f"{name}_{self._counts[name]}" if self._counts[name] > 1 else name
            self.values[self._variables[value]] = value
        return f"{{{self._variables[value]}}}"


def _lets_a_request_in(slot: Slot) -> bool:
    if not isinstance(slot.value, str) or slot.place[0] not in ("header", "query"):
        return False
    may_be_a_key = (slot.place[0] == "header" and not _ORDINARY_HEADER.fullmatch(slot.name)) or _MAYBE_A_KEY.search(
        slot.name
    )
    return is_secret_name(slot.name) or bool(JWT.search(slot.value) or (may_be_a_key and forms.is_random(slot.value)))


def _name_for(field: str) -> str:
    return "_".join([RECORDED_SECRET, *re.findall(r"[a-z]+", field.lower()[:_LONGEST_LABEL])])
