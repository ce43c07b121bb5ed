"""Who sent each call, and by which calls they got their session. A credential is known by how it travels."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from gauntlet.plan.selectors import compile_selector
from gauntlet.scanner.lexicon import LOGGING_IN, SIGNING_UP
from gauntlet.scanner.sources.traffic.calls import RecordedCall, Slot
from gauntlet.scanner.sources.traffic.links import Links
from gauntlet.scanner.sources.traffic.offers import Offer, is_unguessable
from gauntlet.scanner.words import is_against_forgery
from gauntlet.trace.credentials import is_secret_name
from gauntlet.trace.logins import is_a_password_name

_NAMES_A_USER = re.compile(r"(?i)x-(user|auth|session|actor)(-?(id|name|email))?")
_A_SESSION = re.compile(r"(?i)sess|sid$|auth|token|jwt|remember|login|identity")
_NEAR = 50


@dataclass(eq=False)
class RecordedUser:
    # The calls that give them a session, and the call whose headers show how they carry it.
    sign_ins: list[RecordedCall] = field(default_factory=list)
    model: RecordedCall | None = None
    # The headers with a credential that no answer gave.
    static: dict[str, str] = field(default_factory=dict)
    calls: list[RecordedCall] = field(default_factory=list)


class RecordedUsers:
    def __init__(self, calls: list[RecordedCall], links: Links) -> None:
        self._links = links
        self.sender: dict[RecordedCall, RecordedUser] = {}
        # For each call, the headers that carry its credentials.
        self.credentials: dict[RecordedCall, list[str]] = {}
        self.signing_in: set[RecordedCall] = set()
        self._holders: dict[object, RecordedUser] = {}
        self._sent_cookies = {value for call in calls for value in call.cookies.values()}
        self._set_cookies = {value for call in calls for _, value in call.response.cookies_set()}
        for call in calls:
            self._read(call)
        self._find_idle_logins(calls)
        self.has_credentials = bool(self.sender)
        self.all = list(dict.fromkeys(self.sender.values()))
        if not self.sender:
            self._follow_logins(calls)
        for call in calls:
            if sender := self.sender.get(call):
                sender.calls.append(call)

    def _read(self, call: RecordedCall) -> None:
        carried = self.credentials[call] = [slot.name for slot in call.slots if self._is_a_credential(call, slot)]
        sender = self._by_header(call, carried) or self._by_cookie(call)
        given = [
            value
            for name, value in call.response.cookies_set()
            if value in self._sent_cookies and _tells_apart(name, value)
        ]
        if given and not carried:
            sender = self._after_a_cookie(call, sender)
        if sender:
            self.sender[call] = sender
            self._holders |= dict.fromkeys(given, sender)

    def _find_idle_logins(self, calls: list[RecordedCall]) -> None:
        """A test may log in, and then never use the session, or get the very token that it had."""
        lasts = (sender.sign_ins[-1] for sender in self.sender.values() if sender.sign_ins)
        logins = {(call.method, call.path, call.last_name) for call in lasts if not call.only_reads}
        offers = (self._offer_in(call, name) for call in calls for name in self.credentials[call])
        places = {offer.selector for offer in offers if offer and offer.selector and is_secret_name(offer.name)}
        tokens = list(map(compile_selector, places))
        for call in (call for call in calls if call.is_served and call not in self.sender):
            has_a_token = not call.only_reads and any(isinstance(one.or_missing(call.response), str) for one in tokens)
            renews = has_a_token and not self.signing_in.isdisjoint(self._ancestors(call))
            if renews or (call.method, call.path, call.last_name) in logins:
                self._sign_in(call, None)

    def _is_a_credential(self, call: RecordedCall, slot: Slot) -> bool:
        if slot.place[0] != "header" or is_against_forgery(slot.name):
            return False
        if is_secret_name(slot.name) or _NAMES_A_USER.fullmatch(slot.name):
            return True
        offer = self._offer_in(call, slot.name)
        # A login may also give the id of a tenant, which then travels beside the token.
        if offer and offer.about and offer.is_a_key and any(map(is_secret_name, call.headers)):
            return False
        is_from_a_login = offer and offer.selector and not (offer.call.only_reads or self.credentials[offer.call])
        return bool(
            offer and is_from_a_login and is_unguessable(offer.value) and not slot.name.lower().startswith("if-")
        )

    def _offer_in(self, call: RecordedCall, header: str) -> Offer | None:
        return next((link.offers[0] for link in self._links.of[call].get(("header", header), ())), None)

    def _by_header(self, call: RecordedCall, carried: list[str]) -> RecordedUser | None:
        if offer := next(filter(None, (self._offer_in(call, name) for name in carried)), None):
            sender = self._holders.get(offer.call) or self._sign_in(offer.call, None)
            sender.model = sender.model or call
            return sender
        static = {name: call.headers[name] for name in carried}
        return self._holders.setdefault(tuple(sorted(static.items())), RecordedUser(static=static)) if static else None

    def _by_cookie(self, call: RecordedCall) -> RecordedUser | None:
        telling = {name: value for name, value in call.cookies.items() if _tells_apart(name, value)}
        by_session = sorted(telling, key=is_against_forgery)
        if sender := next(filter(None, (self._holders.get(telling[name]) for name in by_session)), None):
            return sender
        older = {name: value for name, value in telling.items() if value not in self._set_cookies}
        if all(map(is_against_forgery, older)):
            return None
        sender = RecordedUser(static={"Cookie": "; ".join(f"{name}={value}" for name, value in older.items())})
        self._holders |= dict.fromkeys(older.values(), sender)
        return sender

    def _after_a_cookie(self, call: RecordedCall, sender: RecordedUser | None) -> RecordedUser:
        """A login on a browser that has had one starts another user, with the pages that were read just before it."""
        is_a_login = call.is_served and not call.only_reads and self._proves_an_identity(call)
        if sender and not is_a_login:
            return sender
        if sender and (sender.static or any(not one.only_reads for one in sender.sign_ins)):
            root = next((self._holders[one] for one in self._ancestors(call) if one in self._holders), None)
            sender = root if root is sender else None
        return self._sign_in(call, sender)

    def _proves_an_identity(self, call: RecordedCall) -> bool:
        has_a_password = any(is_a_password_name(slot.name) for slot in call.slots)
        is_said = LOGGING_IN.search(call.last_name) or SIGNING_UP.search(call.last_name)
        return bool(is_said or (has_a_password and not self._by_cookie(call))) and call.kind is not None

    def _sign_in(self, login: RecordedCall, sender: RecordedUser | None) -> RecordedUser:
        """Notes a call that gave a credential, with the sign-up and the pages that it rests on."""
        steps = sorted({login, *self._ancestors(login)}, key=lambda call: call.number)
        owners = (self._holders[call] for call in steps if call in self._holders and not call.only_reads)
        is_anothers = bool(self.credentials.get(login))
        sender = sender or (None if is_anothers else next(owners, None)) or RecordedUser()
        ours = [] if is_anothers else steps
        if all(call.only_reads for call in sender.sign_ins) or not (sender.model or self._has_acted(sender)):
            sender.sign_ins = sorted({*sender.sign_ins, *ours}, key=lambda call: call.number)
        self.signing_in.update(ours)
        self.sender |= dict.fromkeys(ours, sender)
        self._holders |= dict.fromkeys([login, *ours], sender)
        return sender

    def _has_acted(self, sender: RecordedUser) -> bool:
        latest = itertools.islice(reversed(self.sender.items()), _NEAR)
        return any(one is sender and call not in self.signing_in and not call.only_reads for call, one in latest)

    def _ancestors(self, call: RecordedCall) -> Iterator[RecordedCall]:
        """Gives the calls without a credential whose values it sends, and theirs."""
        waiting, seen = [call], {call}
        while waiting:
            for links in self._links.of[waiting.pop()].values():
                giver = links[0].offers[0].call
                is_free = giver not in self.sender or giver in self.signing_in or giver.only_reads
                if giver not in seen and is_free and not self.credentials.get(giver):
                    seen.add(giver)
                    waiting.append(giver)
                    yield giver

    def _follow_logins(self, calls: list[RecordedCall]) -> None:
        """An export without credentials still has its logins, and the cookies then come again by themselves."""
        sender = None
        for call in calls:
            if call.is_served and not call.only_reads and any(is_a_password_name(slot.name) for slot in call.slots):
                sender = self._sign_in(call, None)
            elif sender:
                self.sender[call] = sender
        self.all = list(dict.fromkeys(self.sender.values()))


def _tells_apart(name: str, value: str) -> bool:
    """A cookie such as a language is the same for many, and counters of visits have names such as _ga."""
    return bool(value.strip('"')) and (bool(_A_SESSION.search(name)) or (is_unguessable(value) and name[:1] != "_"))
