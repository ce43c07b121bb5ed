"""Long values as text. Whatever is left out is counted, and is never the place where two values part."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any

from gauntlet.engine.summary import count_of
from gauntlet.plan.jsonvalue import same

_MOST_LINES, _SHORTEST_UNMARKED = 30, 4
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


def contrast(value: Any, other: Any, most: int) -> list[tuple[str, bool]]:
    """Gives its text in parts, each with whether the other lacks it. What both have is cut around those that differ."""
    ours, theirs = text_of(value), text_of(other)
    if ours == theirs:
        return [(excerpt(value, [], most), not same(value, other))]
    start = _shared_length(ours, theirs)
    end = len(ours) - _shared_length(ours[start:][::-1], theirs[start:][::-1])
    their_end = end + len(theirs) - len(ours)
    # A whole word or number is marked, and not one digit of it.
    while start and ours[start - 1].isalnum() and end - start < most // 4:
        start -= 1
    while end < len(ours) and ours[end].isalnum() and end - start < most // 4:
        end, their_end = end + 1, their_end + 1
    middle, room = ours[start:end], max((most - (end - start)) // 2, most // 8)
    before, after = ours[:start], ours[end:]
    parts = [(_gap(len(before[:-room])).lstrip() + before[-room:], False)]
    parts += _differing(middle[:most], theirs[start:their_end][:most])
    rest = _gap(len(middle[most:] + after)) if middle[most:] else after[:room] + _gap(len(after[room:]))
    return [part for part in (*parts, (rest.rstrip(), False)) if part[0]]


def _differing(ours: str, theirs: str) -> list[tuple[str, bool]]:
    words, others = (re.findall(r"\w+|\W", text) for text in (ours, theirs))
    steps = SequenceMatcher(None, words, others, autojunk=False).get_opcodes()
    parts = [("".join(words[start:end]), kind != "equal") for kind, start, end, _, _ in steps]
    # A space or a quote that happens to be in both would only break one mark into two.
    marks = [(text, differs or len(text) < _SHORTEST_UNMARKED) for text, differs in parts]
    return [("".join(text for text, _ in run), differs) for differs, run in groupby(marks, lambda part: part[1])]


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
