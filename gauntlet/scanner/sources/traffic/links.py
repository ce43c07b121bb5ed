"""Finds the earlier call from which each value of a request came.

A value that nobody could guess has one origin. Small numbers and plain words collide, so their offers are ranked: by
the rows that the calls changed, then by names. The others stay as further options, and replay decides.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gauntlet.scanner.differences import fields_of
from gauntlet.scanner.envelopes import unwrapped
from gauntlet.scanner.lexicon import IDS, KEYS, NAMES, QUANTITIES
from gauntlet.scanner.sources.traffic.calls import ID_LIKE, Place, RecordedCall, Slot
from gauntlet.scanner.sources.traffic.offers import URL, Offer, is_unguessable, offers_of
from gauntlet.scanner.words import is_a_version, is_against_forgery, last_stem, noun, stems, tails, without_key
from gauntlet.trace.credentials import is_secret_name
from gauntlet.trace.forms import EMAIL
from gauntlet.trace.logins import is_a_password_name
from gauntlet.trace.rows import Table

_PIECE = re.compile(r"[\w.~+=-]+")
_FINER_PIECE = re.compile(r"[A-Za-z0-9]+")
_MOST_REMEMBERED, _MOST_NAMES, _MOST_OPTIONS, _LONGEST = 40, 30, 3, 4096
_BY_ROWS, _BY_NAME, _BY_MAKING = 8, 4, 2


@dataclass(frozen=True, slots=True)
class Link:
    """A part of a slot's text, and the offers that it may be, the likeliest first."""

    start: int
    end: int
    offers: list[Offer]
    # Whether it could not well be anything else.
    is_sure: bool


