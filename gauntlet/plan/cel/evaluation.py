"""Compiles a syntax tree to closures.

A part that is made only of constants is worked out here, so one that can only fail is refused at load. Macros are
not, since a short text could make them run for ever.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from gauntlet.plan.cel import operators
from gauntlet.plan.cel.functions import Function, look_up
from gauntlet.plan.cel.limits import pace
from gauntlet.plan.cel.macros import comprehension, settle, truth
from gauntlet.plan.cel.scope import Code, EvaluationScope
from gauntlet.plan.cel.syntax import (
    Comprehension,
    FunctionCall,
    Has,
    ListOf,
    Literal,
    MapOf,
    Name,
    Node,
    OperatorCall,
    Select,
)
from gauntlet.plan.cel.values import TYPES, mismatch
from gauntlet.plan.patterns import Undecidable


@dataclass(frozen=True, slots=True)
class _Constant:
    value: Any

    def __call__(self, scope: EvaluationScope, /) -> Any:
        return self.value


def compile_tree(tree: Node) -> Code:
    """Raises ValueError. The names in the tree must have been checked."""
    try:
        return compile_part(tree, ())
    except Undecidable as error:
        raise ValueError(f"a part of it fails whatever the service answers: {error}.") from None


def compile_part(node: Node, bound: tuple[str, ...]) -> Code:
    """`bound` has the variables of the macros around it, the outermost first. Raises Undecidable."""
    return _compile(node, bound, EvaluationScope({}))


def _compile(node: Node, bound: tuple[str, ...], at_load: EvaluationScope) -> Code:
    def each(nodes: Sequence[Node], names: tuple[str, ...] = bound) -> list[Code]:
        return [_compile(child, names, at_load) for child in nodes]

    match node:
        case Literal(value):
            return _Constant(value)
        case Name(name):
            return _name(name, bound)
        case Comprehension(macro, source, variable, body):
            return comprehension(macro, each([source])[0], len(bound), each(body, (*bound, variable)))
        case Select(operand, field) | Has(operand, field):
            parts = each([operand])
            code = _field(operators.has if isinstance(node, Has) else operators.select, parts[0], field)
        case OperatorCall(operator, operands):
            code = _operation(operator, parts := each(operands))
        case ListOf(members):
            code = _building(lambda *values: list(values), parts := each(members))
        case MapOf(keys_and_values):
            code = _building(operators.make_map, parts := each(keys_and_values))
        case FunctionCall(name, arguments, as_method):
            function = look_up(name, len(arguments), as_method)
            if function.reads_the_clock:
                return lambda scope: function.run(scope.now)
            code = _call(name, function, parts := each(arguments))
            if not function.quick:
                return code
    return _Constant(code(at_load)) if all(isinstance(part, _Constant) for part in parts) else code


def _name(name: str, bound: tuple[str, ...]) -> Code:
    if name in bound:
        slot = max(slot for slot, variable in enumerate(bound) if variable == name)
        return lambda scope: scope.bound[slot]
    if name in TYPES:
        return _Constant(TYPES[name])
    return lambda scope: scope.roots[name]


def _field(read: Callable[[Any, str], Any], operand: Code, field: str) -> Code:
    return lambda scope: read(operand(scope), field)


def _operation(operator: str, operands: list[Code]) -> Code:
    if operator in ("&&", "||"):
        return lambda scope: settle(operator == "||", lambda operand: truth(operand(scope), operator), operands)
    if operator == "?:":
        condition, then, otherwise = operands
        return lambda scope: then(scope) if truth(condition(scope), operator) else otherwise(scope)
    if len(operands) == 1:
        apply, operand = operators.UNARY[operator], operands[0]
        return lambda scope: apply(operand(scope))
    if operator in operators.ARITHMETIC:
        return _building(operators.ARITHMETIC[operator], operands)
    inspect, (left, right) = operators.INSPECTIONS[operator], operands
    return lambda scope: inspect(left(scope), right(scope))


def _call(name: str, function: Function, arguments: list[Code]) -> Code:
    for position, argument in enumerate(arguments):
        if isinstance(argument, _Constant):
            if not function.accepts(position, argument.value):
                raise mismatch(f"{name}()", argument.value)
            if position in function.vetting:
                function.vetting[position](argument.value)

    def call(*values: Any) -> Any:
        if not all(map(function.accepts, range(len(values)), values)):
            raise mismatch(f"{name}()", *values)
        return function.run(*values)

    return _building(call, arguments)


def _building(build: Callable[..., Any], parts: list[Code]) -> Code:
    """For work whose time and result may be as large as its operands."""

    def run(scope: EvaluationScope) -> Any:
        values = [part(scope) for part in parts]
        pace()
        return scope.hold(build(*values))

    return run
