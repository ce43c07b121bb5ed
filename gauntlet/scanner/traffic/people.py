"""Who sent each call. Each credential is a person, and a recorded sign-up or login shows how they got it."""

import base64
import contextlib
import re
from dataclasses import dataclass, field

from gauntlet.scanner.traffic.calls import Call, Slot
from gauntlet.scanner.traffic.gifts import Gift, is_against_forgery, is_unguessable
from gauntlet.scanner.traffic.passwords import IDENTITIES, is_a_password, is_an_identity, mark_fields
from gauntlet.scanner.words import last_stem, noun, vocabulary
from gauntlet.trace.credentials import JWT, is_secret_name
from gauntlet.trace.forms import EMAIL

_SIGNING_UP = re.compile(r"(?i)regist|sign.?up|join|enrol")
_LOGGING_IN = re.compile(r"(?i)log.?in|sign.?in|token|session|auth")
_A_SESSION = re.compile(r"(?i)sess|sid$|auth|token|jwt|remember|login|identity")
_WITH_A_SCHEME = re.compile(r"([A-Za-z-]+ +)?(.+)")
_MAYBE_TOKENS, _SHORTEST_TOKEN = ("access", "refresh", "key", "session"), 6
_ROLES = vocabulary("role type kind plan tier admin staff seller")


@dataclass(eq=False)
class Person:
    sign_up: Call | None = None
    login: Call | None = None
    # The header that carries their credential, the text before that, and where it came from: None for Basic.
    header: tuple[str, str, Gift | None] | None = None
    # A credential that the recording did not give out.
    static: dict[str, str] = field(default_factory=dict)
    # Calls between the two that prove something, such as an address.
    proofs: list[Call] = field(default_factory=list)
    # By value, the name and the password that they sent first.
    sent: dict[str, Gift] = field(default_factory=dict)
    has_used_a_credential: bool = False

    @property
    def steps(self) -> list[Call]:
        """The calls that give them a session."""
        giver = self.header[2].call if self.header and self.header[2] else None
        calls = [self.sign_up, *self.proofs, None if giver and giver is self.sign_up else self.login, giver]
        return [] if self.static else sorted(set(filter(None, calls)), key=lambda each: each.number)

    @property
    def role(self) -> object:
        """The same for two who would get the same rights by signing up again."""
        if self.sign_up is None or self.static:
            return self
        chosen = (each for each in self.sign_up.slots if last_stem(each.name) in _ROLES)
        return self.sign_up.operation, *((each.name, str(each.value)) for each in chosen)


