"""The syntax tree, and a walk over it that knows which macro binds each name."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple


class Literal(NamedTuple):
    value: Any


class Name(NamedTuple):
    name: str


class Select(NamedTuple):
    operand: "Node"
    field: str


class Has(NamedTuple):
    operand: "Node"
    field: str


class OperatorCall(NamedTuple):
    """`[]` is indexing and `?:` is the conditional. A chain of `&&` or of `||` is one node."""

    operator: str
    operands: tuple["Node", ...]


class FunctionCall(NamedTuple):
    """The receiver of a method is its first argument."""

    function: str
    arguments: tuple["Node", ...]
    as_method: bool


class ListOf(NamedTuple):
    members: tuple["Node", ...]


class MapOf(NamedTuple):
    keys_and_values: tuple["Node", ...]


class Comprehension(NamedTuple):
    macro: str
    source: "Node"
    variable: str
    # One expression, or for a `map` that also filters, the condition and then the result.
    body: tuple["Node", ...]


Node = Literal | Name | Select | Has | OperatorCall | FunctionCall | ListOf | MapOf | Comprehension


class NodeVisit(NamedTuple):
    node: Node
    parent: "NodeVisit | None"
    depth: int
    bound: Mapping[str, Comprehension]


def walk(tree: Node) -> Iterator[NodeVisit]:
    """Every node, in the order written. It does not recurse, so it can measure a tree of any depth."""
    pending = [NodeVisit(tree, None, 1, {})]
    while pending:
        yield (visit := pending.pop())
        node, _, depth, bound = visit
        if isinstance(node, Comprehension):
            inner = {**bound, node.variable: node}
            pending += [NodeVisit(child, visit, depth + 1, inner) for child in reversed(node.body)]
        pending += [NodeVisit(child, visit, depth + 1, bound) for child in reversed(_operands(node))]


def _operands(node: Node) -> tuple[Node, ...]:
    match node:
        case Select(operand) | Has(operand) | Comprehension(source=operand):
            return (operand,)
        case OperatorCall(_, operands) | FunctionCall(_, operands) | ListOf(operands) | MapOf(operands):
            return operands
    return ()
