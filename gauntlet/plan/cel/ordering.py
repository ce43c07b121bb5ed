"""Which values have an order, and sorting by it."""

import functools
import heapq
from collections.abc import Callable
from typing import Any

from gauntlet.plan.cel.equality import same
from gauntlet.plan.cel.limits import batches, pace, paced
from gauntlet.plan.cel.values import NUMBERS, Duration, Timestamp, mismatch
from gauntlet.plan.patterns import Undecidable

_ORDERED = frozenset({str, bytes, bool, Timestamp, Duration})


def comparable(left: Any, right: Any) -> bool:
    return type(right) in NUMBERS if type(left) in NUMBERS else type(left) is type(right) and type(left) in _ORDERED


def sort(members: list[Any]) -> list[Any]:
    key = _sort_key(members)
    # In runs, since one call of sorted() cannot be interrupted.
    runs = [sorted(batch, key=key) for batch in batches(members, 2048)]
    return list(paced(heapq.merge(*runs, key=key)))


def extreme(pick: Callable[..., Any], members: list[Any]) -> Any:
    if not members:
        raise Undecidable(f"the expression takes the {pick.__name__} of an empty list. Guard it with size()")
    return pick(paced(members), key=_sort_key(members))


def _sort_key(members: list[Any]) -> Any:
    """None where Python's own order is right."""
    if all(comparable(members[0], member) and member == member for member in paced(members)):
        return None
    return functools.cmp_to_key(_compare)


def _compare(left: Any, right: Any) -> int:
    """Lists go by their first members that differ, so [key, row] pairs sort by key."""
    pace()
    if type(left) is list and type(right) is list:
        for one, other in zip(left, right, strict=False):
            if not same(one, other):
                return _compare(one, other)
        return len(left) - len(right)
    if not comparable(left, right):
        raise mismatch("an order", left, right)
    if left != left or right != right:
        raise Undecidable("the expression needs an order for NaN, which has none")
    return int(left > right) - int(left < right)
