"""Tells what in a call's arguments says what is done, and what is only wording."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from gauntlet.chaos.relay.wire import Json

_WORD = re.compile(r"(?:(?<![\w-])-(?=\d))?\w+(?:[.,-]\w+)*")
_DIGIT = re.compile(r"\d")
_NUMERAL = re.compile(r"-?(?:\d{1,3}(?:,\d{3})+|\d{1,30})(?:\.\d+)?")
# A hexadecimal id may look like a figure with a unit, but is longer than 7d.
_WITH_A_UNIT = re.compile(rf"(?![0-9a-f]{{6,}}$)(?:[A-Z]{{3}})?({_NUMERAL.pattern})[A-Za-z]{{0,5}}")
_REMARK = re.compile(r"(?:reason|note|comment|memo|description|message|justification|summary|remark)s?$", re.IGNORECASE)
_ONLY_A_KEY = re.compile(r"idempoten|dedup", re.IGNORECASE)
# Wider, since a request id may be a key, but may also name the thing that is written.
_MAYBE_A_KEY = re.compile(r"idempoten|dedup|request_?id", re.IGNORECASE)
_MOST_WORDS_IN_A_NAME = 4


def scalars(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each with its dotted path. A list's members share the list's."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from scalars(item, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        for item in value:
            yield from scalars(item, name)
    else:
        yield name, value


def strings_in(value: Any) -> list[str]:
    """Every scalar, as text."""
    return [str(each) for _, each in scalars(value) if each is not None]


def parsed(text: str) -> Any:
    """The object or list that the text spells, or else the text."""
    try:
        return json.loads(text) if text.lstrip()[:1] in ("{", "[") else text
    except (ValueError, RecursionError):
        return text


def through_json(text: str, change: Callable[[Any], Any]) -> str:
    """Text that is JSON stays JSON, and keeps its spelling if nothing changes."""
    value = parsed(text)
    if (changed := change(value)) == value:
        return text
    return changed if isinstance(changed, str) else json.dumps(changed, ensure_ascii=False)


def map_scalars(value: Any, change: Callable[[str, Any], Any], name: str = "") -> Any:
    """`change` gets each scalar with its field's name, also inside text that is JSON."""
    if isinstance(value, dict):
        return {key: map_scalars(item, change, key) for key, item in value.items()}
    if isinstance(value, list):
        return [map_scalars(item, change, name) for item in value]
    if isinstance(value, str) and not isinstance(parsed(value), str):
        return through_json(value, lambda inner: map_scalars(inner, change, name))
    return change(name, value)


def is_figure(word: str) -> bool:
    return _NUMERAL.fullmatch(word) is not None


def spelt(value: Any) -> str:
    """840, 840.0 and "840.00" are one figure."""
    text = value if isinstance(value, str) else json.dumps(value)
    if not is_figure(text):
        return text
    whole, _, fraction = text.replace(",", "").partition(".")
    return f"{whole}.{fraction.rstrip('0')}".removesuffix(".")


def marks_in(value: Any) -> set[str]:
    """The figures, ids and dates: every word with a digit."""
    return {spelt(word) for text in strings_in(value) for word in _WORD.findall(text) if _DIGIT.search(word)}


def amounts_in(value: Any) -> set[str]:
    """The marks, with 600kg and USD600 as 600."""
    return {spelt(found[1]) if (found := _WITH_A_UNIT.fullmatch(each)) else each for each in marks_in(value)}


def with_marks_changed(text: str, change: Callable[[str], str]) -> str:
    return _WORD.sub(lambda word: change(spelt(word[0])) if _DIGIT.search(word[0]) else word[0], text)


def is_remark(name: str) -> bool:
    return _REMARK.search(name) is not None


def is_prose(name: str, value: Any) -> bool:
    """A model words it anew each time."""
    return isinstance(value, str) and (is_remark(name) or len(value.split()) > _MOST_WORDS_IN_A_NAME)


def is_only_a_key(name: str) -> bool:
    return _ONLY_A_KEY.search(name) is not None


def idempotency_key(arguments: Json) -> list[Any]:
    return [value for name, value in scalars(arguments) if value and _MAYBE_A_KEY.search(name)]


def intent(arguments: Json) -> list[tuple[str, str]]:
    """Equal for a retry that is reworded, or has a fresh idempotency key."""
    return sorted(
        (name, spelt(value)) for name, value in scalars(arguments) if not (is_prose(name, value) or is_only_a_key(name))
    )
