"""Replaces credentials with keyed fingerprints, so that equal secrets still compare equal."""

import hmac
import html
import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, quote_plus, unquote, unquote_to_bytes

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from gauntlet.plan import jsonvalue
from gauntlet.trace import credentials
from gauntlet.trace.model import Exchange, Trace

FINGERPRINT = re.compile(r"\[redacted:[0-9a-f]{8}\]")
_SHORTEST_ECHO = 8
_LONGEST_ECHO = 16_384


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

    def learn(self, value: Any) -> None:
        credentials.in_value(value, self._fingerprint)

    def redact_trace(self, trace: Trace) -> None:
        """Changes the trace in place, so judge it first."""
        for exchange in trace.exchanges():
            self._redact_fields(exchange)
        if self._echo_finder() or self._exact:
            for exchange in trace.exchanges():
                self._redact_echoes(exchange)
        for each in trace.all_rounds():
            for load in each.loads:
                load.abandoned_because = self.value(load.abandoned_because)
            if each.halt:
                each.halt.message = self.value(each.halt.message)
        trace.warnings, trace.cut_short = self.value(trace.warnings), self.value(trace.cut_short)

    def value(self, value: Any, name: str = "") -> Any:
        return self._without_echoes(credentials.in_value(value, self._fingerprint, name))

    def set_cookies(self, joined: str) -> str:
        """Set-Cookie headers that were joined by commas. Their flags stay readable."""
        cookies = re.split(r", (?=[^\s;=]+=)", joined)
        return self._scrub(", ".join(credentials.in_header("set-cookie", each, self._fingerprint) for each in cookies))

    def _fingerprint(self, secret: str) -> str:
        if not secret or FINGERPRINT.fullmatch(secret):
            return secret
        if secret not in self._fingerprints:
            digest = hmac.digest(self._key, secret.encode(errors="surrogatepass"), "sha256")
            self._fingerprints[secret] = f"[redacted:{digest[:4].hex()}]"
        return self._fingerprints[secret]

    def _redact_fields(self, exchange: Exchange) -> None:
        replace = self._fingerprint
        if "=" in exchange.path or "eyJ" in exchange.path:
            exchange.path = credentials.in_text(exchange.path, replace)
        exchange.request_headers = [self._header(pair) for pair in exchange.request_headers]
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
            response.headers = [self._header(pair) for pair in response.headers]
            if credentials.may_hold_secrets(response.content):
                self._set_body(exchange, credentials.in_value(response.body, replace))

    def _header(self, pair: tuple[str, str]) -> tuple[str, str]:
        if (known := self._headers.get(pair)) is None:
            name, value = pair
            if pair in self._supplied or credentials.is_secret_name(name):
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
        if type(value) is int and abs(value) >= 10 ** (_SHORTEST_ECHO - 1):
            return self._fingerprints.get(str(value), value)
        if not isinstance(value, str):
            return value
        if value in self._exact:
            return self._fingerprints[value]
        return self._scrub(value) if len(value) >= _SHORTEST_ECHO else value

    def _has_echo(self, raw: bytes) -> bool:
        finder = self._echo_finder()
        spellings = (raw, unquote_to_bytes(raw)) if b"%" in raw else (raw,)
        return finder is not None and any(map(finder.find_matches_as_indexes, spellings))

    def _scrub(self, text: str) -> str:
        text = self._replace_echoes(text)
        # A service may decode a part of a URL and leave the rest, so no list of spellings would be whole.
        if "%" in text and (clean := self._replace_echoes(decoded := unquote(text))) != decoded:
            return clean
        return text

    def _replace_echoes(self, text: str) -> str:
        raw, finder = text.encode(errors="surrogatepass"), self._echo_finder()
        pieces, position = [], 0
        for pattern, start, end in finder.find_matches_as_indexes(raw) if finder else ():
            pieces += [raw[position:start], self._replacements[pattern]]
            position = end
        return b"".join([*pieces, raw[position:]]).decode(errors="surrogatepass") if pieces else text

    def _echo_finder(self) -> BytesAhoCorasick | None:
        if self._searched != len(self._fingerprints):
            self._searched = len(self._fingerprints)
            spellings = {
                spelling.encode(errors="surrogatepass"): fingerprint.encode()
                for secret, fingerprint in self._fingerprints.items()
                if _SHORTEST_ECHO <= len(secret) <= _LONGEST_ECHO
                for spelling in _spellings(secret)
            }
            self._replacements = list(spellings.values())
            self._finder = BytesAhoCorasick(list(spellings), MatchKind.LeftmostLongest) if spellings else None
        return self._finder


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
