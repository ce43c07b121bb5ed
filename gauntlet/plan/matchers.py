"""Matchers: a scalar is equality, a list is any-of, and an object combines operators."""

import functools
import json
import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from gauntlet.plan import patterns
from gauntlet.plan.jsonvalue import as_text, brief, same
from gauntlet.plan.problems import did_you_mean
from gauntlet.plan.selectors import MISSING, Nodes, Untyped, WholeList
from gauntlet.plan.templates import REFERENCE, Scope, ValueTemplate, compile_text, compile_value, names_in

Test = Callable[[Any, Scope], bool]
_ESCAPES = re.compile(r'(?:\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4}))+')
_OPERATORS = ("equals", "not", "in", "min", "max", "contains", "matches", "length", "exists")


@dataclass(frozen=True, slots=True)
class Matcher:
    test: Test
    shown: ValueTemplate
    templated: bool
    # Whether it uses `exists`, and so says itself what a missing value means.
    allows_for_absence: bool
    only_presence: bool

    def holds(self, value: Any, scope: Scope) -> bool:
        if self.templated:
            self.shown(scope)  # a matcher that lacks a variable must not pass by never looking at it
        return self.test(value, scope)


def compile_matcher(written: Any) -> Matcher:
    """Raises ValueError."""
    return _matcher(written, written)


def compile_status_matcher(written: Any) -> Matcher:
    return _one_status(written) if type(written) in (int, str) else _number_matcher(written, statuses=True)


@functools.lru_cache(maxsize=256)
def _one_status(written: int | str) -> Matcher:
    return _number_matcher(written, statuses=True)


def compile_number_matcher(written: Any) -> Matcher:
    return _number_matcher(written, statuses=False)


def named_numbers(written: Any) -> set[int]:
    """The whole numbers that a matcher lets in by name: not by a class, a bound or a negation."""
    if isinstance(written, dict):
        return named_numbers([written.get("equals"), written.get("in")])
    if isinstance(written, list):
        return {number for item in written for number in named_numbers(item)}
    return {number} if isinstance(number := _number(written), int) else set()


def numbers_in(written: Any) -> list[float]:
    """Every number in a matcher, whatever its part."""
    if isinstance(written, dict | list):
        return [
            number
            for item in (written.values() if isinstance(written, dict) else written)
            for number in numbers_in(item)
        ]
    return [] if (number := _number(written)) is None else [number]


def operators_in(written: Any) -> set[str]:
    """Those that a matcher applies to the value itself, under any `not` or list of options."""
    if isinstance(written, list):
        return {name for option in written for name in operators_in(option)}
    return {*written, *operators_in([written.get("not"), written.get("in")])} if is_matcher(written) else set()


def _number_matcher(written: Any, *, statuses: bool) -> Matcher:
    matcher = _matcher(_as_numbers(written, statuses=statuses), written)
    if not matcher.templated:
        return matcher
    # A variable from a header or the environment holds its number as text.
    return replace(matcher, test=lambda value, scope: matcher.test(Untyped(value), scope))


def _matcher(meant: Any, written: Any) -> Matcher:
    absence = "exists" in operators_in(meant)
    only_presence = isinstance(meant, dict) and meant.keys() == {"exists"}
    return Matcher(_compile(meant), compile_value(written), bool(names_in(written)), absence, only_presence)


def _as_numbers(written: Any, *, statuses: bool) -> Any:
    """The matcher for a value that is always a number, where text could never match."""
    if isinstance(written, list):
        return [_as_numbers(item, statuses=statuses) for item in written]
    if isinstance(written, dict):
        if useless := written.keys() & {"contains", "length", "exists"}:
            raise ValueError(f"`{min(useless)}` does not apply to a number. Use equals, not, in, min or max.")
        if unknown := sorted(written.keys() - set(_OPERATORS)):
            raise ValueError(f"{brief(unknown[0])} is not an operator. {did_you_mean(unknown[0], _OPERATORS)}")
        nested = ("equals", "not", "in")
        meant = {key: _as_numbers(item, statuses=statuses) if key in nested else item for key, item in written.items()}
        if isinstance(meant.get("equals"), dict | list):
            raise ValueError(f"`equals` takes one number; got {brief(written['equals'])}. Write it without `equals`.")
        return meant
    if names_in(written):
        return written
    if statuses and isinstance(written, str) and re.fullmatch(r"[1-5][xX][xX]", written):
        return {"min": int(written[0]) * 100, "max": int(written[0]) * 100 + 99}
    number = _number(written)
    if statuses and (number is None or not 100 <= number <= 999):
        raise ValueError(f'{brief(written)} is not a status. Write 201, [200, 204], "2xx" or {{min: 400}}.')
    if number is None:
        raise ValueError(f"{brief(written)} is not a number. Write 1, [0, 1] or {{max: 1}}.")
    return number


