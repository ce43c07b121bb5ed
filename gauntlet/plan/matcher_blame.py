"""Finds the operator of a matcher that a value broke, and the place in the value that did it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from gauntlet.plan import patterns
from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.matchers import Matcher, compile_regex, is_matcher, is_searchable, judges_whole_list
from gauntlet.plan.selectors import Nodes, WholeList
from gauntlet.plan.spots import Spot, children
from gauntlet.plan.templates import Scope, compile_value, split_text, whole_reference

Kind = Literal["value", "unequal", "length", "field", "found", "matched"]


@dataclass(frozen=True, slots=True)
class Fault:
    kind: Kind
    # The part of the matcher.
    part: Spot
    # Which of several JSONPath matches.
    node: int | None = None
    # The place in that value, or for `matched` in its text.
    spot: Spot | None = None

    def under(self, position: int) -> "Fault":
        return replace(self, part=self.part.under(position))


class Blame:
    def __init__(self, written: Any, filled_in: Any, compiler: Callable[[Any], Matcher]) -> None:
        """`filled_in` is the matcher with the values that its templates had. Raises Undecidable."""
        self._written, self._compiler = written, compiler
        # The variables of an iteration under load are gone by now, so they are read back.
        self._scope = Scope(sorted(_variables(written, filled_in), key=lambda each: not isinstance(each[1], str)))

    def fault(self, value: Any) -> Fault | None:
        """For a value that does not match. Raises Undecidable."""
        return self._why(self._written, value, holds=False)

    def _test(self, written: Any) -> Callable[[Any], bool]:
        test = self._compiler(written).test
        return lambda value: test(value, self._scope)

    def _why(self, written: Any, value: Any, holds: bool) -> Fault | None:
        if not isinstance(written, dict):
            return self._of_an_operator("in" if isinstance(written, list) else "equals", written, value, holds)
        faults = [
            fault.under(position)
            for position, (name, operand) in enumerate(written.items())
            if self._test({name: operand})(value) is holds
            and (fault := self._of_an_operator(name, operand, value, holds))
        ]
        return min(faults, key=lambda each: each.spot is None, default=None)

    def _of_an_operator(self, name: str, operand: Any, value: Any, holds: bool) -> Fault | None:
        if isinstance(value, Nodes) and not holds and self._judges_each(name, operand):
            test = self._test({name: operand})
            for position, node in enumerate(value):
                if not test(node) and (fault := self._of_an_operator(name, operand, node, holds)):
                    return replace(fault, node=position)
        if name == "not":
            return self._why(operand, value, not holds)
        if name == "length" and isinstance(value, str | list | dict):
            return Fault("length", Spot())
        if name == "contains" and not holds and isinstance(value, dict) and isinstance(operand, dict):
            for position, (written, key) in enumerate(zip(operand, self._filled_in(operand), strict=True)):
                if not self._test({name: {written: operand[written]}})(value):
                    spot = Spot((list(value).index(key),)) if key in value else None
                    return Fault("field", Spot((position,)), spot=spot)
        if not holds:
            return Fault("unequal" if name == "equals" else "value", Spot())
        if name == "contains":
            return Fault("found", Spot(), spot=_place_of(self._filled_in(operand), value, self._test({name: operand})))
        if name == "matches" and (found := patterns.search(compile_regex(operand)(self._scope), as_text(value))):
            return Fault("matched", Spot(), spot=Spot((), found.start()))
        if name == "in" and isinstance(operand, list):
            for position, option in enumerate(operand):
                if self._test([option])(value):
                    fault = self._why(option, value, holds) if is_matcher(option) else Fault("value", Spot())
                    return fault and fault.under(position)
        return Fault("value", Spot())

    def _judges_each(self, name: str, operand: Any) -> bool:
        if name == "not":
            return not judges_whole_list(operand)
        return not judges_whole_list({name: operand}) and not (
            name == "equals" and isinstance(self._filled_in(operand), list)
        )

    def _filled_in(self, operand: Any) -> Any:
        return compile_value(operand)(self._scope)


def _place_of(wanted: Any, value: Any, contains: Callable[[Any], bool]) -> Spot:
    """Each member is tried alone in a container of its kind, since that decides how `contains` looks at it."""
    if isinstance(value, str):
        return Spot((), max(0, value.find(as_text(wanted))))
    alone = [dict([each]) for each in value.items()] if isinstance(value, dict) else []
    for position, child in enumerate(children(value)):
        if contains(alone[position] if alone else type(value)([child])):
            if not is_searchable(wanted):
                keys = list(child) if isinstance(child, dict) and isinstance(wanted, dict) else []
                return Spot((position, *[index for index, key in enumerate(keys) if key in wanted][:1]))
            is_searched = isinstance(child, list) and not isinstance(value, Nodes)
            return _place_of(wanted, WholeList(child) if is_searched else child, contains).under(position)
    return Spot()


def _variables(written: Any, filled_in: Any) -> Iterator[tuple[str, Any]]:
    if name := whole_reference(written):
        yield name, filled_in
    elif isinstance(written, str):
        yield from _variables_in_text(written, filled_in)
    elif isinstance(written, dict | list):
        if len(written) != len(filled_in):
            raise patterns.Undecidable("two keys were filled in alike")
        parts = ([*each, *each.values()] if isinstance(each, dict) else each for each in (written, filled_in))
        for pair in zip(*parts, strict=True):
            yield from _variables(*pair)


def _variables_in_text(written: str, filled_in: Any) -> Iterator[tuple[str, str]]:
    literals, names = split_text(written)
    if not names:
        return
    greedy, lazy = (
        patterns.search(rf"(?s)\A{gap.join(map(re.escape, literals))}\Z", as_text(filled_in))
        for gap in ("(.*)", "(.*?)")
    )
    if not greedy or not lazy or greedy.groups() != lazy.groups():
        raise patterns.Undecidable("the templates cannot be told apart")
    yield from zip(names, greedy.groups(), strict=True)
