"""Recorded credentials go into a plan only as variables, and so does any other value that is not plainly harmless."""

import json
import re
from collections import Counter, defaultdict
from functools import cached_property
from typing import Any

from gauntlet.plan.config import RECORDED_SECRET, Config
from gauntlet.scanner.harmless import is_harmless
from gauntlet.scanner.markers import literal
from gauntlet.scanner.traffic import texts
from gauntlet.scanner.traffic.calls import Call, Slot
from gauntlet.scanner.traffic.gifts import is_against_forgery, is_unguessable
from gauntlet.scanner.traffic.passwords import is_a_password, is_an_identity
from gauntlet.scanner.words import IDS, last_stem
from gauntlet.trace import forms
from gauntlet.trace.credentials import JWT, is_secret_name
from gauntlet.trace.logins import is_a_password_name

ONCE = re.compile(r"(?i)idempoten|request.?id|dedup")
_MAYBE_A_KEY = re.compile(r"(?i)key|sig|auth|sess|^sid$")
_ORDINARY_HEADER = re.compile(r"(?i)if-.*|accept|prefer|x-requested-with")
_PIN, _SPENT = re.compile(r"[0-9]{3,6}"), re.compile(r"(?i)otp|token")
# A shorter one may be the same as any other value by chance.
_SHORTEST_KNOWN = 8
_MOST_ANSWERS, _MOST_OF_AN_ANSWER, _LONGEST_LABEL = 5, 50_000, 40


class Secrets:
    def __init__(self, known: set[str], calls: list[Call]) -> None:
        """`known` are the credentials that the calls carried."""
        self._known, self._calls, self._config = known | _keys_in_queries(calls), calls, Config()
        # By value, for those that are sent again.
        self._variables: dict[Any, str] = {}
        self._counts = Counter[str]()

    def keep_in(self, config: Config) -> None:
        """Puts each variable into that config, now and as more are needed, and has its value redacted."""
        self._config = config
        for call in self._calls:
            for slot in call.slots:
                if slot.place not in call.links and self.is_one(slot) and self.is_sent_again(call, slot):
                    self.as_recorded(slot)

    def is_one(self, slot: Slot) -> bool:
        """Tells whether it is known to be a credential."""
        if not (isinstance(text := slot.value, str) and text) or slot.place[0] in ("path", "text"):
            return False
        if is_secret_name(slot.name) or is_a_password(slot.name) or is_against_forgery(slot.name):
            return True
        is_in_a_header = slot.place[0] == "header" and not _is_an_ordinary_header(slot)
        may_be_a_key = is_in_a_header or (slot.place[0] == "query" and bool(_MAYBE_A_KEY.search(slot.name)))
        is_known = len(text) >= _SHORTEST_KNOWN and text in self._known
        return is_known or (may_be_a_key and is_unguessable(text)) or bool(JWT.search(text))

    def is_sent_again(self, call: Call, slot: Slot) -> bool:
        """Only what lets a request in. Any other token in a write may be one that can be spent only once."""
        # A password can be made up anew, but the service may check a PIN's form.
        if _PIN.fullmatch(slot.value) and not (is_a_password_name(slot.name) or _SPENT.search(slot.name)):
            return True
        if is_a_password(slot.name) or call.is_an_older_login:
            return call.is_an_older_login
        return call.only_reads or slot.place[0] in ("header", "query") or slot.value in self._known

    def as_recorded(self, slot: Slot) -> Any:
        """Gives the template that sends the recorded value."""
        if slot.place == ("text",):
            return self.in_text(slot.value)
        if self.is_one(slot):
            name = "recorded_password" if is_a_password(slot.name) else "recorded_token"
        elif _is_an_ordinary_header(slot) or self._is_harmless(slot.name, slot.value):
            return literal(slot.value)
        else:
            name = _name_for(slot.name)
        if slot.place[0] == "argument" and isinstance(slot.value, str):
            # Inside a GraphQL query it is escaped, and the service answers with it unescaped.
            escaped = json.dumps(slot.value, ensure_ascii=False)[1:-1]
            if escaped not in self._variables:
                self._hide(slot.value)
            return self._variable(name, escaped)
        return self._variable(name, slot.value)

    def in_text(self, text: str) -> str:
        """Gives the template for a text, with a variable for each part that is not plainly harmless."""
        pieces, position = [], 0
        for name, start, end in texts.values_in(text):
            value = text[start:end]
            is_plain = self._is_harmless(name, value) or (not name and is_harmless("text", value))
            if not is_plain or (len(value) >= _SHORTEST_KNOWN and value in self._known):
                pieces += [literal(text[position:start]), self._variable(_name_for(name), value)]
                position = end
        return "".join([*pieces, literal(text[position:])])

    def _is_harmless(self, name: str, value: Any) -> bool:
        is_a_name = is_an_identity(name) and isinstance(value, str) and not forms.is_random(value)
        return is_a_name or is_harmless(name, value, self._public_words)

    @cached_property
    def _public_words(self) -> set[str]:
        """The words in its routes, its fields' names and some answers of each operation."""
        words, seen = set[str](), Counter[str]()
        for call in self._calls:
            seen[call.operation] += 1
            if seen[call.operation] <= _MOST_ANSWERS:
                said = [call.operation, *(slot.name for slot in call.slots), call.response.text[:_MOST_OF_AN_ANSWER]]
                words.update(forms.words_in(" ".join(said)))
        return words

    def _variable(self, name: str, value: Any) -> str:
        if value not in self._variables:
            self._counts[name] += 1
            self._variables[value] = f"{name}_{self._counts[name]}" if self._counts[name] > 1 else name
            self._config.vars.setdefault(self._variables[value], value)
            self._hide(str(value))
        return f"{{{self._variables[value]}}}"

    def _hide(self, secret: str) -> None:
        self._config.credentials.extend(forms.spellings_of(secret))


def _name_for(field: str) -> str:
    return "_".join([RECORDED_SECRET, *re.findall(r"[a-z]+", field.lower()[:_LONGEST_LABEL])])


def _is_an_ordinary_header(slot: Slot) -> bool:
    return slot.place[0] == "header" and bool(ONCE.search(slot.name) or _ORDINARY_HEADER.fullmatch(slot.name))


def _keys_in_queries(calls: list[Call]) -> set[str]:
    """Finds what every operation has in its query, where nothing else says who sent it."""
    operations: dict[str, set[str]] = defaultdict(set)
    for call in calls:
        for slot in call.slots if call.is_anonymous else ():
            is_open = slot.place[0] == "query" and slot.place not in call.links and last_stem(slot.name) not in IDS
            if is_open and forms.is_random(slot.value):
                operations[slot.value].add(call.operation)
    everywhere = max(len({call.operation for call in calls}), 2)
    return {value for value, names in operations.items() if len(names) == everywhere}
