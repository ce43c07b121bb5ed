"""The values that expressions work on: JSON's as they are, and the few that JSON lacks.

Types are told apart with `type(value)`, since to `isinstance` true is an integer.
"""

import enum
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.patterns import Undecidable

PARTS = ("status", "user", "body", "headers")


class StepValue:
    """One exchange, as a map whose parts are read when they are first needed. `read` may raise Undecidable."""

    __slots__ = ("_parts", "_read", "_unreadable")

    def __init__(self, read: Callable[[str], Any]) -> None:
        self._read = read
        self._parts: dict[str, Any] = {}
        self._unreadable: dict[str, str] = {}

    @classmethod
    def of(cls, parts: dict[str, Any]) -> "StepValue":
        """One that has only the parts that were read before."""

        def refuse(name: str) -> Any:
            raise Undecidable(f"its {name} was not kept")

        step = cls(refuse)
        step._parts = {name: parts[name] for name in PARTS if name in parts}
        return step

    def part(self, name: str) -> Any:
        if name not in self._parts:
            if name in self._unreadable:
                raise Undecidable(self._unreadable[name])
            try:
                self._parts[name] = self._read(name)
            except Undecidable as error:
                self._unreadable[name] = str(error)
                raise
        return self._parts[name]

    def parts_read(self) -> dict[str, Any]:
        return dict(self._parts)


class Counted:
    """A list of exchanges that was not kept: one of each sort, with how many times it came."""

    __slots__ = ("groups", "size")

    def __init__(self, groups: Iterable[tuple[StepValue, int]]) -> None:
        self.groups = [(step, times) for step, times in groups if times]
        self.size = sum(times for _, times in self.groups)


@dataclass(frozen=True, slots=True)
class Unknown:
    """Stands in the data for a value that is not known. Whatever depends on it is Undecidable."""

    reason: str


class Uint(int):
    """An integer like any other, except to type()."""

    __slots__ = ()


@dataclass(frozen=True, slots=True, order=True)
class Timestamp:
    nanoseconds: int
    # As it was written, for string().
    offset_minutes: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True, order=True)
class Duration:
    nanoseconds: int


@dataclass(frozen=True, slots=True)
class Type:
    name: str


class BoolKey(enum.Enum):
    """A boolean as the key of a map, where Python would take true for 1."""

    FALSE = False
    TRUE = True


INTEGERS = frozenset({int, Uint})
NUMBERS = INTEGERS | {float}
MAPS = frozenset({dict, StepValue})
OPAQUE = frozenset({Unknown, Counted})

_TYPE_NAMES: dict[type, str] = {
    type(None): "null_type",
    bool: "bool",
    int: "int",
    Uint: "uint",
    float: "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    dict: "map",
    StepValue: "map",
    Type: "type",
}
TYPES = {name: Type(name) for name in _TYPE_NAMES.values()}


def type_of(value: Any) -> Type:
    require_known(value)
    return Type(_TYPE_NAMES.get(type(value)) or type(value).__name__.lower())


def require_known(*values: Any) -> None:
    for value in values:
        if type(value) is Unknown:
            raise Undecidable(value.reason)
        if type(value) is Counted:
            raise Undecidable("the exchanges were only counted. Use size, filter, all, exists or exists_one on them")


def described(value: Any) -> str:
    """The type of a value, for a message. For one that is not known, it raises the reason."""
    name = type_of(value).name
    return {"null_type": "null", "bytes": "bytes", "int": "an int"}.get(name, f"a {name}")


class BadValue(Undecidable):
    """Its message quotes the value. Expression.evaluate leaves out one that may have been cut from a secret."""

    def __init__(self, value: Any, message: str) -> None:
        super().__init__(message.replace("VALUE", brief(value), 1))
        self.value, self.without_value = value, message.replace("VALUE", "a value that it worked out", 1)


def mismatch(operation: str, *values: Any) -> Undecidable:
    return Undecidable(f"the expression cannot apply {operation} to {' and '.join(map(described, values))}")


def keys_of(mapping: dict[Any, Any] | StepValue) -> Iterable[Any]:
    return PARTS if isinstance(mapping, StepValue) else (key.value if type(key) is BoolKey else key for key in mapping)


def quotient(dividend: int, divisor: int) -> int:
    """CEL rounds toward zero, and Python down."""
    return abs(dividend) // abs(divisor) * (1 if (dividend < 0) == (divisor < 0) else -1)
