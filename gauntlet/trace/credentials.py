"""Where credentials stand in headers, JSON values and text."""

import base64
import contextlib
import functools
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote_plus

from ahocorasick_rs import BytesAhoCorasick

from gauntlet.trace import forms

Replace = Callable[[str], str]

_SECRET_NAME = re.compile(
    r"^passw(or)?d|(passw(or)?d\d?|pwd|passphrase|secrets?|token|sessionid|jwt|authorization|credentials?|cookie"
    r"|(recovery|backup|scratch)codes?|(recovery|seed|secret)phrase|mnemonic"
    r"|(api|secret|private|access|auth|session|signing|encryption|hmac|master)key)(value|hash|plaintext|hex|base64)?$"
    r"|^((access|refresh|api|auth)?tokens|apikeys|pass|otp|cv[cv]2?)$"
)
# A name with one of these words holds a secret if its value looks like one.
_TELLING = frozenset({"secret", "token", "password", "credential", "credentials", "key"})
# These say that a field only describes a secret, or that a key finds a thing and opens nothing.
_DESCRIBING = frozenset({"id", "ids", "uuid", "name", "type", "ref", "url", "uri", "path", "arn", "fingerprint"})
_FINDING = re.compile(
    r"idempoten|dedup|sort|pub|primary|foreign|partition|shard|row|range|cache|object|storage|file|routing|lookup|"
    r"unique|page|cursor|next|last|start|parent|group|request"
)
_PIN = re.compile(r"\d{3,8}")
# A superset of what the patterns below can match: most bodies need no closer look.
_HINTS = (
    *("pass", "pwd", "secret", "token", "key", "session", "jwt"),
    *("authoriz", "credential", "cookie", "otp", "cvv", "cvc"),
    *('pw"', "pw=", "psk", 'sig"', "sig=", "signature", "hmac", "whsec", "recovery", "backup", "scratch", "phrase"),
    "mnemonic",
    *('pin"', "pin=", "pin>", "pin_code", "pincode", '"pan"', "pan=", "<pan>", '"cc_', '"ccn'),
    *('card"', "card=", "card>", "cardn", "card_n", "card-n", "card%5b", "card["),
)
_HINT_FINDER = BytesAhoCorasick([hint.encode() for hint in (*_HINTS, *forms.HINTS)])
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


def is_secret(name: str, value: str) -> bool:
    """Tells whether a field holds a secret, by its name alone or by its name and its value's form."""
    test = _test_for(name)
    return test is not None and bool(test(value))


@functools.lru_cache(maxsize=4096)
def _test_for(name: str) -> Callable[[str], object] | None:
    if is_secret_name(name):
        return lambda value: True
    words = forms.words_in(name)
    if not words or words[-1] in _DESCRIBING:
        return None
    if words[-1] in ("pin", "cvv", "cvc") or "".join(words[-2:]) == "pincode":
        return _PIN.fullmatch
    if words[-1] in ("pw", "pass", "psk"):
        return lambda value: " " not in value
    if words[-1] in ("sig", "signature", "hmac", "whsec"):
        return forms.is_random
    if "card" in words or words[0] in ("pan", "cc", "ccn", "cardnumber", "creditcard"):
        return forms.is_a_card_number
    is_telling = len(words) > 1 and not _TELLING.isdisjoint(words)
    return forms.is_random if is_telling and not any(map(_FINDING.match, words)) else None


def may_hold_secrets(text: str) -> bool:
    lowered = f" {text}".lower().encode(errors="replace")
    return bool(_HINT_FINDER.find_matches_as_indexes(lowered)) or forms.has_a_url_password(text)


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
        return f'"{found[1]}"{found[2]}{replace(found[3])}' if is_secret(found[1], found[3]) else found[0]

    def form(found: re.Match[str]) -> str:
        value = unquote_plus(found[2])
        return f"{found[1]}={replace(value)}" if is_secret(unquote_plus(found[1]), value) else found[0]

    def element(found: re.Match[str]) -> str:
        return found[1] + replace(found[3]) if is_secret(found[2], found[3]) else found[0]

    def compared(found: re.Match[str]) -> str:
        return found[1] + found[2] + replace(found[3]) if is_secret(found[1], found[3]) else found[0]

    text = _COMPARISON.sub(compared, _ELEMENT.sub(element, forms.replace_private_keys(text, replace)))
    return forms.replace_known(_FORM_PAIR.sub(form, _QUOTED_PAIR.sub(quoted, text)), replace)


def in_value(value: Any, replace: Replace, name: str = "", inherited: bool = False) -> Any:
    """Secrets in a JSON value that stands under `name`."""
    test = _test_for(name)
    if isinstance(value, dict):
        inherited = inherited or (test is not None and is_secret_name(name))
        # In {"card": {"number": ...}}, the number is a card's.
        number = name if test is forms.is_a_card_number else "number"
        return {
            key: in_value(item, replace, number if key == "number" else key, inherited) for key, item in value.items()
        }
    if isinstance(value, list):
        named = test is not None and is_secret_name(name)
        return [in_value(item, replace, "" if named else name, named or inherited) for item in value]
    named = test is not None and type(value) in (str, int) and bool(test(str(value)))
    if isinstance(value, str):
        # Deeper under "password" there are as often messages, such as "This field is required."
        return replace(value) if named or (inherited and " " not in value) else in_text(value, replace)
    return replace(str(value)) if named else value
