"""What differs between two answers to one read."""

import re
from typing import Any

from gauntlet.scanner.recipes import Changes
from gauntlet.scanner.words import vocabulary, words
from gauntlet.trace.response import Response

STATUS, WHOLE = "the status", ""
_KEY = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
_TOKEN_IN_A_PAGE = re.compile(r"""\b(value|content|nonce)=(["'])(?![^"']*gauntlet)[\w+/=.:-]{20,}\2""")
_CLOCKS = vocabulary("updated modified changed seen now timestamp")


def fields_of(body: Any, prefix: str = WHOLE) -> dict[str, Any]:
    """By selector. A list is one value, and so is an object whose keys are data."""
    if not isinstance(body, dict) or not body or not all(map(_KEY.fullmatch, body)):
        return {prefix: body}
    return {
        path: value
        for key, item in body.items()
        for path, value in fields_of(item, f"{prefix}.{key}" if prefix else key).items()
    }


def changes(before: Response | None, after: Response | None, noise: frozenset[str] = frozenset()) -> Changes:
    if before is None or after is None:
        return {}
    if before.status != after.status or after.status >= 300:
        return {STATUS: (before.status, after.status)} if before.status != after.status else {}
    old, new = (fields_of(_timeless(each.body)) for each in (before, after))
    return {
        path: (old.get(path), new.get(path))
        for path in old | new
        if old.get(path) != new.get(path) and path not in noise
    }


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _timeless(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _timeless(item) for key, item in value.items() if _CLOCKS.isdisjoint(words(key))}
    if isinstance(value, str) and value.lstrip().startswith("<"):
        return _TOKEN_IN_A_PAGE.sub("", value)
    return [_timeless(item) for item in value] if isinstance(value, list) else value
