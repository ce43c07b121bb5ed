"""Replaces credentials with keyed fingerprints, so that equal secrets still compare equal.

A secret is learnt from where it stands: in a user's headers, in the environment, in a login's answer, or under a
telling name; or from its form. Its echoes are then removed everywhere. What is cut from a secret is a secret too. A
value that a selector took is one if the answer no longer has it once its secrets are gone, and so is any long stretch
of a credential that was supplied.
"""

import dataclasses
import functools
import hmac
import html
import json
import re
from collections.abc import Container, Iterable
from typing import Any, TypeVar, cast
from urllib.parse import quote, quote_plus, unquote, unquote_to_bytes

from ahocorasick_rs import BytesAhoCorasick, MatchKind
from pydantic import BaseModel

from gauntlet.plan import jsonvalue
from gauntlet.plan.program import Place
from gauntlet.trace import credentials, derived, logins
from gauntlet.trace.model import Exchange, Trace
from gauntlet.trace.private_text import PrivateText
from gauntlet.trace.rows import RowChange
from gauntlet.trace.short_secrets import ShortSecrets

FINGERPRINT = re.compile(r"\[redacted:[0-9a-f]{8}\]")
_URL_PART = re.compile(r"(?<=[/=])[^/?&=\s]+")
_SHORTEST_ECHO = 8
_LONGEST_ECHO = 16_384
# What a selector cut from a secret is sought in other text from this length on; a shorter piece only as a whole.
_SHORTEST_CUT = 4
# This much of a supplied credential is no coincidence, whoever cut it.
_STRETCH = 12
Record = TypeVar("Record")


