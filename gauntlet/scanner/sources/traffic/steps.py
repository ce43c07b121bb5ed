"""Writes recorded calls as the steps of a walkthrough."""

import itertools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from gauntlet.engine.runner import ANONYMOUS, Headers
from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.selectors import MISSING
from gauntlet.plan.steps import Written
from gauntlet.scanner.envelopes import Envelopes
from gauntlet.scanner.given import Given
from gauntlet.scanner.lexicon import CREDENTIALS, IDS, LOGGING_IN, NAMES, ROLES, SIGNING_UP
from gauntlet.scanner.markers import PASSWORD, literal
from gauntlet.scanner.sources.traffic import fresh
from gauntlet.scanner.sources.traffic.calls import Place, RecordedCall, Slot, Upload
from gauntlet.scanner.sources.traffic.links import Link, Links
from gauntlet.scanner.sources.traffic.offers import BESIDE, Offer
from gauntlet.scanner.sources.traffic.operations import Namer, Operations
from gauntlet.scanner.sources.traffic.secrets import RecordedSecrets
from gauntlet.scanner.sources.traffic.users import RecordedUser, RecordedUsers
from gauntlet.scanner.success import KnownAnswer
from gauntlet.scanner.walkthrough import Actor, OpenValue, Step, Walkthrough
from gauntlet.scanner.words import is_a_version, is_against_forgery, last_stem, noun, stems, words
from gauntlet.trace.credentials import is_secret_name
from gauntlet.trace.forms import EMAIL
from gauntlet.trace.logins import is_a_password_name
from gauntlet.trace.model import Exchange

_USUAL_NAMES = ("alice", "bob", "carol", "dave")
_OWN_ORIGIN = re.compile(r"^https?://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?(?=/|$)")
_PAUSE: Written = {"wait_ms": 300}


