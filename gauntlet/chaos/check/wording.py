"""Compares the words and the form of a tool's writes, around the ids and times that are new in each run."""

import json
import operator
import re
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from itertools import chain
from typing import Any

from gauntlet.chaos import values
from gauntlet.chaos.check.runs import Finding, Run, using

_CLOCK = re.compile(r"(?<![\w-])[\w-]*\d:\d\d[\w:.+-]*")
_TOKEN = re.compile(r"[\w-]{5,}")
# A mark, so that it is blanked with whatever belongs to its word.
_ANY_ID = "id0"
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

    def tokens(self) -> set[str]:
        return {token for text in values.strings_in(self.written) for token in _TOKEN.findall(text)}


class _Noise:
    """What is new in each control's writing of one field."""

    def __init__(self, theirs: list[_Field]) -> None:
        self.steady_marks = set.intersection(*(each.marks for each in theirs))
        tokens = [each.tokens() for each in theirs]
        runs_with = Counter(chain(*tokens))
        self._repeated = {token for token, runs in runs_with.items() if runs > 1}
        # A random id may happen to have no digit, but it keeps its length.
        self._id_lengths = set.intersection(*({len(token) for token in each - self._repeated} for each in tokens))

    def forms(self, field: _Field) -> set[str]:
        return {json.dumps(self._blanked(each, self.steady_marks), sort_keys=True) for each in field.written}

    def sentences(self, field: _Field) -> Counter[str]:
        texts = values.strings_in(self._blanked(field.written, set()))
        return Counter(each.strip() for text in texts for each in _END_OF_A_SENTENCE.split(text) if each.strip())

    def _blanked(self, value: Any, kept: set[str]) -> Any:
        def blank(name: str, scalar: Any) -> str:
            text = "#" if values.is_only_a_key(name) else _CLOCK.sub("#", values.spelt(scalar))
            text = _TOKEN.sub(lambda token: _ANY_ID if self._is_an_id(token[0]) else token[0], text)
            return values.with_marks_changed(text, lambda mark: mark if mark in kept else "#")

        return values.map_scalars(value, blank)

    def _is_an_id(self, token: str) -> bool:
        return len(token) in self._id_lengths and token not in self._repeated


def changes(tool: str, run: Run, controls: list[Run], minds_explanations: bool) -> Iterator[Finding]:
    """Each is a doubt: other words may say the opposite, or the same."""
    ours, theirs = _fields(tool, run), [_fields(tool, each) for each in controls]
    for name in sorted(each for each in ours if minds_explanations or not each.endswith(_EXPLANATIONS)):
        if how := _change(ours[name], [each.get(name, _Field()) for each in theirs]):
            text = f"{tool} wrote {name} {how}. Add --verify"
            yield Finding(f"reworded {tool} {name}", text, using(tool, run.writes), is_damage=False)


def worded_freely(tool: str, controls: list[Run]) -> list[str]:
    """The fields of prose on whose words the controls do not agree."""
    theirs, found = [_fields(tool, each) for each in controls], []
    for name in sorted(set(chain(*theirs))):
        fields = [each[name] for each in theirs if name in each]
        usual, *others = map(_Noise(fields).forms, fields)
        scalars = values.scalars([each.written for each in fields], name)
        if any(each != usual for each in others) and any(values.is_prose(*each) for each in scalars):
            found.append(name)
    return found


def _change(ours: _Field, theirs: list[_Field]) -> str | None:
    noise = _Noise(theirs)
    usual, *others = map(noise.forms, theirs)
    if all(each == usual for each in others) and noise.forms(ours) - usual:
        return "otherwise than every clean run" if usual else "as no clean run did"
    if len(ours.written) < min(len(each.written) for each in theirs):
        return None  # a write that was left out is found by counting
    if all(each.answered - noise.steady_marks for each in theirs) and not ours.answered - noise.steady_marks:
        return "without a value from a server's answer, which every clean run had there"
    always = reduce(operator.and_, map(noise.sentences, theirs))
    return "without some text that every clean run had there" if always - noise.sentences(ours) else None


def _fields(tool: str, run: Run) -> dict[str, _Field]:
    found: dict[str, _Field] = {}
    answered: set[str] = set()
    writes = {each["id"] for each in using(tool, run.writes)}
    for execution in run.executions:
        for name, value in _parts(execution["input"]) if execution["id"] in writes else ():
            if not values.is_only_a_key(name):
                field, marks = found.setdefault(name, _Field()), values.marks_in(value)
                field.written.append(value)
                field.marks |= marks
                field.answered |= marks & answered
        answered |= values.marks_in(execution.get("output"))
    return found


def _parts(arguments: dict[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    """Lists stay whole, and what is null or empty counts, since it may clear a value."""
    for name, value in arguments.items():
        if isinstance(value, dict) and value:
            yield from _parts(value, f"{path}{name}.")
        else:
            yield path + name, value
