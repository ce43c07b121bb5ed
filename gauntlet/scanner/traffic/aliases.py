"""Finds that a slot and a maker mean one kind of thing although their names differ, as a product and a listing may.

The evidence is a text that both calls show, or that this maker alone explains several of the slot's values.
"""

from collections import Counter, defaultdict

from gauntlet.scanner.traffic.calls import ID_LIKE, Call
from gauntlet.scanner.traffic.gifts import Gift, Index
from gauntlet.scanner.traffic.hints import about_of, is_wording, makes, may_point
from gauntlet.scanner.words import (
    last_stem,
    without_key,
)

_MOST_TO_STUDY, _SHORTEST_RARE_NUMBER = 20, 4


def aliases_in(calls: list[Call], kinds: set[str]) -> dict[str, set[str]]:
    """For what a slot is about, the topics of the calls that make such things."""
    aliases: dict[str, set[str]] = defaultdict(set)
    index, studied = Index(), Counter[str]()
    seen: dict[str, set[str]] = defaultdict(set)
    explained: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for call in calls:
        for slot in (each for each in call.slots if may_point(call, each, kinds)):
            about, gifts = about_of(call, slot), [each for each in index.get(slot.value) if not each.within]
            if studied[about] >= _MOST_TO_STUDY or not (gifts or ID_LIKE.fullmatch(str(slot.value))):
                continue
            studied[about] += 1
            seen[about].add(str(slot.value))
            for gift in gifts:
                explained[about][gift.call.topic].add(gift.value)
                is_alone = sum(str(each.value) == gift.value for each in call.slots) == 1
                if is_alone and _is_shown_with(gift, call):
                    aliases[about].add(gift.call.topic)
        if makes(call):
            index.add([each for each in call.gifts if each.is_a_key and not without_key(each.name)])
    for about, values in seen.items():
        fitting = [topic for topic, own in explained[about].items() if own == values]
        if len(values) > 1 and len(fitting) == 1 and about not in kinds and not aliases[about]:
            aliases[about].update(fitting)
    return aliases


def _is_shown_with(gift: Gift, call: Call) -> bool:
    """Whether the answer has the id under its kind's name, or beside a text that the thing was made with.

    A long number is no coincidence either.
    """
    texts = {each.value for each in gift.call.slots if is_wording(each)}
    ids = [each for each in call.gifts if each.value == gift.value and last_stem(each.name) == last_stem(gift.name)]
    if (gift.value.isdigit() and len(gift.value) >= _SHORTEST_RARE_NUMBER) or any(
        gift.call.topic in each.kinds[:1] for each in ids
    ):
        return True
    return any(each.value in texts and each.within == one.within for one in ids for each in call.gifts)
