"""The tokens in a login's answer. Whatever their names, they may let their holder in."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from gauntlet.plan.jsonvalue import as_text
from gauntlet.trace import forms
from gauntlet.trace.model import Exchange

_PASSWORD = re.compile(r"(?i)passw|pwd|passphrase|^pass$|client.?secret")
_ID_WORDS = frozenset({"id", "ids", "uuid", "guid", "uid", "pk", "sub"})
_TOKEN_WORDS = frozenset({"access", "refresh", "session", "sid", "ticket", "auth", "bearer", "key"})
_USUAL_ID = re.compile(rf"{forms.UUID.pattern}|\d+|[0-9a-f]{{24}}|[0-9A-Z]{{26}}|c[a-z0-9]{{24}}|[a-z]+_\w{{,16}}")
_NO_TOKEN = re.compile(rf"{forms.EMAIL.pattern}|{forms.MOMENT.pattern}|[\d.]{{,15}}")
_ORDINARY_HEADER = re.compile(r"(?i)content-.*|access-control-.*|etag|server|set-cookie|strict-.*|cache-.*|.*-policy")
_RUN = re.compile(r"[\w.~+-]{16,}", re.ASCII)
_SHORTEST_NAMED, _SHORTEST_UNNAMED, _LONGEST_ID = 8, 12, 36


@functools.lru_cache(maxsize=4096)
def is_a_password_name(name: str) -> bool:
    return _PASSWORD.search(name) is not None


def looks_like_a_login(exchange: Exchange) -> bool:
    """Tells whether it sent a password, or is a POST that got its sender's first cookie."""
    if exchange.method != "POST" or exchange.response is None:
        return False
    if any(is_a_password_name(names[-1]) for names, _ in _fields(exchange.request_body, ("",))):
        return True
    had_a_cookie = any(name.lower() == "cookie" for name, _ in exchange.request_headers)
    return not had_a_cookie and bool(exchange.response.header_values("set-cookie"))


def tokens_given(exchange: Exchange) -> set[str]:
    """Finds the opaque values in its answer, other than ids and what it sent itself."""
    if (response := exchange.response) is None:
        return set()
    fields = [*_fields(response.body, ("",))]
    fields += [((name,), value) for name, value in response.headers if not _ORDINARY_HEADER.fullmatch(name)]
    fields += [(("location",), target) for _, target in exchange.redirects or ()]
    sent = exchange.path + as_text(exchange.request_body)
    found = (token for names, text in fields for token in _tokens_in(names, text))
    return {token for token in found if token not in sent and not forms.MARKER.search(token)}


def _fields(value: Any, names: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(item, (*filter(None, names), key))
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, names)
    elif isinstance(value, str):
        yield names, value


def _tokens_in(names: tuple[str, ...], text: str) -> list[str]:
    if re.search(r"^/|://|[\s&<]", text):
        return [run for run in _RUN.findall(text) if forms.is_random(run) and not _USUAL_ID.fullmatch(run)]
    words = forms.words_in(names[-1])
    is_an_id = not _ID_WORDS.isdisjoint(words[-1:])
    # In {"session": {"id": ...}}, the id is the session's.
    is_named = not _TOKEN_WORDS.isdisjoint(forms.words_in(" ".join(names[-2:])) if is_an_id else words[-1:])
    if _NO_TOKEN.fullmatch(text) or len(text) < (_SHORTEST_NAMED if is_named else _SHORTEST_UNNAMED):
        return []
    if is_an_id and not is_named:
        names_its_thing = len(words) > 1 or len(names) > 1
        if _USUAL_ID.fullmatch(text) or (names_its_thing and len(text) <= _LONGEST_ID):
            return []
    return [] if forms.is_words(text) and not (is_named and len(text) >= _SHORTEST_UNNAMED) else [text]
