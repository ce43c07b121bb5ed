"""What one call suggests by its own words, before it is linked to any other."""

from gauntlet.scanner.traffic.calls import ID_LIKE, Call, Slot
from gauntlet.scanner.words import (
    KEYS,
    MAKING,
    NAMES,
    QUANTITIES,
    TEXTS,
    is_a_person,
    is_plural,
    last_stem,
    noun,
    stems,
    tails,
    vocabulary,
    without_key,
    words,
)

WORDING = NAMES | TEXTS | {"email"}
_ONESELF = vocabulary("me user whoami self current profile viewer")
_SHORTEST_TEXT = 4


def about_of(call: Call, slot: Slot) -> str:
    """The noun for what a slot would point to."""
    if not slot.is_in_the_path:
        about = without_key(slot.name)
        return call.topic if about in ("", "name", "title") else about.removesuffix("_name")
    before = call.segments[: int(slot.place[1])]
    named = [each for each in before if not ID_LIKE.fullmatch(each)]
    # In /repos/ann/notes, both name the repository.
    is_second = (
        len(before) > 1 and not is_plural(before[-1]) and is_plural(before[-2]) and not ID_LIKE.fullmatch(slot.value)
    )
    return noun(before[-2] if is_second else named[-1]) if named else ""


def makes(call: Call) -> bool:
    """As far as one call can tell."""
    if call.only_reads or call.acts_as or call.method not in ("POST", "PUT"):
        return False
    is_said = is_plural(call.last_name) or not MAKING.isdisjoint(words(call.last_name))
    return call.response.status in (201, 202) or is_said or not any(map(ID_LIKE.fullmatch, call.segments))


def is_wording(slot: Slot) -> bool:
    is_text = isinstance(slot.value, str) and len(slot.value) >= _SHORTEST_TEXT
    return is_text and last_stem(slot.name) in WORDING and slot.place[0] != "header"


def is_about_oneself(call: Call) -> bool:
    return call.only_reads and call.last_name.lower() in _ONESELF


def may_point(call: Call, slot: Slot, kinds: set[str]) -> bool:
    if type(slot.value) not in (str, int) or slot.place[0] == "header" or slot.value == "":
        return False
    if slot.is_in_the_path:
        return slot.place != ("path", 0) or bool(ID_LIKE.fullmatch(slot.value))
    if last_stem(slot.name) in KEYS or is_a_person(slot.name) or "email" in stems(slot.name):
        return True
    if str(slot.value).isdigit():
        return QUANTITIES.isdisjoint(stems(slot.name))
    return not kinds.isdisjoint(tails(noun(slot.name).removesuffix("_name"))) or not makes(call)


def names_a_new_thing(call: Call, slot: Slot) -> bool:
    before = call.segments[: int(slot.place[1])]
    is_echoed = any(each.value == slot.value and each.is_a_key and not each.within for each in call.gifts)
    is_a_name = is_echoed or bool(
        ID_LIKE.fullmatch(slot.value) or (before and is_plural(before[-1]) and not is_plural(slot.value))
    )
    is_an_action = not MAKING.isdisjoint(words(slot.value)) and not is_echoed
    return (
        is_a_name
        and not is_an_action
        and (call.method == "PUT" or (call.response.status == 201 and (is_echoed or not slot.value.isalpha())))
    )
