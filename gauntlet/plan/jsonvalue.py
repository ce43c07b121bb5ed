"""JSON values: reading, writing and comparing them without loss."""

import contextlib
import gc
import hashlib
import json
import re
from typing import Any

import orjson

# Deeper JSON would overflow the stack of whatever walks it, here or in an MCP client.
MAX_DEPTH = 100
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_MAY_BE_WHOLE = re.compile(rb"\d(\.0\b|e)")
# A copy of bytes. What orjson gives takes at least 4 kB for as long as it is kept.
trimmed = b"%b".__mod__
_IN_ORDER = json.JSONEncoder(sort_keys=True)


def loads(raw: bytes) -> Any:
    """Raises ValueError or RecursionError. orjson would round long integers, and rejects NaN and lone surrogates."""
    if not _may_exceed_64_bits(raw):
        try:
            return orjson.loads(raw)
        except orjson.JSONDecodeError:
            pass
    return json.loads(raw)


def _may_exceed_64_bits(raw: bytes) -> bool:
    return raw.translate(_DIGITS_AS_ZEROS).find(b"0" * 19) >= 0


def plainly(raw: bytes) -> Any:
    """The object or list, if orjson reads it without loss and it is not too deep. Otherwise None."""
    if _may_exceed_64_bits(raw):
        return None
    try:
        value = orjson.loads(raw)
    except orjson.JSONDecodeError:
        return None
    return value if isinstance(value, dict | list) and not is_too_deep(value) else None


def is_too_deep(parsed: Any) -> bool:
    """A quicker `deeper_than`, only for a value fresh from a parser, which shares no part."""
    level = [parsed]
    for _ in range(MAX_DEPTH):
        if not (level := gc.get_referents(*level)):
            return False
    return any(isinstance(each, dict | list) for each in level)


def dumps(value: Any) -> bytes:
    try:
        return trimmed(orjson.dumps(value))
    except TypeError:
        return json.dumps(value, separators=(",", ":")).encode()


def as_text(value: Any) -> str:
    """A value as it appears inside a longer string."""
    if type(value) is int and -(2**63) < value < 2**63:
        return str(value)  # the commonest in a path, and much quicker so
    return value if isinstance(value, str) else dumps(value).decode()


def printable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which cannot be written as UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def brief(value: Any, limit: int = 80) -> str:
    """A value for a message: JSON, on one line."""
    try:
        text = json.dumps(value, ensure_ascii=False, default=str)
    except (TypeError, ValueError, RecursionError):
        text = f"a {type(value).__name__}"
    text = printable(text)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def deeper_than(value: Any, limit: int) -> bool:
    level = [value]
    for _ in range(limit + 1):
        containers = {id(item): item for item in level if isinstance(item, dict | list)}.values()
        if not containers:
            return False
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    return True


def same(left: Any, right: Any) -> bool:
    """Equality as JSON means it: 1 equals 1.0, and true does not equal 1. NaN equals NaN."""
    if type(left) is str:
        return bool(left == right)
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(item, right[key]) for key, item in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(
        left == right or (left != left and right != right)
    )


def canonical(value: Any) -> str:
    """Text that is equal for equal values, whatever their order of keys, and for 1 and 1.0."""
    with contextlib.suppress(TypeError):  # a key that is no text, or a very large number
        if not _MAY_BE_WHOLE.search(orjson.dumps(value)):
            return _IN_ORDER.encode(value)
    return json.dumps(json.loads(json.dumps(value), parse_float=_whole_if_possible), sort_keys=True)


def fingerprint(value: Any) -> str:
    """Equal where `canonical` is, and quicker."""
    try:
        if _MAY_BE_WHOLE.search(text := orjson.dumps(value, option=orjson.OPT_SORT_KEYS)):
            text = orjson.dumps(json.loads(text, parse_float=_whole_if_possible))
    except TypeError:
        text = canonical(value).encode()
    return hashlib.sha256(text).hexdigest()[:16]


def _whole_if_possible(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number
