"""Cuts arguments and answers into tokens, and says what kind each is."""

import contextlib
import json
import re
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any

from gauntlet.chaos import values

_TOKEN = re.compile(
    r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?|[-\w]+(?:[.,:]\d[-\w]*)*|\S"
)
_EPOCH_SECONDS = range(10**9, 10**10)
# A random id this long may happen to have no digit, and a word is seldom so long.
_SHORTEST_ID_OF_LETTERS = 12


def fields_of(value: Any, path: str = "") -> Iterator[tuple[str, list[str]]]:
    """Gives the tokens of each scalar, also inside text that is JSON. What is null or empty may clear a value."""
    value = values.parsed(value) if isinstance(value, str) else value
    if isinstance(value, dict | list) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from fields_of(item, f"{path}.{key}" if path else str(key))
    else:
        text = value if isinstance(value, str) else json.dumps(value)
        yield path, [values.spelt(token) for token in _TOKEN.findall(text)] or [""]


def is_a_mark(token: str) -> bool:
    """Tells whether it is a figure, an id or a date."""
    return any(map(str.isdigit, token))


def is_an_amount(token: str) -> bool:
    return any(map(values.is_figure, values.amounts_in(token)))


def are_ids(tokens: list[str]) -> bool:
    """Tells whether they look made up anew each time, as against amounts or choices."""
    is_long = len(set(map(len, tokens))) == 1 and len(tokens[0]) >= _SHORTEST_ID_OF_LETTERS
    is_mixed = any(is_a_mark(token) and not is_an_amount(token) for token in tokens)
    return len(set(tokens)) == len(tokens) and (is_long or is_mixed)


def from_now(token: str, now: float) -> float | None:
    """Gives seconds, if it is a time."""
    with contextlib.suppress(ValueError, OverflowError, OSError):
        if values.is_figure(token):
            moments = (float(token) / per_second for per_second in (1, 1e3, 1e6, 1e9))
            return next((seconds - now for seconds in moments if int(seconds) in _EPOCH_SECONDS), None)
        if token[2:3] == ":":
            return datetime.combine(datetime.fromtimestamp(now), time.fromisoformat(token)).timestamp() - now
        return datetime.fromisoformat(token).timestamp() - now if token[4:5] == "-" else None
    return None
