"""Finds the fields of a recorded login or sign-up by what they do, where their names are in another language."""

import re
from collections import Counter

from gauntlet.scanner.harmless import CHOICES, is_prose
from gauntlet.scanner.traffic.calls import Call, Slot
from gauntlet.scanner.traffic.gifts import is_against_forgery
from gauntlet.scanner.words import KEYS, NAMES, TEXTS, last_stem, noun
from gauntlet.trace import forms
from gauntlet.trace.logins import is_a_password_name

IDENTITIES = ("email", "username", "user_name", "login", "identifier", "user", "client_id", "phone", "name")
_OTHER_USES = CHOICES | KEYS | NAMES | TEXTS
_SHORTEST_NAME = 5
_NO_PASSWORD = re.compile(rf"{forms.EMAIL.pattern}|{forms.MOMENT.pattern}|(https?:)?/.*|true|false|.{{,3}}")


class _PasswordField(str):
    """The name of a field that was found to hold a password."""

    __slots__ = ()


class IdentityField(str):
    """The name of a field that was found to say whose password that is."""

    __slots__ = ()


def is_a_password(name: str) -> bool:
    return isinstance(name, _PasswordField) or is_a_password_name(name)


def is_an_identity(name: str) -> bool:
    return isinstance(name, IdentityField) or noun(name) in IDENTITIES


def mark_fields(logins: list[Call], calls: list[Call]) -> None:
    """Makes `is_a_password` and `is_an_identity` know the fields of those logins, in every call that has them."""
    marked: dict[str, str] = {}
    given = {gift.value for call in calls if call.only_reads for gift in call.gifts} if logins else set()
    counts = Counter(slot.value for call in calls for slot in _texts(call)) if logins else Counter()
    for login in logins:
        slots = _texts(login)
        addresses = (slot for slot in slots if forms.EMAIL.fullmatch(slot.value))
        named = (slot for slot in slots if is_an_identity(slot.name))
        others = (slot for slot in slots if not is_a_password(slot.name))
        if (identity := next(named, None) or next(addresses, None) or next(others, None)) is None:
            continue
        passwords = [slot for slot in slots if is_a_password(slot.name)] or [
            slot for slot in slots if slot is not identity and _may_be_a_password(slot) and slot.value not in given
        ]
        if not passwords:
            continue
        password = max(passwords, key=lambda slot: _likelihood(slot, login, counts))
        # A second field with the same value confirms it, or asks for it again later.
        same = (slot for call in calls for slot in _texts(call) if slot.value == password.value)
        if password.name not in marked and not is_a_password(password.name):
            marked |= {slot.name: _PasswordField(slot.name) for slot in same if _may_be_a_password(slot)}
        if not is_an_identity(identity.name):
            marked[identity.name] = IdentityField(identity.name)
    # A new password's field is named after the first.
    known = [name.lower() for name, mark in marked.items() if is_a_password(mark) and len(name) >= _SHORTEST_NAME]
    for slot in (slot for call in calls for slot in _texts(call)) if known else ():
        if any(name in slot.name.lower() for name in known) and _may_be_a_password(slot):
            marked.setdefault(slot.name, _PasswordField(slot.name))
    for call in calls if marked else ():
        call.slots[:] = [slot._replace(name=marked.get(slot.name, slot.name)) for slot in call.slots]


def _texts(call: Call) -> list[Slot]:
    fields = (slot for slot in call.slots if slot.place[0] not in ("path", "header", "text"))
    return [slot for slot in fields if isinstance(slot.value, str) and slot.value and not is_against_forgery(slot.name)]


def _may_be_a_password(slot: Slot) -> bool:
    is_otherwise_used = last_stem(slot.name) in _OTHER_USES or is_an_identity(slot.name)
    return not (is_otherwise_used or _NO_PASSWORD.fullmatch(slot.value))


def _likelihood(slot: Slot, login: Call, counts: Counter[str]) -> tuple[bool, bool, int, bool]:
    """Ranks first what the answer does not show, has both letters and other signs, and is sent again."""
    is_mixed = any(map(str.isalpha, slot.value)) and not (slot.value.isalpha() or is_prose(slot.value))
    return slot.value not in login.response.text, is_mixed, counts[slot.value], not slot.value.istitle()