class Links:
    def __init__(self, calls: list[RecordedCall], tables: Mapping[str, Table]) -> None:
        self._tables = tables
        texts = {str(slot.value) for call in calls for slot in call.slots if _is_text(slot)}
        self._wanted = {piece for text in texts for piece in _pieces_of(text)}
        self._addressed = {
            str(slot.value) for call in calls for slot in call.slots if slot.place[0] in ("path", "header")
        }
        # For each field and text, the routes that are sent it with no credential.
        self._sent_openly: dict[tuple[str, str], set[str]] = defaultdict(set)
        for call in (call for call in calls if not (call.only_reads or any(map(is_secret_name, call.headers)))):
            for slot in call.slots:
                self._sent_openly[slot.name, str(slot.value)].add(call.last_name)
        # By value, the latest offers first.
        self._offers: dict[str, list[Offer]] = {}
        self._names: dict[str, Offer] = {}
        # For the word before an id in a path, the topics whose ids an answer has shown to belong there.
        self._aliases: dict[str, set[str]] = defaultdict(set)
        # The texts that the client has sent of its own accord, and that name nothing new.
        self._constants: set[str] = set()
        # By a path and a value, the link of that value in the last write to that path.
        self._added: dict[tuple[tuple[str, ...], str], Link] = {}
        self.of: dict[RecordedCall, dict[Place, list[Link]]] = {}
        self.made_up: dict[RecordedCall, dict[Place, Offer]] = {}
        for call in calls:
            self._read(call)

    def _read(self, call: RecordedCall) -> None:
        links = self.of[call] = {}
        # What nobody could guess goes first, and then tells which call the small values are likely to be from.
        for slot in sorted(call.slots, key=lambda slot: not is_unguessable(slot.value)):
            if _is_text(slot) and (found := list(self._links_in(call, slot))):
                links[slot.place] = found
                if call.is_served and not (call.only_reads or slot.is_in_the_path) and any(call.segments):
                    self._added[tuple(filter(None, call.segments)), str(slot.value)] = found[0]
        made_up = self.made_up[call] = {}
        for slot in call.slots if call.is_served and not call.only_reads else ():
            if slot.place not in links and self._names_something_new(call, slot):
                same = (offer for offer in made_up.values() if offer.value == slot.value)
                made_up[slot.place] = next(same, Offer(call, slot.value, slot.name or "key", None, slot.place))
            elif slot.place not in links and isinstance(slot.value, str) and not is_unguessable(slot.value):
                self._constants.update([] if slot.is_in_the_path or slot.value.isdigit() else [slot.value])
        news = list(dict.fromkeys(made_up.values()))
        for offer in (offer for offer in news if last_stem(offer.name) in NAMES):
            self._names.pop(offer.value, None)
            self._names[offer.value] = offer
        while len(self._names) > _MOST_NAMES:
            del self._names[next(iter(self._names))]
        for offer in reversed([*news, *offers_of(call, self._wanted, self._names)]):
            self._remember(offer)

    def _remember(self, offer: Offer) -> None:
        known = self._offers.setdefault(str(offer.value), [])
        is_an_echo = any(str(offer.value) == str(slot.value) and offer.name == slot.name for slot in offer.call.slots)
        is_an_echo |= any(
            str(offer.value) == slot.value and last_stem(self._word_for(offer.call, slot)) in offer.nouns
            for slot in offer.call.slots
            if slot.is_in_the_path and slot.place in self.of[offer.call]
        )
        is_known = known and is_unguessable(offer.value) and not _is_incidental(offer.name)
        if offer.selector is None or not (is_known or (is_an_echo and known)):
            known.insert(0, offer)
            # A list that is read again and again must not push out the call that made the resource.
            if len(known) > _MOST_REMEMBERED:
                known.remove(next((old for old in reversed(known) if old.call.only_reads), known[-1]))
        elif is_known and known[0].call is offer.call and known[0].selector is not None:
            known[0] = offer

    def _names_something_new(self, call: RecordedCall, slot: Slot) -> bool:
        if not isinstance(text := slot.value, str) or not text or len(text) > _LONGEST or slot.place[0] == "text":
            return False
        if slot.is_in_the_path:
            return call.response.status == 201 and call.method == "PUT" and call.path.rstrip("/").endswith(text)
        if slot.place[0] == "header":
            return bool(re.search(r"(?i)idempoten|request.?id|dedup", slot.name))
        if is_a_password_name(slot.name) or is_secret_name(slot.name) or is_against_forgery(slot.name):
            return False
        is_its_own = without_key(slot.name).removesuffix("name").rstrip("_") in ("", "user", "new", call.topic)
        is_a_name = last_stem(slot.name) in NAMES and (is_its_own or last_stem(slot.name) not in KEYS)
        is_a_key = (
            is_unguessable(text)
            and not URL.fullmatch(text)
            and not text.isalpha()
            and (is_its_own or last_stem(slot.name) not in IDS)
        )
        # What a sign-up and a login both send names the account, in any language.
        is_a_name |= call.response.status == 201 and not call.cookies and len(self._sent_openly[slot.name, text]) > 1
        return is_a_name or is_a_key or bool(EMAIL.fullmatch(text)) or (text in self._addressed and is_its_own)

    def _links_in(self, call: RecordedCall, slot: Slot) -> Iterator[Link]:
        text = str(slot.value)
        if is_a_password_name(slot.name) or slot.name.lower() in ("origin", "referer", "accept"):
            return
        if slot.place[0] == "header" and is_secret_name(slot.name):
            token = text.rpartition(" ")[2]
            if offers := [offer for offer in self._offers.get(token, ()) if offer.selector]:
                yield Link(len(text) - len(token), len(text), offers[:1], True)
                return
        if link := self._link(call, slot, text, self._word_for(call, slot)):
            yield Link(0, len(text), *link)
        elif slot.place[0] not in ("path", "text") and URL.fullmatch(text):
            parts = list(re.finditer(r"[^/?&=]+", text))
            for before, part in itertools.pairwise(parts):
                if ID_LIKE.fullmatch(part[0]) and (
                    link := self._link(call, slot._replace(place=("path",)), part[0], before[0])
                ):
                    yield Link(*part.span(), *link)
        else:
            yield from self._unguessable_parts(text, _PIECE, 0)

    def _unguessable_parts(self, text: str, pattern: re.Pattern[str], start: int) -> Iterator[Link]:
        for part in pattern.finditer(text):
            if (offers := self._offers.get(part[0])) and is_unguessable(part[0]) and (start or part[0] != text):
                yield Link(start + part.start(), start + part.end(), offers[:1], True)
            elif pattern is _PIECE and not _FINER_PIECE.fullmatch(part[0]):
                yield from self._unguessable_parts(part[0], _FINER_PIECE, start + part.start())

    def _word_for(self, call: RecordedCall, slot: Slot) -> str:
        """Gives the word that says what a slot takes."""
        if not slot.is_in_the_path:
            name = re.sub(r"(?i)^x-", "", slot.name)
            return (without_key(name) if last_stem(name) not in NAMES - KEYS else name) or call.topic
        before = (word for word in reversed(call.segments[: int(slot.place[1])]) if not ID_LIKE.fullmatch(word))
        return next(before, "")

    def _link(self, call: RecordedCall, slot: Slot, text: str, word: str) -> tuple[list[Offer], bool] | None:
        offers = self._offers.get(text, []) if slot.is_in_the_path or text not in self._constants else []
        if not offers or any(self._is_chosen_again(call, slot, offer) for offer in offers):
            return None
        if is_unguessable(text) or is_against_forgery(slot.name):
            return offers[:1], True
        if is_a_version(slot.name) or slot.name.lower().startswith("if-"):
            versions = [offer for offer in offers if is_a_version(offer.name) or offer.name.lower() == "etag"]
            return (versions[:1], True) if versions else None
        tables = self._tables_named(call, slot)
        # A write may only read what it names, and store the same number for another reason.
        tables |= {name for name in self._tables if tables and noun(word) in tails(name)}
        scores = {offer: self._score(call, slot, word, offer, tables) for offer in offers if offer.is_a_key}
        ranked = sorted((offer for offer in scores if scores[offer] >= 0), key=lambda offer: -scores[offer])
        # What was added to a collection by its id may be addressed there by the same id, as a member is.
        collection = tuple(filter(None, call.segments[: int(slot.place[1])])) if slot.is_in_the_path else ()
        if (added := self._added.get((collection, text))) and max(scores.values(), default=0) < _BY_NAME:
            return added.offers, added.is_sure
        if not ranked:
            return None
        if scores[ranked[0]] >= _BY_NAME:
            rivals = [offer for offer in ranked[1:] if scores[offer] >= _BY_NAME and not offer.call.only_reads]
            return [ranked[0], *_of_other_kinds(rivals, ranked[0])][:_MOST_OPTIONS], True
        if (
            slot.is_in_the_path
            or not _may_be_an_id(slot)
            or (call.rows and not tables and _is_stored_plainly(call, slot, self._tables))
        ):
            return None
        return [ranked[0], *_of_other_kinds(ranked[1:], ranked[0])][:_MOST_OPTIONS], False

    def _score(self, call: RecordedCall, slot: Slot, word: str, offer: Offer, tables: set[str]) -> float:
        giver, nouns = offer.call, offer.nouns
        is_named = bool(nouns & set(stems(word))) or (not offer.about and giver.topic in self._aliases.get(word, ()))
        is_named |= (
            not slot.is_in_the_path
            and noun(offer.name) == noun(slot.name)
            and bool(offer.about or offer.selector is None)
        )
        is_a_number = str(offer.value).isdigit()
        if not is_a_number and last_stem(slot.name) in NAMES - KEYS - {"username", "login"} and not slot.is_in_the_path:
            is_named = offer.selector is None and noun(offer.name) == noun(slot.name) and call.response.status != 201
        elif not (is_a_number or offer.is_part_of_a_url):
            # A word that the client made up, or that a write gave as a key, is hardly a part of the route too.
            is_named |= not giver.only_reads and offer.name != "name" and last_stem(offer.name) in KEYS | {"username"}
        if not (is_named or offer.about) and slot.is_in_the_path and _shows_the_same(call, offer):
            is_named = True
            self._aliases[word].add(giver.topic)
        # The call's own answer may say what it is, as `user_id` does of the last part of /members/7.
        answered = unwrapped(call.response.body) if slot.is_in_the_path and offer.about else None
        is_named |= isinstance(answered, dict) and answered.get(offer.name) == offer.value != answered.get("id")
        made = _inserted(giver, offer.value)
        by_rows = 0 if not (tables and made) else _BY_ROWS if tables & made else -_BY_ROWS
        is_repeated = any(str(slot.value) == str(offer.value) for slot in giver.slots if slot.is_in_the_path)
        is_its_maker = not giver.only_reads and not offer.about and (giver.response.status == 201 or not is_repeated)
        is_related = any(one.offers[0].call is giver for links in self.of[call].values() for one in links)
        return (
            by_rows
            + _BY_NAME * is_named
            + _BY_MAKING * (is_its_maker or offer.beside is not None) * (0.5 if offer.within and not is_named else 0.9)
            + 0.3 * (last_stem(word) in nouns)
            + 0.5 * (is_related and is_named)
            + 0.2 * (last_stem(offer.name) in IDS and not offer.is_listed)
            - 2 * bool(offer.about and not is_named and "user" not in nouns)
        )

    def _tables_named(self, call: RecordedCall, slot: Slot) -> set[str]:
        """Gives the tables in which the value is the key of a row that the call changed or referred to."""
        found, exact, text = set[str](), set[str](), str(slot.value)
        for change in call.rows or ():
            if change.before is not None and text in map(str, change.key.values()):
                found.add(change.table)
            row = (change.before or {}) | (change.after or {})
            for column, table in self._tables[change.table].references.items() if change.table in self._tables else ():
                if str(row.get(column)) == text:
                    (exact if without_key(column) == without_key(slot.name) != "" else found).add(table)
        # A quantity may equal some key by chance.
        is_an_id = slot.is_in_the_path or last_stem(slot.name) in IDS
        return exact or (found if is_an_id else set())

    def _is_chosen_again(self, call: RecordedCall, slot: Slot, offer: Offer) -> bool:
        """Two creates may well choose one name, as they do once a suite has emptied its tables."""
        giver = offer.call
        is_alike = (giver.method, giver.topic, giver.last_name) == (call.method, call.topic, call.last_name)
        is_a_name = slot.place[0] not in ("path", "header") and offer.name == slot.name and offer.selector is None
        is_its_own = call.response.status == 201 and slot.name in ("name", "title")
        return is_a_name and (is_alike or is_its_own) and call.is_served and not call.only_reads


