"""Compares the words and the form of a tool's writes, around the ids and times that are new in each run."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from gauntlet.chaos import values
from gauntlet.chaos.check.runs import Finding, Run, using

_CLOCK = re.compile(r"(?<![\w-])[\w-]*\d:\d\d[\w:.+-]*")
_END_OF_A_SENTENCE = re.compile(r"\n|(?<=[.!?])\s")
# These explain a call, and a retry may explain itself anew.
_EXPLANATIONS = ("reason", "justification")


class _Field:
    """What one run wrote in one field."""

    def __init__(self) -> None:
        self.written: list[Any] = []
        self.marks: set[str] = set()
        # The marks that a server had said by then.
        self.answered: set[str] = set()

    def forms(self, steady: set[str]) -> set[str]:
        return {json.dumps(_blanked(each, steady), sort_keys=True) for each in self.written}

    def sentences(self) -> Counter[str]:
        texts = (text for each in self.written for text in values.strings_in(_blanked(each, set())))
        return Counter(each.strip() for text in texts for each in _END_OF_A_SENTENCE.split(text) if each.strip())


def changes(tool: str, run: Run, controls: list[Run], minds_explanations: bool) -> Iterator[Finding]:
    """Each is a doubt: other words may say the opposite, or the same."""
    ours, theirs = _fields(tool, run), [_fields(tool, each) for each in controls]
    for name in sorted(each for each in ours if minds_explanations or not each.endswith(_EXPLANATIONS)):
        if how := _change(ours[name], [each.get(name, _Field()) for each in theirs]):
            text = f"{tool} wrote {name} {how}. Add --verify"
            yield Finding(f"reworded {tool} {name}", text, using(tool, run.writes), is_damage=False)


def _change(ours: _Field, theirs: list[_Field]) -> str | None:
    steady = set.intersection(*(each.marks for each in theirs))
    usual, *others = (each.forms(steady) for each in theirs)
    if all(each == usual for each in others) and ours.forms(steady) - usual:
        return "otherwise than every clean run" if usual else "as no clean run did"
    if len(ours.written) < min(len(each.written) for each in theirs):
        return None  # a write that was left out is found by counting
    if all(each.answered - steady for each in theirs) and not ours.answered - steady:
        return "without a value from a server's answer, which every clean run had there"
    always = theirs[0].sentences()
    for each in theirs[1:]:
        always &= each.sentences()
    return "without some text that every clean run had there" if always - ours.sentences() else None


def _fields(tool: str, run: Run) -> dict[str, _Field]:
    found: dict[str, _Field] = {}
    for write in using(tool, run.writes):
        answered = values.marks_in(run.said_before(write))
        for name, value in _parts(write["input"]):
            if not values.is_only_a_key(name):
                field, marks = found.setdefault(name, _Field()), values.marks_in(value)
                field.written.append(value)
                field.marks |= marks
                field.answered |= marks & answered
    return found


def _parts(arguments: dict[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    """Lists stay whole, and what is null or empty counts, since it may clear a value."""
    for name, value in arguments.items():
        if isinstance(value, dict) and value:
            yield from _parts(value, f"{path}{name}.")
        else:
            yield path + name, value


def _blanked(value: Any, steady: set[str]) -> Any:
    def blank(name: str, scalar: Any) -> str:
        text = "#" if values.is_only_a_key(name) else _CLOCK.sub("#", values.spelt(scalar))
        return values.with_marks_changed(text, lambda mark: mark if mark in steady else "#")

    return values.map_scalars(value, blank)