class People:
    def __init__(self) -> None:
        self._holders: dict[str, Person] = {}
        self._tokens: dict[str, Gift] = {}
        self._named: dict[str, Person] = {}
        self._latest: Person | None = None
        self.secrets: set[str] = set()
        self.has_credentials = False

    def read(self, calls: list[Call]) -> None:
        """Sets each call's person, and takes the credentials out of its headers."""
        self.has_credentials = any(each.cookies or any(map(_is_a_credential, each.headers)) for each in calls)
        mark_fields(_logins_among(calls), calls)
        for call in calls:
            carried = {name: call.headers.pop(name) for name in list(call.headers) if _is_a_credential(name)}
            call.person = self._by_header(carried, call) or self._by_cookie(call)
            call.is_anonymous = call.person is None
            if call.is_served and not call.only_reads:
                self._notice_a_login(call)
            self._notice_tokens(call)
            if not self.has_credentials and call.person is None:
                self._guess(call)
        if not any(call.person for call in calls):
            self._by_any_cookie(calls)

    def _by_any_cookie(self, calls: list[Call]) -> None:
        """Takes a cookie of any name for the credential, if it is random and no answer set it."""
        for call in calls:
            # Counters of visits have names such as _ga.
            older = (value for name, value in call.cookies.items() if name[:1] != "_" and not is_against_forgery(name))
            if keys := [value for value in older if is_unguessable(value) and value not in self._tokens]:
                self.secrets.update(keys)
                cookie = "; ".join(f"{name}={value}" for name, value in call.cookies.items() if value in keys)
                call.person = self._holders.setdefault(cookie, Person(static={"Cookie": cookie}))
                call.is_anonymous = False

    def _guess(self, call: Call) -> None:
        """An export without credentials still has its logins, and the cookies come again by themselves."""
        if person := self._latest:
            call.person, call.is_anonymous = person, False
            gifts = [each for step in person.steps[-1:] for each in step.gifts if _is_a_token(each)]
            if token := next((each for each in gifts if "refresh" not in each.name.lower()), None):
                person.header = person.header or ("Authorization", "Bearer ", token)

    def _by_header(self, carried: dict[str, str], call: Call) -> Person | None:
        parts = {name: found for name, value in carried.items() if (found := _WITH_A_SCHEME.fullmatch(value.strip()))}
        self.secrets.update(each[2] for name, each in parts.items() if name.lower() != "x-user")
        for name, found in parts.items():
            scheme, token = found[1] or "", found[2]
            gift = self._tokens.get(token)
            person = self._holders.get(token) or (self._by_basic(token) if scheme.lower() == "basic " else None)
            if gift and not person and not gift.call.only_reads:
                person = gift.call.person = self._holders[token] = Person(sign_up=gift.call)
            if person and not (person.static and len(parts) > 1):
                if not person.has_used_a_credential and call.is_served:
                    person.header, person.has_used_a_credential = (name, scheme, gift), True
                # A key of the application's, beside the user's own.
                call.headers |= {other: value for other, value in carried.items() if other != name}
                return person
        key = "\0".join(sorted(carried.values()))
        return self._holders.setdefault(key, Person(static=carried)) if parts else None

    def _by_basic(self, encoded: str) -> Person | None:
        with contextlib.suppress(ValueError):
            name, _, password = base64.b64decode(encoded).decode().partition(":")
            self.secrets.add(password)
            if (person := self._named.get(name)) and person.sign_up:
                return person
        return None

    def _by_cookie(self, call: Call) -> Person | None:
        cookies = {name: value for name, value in call.cookies.items() if not is_against_forgery(name)}
        if person := next(filter(None, map(self._holders.get, cookies.values())), None):
            person.has_used_a_credential = True
            return person
        older = {
            name: value for name, value in cookies.items() if _A_SESSION.search(name) and value not in self._tokens
        }
        if not older:
            return None
        self.secrets.update(older.values())
        older |= {name: value for name, value in call.cookies.items() if is_against_forgery(name)}
        person = Person(static={"Cookie": "; ".join(f"{name}={value}" for name, value in older.items())})
        self._holders |= {value: person for name, value in older.items() if name in cookies}
        return person

    def _notice_a_login(self, call: Call) -> None:
        """Or a sign-up."""
        passwords = [each for each in call.slots if is_a_password(each.name) and each.place[0] != "header"]
        self.secrets.update(str(each.value) for each in passwords)
        names = [each for each in call.slots if is_an_identity(each.name) and isinstance(each.value, str)]
        names.sort(key=lambda each: IDENTITIES.index(noun(each.name)) if noun(each.name) in IDENTITIES else 0)
        said = call.graphql.fields if call.graphql else call.path
        signs_up = bool(_SIGNING_UP.search(said))
        logs_in = not signs_up and bool(_LOGGING_IN.search(call.last_name))
        is_shown_again = call.kind == "form" and call.answers_with_a_page and call.response.status < 300
        if not (passwords and names) or is_shown_again or not (signs_up or logs_in or call.is_anonymous):
            return
        known = None if signs_up else self._named.get(names[0].value)
        person = known or (Person(login=call) if logs_in else Person(sign_up=call))
        if known and not (known.has_used_a_credential and known.login):
            known.login = call
        if not known:
            person.sent = {str(each.value): _sent(call, each) for each in (*names[::-1], *passwords[::-1])}
            self._named |= {each.value: person for each in names if noun(each.name) != "name" or each is names[0]}
        # A site may keep the session that the visitor had before.
        kept = (
            value for name, value in call.cookies.items() if _A_SESSION.search(name) and not is_against_forgery(name)
        )
        self._holders |= dict.fromkeys(kept, person)
        call.person, call.is_anonymous, self._latest = person, True, person

    def _notice_tokens(self, call: Call) -> None:
        if call.person is None:
            spent = (self._holders.get(str(each.value)) for each in call.slots if not each.is_in_the_path)
            call.person = next(filter(None, spent), None)
            if call.person and call.is_served and not (call.person.login or call.person.has_used_a_credential):
                call.person.proofs = [*call.person.proofs[:2], call]
        for gift in (each for each in call.gifts if _is_a_token(each) or str(each.selector).startswith("cookie:")):
            self._tokens[gift.value] = gift
            if call.person and not is_against_forgery(gift.name) and _is_a_session(gift):
                self._holders[gift.value] = call.person
                self.secrets.add(gift.value)


def _logins_among(calls: list[Call]) -> list[Call]:
    """Finds the writes that gave out a credential which was then used, and had none themselves."""
    tokens = {value.split()[-1] for call in calls for value in _credentials_of(call)}
    cookies = {value for call in calls for value in call.cookies.values()}
    logins = []
    for call in calls:
        if call.only_reads or not call.is_served or _credentials_of(call):
            continue
        gifts = [gift for gift in call.gifts if not is_against_forgery(gift.name)]
        gave_a_token = any(gift.value in tokens and len(gift.value) >= _SHORTEST_TOKEN for gift in gifts)
        gave_a_cookie = any(gift.value in cookies and _is_a_session(gift) for gift in gifts)
        # Some sites give a new cookie with every answer, and some give one to a guest.
        is_said = _SIGNING_UP.search(call.last_name) or _LOGGING_IN.search(call.last_name)
        has_an_address = any(EMAIL.fullmatch(str(slot.value)) for slot in call.slots)
        if gave_a_token or (gave_a_cookie and (is_said or (has_an_address and not call.cookies))):
            logins.append(call)
    return logins


def _credentials_of(call: Call) -> list[str]:
    return [value for name, value in call.headers.items() if _is_a_credential(name) and value.strip()]


def _sent(call: Call, slot: Slot) -> Gift:
    return Gift(call, str(slot.value), slot.name, None, place=slot.place)


def _is_a_credential(header: str) -> bool:
    is_named = is_secret_name(header) or header.lower() in ("x-user", "x-auth", "x-session")
    return is_named and header.lower() != "cookie" and not is_against_forgery(header)


def _is_a_token(gift: Gift) -> bool:
    if str(gift.selector).startswith("cookie:"):
        return False
    is_named = is_secret_name(gift.name) and len(gift.value) >= _SHORTEST_TOKEN
    return (
        is_named or bool(JWT.match(gift.value)) or (gift.name.lower() in _MAYBE_TOKENS and is_unguessable(gift.value))
    )


def _is_a_session(gift: Gift) -> bool:
    """A cookie such as a language is the same for many."""
    return (
        _is_a_token(gift)
        or bool(_A_SESSION.search(gift.name))
        or (str(gift.selector).startswith("cookie:") and is_unguessable(gift.value))
    )
