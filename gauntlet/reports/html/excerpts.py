"""Long values as text. Whatever is left out is counted, and is never the place where two values part."""

import json
from bisect import bisect_left
from collections.abc import Iterable
from typing import Any

from gauntlet.engine.summary import count_of

_MOST_LINES = 30
_LONGEST_WHOLE = 10_000


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def excerpt(value: Any, others: Iterable[Any], most: int) -> str:
    """All of a short value. Of a long one, the part where it first differs from the most similar of the others."""
    text = text_of(value)
    shared = max((_shared_length(text, other) for other in map(text_of, others) if other != text), default=0)
    start = 0 if shared < most * 3 // 4 else max(0, min(shared - most // 4, len(text) - most))
    before, after = start, len(text[start + most :])
    return f"{_gap(before)}{text[start : start + most]}{_gap(after)}".strip() if before or after else text


def in_full(value: Any) -> str:
    """Indented if that takes few lines. Only a very long value loses its middle."""
    text = text_of(value)
    if len(text) > _LONGEST_WHOLE:
        return f"{text[: _LONGEST_WHOLE // 2]}{_gap(len(text) - _LONGEST_WHOLE)}{text[-_LONGEST_WHOLE // 2 :]}"
    indented = text if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    return indented if indented.count("\n") < _MOST_LINES else text


def _shared_length(ours: str, theirs: str) -> int:
    """By bisection, since bodies may be large and every racer is compared with every other."""
    return bisect_left(range(len(ours)), True, key=lambda index: not theirs.startswith(ours[: index + 1]))


def _gap(characters: int) -> str:
    return f" [{count_of(characters, 'character')} left out] " if characters else ""