class Redactor:
    """Learns secrets from where they stand, and then removes their echoes everywhere else."""

    def __init__(self, key: bytes, user_headers: Iterable[tuple[str, str]], secrets: Iterable[str]) -> None:
        self._key = key
        self._fingerprints: dict[str, str] = {}
        self._headers: dict[tuple[str, str], tuple[str, str]] = {}
        self._finder: BytesAhoCorasick | None = None
        self._replacements: list[bytes] = []
        self._searched = 0
        self._supplied = {pair for pair in user_headers if pair[0].lower() not in credentials.HARMLESS_HEADERS}
        self._exact = set(secrets) - {""}
        for name, value in self._supplied:
            credentials.in_header(name, value, self._fingerprint)
        for secret in self._exact:
            self._fingerprint(secret)
        self._cuts: set[str] = set()
        self._private: PrivateText | None = None
        short = {secret for secret in self._exact if len(secret) < _SHORTEST_ECHO}
        self._short = ShortSecrets(short, self._fingerprint) if short else None
        self._stretches = _stretch_finder(tuple(sorted(self._fingerprints)))

    def learn(self, value: Any) -> None:
        credentials.in_value(value, self._fingerprint)

    def learn_logins(self, trace: Trace, places: Container[Place]) -> None:
        """Learns the tokens that logins gave. The steps at `places` are known to be logins."""
        is_a_login: dict[Place, bool] = {}
        for exchange in trace.exchanges():
            if exchange.response is None or exchange.response.status >= 400:
                continue
            if (place := exchange.place) not in is_a_login:
                is_a_login[place] = exchange.phase == "login" or place in places or logins.looks_like_a_login(exchange)
            for token in logins.tokens_given(exchange) if is_a_login[place] else ():
                self._fingerprint(token)

    def redact_trace(self, trace: Trace, selected: Iterable[Any] = (), named_users: Container[str] = ()) -> None:
        """Changes the trace in place, so judge it first. `selected` has the values that assertions took from it.

        Any user but the `named_users` is from a template, which may have put a secret in the name.
        """
        examples = [
            tally.example for each in trace.all_rounds() for load in each.loads for tally in load.tallies.values()
        ]
        taken = _texts([*selected, *(example[1] for example in examples if example)])
        sources = [
            (each.response.headers, each.response.text, values)
            for each in trace.exchanges()
            if each.response and (values := taken + _texts((each.extracted or {}).values()))
        ]
        for exchange in trace.exchanges():
            self._redact_fields(exchange)
        changes = [row for each in trace.all_rounds() for one in each.statements or () for row in one.rows]
        for change in changes:
            for name, value in (pair for row in (change.before, change.after) for pair in (row or {}).items()):
                # A column may tell only with its table, as `key` does in `auth_token`.
                self.learn({name: value, f"{change.table}_{name}": value})
        self._learn_cuts(sources)
        self._redact_variables(trace)
        self._redact_rows(trace, changes)
        if self._echo_finder() or self._exact:
            for exchange in trace.exchanges():
                self._redact_echoes(exchange)
                if self._short:
                    self._redact_short_secrets(exchange, self._short)
                if exchange.phase != "login" and exchange.user not in named_users:
                    exchange.user = self._without_echoes(exchange.user)
        for each in trace.all_rounds():
            for load in each.loads:
                load.abandoned_because = self.value(load.abandoned_because)
            if each.halt:
                each.halt.message = self.answered(each.halt.message)
        trace.warnings, trace.cut_short = self.record(trace.warnings, ()), self.record(trace.cut_short, ())
        trace.base_path = self.record(trace.base_path, ())

    def value(self, value: Any, name: str = "") -> Any:
        value = credentials.in_value(value, self._fingerprint, name)
        return self._without_echoes(value) if self._fingerprints else value

    def answered(self, value: Any) -> Any:
        """Redacts what came from a service. Unlike Gauntlet's own counts, a short number there may be a secret."""
        return self._short.hidden(self.value(value)) if self._short else self.value(value)

    def rows(self, value: Any) -> Any:
        """Redacts what came from the database, once its trace is redacted."""
        return self._private.hidden(self.answered(value)) if self._private else self.answered(value)

    def record(self, record: Record, spared: Container[str]) -> Record:
        """A model or a dataclass with all redacted but the fields in `spared`: a copy, where that changes it."""
        found: Any = record
        if not found or type(found) in (bool, float):
            return record
        if isinstance(found, str):
            found = self.answered(found)
        elif isinstance(found, int | dict):
            found = self.value(found)
        elif isinstance(found, list):
            found = [self.record(item, spared) for item in found]
        elif isinstance(found, BaseModel):
            found = found.model_copy(update=changes) if (changes := self._changes(vars(found), spared)) else found
        elif dataclasses.is_dataclass(found) and not isinstance(found, type):
            fields = {each.name: getattr(found, each.name) for each in dataclasses.fields(found)}
            found = dataclasses.replace(found, **self._changes(fields, spared))
        else:
            found = self.value(found)
        return cast(Record, found)

    def _changes(self, fields: dict[str, Any], spared: Container[str]) -> dict[str, Any]:
        redacted = (
            (name, item, self.record(item, spared)) for name, item in fields.items() if item and name not in spared
        )
        return {name: new for name, old, new in redacted if new != old}

    def selected(self, selector: str | None, expected: Any, actual: Any) -> list[Any]:
        """The value at `user.password` or `tokens.0` is a secret however short it is; `token.expires_in` is not."""
        if (selector or "").lower() == "header:set-cookie" and isinstance(actual, str):
            return [expected, self._set_cookies(actual)]
        names = re.findall(r"[\w-]+", selector or "")
        name = next(filter(credentials.is_secret_name, names if isinstance(actual, str | list) else names[-1:]), "")
        values = [self.value(each, name) if name else each for each in (expected, actual)]
        return self.answered(values) if self._short else values

    def _learn_cuts(self, sources: list[tuple[list[tuple[str, str]], str, list[str]]]) -> None:
        """Each source is an answer's headers and text as they came, with the values that may be from it."""
        cuts: set[str] = set()
        for headers, text, values in sources if self._fingerprints else ():
            if found := [value for value in values if value in text or any(value in each for _, each in headers)]:
                parts = [credentials.in_text(text, self._fingerprint), *(self._header(pair)[1] for pair in headers)]
                public = FINGERPRINT.sub("\0", self._scrub("\0".join(parts)))
                cuts.update(value for value in found if value not in public)
        # One that holds a whole secret keeps that secret's fingerprint.
        cuts = {value for value in cuts if self._replace_echoes(credentials.in_text(value, self._fingerprint)) == value}
        self._hide(cuts)

    def _redact_variables(self, trace: Trace) -> None:
        if not (bindings := derived.bindings_in(trace)):
            return
        for each in bindings:
            self.learn([each.inputs, {each.name: each.value}])
        found = derived.secrets_among(bindings, lambda name, value: self.value(value, name) != value)
        # A shorter one, such as the id 7, cannot be told from any other 7.
        self._hide({each for each in found if len(each) >= _SHORTEST_CUT})
        for each in bindings:
            each.value = self._whole(each.value) if each.secrets else self.value(each.value, each.name)
        for exchange in (each for record in trace.asides for each in record.exchanges if each.phase == "login"):
            exchange.extracted = exchange.extracted and {k: self._whole(v) for k, v in exchange.extracted.items()}

    def _redact_rows(self, trace: Trace, changes: list[RowChange]) -> None:
        self._private = PrivateText(trace, lambda text: self._digest(text.encode(errors="surrogatepass")))
        for change in changes:
            change.key, change.before, change.after = self.rows([change.key, change.before, change.after])
        for record in trace.all_rounds():
            for statement in record.statements or ():
                statement.sql = self.value(statement.sql)
            if forced := record.forced:
                forced.held_sql, forced.blocked_sql = self.value([forced.held_sql, forced.blocked_sql])

    def _whole(self, secret: Any) -> str | None:
        return None if secret is None else self._fingerprint(jsonvalue.as_text(secret))

    def _hide(self, cuts: set[str]) -> None:
        for value in cuts:
            self._fingerprint(value)
        self._cuts |= cuts
        self._exact |= cuts
        self._searched = -1 if cuts else self._searched

    def _set_cookies(self, joined: str) -> str:
        """Set-Cookie headers that were joined by commas. Their flags stay readable."""
        cookies = re.split(r", (?=[^\s;=]+=)", joined)
        return self._scrub(", ".join(credentials.in_header("set-cookie", each, self._fingerprint) for each in cookies))

    def _fingerprint(self, secret: str) -> str:
        if not secret or FINGERPRINT.fullmatch(secret):
            return secret
        if secret not in self._fingerprints:
            self._fingerprints[secret] = self._digest(secret.encode(errors="surrogatepass"))
        return self._fingerprints[secret]

    def _digest(self, secret: bytes) -> str:
        return f"[redacted:{hmac.digest(self._key, secret, 'sha256')[:4].hex()}]"

    def _redact_fields(self, exchange: Exchange) -> None:
        replace = self._fingerprint
        exchange.path = credentials.in_text(exchange.path, replace)
        exchange.request_headers = list(map(self._header, exchange.request_headers))
        if exchange.request_body is not None:
            exchange.request_body = credentials.in_value(exchange.request_body, replace)
        if exchange.extracted:
            exchange.extracted = credentials.in_value(exchange.extracted, replace)
        if exchange.redirects:
            exchange.redirects = [(status, credentials.in_text(to, replace)) for status, to in exchange.redirects]
        if exchange.note:
            exchange.note = credentials.in_text(exchange.note, replace)
        if response := exchange.response:
            response.content = response.text
            response.headers = list(map(self._header, response.headers))
            if credentials.may_hold_secrets(response.content):
                self._set_body(exchange, credentials.in_value(response.body, replace))

    def _header(self, pair: tuple[str, str]) -> tuple[str, str]:
        if (known := self._headers.get(pair)) is None:
            name, value = pair
            if pair in self._supplied or credentials.is_secret(name, value):
                value = credentials.in_header(name, value, self._fingerprint)
            else:
                value = credentials.in_text(value, self._fingerprint)
            known = self._headers[pair] = name, value
        return known

    def _redact_echoes(self, exchange: Exchange) -> None:
        response = exchange.response
        parts = [exchange.path, exchange.request_headers, exchange.request_body, exchange.extracted]
        parts += [exchange.redirects, exchange.note, response and response.headers]
        if self._exact or self._has_echo(jsonvalue.dumps(parts)):
            path, headers, body, extracted, redirects, note, response_headers = self._without_echoes(parts)
            exchange.path, exchange.request_headers, exchange.request_body = path, headers, body
            exchange.extracted, exchange.redirects, exchange.note = extracted, redirects, note
            if response:
                response.headers = response_headers
        # An escape can spell a secret in ways that no list of spellings foresees.
        if response and ("\\u" in response.text or self._has_echo(response.text.encode(errors="surrogatepass"))):
            self._set_body(exchange, self._without_echoes(response.body))

    def _redact_short_secrets(self, exchange: Exchange, short: ShortSecrets) -> None:
        response = exchange.response
        parts = [exchange.path, exchange.request_body, exchange.extracted, exchange.note]
        others = [exchange.request_headers, exchange.redirects, response and response.headers]
        if short.may_be_in(jsonvalue.dumps([parts, others]).decode(errors="replace")):
            exchange.path, exchange.request_body, exchange.extracted, exchange.note = short.hidden(parts)
            exchange.request_headers = short.in_headers(exchange.request_headers)
            if exchange.redirects:
                exchange.redirects = [(status, short.hidden(to)) for status, to in exchange.redirects]
            if response:
                response.headers = short.in_headers(response.headers)
        if response and short.may_be_in(response.text):
            self._set_body(exchange, short.hidden(response.body))

    @staticmethod
    def _set_body(exchange: Exchange, body: Any) -> None:
        response = exchange.response
        if response and body != response.body:
            is_text = response.body == response.text
            response.replace_text(body if is_text else jsonvalue.dumps(body).decode())

    def _without_echoes(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._without_echoes(key): self._without_echoes(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            items = [self._without_echoes(item) for item in value]
            return tuple(items) if isinstance(value, tuple) else items
        if type(value) is int and (abs(value) >= 10 ** (_SHORTEST_ECHO - 1) or self._is_a_long_cut(value)):
            return self._fingerprints.get(str(value), value)
        if not isinstance(value, str):
            return value
        if value in self._exact:
            return self._fingerprints[value]
        if self._cuts:
            value = _URL_PART.sub(
                lambda found: self._fingerprints[found[0]] if found[0] in self._cuts else found[0], value
            )
        return self._scrub(value) if len(value) >= _SHORTEST_CUT else value

    def _is_a_long_cut(self, number: int) -> bool:
        return abs(number) >= 10 ** (_SHORTEST_CUT - 1) and str(number) in self._cuts

    def _has_echo(self, raw: bytes) -> bool:
        finders = [each for each in (self._echo_finder(), self._stretches) if each]
        spellings = (raw, unquote_to_bytes(raw)) if b"%" in raw else (raw,)
        return any(finder.find_matches_as_indexes(each) for finder in finders for each in spellings)

    def _scrub(self, text: str) -> str:
        text = self._replace_stretches(self._replace_echoes(text))
        # A service may decode a part of a URL and leave the rest, so no list of spellings would be whole.
        if (
            "%" in text
            and (clean := self._replace_stretches(self._replace_echoes(decoded := unquote(text)))) != decoded
        ):
            return clean
        return text

    def _replace_echoes(self, text: str) -> str:
        raw, finder = text.encode(errors="surrogatepass"), self._echo_finder()
        found = finder.find_matches_as_indexes(raw) if finder else []
        return _spliced(raw, [(start, end, self._replacements[each]) for each, start, end in found]) if found else text

    def _replace_stretches(self, text: str) -> str:
        raw, spans = text.encode(errors="surrogatepass"), list[list[int]]()
        for _, start, end in self._stretches.find_matches_as_indexes(raw, overlapping=True) if self._stretches else ():
            if spans and start <= spans[-1][1]:
                spans[-1][1] = end
            else:
                spans.append([start, end])
        return (
            _spliced(raw, [(start, end, self._digest(raw[start:end]).encode()) for start, end in spans])
            if spans
            else text
        )

    def _echo_finder(self) -> BytesAhoCorasick | None:
        if self._searched != len(self._fingerprints):
            self._searched = len(self._fingerprints)
            spellings = {
                spelling.encode(errors="surrogatepass"): fingerprint.encode()
                for secret, fingerprint in self._fingerprints.items()
                if (_SHORTEST_CUT if secret in self._cuts else _SHORTEST_ECHO) <= len(secret) <= _LONGEST_ECHO
                for spelling in _spellings(secret)
            }
            self._replacements = list(spellings.values())
            self._finder = BytesAhoCorasick(list(spellings), MatchKind.LeftmostLongest) if spellings else None
        return self._finder


def _texts(values: Iterable[Any]) -> list[str]:
    return [str(value) for value in values if isinstance(value, str) and value]


def _spliced(raw: bytes, replacements: list[tuple[int, int, bytes]]) -> str:
    pieces, position = [], 0
    for start, end, replacement in replacements:
        pieces += [raw[position:start], replacement]
        position = end
    return b"".join([*pieces, raw[position:]]).decode(errors="surrogatepass")


@functools.lru_cache(maxsize=1)
def _stretch_finder(secrets: tuple[str, ...]) -> BytesAhoCorasick | None:
    """The plans of one call have the same credentials."""
    stretches = {
        secret[start : start + _STRETCH].encode(errors="surrogatepass")
        for secret in secrets
        if _STRETCH < len(secret) <= _LONGEST_ECHO
        for start in range(len(secret) - _STRETCH + 1)
    }
    return BytesAhoCorasick(list(stretches)) if stretches else None


def _spellings(secret: str) -> set[str]:
    if secret.isascii() and secret.isalnum():
        return {secret}
    escaped = json.dumps(secret)[1:-1]
    quoted = {quote(secret, safe, errors="surrogatepass") for safe in ("", "/")}
    return quoted | {
        secret,
        escaped,
        escaped.replace("/", "\\/"),
        json.dumps(secret, ensure_ascii=False)[1:-1],
        quote_plus(secret, errors="surrogatepass"),
        secret.replace(" ", "%20"),
        html.escape(secret),
        decoded if len(decoded := unquote(secret)) >= _SHORTEST_ECHO else secret,
    }
