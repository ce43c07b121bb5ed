"""Bounds on the time and memory that an expression takes.

`&&`, `||`, `all` and `exists` carry on past an Undecidable. What effort.check() raises may be one too, and must end
the work. So `pace` wraps it in something that they do not catch, and `interruptible` unwraps it at the top.
"""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from gauntlet.plan import effort
from gauntlet.plan.cel.values import Counted
from gauntlet.plan.patterns import Undecidable

MAX_DEPTH = 150
MAX_DIGITS = 10_000
# What one evaluation may build and hold at once, in characters. The data that it is given does not count.
MAX_HELD = 50_000_000
MEMBER_WEIGHT = 25

_TOO_LARGE = 10**MAX_DIGITS
_Member = TypeVar("_Member")


class _Interrupted(BaseException):
    pass


def pace() -> None:
    try:
        effort.check()
    except Exception as error:
        raise _Interrupted(error) from None


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    try:
        yield
    except _Interrupted as interruption:
        raise interruption.args[0] from None


def batches(members: Iterable[_Member], size: int) -> Iterator[list[_Member]]:
    remaining = iter(members)
    while batch := list(itertools.islice(remaining, size)):
        pace()
        yield batch


def paced(members: Iterable[_Member]) -> Iterator[_Member]:
    """For a loop that does little with each member."""
    return itertools.chain.from_iterable(batches(members, 128))


def bounded(integer: int) -> int:
    if abs(integer) >= _TOO_LARGE:
        raise too_many_digits()
    return integer


def too_many_digits() -> Undecidable:
    return Undecidable(f"the expression has an integer of more than {MAX_DIGITS:,} digits. Compare it as text")


def too_much_held() -> Undecidable:
    return Undecidable(
        f"the expression builds more than {MAX_HELD:,} characters or {MAX_HELD // MEMBER_WEIGHT:,} list members. "
        "Use all() or exists(), which keep nothing"
    )


def weight(value: Any) -> int:
    """What a value adds to the total held, without its members, which were weighed when they were built."""
    kind = type(value)
    if kind is str or kind is bytes:
        return len(value)
    if kind is list or kind is dict:
        return len(value) * MEMBER_WEIGHT
    if kind is Counted:
        return len(value.groups) * MEMBER_WEIGHT
    return value.bit_length() // 8 if isinstance(value, int) else 0
