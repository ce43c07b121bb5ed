"""Links each value that a call sends to the earlier call that gave it. Small ids collide, so they go by their kind."""

from collections.abc import Iterator

from gauntlet.scanner.traffic.aliases import aliases_in
from gauntlet.scanner.traffic.calls import Call, Slot
from gauntlet.scanner.traffic.gifts import Gift, Index, found_beside_its_name, is_against_forgery, is_unguessable
from gauntlet.scanner.traffic.hints import (
    WORDING,
    about_of,
    is_about_oneself,
    is_wording,
    makes,
    may_point,
    names_a_new_thing,
)
from gauntlet.scanner.traffic.passwords import is_a_password
from gauntlet.scanner.traffic.people import Person
from gauntlet.scanner.words import (
    IDS,
    KEYS,
    NAMES,
    TEXTS,
    is_a_person,
    last_stem,
    noun,
    stems,
    tails,
    without_key,
)

_READS_TO_FIND_IN, _SHORTEST_PASSWORD = 3, 8


class Flows:
    def __init__(self, calls: list[Call]) -> None:
        self._calls = [each for each in calls if each.is_served]
        self.kinds = {each.topic for each in self._calls}
        self._aliases: dict[str, set[str]] = {}
        self._posted: dict[tuple[Person | None, str | None, str], list[Gift]] = {}

    def link(self) -> None:
        self._find_ids_in_later_reads()
        self._aliases = aliases_in(self._calls, self.kinds)
        index = Index()
        for call in self._calls:
            # The path first, and from the right, since an owner's name is best taken from the thing that follows it.
            for slot in sorted(call.slots, key=lambda each: -int(each.place[1]) if each.is_in_the_path else 1):
                if gifts := self._givers(call, slot, index) or _beside_it(call, slot, index):
                    call.links[slot.place] = gifts
            index.add([*_news(call), *_sent_by(call)])
            if call.method == "POST" and not any(each.name in IDS and not each.within for each in call.gifts):
                collection = "/".join(call.segments).rstrip("/")
                self._posted |= {(call.person, collection, each[0].value): each for each in call.links.values()}

    def _find_ids_in_later_reads(self) -> None:
        for position, call in enumerate(self._calls):
            if call.only_reads or call.acts_as or call.method != "POST" or any(map(_is_its_id, call.gifts)):
                continue
            names = [each for each in call.slots if is_wording(each) and last_stem(each.name) in NAMES][:2]
            reads = [each for each in self._calls[position + 1 : position + 1 + _READS_TO_FIND_IN] if each.only_reads]
            found = (found_beside_its_name(call, read, each.place, each.value) for read in reads for each in names)
            call.gifts += [each for each in [next(filter(None, found), None)] if each]

    def _givers(self, call: Call, slot: Slot, index: Index) -> list[Gift]:
        """All from one call."""
        if type(slot.value) not in (str, int):
            return []
        text, person = str(slot.value), call.person
        own = person.sent.get(text) if person else None
        fits = own and (is_a_password(own.name) == is_a_password(slot.name) or len(text) >= _SHORTEST_PASSWORD)
        if own and fits and slot.place != ("path", 0):
            return [] if own.call is call else [own]
        if is_a_password(slot.name):
            return []
        if is_unguessable(text) or is_against_forgery(slot.name):
            found = [each for each in index.get(text) if not self._is_chosen_again(call, slot, each)]
        elif may_point(call, slot, self.kinds):
            following = call.links.get(("path", int(slot.place[1]) + 1)) if slot.is_in_the_path else None
            found = [each for each in following[0].call.gifts if each.value == text] if following else []
            found = found if about_of(call, slot) in (following[0].kinds if following else ()) else []
            found = found or self._of_its_kind(call, slot, index.get(text)) or self._put_there(call, slot)
        else:
            return []
        ours = [each for each in found if each.call is found[0].call]
        return sorted(
            ours,
            key=lambda each: (each.selector is None, len(each.within), last_stem(each.name) not in stems(slot.name)),
        )

    def _put_there(self, call: Call, slot: Slot) -> list[Gift]:
        """As a product's id is, that was posted to a cart."""
        collection = "/".join(call.segments[: int(slot.place[1])]) if slot.is_in_the_path else None
        return self._posted.get((call.person, collection, str(slot.value)), [])

    def _of_its_kind(self, call: Call, slot: Slot, gifts: list[Gift]) -> list[Gift]:
        about = about_of(call, slot)
        nouns = set(tails(about))
        is_a_user = is_a_person(about) or "email" in stems(about)
        if (
            not slot.is_in_the_path
            and last_stem(slot.name) in WORDING
            and not (is_a_user or without_key(slot.name) in ("", about))
        ):
            return []

        def fits(gift: Gift) -> bool:
            if self._is_chosen_again(call, slot, gift):
                return False
            is_of_a_person = gift.call.person is not None and (gift.call.is_anonymous or is_about_oneself(gift.call))
            if is_a_user and is_of_a_person and not gift.within[1:]:
                return True
            is_its_own = not gift.within and not without_key(gift.name)
            if is_its_own and gift.call.topic in self._aliases.get(about, ()):
                return True
            is_named = not nouns.isdisjoint(tail for each in gift.kinds for tail in tails(each))
            # A code is spent where its kind is not named.
            is_a_code = last_stem(slot.name) == last_stem(gift.name) in KEYS - IDS and not str(slot.value).isdigit()
            return gift.is_a_key and (is_named or is_a_code)

        # Of two that fit, the thing's own maker comes before a call that only mentions it.
        return sorted(
            filter(fits, gifts),
            key=lambda each: (
                each.call.only_reads,
                bool(without_key(each.name)) and not is_a_user,
                each.call.topic not in nouns | self._aliases.get(about, set()),
            ),
        )

    def _is_chosen_again(self, call: Call, slot: Slot, gift: Gift) -> bool:
        """Two creates may well choose one name, or one idempotency key."""
        if slot.is_in_the_path or is_against_forgery(slot.name):
            return False
        is_its_own = without_key(slot.name) in ("", call.topic, noun(slot.name)) and gift.name == slot.name
        return is_its_own and makes(call) and gift.call.topic == call.topic and not call.is_anonymous


