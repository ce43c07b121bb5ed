"""Writes a part of a syntax tree as CEL again."""

import json
from collections.abc import Iterable
from typing import Any

from gauntlet.plan.cel.conversions import to_string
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
from gauntlet.plan.cel.values import Uint

RELATIONS = ("==", "!=", "<", "<=", ">", ">=", "in")
# From the loosest to the tightest.
_LEVELS = (("?:",), ("||",), ("&&",), RELATIONS, ("+", "-"), ("*", "/", "%"))
_BINDING = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators}
_PREFIX, _OPERAND = len(_LEVELS), len(_LEVELS) + 1


def spell(node: Node) -> str:
    """Text that parses to the same tree."""
    match node:
        case Literal(value):
            return _literal(value)
        case Name(name):
            return name
        case Select(operand, field):
            return f"{_within(operand, _OPERAND)}.{_field(field)}"
        case Has(operand, field):
            return f"has({_within(operand, _OPERAND)}.{_field(field)})"
        case FunctionCall(function, arguments, as_method):
            if as_method:
                return f"{_within(arguments[0], _OPERAND)}.{function}({_listed(arguments[1:])})"
            return f"{function}({_listed(arguments)})"
        case Comprehension(macro, source, variable, body):
            return f"{_within(source, _OPERAND)}.{macro}({variable}, {_listed(body)})"
        case ListOf(members):
            return f"[{_listed(members)}]"
        case MapOf(parts):
            entries = (f"{spell(key)}: {spell(value)}" for key, value in zip(parts[::2], parts[1::2], strict=True))
            return f"{{{', '.join(entries)}}}"
        case OperatorCall():
            return _operation(node)


def _operation(node: OperatorCall) -> str:
    operator, (first, *rest) = node
    level = _level(node)
    if operator == "[]":
        return f"{_within(first, level)}[{spell(rest[0])}]"
    if operator == "?:":
        return f"{_within(first, level + 1)} ? {_within(rest[0], level + 1)} : {spell(rest[1])}"
    if not rest:
        # A minus that touches a digit would be read as part of the number.
        operand = _within(first, level)
        return operator + (f"({operand})" if operand[0].isdigit() else operand)
    leftmost = _within(first, level + (operator in ("&&", "||")))
    return f" {operator} ".join([leftmost, *(_within(each, level + 1) for each in rest)])


def _level(node: Node) -> int:
    if not isinstance(node, OperatorCall) or node.operator == "[]":
        return _OPERAND
    return _PREFIX if len(node.operands) == 1 else _BINDING[node.operator]


def _within(node: Node, level: int) -> str:
    return spell(node) if _level(node) >= level else f"({spell(node)})"


def _field(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def _listed(nodes: Iterable[Node]) -> str:
    return ", ".join(map(spell, nodes))


def _literal(value: Any) -> str:
    if isinstance(value, bytes):
        return repr(value)
    if type(value) in (int, Uint):
        return to_string(value) + ("u" if type(value) is Uint else "")
    return json.dumps(value, ensure_ascii=False)
