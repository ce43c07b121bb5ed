"""Finds the parts of an expression that gave it its outcome.

It evaluates parts again, from the top down, so an expression that is true pays nothing for it.
"""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from gauntlet.plan.cel.evaluation import compile_part
from gauntlet.plan.cel.limits import pace
from gauntlet.plan.cel.macros import members_of
from gauntlet.plan.cel.scope import Code, EvaluationScope
from gauntlet.plan.cel.spelling import RELATIONS
from gauntlet.plan.cel.syntax import Comprehension, FunctionCall, Has, Literal, Node, OperatorCall
from gauntlet.plan.patterns import Undecidable

_TESTS = (*RELATIONS, "&&", "||", "!", "?:")


class Member(NamedTuple):
    """What a macro's variable stands for."""

    macro: Comprehension
    position: int
    value: Any


# One for each macro around a part, the outermost first.
Bound = tuple[Member, ...]


@dataclass(frozen=True, slots=True)
class Culprit:
    node: Node
    outcome: bool
    bound: Bound
    # For exists_one: the members that passed its test.
    fitting: tuple[Member, ...] = ()


class Evaluator:
    """Gives the value of any part of an expression on one set of data."""

    def __init__(self, roots: Mapping[str, Mapping[str, Any]], now: float) -> None:
        self._roots, self._now = roots, now
        # By identity, since as tuples the literals 1 and true are equal.
        self._compiled: dict[int, Code] = {}

    def value(self, node: Node, bound: Bound) -> Any:
        """Raises Undecidable."""
        pace()
        if id(node) not in self._compiled:
            self._compiled[id(node)] = compile_part(node, tuple(each.macro.variable for each in bound))
        scope = EvaluationScope(self._roots, self._now)
        scope.bound = {slot: each.value for slot, each in enumerate(bound)}
        return self._compiled[id(node)](scope)

    def members(self, macro: Comprehension, bound: Bound) -> Iterator[Member]:
        values = members_of(self.value(macro.source, bound), macro.macro)
        return (Member(macro, position, value) for position, value in enumerate(values))

    def outcome(self, node: Node, bound: Bound) -> bool | None:
        """None for a part that fails or is no boolean, and so decides nothing."""
        with contextlib.suppress(Undecidable):
            if type(value := self.value(node, bound)) is bool:
                return value
        return None


def causes(data: Evaluator, node: Node, bound: Bound = ()) -> Iterator[Culprit]:
    """The most telling comes first. Each is evaluated here, so its outcome is never a guess."""
    if isinstance(node, Literal) or (outcome := data.outcome(node, bound)) is None:
        return
    match node:
        case OperatorCall("!", (operand,)):
            yield from causes(data, operand, bound)
        case OperatorCall("&&" | "||" as operator, operands):
            alike = (each for each in operands if data.outcome(each, bound) is outcome)
            for operand in alike:
                yield from causes(data, operand, bound)
                if outcome is (operator == "||"):
                    break  # this one settles it
        case OperatorCall("?:", (condition, then, otherwise)):
            yield from causes(data, then if data.outcome(condition, bound) else otherwise, bound)
            yield from causes(data, condition, bound)
        case Comprehension():
            yield from _of_a_macro(data, node, outcome, bound)
        case OperatorCall(operator, operands) if operator in RELATIONS:
            yield Culprit(node, outcome, bound)
            for operand in filter(_is_a_test, operands):
                yield from causes(data, operand, bound)
        case _:
            yield Culprit(node, outcome, bound)


def _of_a_macro(data: Evaluator, node: Comprehension, outcome: bool, bound: Bound) -> Iterator[Culprit]:
    (test,), wanted = node.body, node.macro != "all"
    telling = (each for each in data.members(node, bound) if data.outcome(test, (*bound, each)) is wanted)
    if outcome is not wanted:
        yield Culprit(node, outcome, bound, tuple(telling) if node.macro == "exists_one" else ())
    elif member := next(telling, None):
        inside = (*bound, member)
        yield from list(causes(data, test, inside)) or [Culprit(test, wanted, inside)]


def _is_a_test(node: Node) -> bool:
    return isinstance(node, Has | FunctionCall | Comprehension) or (
        isinstance(node, OperatorCall) and node.operator in _TESTS
    )
