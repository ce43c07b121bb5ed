"""The operators that take the values of all their operands, and the reading of fields."""

import math
import operator
from collections.abc import Callable
from typing import Any

from gauntlet.plan.cel import times
from gauntlet.plan.cel.equality import equal, is_member
from gauntlet.plan.cel.limits import bounded
from gauntlet.plan.cel.ordering import comparable
from gauntlet.plan.cel.values import (
    INTEGERS,
    MAPS,
    NUMBERS,
    PARTS,
    BadValue,
    BoolKey,
    Duration,
    StepValue,
    Timestamp,
    Uint,
    described,
    mismatch,
    quotient,
    require_known,
)
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.patterns import Undecidable

Binary = Callable[[Any, Any], Any]


def select(mapping: Any, field: str) -> Any:
    if type(mapping) is dict and field in mapping:
        return mapping[field]
    if has(mapping, field):
        return mapping.part(field)
    raise absent(field)


def has(mapping: Any, field: str) -> bool:
    if type(mapping) not in MAPS:
        raise Undecidable(f"the expression looks for {brief(field)} in {described(mapping)}, which has no fields")
    return field in (PARTS if type(mapping) is StepValue else mapping)


def absent(key: Any) -> Undecidable:
    error = BadValue(key, "the expression needs VALUE, which is not there. Guard it with has()")
    error.lacked = key if isinstance(key, str) else None
    return error


def make_map(*keys_and_values: Any) -> dict[Any, Any]:
    keys = keys_and_values[::2]
    for key in keys:
        if _as_key(key) is None:
            raise Undecidable(f"the expression uses {described(key)} as a key. Use text, an integer or a boolean")
    return dict(zip(map(_as_key, keys), keys_and_values[1::2], strict=True))


def _as_key(value: Any) -> Any:
    """None for a value that no map has as a key."""
    require_known(value)
    if type(value) is bool:
        return BoolKey(value)
    return value if type(value) is str else _as_integer(value)


def _as_integer(value: Any) -> int | None:
    if type(value) is float and value.is_integer():
        return int(value)
    return value if type(value) in INTEGERS else None


def _index(container: Any, key: Any) -> Any:
    if type(container) is list and (position := _as_integer(key)) is not None:
        if 0 <= position < len(container):
            return container[position]
        raise Undecidable(
            f"the expression needs member {brief(position)} of a list of {len(container)}. Guard it with size()"
        )
    if type(container) not in MAPS or (stored := _as_key(key)) is None:
        raise mismatch("[]", container, key)
    if not has(container, stored):
        raise absent(key)
    return select(container, stored)


def _is_in(value: Any, container: Any) -> bool:
    if type(container) is list:
        return is_member(value, container)
    if type(container) in MAPS:
        return has(container, _as_key(value))
    raise mismatch("`in`", value, container)


def _relation(symbol: str, holds: Binary) -> Binary:
    def relate(left: Any, right: Any) -> Any:
        if not comparable(left, right):
            raise mismatch(symbol, left, right)
        return holds(left, right)

    return relate


def _arithmetic(symbol: str, on_integers: Binary, on_doubles: Binary, others: dict[Any, Binary]) -> Binary:
    def calculate(left: Any, right: Any) -> Any:
        kinds = type(left), type(right)
        try:
            if INTEGERS.issuperset(kinds):
                result = bounded(on_integers(left, right))
                return Uint(result) if kinds == (Uint, Uint) and result >= 0 else result
            if NUMBERS.issuperset(kinds):
                return on_doubles(float(left), float(right))
        except ZeroDivisionError:
            raise Undecidable("the expression divides by zero") from None
        except OverflowError:
            raise Undecidable("the expression mixes a double with an integer that is too large for one") from None
        if kinds not in others:
            raise mismatch(symbol, left, right)
        return others[kinds](left, right)

    return calculate


def _divide_doubles(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def _remainder_of_doubles(left: float, right: float) -> float:
    return math.copysign(abs(left) % abs(right), left)


def _remainder(left: int, right: int) -> int:
    return abs(left) % abs(right) * (-1 if left < 0 else 1)


def _negate(value: Any) -> Any:
    if type(value) is Duration:
        return Duration(-value.nanoseconds)
    if type(value) not in NUMBERS:
        raise mismatch("-", value)
    return -value


def _invert(value: Any) -> bool:
    if type(value) is not bool:
        raise mismatch("!", value)
    return not value


_SUMS: dict[Any, Binary] = {
    (str, str): operator.add,
    (bytes, bytes): operator.add,
    (list, list): operator.add,
    (Duration, Duration): lambda left, right: times.lasting(left.nanoseconds + right.nanoseconds),
    (Timestamp, Duration): lambda left, right: times.shifted(left, right.nanoseconds),
    (Duration, Timestamp): lambda left, right: times.shifted(right, left.nanoseconds),
}
_DIFFERENCES: dict[Any, Binary] = {
    (Duration, Duration): lambda left, right: times.lasting(left.nanoseconds - right.nanoseconds),
    (Timestamp, Timestamp): lambda left, right: times.lasting(left.nanoseconds - right.nanoseconds),
    (Timestamp, Duration): lambda left, right: times.shifted(left, -right.nanoseconds),
}

UNARY: dict[str, Callable[[Any], Any]] = {"-": _negate, "!": _invert}
ARITHMETIC: dict[str, Binary] = {
    "+": _arithmetic("+", operator.add, operator.add, _SUMS),
    "-": _arithmetic("-", operator.sub, operator.sub, _DIFFERENCES),
    "*": _arithmetic("*", operator.mul, operator.mul, {}),
    "/": _arithmetic("/", quotient, _divide_doubles, {}),
    "%": _arithmetic("%", _remainder, _remainder_of_doubles, {}),
}
# These build nothing: they give a boolean, or a value that was there already.
INSPECTIONS: dict[str, Binary] = {
    "==": equal,
    "!=": lambda left, right: not equal(left, right),
    "<": _relation("<", operator.lt),
    "<=": _relation("<=", operator.le),
    ">": _relation(">", operator.gt),
    ">=": _relation(">=", operator.ge),
    "in": _is_in,
    "[]": _index,
}