def _is_text(slot: Slot) -> bool:
    return type(slot.value) in (str, int) and 0 < len(str(slot.value)) <= _LONGEST


def _pieces_of(text: str) -> list[str]:
    return [text] if text.isalnum() else [text, *_PIECE.findall(text), *_FINER_PIECE.findall(text)]


def _is_incidental(name: str) -> bool:
    """Such a value is taken from the latest answer that has it, and any other from the first."""
    return is_against_forgery(name) or name.lower() == "etag"


def _may_be_an_id(slot: Slot) -> bool:
    return str(slot.value).isdigit() and (QUANTITIES.isdisjoint(stems(slot.name)) or last_stem(slot.name) in IDS)


def _is_stored_plainly(call: RecordedCall, slot: Slot, tables: Mapping[str, Table]) -> bool:
    """Tells whether the call wrote the value to a column of that name, in a table whose references are declared."""
    return any(
        noun(column) == noun(slot.name) and last_stem(column) not in IDS and bool(tables[change.table].references)
        for change in call.rows or ()
        for column in (change.after or {})
        if change.table in tables
    )


def _inserted(call: RecordedCall, value: Any) -> set[str]:
    inserts = (change for change in call.rows or () if change.before is None)
    return {change.table for change in inserts if list(map(str, change.key.values())) == [str(value)]}


def _shows_the_same(call: RecordedCall, offer: Offer) -> bool:
    """Tells whether the call's answer repeats a text from the object that had the id."""
    theirs = {value for value in (offer.row or {}).values() if isinstance(value, str) and len(value) > 3}
    ours = (
        value
        for path, value in fields_of(call.response.body).items()
        if last_stem(path) in NAMES or is_unguessable(value)
    )
    return any(isinstance(value, str) and value in theirs for value in ours)


def _of_other_kinds(offers: list[Offer], first: Offer) -> list[Offer]:
    by_kind = {(offer.call.topic, offer.name): offer for offer in reversed(offers)}
    by_kind.pop((first.call.topic, first.name), None)
    return [offer for offer in offers if offer in by_kind.values()]
