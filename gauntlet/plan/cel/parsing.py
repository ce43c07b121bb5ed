"""Turns the text of an expression into a syntax tree."""

import functools
import math
import re
from typing import TYPE_CHECKING, Any, cast

from gauntlet.plan.cel.conversions import to_int
from gauntlet.plan.cel.limits import MAX_DEPTH, bounded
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
    walk,
)
from gauntlet.plan.cel.values import Uint
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.patterns import Undecidable

if TYPE_CHECKING:
    import lark

# The lexer offers only the tokens that may come next, so the "-" of `a -1` is never taken for a sign.
_GRAMMAR = r"""
?start: either | either "?" either ":" start -> conditional
?either: both ("||" both)*
?both: relation ("&&" relation)*
?relation: sum | relation RELATION sum -> binary
?sum: product | sum ADDITION product -> binary
?product: signed | product MULTIPLICATION signed -> binary
?signed: operand | PREFIX signed -> unary
?operand: "(" start ")"
    | NUMBER -> number
    | QUOTED -> quoted
    | NAME -> name
    | NAME arguments -> function
    | operand "." (NAME | NAME_IN_BACKTICKS) -> select
    | operand "." NAME arguments -> method
    | operand "[" start "]" -> index
    | "[" _members? ","? "]" -> list_of
    | "{" _entries? ","? "}" -> map_of
arguments: "(" _members? ")"
_members: start | _members "," start
_entries: start ":" start | _entries "," start ":" start

RELATION: /[=!]=|[<>]=?|in\b/
ADDITION: /[-+]/
MULTIPLICATION: /[*%]|\/(?!\/)/
PREFIX: /[-!]/
NAME: /[A-Za-z_][A-Za-z0-9_]*/
NAME_IN_BACKTICKS: /`[-A-Za-z0-9_.\/ ]+`/
NUMBER.2: /-?(0x[0-9a-fA-F]+[uU]?|[0-9]+[uU]|([0-9]*\.)?[0-9]+([eE][-+]?[0-9]+)?)/
QUOTED.2: /[bB]?[rR](?:"{3}[\s\S]*?"{3}|'{3}[\s\S]*?'{3}|"[^"\r\n]*"|'[^'\r\n]*')/
    | /[bB]?(?:"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^\\"\r\n])*"|'(?:\\.|[^\\'\r\n])*')/
%ignore /[ \t\r\n\f]+|\/\/[^\n]*/
"""
_WORDS = {"true": True, "false": False, "null": None}
_MACROS = ("all", "exists", "exists_one", "existsOne", "filter", "map")
_ESCAPE = r"(\\(?:[0-3][0-7]{2}|[xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.))"
_SHORT_ESCAPES = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))


def parse(text: str) -> Node:
    """Raises ValueError."""
    from lark import UnexpectedInput, UnexpectedToken

    try:
        tree = cast(Node, _parser().parse(text))
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            cause = "it ends too soon"
        else:
            cause = f"{error.line}:{error.column}: cannot read {brief(text[error.pos_in_stream :], 30)}"
        raise ValueError(f"{brief(text)} is not CEL ({cause}). Its operators are &&, || and !.") from None
    except Undecidable as error:
        raise ValueError(f"{error}.") from None
    if any(visit.depth > MAX_DEPTH for visit in walk(tree)):
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep. Split it into several assertions.")
    return tree


@functools.cache
def _parser() -> "lark.Lark":
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", transformer=_TreeBuilder())


