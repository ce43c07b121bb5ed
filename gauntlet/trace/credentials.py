"""Where credentials stand in headers, JSON values and text."""

import base64
import contextlib
import functools
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote_plus

from ahocorasick_rs import BytesAhoCorasick

Replace = Callable[[str], str]

_SECRET_NAME = re.compile(
    r"^passw(or)?d|(passw(or)?d\d?|pwd|passphrase|secrets?|token|(api|secret|private|access|auth|session)key"
    r"|sessionid|jwt|authorization|credentials?|cookie)$|^((access|refresh|api|auth)?tokens|apikeys|pass|otp|cv[cv]2?)$"
)
# A superset of what the patterns below can match: most bodies need no closer look.
_HINTS = (
    *("pass", "pwd", "secret", "token", "key", "session", "jwt"),
    *("authoriz", "credential", "cookie", "otp", "eyj", "cvv", "cvc"),
)
_HINT_FINDER = BytesAhoCorasick([each.encode() for each in _HINTS])
JWT = re.compile(r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*")
_QUOTED_PAIR = re.compile(r'"([\w-]{3,60})"(\s*:\s*"|\s+(?:value|content)=")((?:[^"\\]|\\.)*)')
_FORM_PAIR = re.compile(r"(?<![\w%.\[\]-])([\w%.\[\]-]{3,60})=(?!=)([^&;\s\"'<>#]+)")
_ELEMENT = re.compile(r"(<([\w:-]{3,60})>)([^<\s]+)(?=</)")
_COMPARISON = re.compile(r"""\b(\w{3,60})(\s*[=!]=\s*["'])([^"']+)""")
_COOKIE = re.compile(r"(^|;)(\s*[^=;]*=\s*)([^;]+)")
_SCHEME = re.compile(r"(Bearer|Basic|Token|Digest|JWT|ApiKey|Api-Key) +(.+)", re.IGNORECASE)
# Supplied with a user's headers, but no secret; hiding their echoes would blank every Content-Type.
HARMLESS_HEADERS = frozenset(
    {"accept", "accept-encoding", "accept-language", "content-type", "user-agent", "host", "origin", "referer"}
    | {"cache-control", "connection", "x-requested-with"}
)


@functools.lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(re.sub(r"[^a-z0-9]", "", name.lower())) is not None


def may_hold_secrets(text: str) -> bool:
    return bool(_HINT_FINDER.find_matches_as_indexes(text.lower().encode(errors="replace")))


def in_header(name: str, value: str, replace: Replace) -> str:
    """For a header that is known to carry a credential. A cookie's name and a scheme stay readable."""
    if (lowered := name.lower()) in ("cookie", "set-cookie"):
        count = 1 if lowered == "set-cookie" else 0
        return _COOKIE.sub(lambda found: found[1] + found[2] + replace(found[3].strip('" ')), value, count=count)
    if not (scheme := _SCHEME.fullmatch(value)):
        return replace(value)
    if scheme[1].lower() == "basic":
        with contextlib.suppress(ValueError):  # makes the password known, so that its echoes go too
            replace(base64.b64decode(scheme[2]).decode().partition(":")[2])
    return f"{scheme[1]} {replace(scheme[2])}"


def in_text(text: str, replace: Replace) -> str:
    """Secrets in a query, a form, a page, or JSON that could not be parsed."""
    if not may_hold_secrets(text):
        return text

    def quoted(found: re.Match[str]) -> str:
        return f'"{found[1]}"{found[2]}{replace(found[3])}' if is_secret_name(found[1]) else found[0]

    def form(found: re.Match[str]) -> str:
        is_secret = is_secret_name(unquote_plus(found[1]))
        return f"{found[1]}={replace(unquote_plus(found[2]))}" if is_secret else found[0]

    def element(found: re.Match[str]) -> str:
        return found[1] + replace(found[3]) if is_secret_name(found[2]) else found[0]

    def compared(found: re.Match[str]) -> str:
        return found[1] + found[2] + replace(found[3]) if is_secret_name(found[1]) else found[0]

    text = _COMPARISON.sub(compared, _ELEMENT.sub(element, text))
    return JWT.sub(lambda found: replace(found[0]), _FORM_PAIR.sub(form, _QUOTED_PAIR.sub(quoted, text)))


def in_value(value: Any, replace: Replace, name: str = "", inherited: bool = False) -> Any:
    """Secrets in a JSON value that stands under `name`."""
    named = bool(name) and is_secret_name(name)
    if isinstance(value, dict):
        return {key: in_value(item, replace, key, named or inherited) for key, item in value.items()}
    if isinstance(value, list):
        return [in_value(item, replace, "", named or inherited) for item in value]
    if isinstance(value, str):
        # Deeper under "password" there are as often messages, such as "This field is required."
        return replace(value) if named or (inherited and " " not in value) else in_text(value, replace)
    return replace(str(value)) if named and type(value) is int else value