def _compile(written: Any) -> Test:
    if isinstance(written, list):
        return _any_of(written)
    if not isinstance(written, dict):
        return _equals(written)
    if not written:
        raise ValueError("{} would match anything. For an empty object, write {equals: {}}.")
    tests = [_operator(name, operand) for name, operand in written.items()]
    return tests[0] if len(tests) == 1 else lambda value, scope: all(test(value, scope) for test in tests)


def _operator(name: str, operand: Any) -> Test:
    match name:
        case "equals":
            return _equals(operand)
        case "not":
            return _negation(operand)
        case "in":
            return _membership(operand)
        case "min" | "max":
            return _bound(name, operand)
        case "contains":
            if operand in ("", {}):
                raise ValueError(f"`contains: {brief(operand)}` would match anything. Say what must be there.")
            wanted = compile_value(operand)
            return lambda value, scope: _contains(value, wanted(scope))
        case "matches":
            return _pattern(operand)
        case "length":
            length = _compile(_as_numbers(operand, statuses=False))
            return lambda value, scope: isinstance(value, str | list | dict) and length(len(value), scope)
        case "exists":
            if not isinstance(operand, bool):
                raise ValueError(f"`exists` takes true or false; got {brief(operand)}.")
            return lambda value, scope: is_present(value) == operand
    mend = did_you_mean(name, _OPERATORS)
    raise ValueError(f"{brief(name)} is not an operator. {mend} To compare objects, wrap them in contains or equals.")


def is_present(value: Any) -> bool:
    return value is not MISSING and not (isinstance(value, Nodes) and not value)


def is_matcher(written: Any) -> bool:
    return isinstance(written, dict) and bool(written) and written.keys() <= set(_OPERATORS)


def _each(test: Test) -> Test:
    """A test of one value holds for several JSONPath matches when it holds for each."""

    def over_nodes(value: Any, scope: Scope) -> bool:
        if isinstance(value, Nodes):
            return bool(value) and all(test(node, scope) for node in value)
        return value is not MISSING and test(value, scope)

    return over_nodes


def _equals(operand: Any) -> Test:
    wanted = compile_value(operand)
    each = _each(lambda value, scope: _equal(value, wanted(scope)))
    return lambda value, scope: each(value, scope) or (isinstance(value, Nodes) and same(value, wanted(scope)))


def _equal(value: Any, wanted: Any) -> bool:
    if isinstance(value, Untyped) and not isinstance(wanted, str):
        return value.strip() == as_text(wanted) or (_number(value) is not None and _number(value) == _number(wanted))
    return same(value, wanted)


def _any_of(options: list[Any]) -> Test:
    if not options:
        raise ValueError("a list is any-of, so [] matches nothing. For an empty list, write {length: 0}.")
    tests = [_compile(option) if is_matcher(option) else _equals(option) for option in options]

    def any_matches(value: Any, scope: Scope) -> bool:
        return any(test(value, scope) for test in tests)

    each = _each(any_matches)
    return lambda value, scope: any_matches(value, scope) or (isinstance(value, Nodes) and each(value, scope))


def judges_whole_list(written: Any) -> bool:
    """Whether it takes several JSONPath matches as one list, and not one by one."""
    return isinstance(written, dict) and bool(written.keys() & {"contains", "length", "exists"})