class _TreeBuilder:
    """The parser calls the method of each rule's name, with the rule's parts."""

    def conditional(self, parts: list[Node]) -> Node:
        return OperatorCall("?:", tuple(parts))

    def either(self, parts: list[Node]) -> Node:
        return OperatorCall("||", tuple(parts))

    def both(self, parts: list[Node]) -> Node:
        return OperatorCall("&&", tuple(parts))

    def binary(self, parts: list[Any]) -> Node:
        left, operator, right = parts
        return OperatorCall(str(operator), (left, right))

    def unary(self, parts: list[Any]) -> Node:
        operator, operand = parts
        return OperatorCall(str(operator), (operand,))

    def index(self, parts: list[Node]) -> Node:
        return OperatorCall("[]", tuple(parts))

    def select(self, parts: list[Any]) -> Node:
        operand, field = parts
        return Select(operand, str(field).strip("`"))

    def number(self, parts: list[str]) -> Node:
        return Literal(_number(str(parts[0])))

    def quoted(self, parts: list[str]) -> Node:
        return Literal(_unquoted(str(parts[0])))

    def name(self, parts: list[str]) -> Node:
        name = str(parts[0])
        return Literal(_WORDS[name]) if name in _WORDS else Name(name)

    def list_of(self, parts: list[Node]) -> Node:
        return ListOf(tuple(parts))

    def map_of(self, parts: list[Node]) -> Node:
        return MapOf(tuple(parts))

    def arguments(self, parts: list[Node]) -> tuple[Node, ...]:
        return tuple(parts)

    def function(self, parts: list[Any]) -> Node:
        name, arguments = str(parts[0]), parts[1]
        if name in _MACROS:
            raise ValueError(f"{name} comes after its list. Write LIST.{name}(x, EXPRESSION).")
        if name != "has":
            return FunctionCall(name, arguments, as_method=False)
        match arguments:
            case [Select(operand, field)]:
                return Has(operand, field)
        raise ValueError("has() takes one field, as in has(steps.ID.body.name). For any other key, write KEY in MAP.")

    def method(self, parts: list[Any]) -> Node:
        receiver, name, arguments = parts[0], str(parts[1]), parts[2]
        if name not in _MACROS:
            return FunctionCall(name, (receiver, *arguments), as_method=True)
        match arguments:
            case [Name(variable), *body] if len(body) == 1 or (len(body) == 2 and name == "map"):
                return Comprehension("exists_one" if name == "existsOne" else name, receiver, variable, tuple(body))
        raise ValueError(f"{name} takes one name and an expression. Write LIST.{name}(x, EXPRESSION).")


def _number(written: str) -> int | float:
    digits = written.rstrip("uU")
    if "x" in digits or digits.lstrip("-").isdigit():
        whole = bounded(int(digits, 16)) if "x" in digits else to_int(digits)
        return Uint(whole) if digits != written and whole >= 0 else whole
    if math.isinf(number := float(written)):
        raise ValueError(f"{brief(written)} is too large for a double. Write it as an integer.")
    return number


def _unquoted(written: str) -> str | bytes:
    quoted = written.lstrip("bBrR")
    prefix = written[: -len(quoted)].lower()
    width = 3 if quoted.startswith(('"""', "'''")) else 1
    content = quoted[width:-width]
    # Plain text and escapes alternate.
    pieces = [content] if "r" in prefix else re.split(_ESCAPE, content)
    if "b" not in prefix:
        return "".join(_unescaped(piece) if place % 2 else piece for place, piece in enumerate(pieces))
    if any(escape[1] in "uU" for escape in pieces[1::2]):
        raise ValueError("bytes have no \\u escape. Write the character itself, or each byte as \\xNN.")
    return b"".join(
        _unescaped(piece).encode("latin-1") if place % 2 else piece.encode(errors="surrogatepass")
        for place, piece in enumerate(pieces)
    )


def _unescaped(escape: str) -> str:
    if escape[1] in _SHORT_ESCAPES:
        return _SHORT_ESCAPES[escape[1]]
    if len(escape) > 2:
        code = int(escape[1:], 8) if escape[1].isdigit() else int(escape[2:], 16)
        if code < 0xD800 or 0xDFFF < code <= 0x10FFFF:
            return chr(code)
    raise ValueError(
        f"it is not CEL (a backslash and {brief(escape[1:])} is no escape). "
        "Double the backslash, or write a raw string: r'...'."
    )