def _beside_it(call: Call, slot: Slot, index: Index) -> list[Gift]:
    """A name that was given to something else in the same thing, as to a branch that is then merged."""
    is_its_own = last_stem(slot.name) in TEXTS or noun(slot.name) in NAMES
    if slot.place[0] in ("path", "header") or not isinstance(slot.value, str) or slot.value.isdigit() or is_its_own:
        return []
    ours = call.containers
    made = (each for each in index.get(slot.value) if each.is_a_key and not each.within and makes(each.call))
    return [each for each in made if each.call.topic != call.topic and ours & each.call.containers][:1]


def _is_its_id(gift: Gift) -> bool:
    return last_stem(gift.name) in IDS


def _news(call: Call) -> Iterator[Gift]:
    """Its gifts, without those that only repeat what it was given."""
    given = {each[0].value: each[0] for each in call.links.values()}
    sent = {str(each.value) for each in call.slots if each.is_in_the_path}
    for gift in call.gifts:
        earlier = given.get(gift.value)
        if is_unguessable(gift.value) or is_against_forgery(gift.name):
            is_news = earlier is None or is_against_forgery(gift.name)
        elif call.only_reads:
            is_news = (
                not earlier
                and gift.value not in sent
                and not (call.links and not gift.within and not without_key(gift.name))
            )
        else:
            is_the_same = earlier is not None and not set(earlier.kinds).isdisjoint(gift.kinds[:1])
            is_news = not is_the_same and (makes(call) or bool(not earlier and (gift.within or without_key(gift.name))))
        if is_news:
            yield gift


def _sent_by(call: Call) -> Iterator[Gift]:
    """What a create made up may name its thing."""
    for slot in call.slots if makes(call) or (call.is_anonymous and call.person) else ():
        if slot.place in call.links or slot.place[0] == "header" or type(slot.value) not in (str, int):
            continue
        if slot.is_in_the_path and slot.place == _last_segment(call) and names_a_new_thing(call, slot):
            call.chosen = slot.place
            yield Gift(call, slot.value, "key", None, (about_of(call, slot),), slot.place)
        elif last_stem(slot.name) in KEYS | NAMES | {"email"} and without_key(slot.name) in (
            "",
            call.topic,
            noun(slot.name),
        ):
            yield Gift(call, str(slot.value), slot.name, None, place=slot.place)


def _last_segment(call: Call) -> tuple[str, int]:
    return "path", len(call.path.rstrip("/").split("/")) - 2