class Writer:
    def __init__(
        self,
        calls: list[RecordedCall],
        links: Links,
        namer: Namer,
        given: Given,
        stand_ins: Sequence[str],
        taken: Headers,
    ) -> None:
        """`stand_ins` are the given users who replace those that the recording did not sign up."""
        self._calls, self._links, self._given = calls, links, given
        self._users, self._secrets, self._envelopes = RecordedUsers(calls, links), RecordedSecrets(calls), Envelopes()
        operations = Operations(links, namer)
        self._operations = {call: operations.of(call) for call in calls}
        # The pages to which forms lead, and that name no resource.
        ends = {urlsplit("".join(call.response.header_values("location"))).path for call in calls if call.is_a_form}
        self._plain_pages = dict.fromkeys(
            call.path
            for call in calls
            if call.only_reads and call.path in ends and "{" not in self._operations[call][0]
        )
        self._variables: dict[Offer, str] = {}
        self._counts, self._numbers = Counter[str](), itertools.count()
        self._extract: dict[RecordedCall, dict[str, str]] = {call: {} for call in calls}
        self._recorded: dict[str, Any] = {}
        self._incidental: set[str] = set()
        self._guessed: set[str] = set()
        self._passwords = self._find_passwords()
        self._sent_passwords: dict[tuple[RecordedUser | None, str], str] = {}
        self._names, self._replaced = self._name_the_users(list(stand_ins), taken)
        self._with_cookies = {self._users.sender.get(call) for call in calls if call.cookies}
        self._sets_cookies = self._users.has_credentials and any(call.response.cookies_set() for call in calls)

    @property
    def headers(self) -> dict[str, dict[str, str]]:
        """Gives the recorded credentials that are sent again, by user."""
        return {
            name: sender.static if sender else {}
            for sender, name in self._names.items()
            if sender not in self._replaced
        }

    def walkthrough(self, name: str, seeded_at: tuple[int, ...]) -> Walkthrough:
        dropped = {call for sender in self._replaced if sender for call in sender.sign_ins}
        steps = {call: self._step(call) for call in self._calls if call not in dropped}
        self._take_the_same_from_each_sign_in({call: step for call, step in steps.items() if step.signs_in})
        steps = {call: self._finished(call, step) for call, step in steps.items()}
        users = {name: self._user(name, sender, steps) for sender, name in self._names.items()}
        users.setdefault(ANONYMOUS, Actor(ANONYMOUS))
        return Walkthrough(
            name,
            list(steps.values()),
            users,
            self._incidental,
            frozenset(self._guessed),
            self._recorded,
            self._secrets.values,
            seeded_at=seeded_at,
        )

    def _take_the_same_from_each_sign_in(self, steps: Mapping[RecordedCall, Step]) -> None:
        """One user's step may be sent by another, who then needs their own id although they never sent it."""
        wanted: dict[str, dict[str, str]] = {step.operation: {} for step in steps.values()}
        for call, step in steps.items():
            wanted[step.operation] |= {selector: name for name, selector in self._extract[call].items()}
        for call, step in steps.items():
            lacking = {
                name: one for one, name in wanted[step.operation].items() if one not in self._extract[call].values()
            }
            for model, value in replace(step, extract=lacking).values_from(call.response).items():
                name = self._new_name(model)
                self._extract[call][name], self._recorded[name] = lacking[model], value
                self._incidental.update([name] if model in self._incidental else [])

    def _name_the_users(
        self, stand_ins: list[str], taken: Headers
    ) -> tuple[dict[RecordedUser | None, str], set[RecordedUser | None]]:
        senders: list[RecordedUser | None] = [
            *sorted(self._users.all, key=lambda one: -sum(not call.only_reads for call in one.calls))
        ]
        free = (
            name
            for name in itertools.chain(_USUAL_NAMES, (f"user{n}" for n in itertools.count(5)))
            if name not in taken
        )
        older = [sender for sender in senders or [None] if sender is None or sender.static or self._is_older(sender)]
        names: dict[RecordedUser | None, str] = {
            sender: name for sender in older for name in taken if sender and _is_among(sender.static, taken[name])
        }
        unnamed, spare = (
            [one for one in older if one not in names],
            [one for one in stand_ins if one not in names.values()],
        )
        names |= zip(unnamed, spare, strict=False)
        replaced = set(names)
        names |= {sender: next(free) for sender in senders or [None] if sender not in names}
        return names, replaced

    def _is_older(self, sender: RecordedUser) -> bool:
        """Tells whether they seem to log in to an account that the recording did not make. Replay decides."""
        writes = [call for call in sender.sign_ins if not call.only_reads and call.kind]
        first = writes[0] if writes else None
        if first is None or first.response.status == 201 or SIGNING_UP.search(first.last_name):
            return False
        is_linked = any(link.offers[0].selector is None for links in self._links.of[first].values() for link in links)
        return not is_linked and (len(writes) == 1 or bool(LOGGING_IN.search(first.last_name)))

    def _find_passwords(self) -> dict[Any, int]:
        """Numbers them. One under another name is the last text of a login that no answer shows."""
        found = [slot.value for call in self._calls for slot in call.slots if is_a_password_name(slot.name)]
        for call in sorted(self._users.signing_in, key=lambda call: call.number):
            texts = [
                slot for slot in call.slots if slot.place[0] not in ("path", "header") and isinstance(slot.value, str)
            ]
            texts = [slot for slot in texts if not is_against_forgery(slot.name) and len(slot.value) > 3]
            if call.only_reads or len(texts) < 2 or any(slot.value in found for slot in texts[1:]):
                continue
            hidden = (
                slot for slot in texts[1:] if slot.value not in call.response.text and last_stem(slot.name) not in NAMES
            )
            found += [slot.value for slot in hidden if not EMAIL.fullmatch(slot.value) and slot.value[0] != "/"][-1:]
        return {value: number for number, value in enumerate(dict.fromkeys(found)) if isinstance(value, str) and value}

    def _step(self, call: RecordedCall) -> Step:
        operation, older = self._operations[call]
        sender, lets = self._users.sender.get(call), dict[str, OpenValue]()
        # The config has the credentials that no step gives.
        configured = self._users.credentials[call] if sender and (sender.static or sender in self._replaced) else []
        slots = (slot for slot in call.slots if not (slot.place[0] == "header" and slot.name in configured))
        request = call.filled_with({slot.place: self._template(call, slot, lets, older) for slot in slots})
        user = self._names.get(sender, ANONYMOUS)
        headers = {name: value for name, value in request.pop("headers", {}).items() if name not in configured}
        if self._sets_cookies and sender not in self._with_cookies and sender not in self._replaced:
            headers["Cookie"] = None
        headers |= {"X-User": None} if user == ANONYMOUS else {}
        is_a_refusal = not call.is_served or self._is_refused_in_an_envelope(call)
        signs_in = call in self._users.signing_in
        has_a_password = any(slot.value in self._passwords for slot in call.slots if isinstance(slot.value, str))
        is_about_no_resource = not any(place[0] == "path" for place in self._links.of[call])
        has_a_word = not CREDENTIALS.isdisjoint({*stems(call.last_name), "".join(words(call.last_name))})
        ends_it = is_about_no_resource and (
            has_a_word or (call.method == "DELETE" and call.last_name in ("me", "account"))
        )
        return Step(
            operation,
            user,
            request | ({"headers": headers} if headers else {}),
            call.acts_as or call.method,
            KnownAnswer(call.response.status)
            if call.lacks_its_answer
            else KnownAnswer.like(call.response, is_a_refusal=is_a_refusal),
            call.number,
            lets,
            follow=self._follow(call, user),
            signs_in=signs_in,
            spends_its_account=not (call.only_reads or signs_in) and sender is not None and (has_a_password or ends_it),
            names_an_older_resource=any(self._given.value(operation, "id") is MISSING for _ in older),
            mark=call.mark,
            rows=None if call.rows is None else tuple(call.rows),
        )

    def _follow(self, call: RecordedCall, user: str) -> tuple[Written, ...]:
        """A form leaves a message for the next page, which a HEAD of that page takes away."""
        if not call.is_a_form or call in self._users.signing_in:
            return (_PAUSE,) if call.response.status == 202 else ()
        page = urlsplit("".join(call.response.header_values("location"))).path
        if page not in self._plain_pages:
            page = next(iter(self._plain_pages), "")
        return ({"user": user, "request": {"method": "HEAD", "path": literal(page)}},) if page else ()

    def _is_refused_in_an_envelope(self, call: RecordedCall) -> bool:
        exchange = Exchange(
            0, "steps", 0, 0, 0, 0, None, "", call.method, call.path, [], None, 0, response=call.response
        )
        return self._envelopes.opened(exchange) is not exchange

    def _finished(self, call: RecordedCall, step: Step) -> Step:
        """Adds what only later calls show: which values are taken from it, and so whether it makes a resource."""
        extract = self._extract[call]
        named = {str(link.offers[0].value) for links in self._links.of[call].values() for link in links}
        gives_an_id = any(
            str(self._recorded[name]) not in named
            and last_stem(re.sub(r"_\d+$", "", name)) in IDS
            and not re.search(r"\.\d|\[", selector.partition(" | ")[0])
            for name, selector in extract.items()
        )
        has_a_name = any(let.is_new and last_stem(let.group) in NAMES for let in step.lets.values())
        inserts = any(change.before is None for change in call.rows or ())
        is_a_post = step.method in ("POST", "PUT") and not step.answer.is_a_refusal
        is_new = step.method == "POST" and (
            gives_an_id or (has_a_name and (inserts or call.is_a_form or bool(step.answer.identifiers)))
        )
        return replace(step, extract=extract, creates=is_a_post and (call.response.status == 201 or is_new))

    def _template(self, call: RecordedCall, slot: Slot, lets: dict[str, OpenValue], older: list[Place]) -> Any:
        operation, value = self._operations[call][0], slot.value
        if isinstance(value, Upload):
            part = fresh.file_like(value, next(self._numbers), self._secrets)
            named = slot._replace(value=value.filename)
            let = OpenValue((part["filename"],), "file", is_new=True)
            return part | ({"filename": self._let(lets, named, let)} if value.filename else {})
        if slot.place in older:
            given = self._given.value(operation, "id")
            return (
                self._secrets.as_recorded(slot._replace(name="id"))
                if given is MISSING
                else self._given.in_a_path(given)
            )
        if slot.name.lower() in ("origin", "referer") and slot.place[0] == "header":
            return "{$origin}" + "/" * (slot.name.lower() == "referer")
        if isinstance(value, str) and value in self._passwords and slot.place[0] != "path":
            return self._password(call, slot, lets)
        if (links := self._links.of[call].get(slot.place)) and not self._is_from_a_dropped_login(links):
            return self._linked(call, slot, links, lets)
        if slot.is_in_the_path and slot.place not in self._links.made_up[call]:
            return literal(value)
        if slot.place[0] != "header" and (given := self._given.value(operation, slot.name)) is not MISSING:
            return given
        if isinstance(value, str) and _OWN_ORIGIN.match(value):
            return "{$origin}" + as_text(
                self._secrets.as_recorded(slot._replace(value=_OWN_ORIGIN.sub("", value) or "/"))
            )
        return self._literal(call, slot, lets)

    def _is_from_a_dropped_login(self, links: list[Link]) -> bool:
        giver = links[0].offers[0].call
        return giver in self._users.signing_in and self._users.sender.get(giver) in self._replaced

    def _literal(self, call: RecordedCall, slot: Slot, lets: dict[str, OpenValue]) -> Any:
        recorded, text = self._secrets.as_recorded(slot), slot.value
        sender = self._users.sender.get(call)
        logs_in = sender is not None and call in self._users.signing_in and self._is_older(sender)
        if offer := self._links.made_up[call].get(slot.place):
            name, new = self._name(offer), fresh.like(text, next(self._numbers))
            if logs_in:
                lets.setdefault(name, OpenValue((recorded, new[0]), "account", is_new=True))
            else:
                options = (*new, *([] if slot.is_in_the_path else [recorded]))
                lets.setdefault(name, OpenValue(options, slot.name or "key", is_new=True, recorded=len(options) - 1))
            return f"{{{name}}}"
        is_in_a_field = slot.place[0] not in ("header", "query", "text")
        if call.only_reads or logs_in or not (isinstance(text, str) and text and is_in_a_field):
            return recorded
        if day := fresh.on_another_day(text):
            return self._let(lets, slot, OpenValue((recorded, day), "dates"))
        if not self._secrets.is_harmless(slot) and call.is_served:
            # A made-up value keeps the plan free of variables that its reader would have to fill in.
            return self._let(
                lets, slot, OpenValue((fresh.like(text, next(self._numbers))[0], recorded), slot.name, recorded=1)
            )
        if call.response.status == 201 and " " in text:
            # Any free text may be part of what must be unique, as a street is of an address.
            return self._let(lets, slot, OpenValue((recorded, fresh.like(text, next(self._numbers))[0]), slot.name))
        return recorded

    def _password(self, call: RecordedCall, slot: Slot, lets: dict[str, OpenValue]) -> str:
        """A user's password comes from the step that first sent it, since that may have run in another plan."""
        sender, made_up = self._users.sender.get(call), f"{PASSWORD}{self._passwords[slot.value]}"
        if known := self._sent_passwords.get((sender, slot.value)):
            return known
        recorded = self._secrets.as_recorded(slot, is_a_password=True)
        if sender and (sender.static or self._is_older(sender)) and call.response.status != 201:
            return self._let(lets, slot, OpenValue((recorded, made_up), "account"))
        template = self._let(lets, slot, OpenValue((made_up, recorded), "account", recorded=1))
        if sender and call.is_served and (call in self._users.signing_in or call.response.status != 201):
            self._sent_passwords[sender, slot.value] = template
        return template

    def _linked(self, call: RecordedCall, slot: Slot, links: list[Link], lets: dict[str, OpenValue]) -> Any:
        text, first = str(slot.value), links[0]
        is_a_credential = slot.name in self._users.credentials[call] or is_against_forgery(slot.name)
        for offer in (offer for link in links for offer in link.offers):
            is_a_token = is_secret_name(offer.name) and offer.call in self._users.signing_in
            if is_a_credential or is_a_token or is_a_version(slot.name) or slot.name.lower().startswith("if-"):
                self._incidental.add(self._name(offer))
        if (first.start, first.end) != (0, len(text)):
            pieces, position = [], 0
            for link in links:
                pieces += [literal(text[position : link.start]), f"{{{self._name(link.offers[0])}}}"]
                position = link.end
            return _OWN_ORIGIN.sub("{$origin}", "".join([*pieces, literal(text[position:])]))
        options: list[Any] = [f"{{{self._name(offer)}}}" for offer in first.offers]
        if not first.is_sure:
            self._guessed.update(map(self._name, first.offers))
            options.append(slot.value)
        return (
            options[0]
            if len(options) == 1
            else self._let(lets, slot, OpenValue(tuple(options), slot.name or str(slot.place)))
        )

    def _let(self, lets: dict[str, OpenValue], slot: Slot, let: OpenValue) -> str:
        name = self._new_name(f"sent_{slot.name}")
        lets[name], self._recorded[name] = let, slot.value
        if let.group == "account":
            self._incidental.add(name)
        return f"{{{name}}}"

    def _name(self, offer: Offer) -> str:
        if offer not in self._variables:
            about = offer.within or offer.call.topic
            name = self._variables[offer] = self._new_name(offer.name if offer.about else f"{noun(about)}_{offer.name}")
            self._recorded[name] = offer.value
            if offer.selector:
                beside = f"{{{self._name(offer.beside)}}}" if offer.beside else ""
                self._extract[offer.call][name] = offer.selector.replace(BESIDE, beside)
        return self._variables[offer]

    def _new_name(self, wanted: str) -> str:
        name = (
            "_".join(word for word in words(wanted) if not word.isdigit() and word != "x")[-40:].strip("_") or "value"
        )
        self._counts[name] += 1
        return f"{name}_{self._counts[name]}" if self._counts[name] > 1 else name

    def _user(self, name: str, sender: RecordedUser | None, steps: Mapping[RecordedCall, Step]) -> Actor:
        if sender is None or sender in self._replaced or sender.static:
            return Actor(name, role="given", identity=name)
        model = sender.model
        sent = steps[model].request.get("headers", {}) if model else {}
        headers = {key: sent[key] for key in self._users.credentials[model] if key in sent} if model else {}
        own = tuple(steps[call] for call in sender.sign_ins if call in steps)
        writes = [call for call in sender.sign_ins if not call.only_reads]
        if self._is_older(sender):
            said = [slot.value for slot in writes[0].slots if slot.place in self._links.made_up[writes[0]]]
            identity = role = as_text(said)
        else:
            chosen = [
                (slot.name, str(slot.value)) for call in writes for slot in call.slots if last_stem(slot.name) in ROLES
            ]
            identity, role = name, as_text([[step.operation for step in own if not step.only_reads], chosen])
        return Actor(
            name, headers, own, role, identity, _cookies_over_time(sender) if sender in self._with_cookies else ()
        )


def _cookies_over_time(sender: RecordedUser) -> tuple[tuple[int, Mapping[str, str]], ...]:
    found: list[tuple[int, Mapping[str, str]]] = []
    for call in sender.calls:
        for number, cookies in (
            (call.number, call.cookies),
            (call.number + 1, call.cookies | dict(call.response.cookies_set())),
        ):
            if not found or found[-1][1] != cookies:
                found.append((number, cookies))
    return tuple(found)


def _is_among(recorded: Mapping[str, str], given: Mapping[str, str]) -> bool:
    """Tells whether the recorded credentials are those of a given user."""
    pairs = {(name.lower(), value) for name, value in given.items()}
    return bool(recorded) and all((name.lower(), value) in pairs for name, value in recorded.items())
