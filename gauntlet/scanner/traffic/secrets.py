"""Recorded credentials go into a plan only as variables."""

import re
from collections import Counter

from gauntlet.scanner.traffic.calls import Call, Slot
from gauntlet.scanner.traffic.gifts import is_against_forgery, is_unguessable
from gauntlet.scanner.traffic.people import is_a_password
from gauntlet.trace.credentials import JWT, is_secret_name

ONCE = re.compile(r"(?i)idempoten|request.?id|dedup")
_MAYBE_A_KEY = re.compile(r"(?i)key|sig|auth")
# A shorter one is hidden by its name, since its echoes cannot be told from other text.
SHORTEST_ECHO = 8


class Secrets:
    def __init__(self, known: set[str], calls: list[Call]) -> None:
        """`known` are the credentials that the calls carried."""
        self._known = known
        # By value, for those that are sent again.
        self.variables: dict[str, str] = {}
        counts = Counter[str]()
        for call in calls:
            for slot in (each for each in call.slots if each.place not in call.links and self.is_one(each)):
                if slot.value not in self.variables and self.is_sent_again(call, slot):
                    counts[name := "recorded_password" if is_a_password(slot.name) else "recorded_token"] += 1
                    self.variables[slot.value] = f"{name}_{counts[name]}" if counts[name] > 1 else name

    def is_one(self, slot: Slot) -> bool:
        if not (isinstance(text := slot.value, str) and text) or slot.is_in_the_path:
            return False
        if is_secret_name(slot.name) or is_a_password(slot.name) or is_against_forgery(slot.name):
            return True
        is_in_a_header = slot.place[0] == "header" and slot.name.lower().startswith("x-") and not ONCE.search(slot.name)
        may_be_a_key = is_in_a_header or (slot.place[0] == "query" and bool(_MAYBE_A_KEY.search(slot.name)))
        is_known = len(text) >= SHORTEST_ECHO and text in self._known
        return is_known or (may_be_a_key and is_unguessable(text)) or bool(JWT.search(text))

    def is_sent_again(self, call: Call, slot: Slot) -> bool:
        """Only what lets a request in. Any other token in a write may be one that can be spent only once."""
        if is_a_password(slot.name) or call.is_an_older_login:
            return call.is_an_older_login
        return call.only_reads or slot.place[0] in ("header", "query") or slot.value in self._known