def _negation(operand: Any) -> Test:
    inner = _compile(operand)
    whole_list = judges_whole_list(operand)

    def test(value: Any, scope: Scope) -> bool:
        if isinstance(value, Nodes) and not whole_list and any(inner(node, scope) for node in value):
            return False
        return not inner(value, scope)

    return test


def _membership(operand: Any) -> Test:
    if isinstance(operand, list):
        return _any_of(operand)
    if not names_in(operand):
        raise ValueError(f"`in` takes a list; got {brief(operand)}.")
    options = compile_value(operand)

    def test(value: Any, scope: Scope) -> bool:
        if not isinstance(found := options(scope), list):
            raise patterns.Undecidable(f"`in` needs a list, and {operand} is not one")
        return any(_equal(value, option) for option in found)

    return _each(test)


def _bound(name: str, operand: Any) -> Test:
    if _number(operand) is None and not names_in(operand):
        raise ValueError(f"`{name}` takes a number; got {brief(operand)}.")
    bound, within = compile_value(operand), operator.ge if name == "min" else operator.le

    def test(value: Any, scope: Scope) -> bool:
        if (limit := _number(bound(scope))) is None:
            raise patterns.Undecidable(f"`{name}` needs a number, and {operand} is not one")
        return (number := _number(value)) is not None and within(number, limit)

    return _each(test)


def _pattern(operand: Any) -> Test:
    if not isinstance(operand, str):
        raise ValueError(f"`matches` takes a regular expression; got {brief(operand)}.")
    patterns.compile_pattern(REFERENCE.sub(lambda found: found[0][1:] if found[1] else "x", operand))
    pattern = compile_regex(operand)
    return _each(lambda value, scope: any(patterns.search(pattern(scope), text) for text in _spellings(value)))


def compile_regex(written: str) -> Callable[[Scope], str]:
    return compile_text(written, lambda value: f"(?:{re.escape(as_text(value))})")


def _spellings(value: Any) -> list[str]:
    """The value as text. A structure, or a body such as a stream of JSON lines, also goes without JSON's escapes."""
    text = as_text(value)
    if "\\" not in text or type(value) is str:
        return [text]
    return [text, _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text)]


def _contains(value: Any, wanted: Any) -> bool:
    if isinstance(value, str):
        return any(as_text(wanted) in text for text in _spellings(value))
    if isinstance(value, WholeList) and is_searchable(wanted):
        return _anywhere(value, wanted)
    if isinstance(value, list):
        if any(_covers(item, wanted) for item in value):
            return True
        if is_searchable(wanted) and any(isinstance(item, dict) and _anywhere(item, wanted) for item in value):
            return True
        if isinstance(value, Nodes) and any(_contains(node, wanted) for node in value):
            return True
        return isinstance(wanted, list) and bool(wanted) and _covers(value, wanted)
    if isinstance(value, dict) and is_searchable(wanted):
        # A whole body that happens to be JSON: `not contains` must still see a leak anywhere in it.
        return _anywhere(value, wanted)
    return isinstance(value, dict) and _covers(value, wanted)


def is_searchable(wanted: Any) -> bool:
    return isinstance(wanted, str | int | float) and not isinstance(wanted, bool)


def _anywhere(value: Any, wanted: str | float) -> bool:
    """Text is found inside text. A number must be whole, since most ids contain a 1."""
    if isinstance(value, dict | list):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return any(_anywhere(item, wanted) for item in items)
    if isinstance(value, str) and isinstance(wanted, str):
        return wanted in value
    return _number(value) is not None and _number(value) == _number(wanted)


def _covers(value: Any, wanted: Any) -> bool:
    if isinstance(value, dict) and isinstance(wanted, dict):
        return all(key in value and _covers(value[key], item) for key, item in wanted.items())
    if isinstance(value, list) and isinstance(wanted, list) and wanted:
        return all(any(_covers(member, item) for member in value) for item in wanted)
    return same(value, wanted)


def _number(value: Any) -> float | None:
    """Decimals often travel as text, so "12.50" is a number here."""
    if isinstance(value, str):
        try:
            value = int(value) if value.strip().lstrip("-").isdigit() else float(value)
        except ValueError:
            return None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if isinstance(value, int) or math.isfinite(value) else None
