"""JSON values: reading, writing and comparing them without loss."""

import json
import re
from typing import Any

import orjson

_MAY_EXCEED_64_BITS = re.compile(rb"[0-9]{19}")


def loads(raw: bytes) -> Any:
    """Raises ValueError or RecursionError. orjson would round long integers, and rejects NaN and lone surrogates."""
    if not _MAY_EXCEED_64_BITS.search(raw):
        try:
            return orjson.loads(raw)
        except orjson.JSONDecodeError:
            pass
    return json.loads(raw)


def dumps(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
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
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(item, right[key]) for key, item in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(
        left == right or (left != left and right != right)
    )


def canonical(value: Any) -> str:
    """Text that is equal for equal values, whatever their order of keys, and for 1 and 1.0."""
    return json.dumps(json.loads(json.dumps(value), parse_float=_whole_if_possible), sort_keys=True)


def _whole_if_possible(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number
