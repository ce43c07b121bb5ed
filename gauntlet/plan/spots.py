"""Places inside JSON values.

A place goes by positions and not by keys, so that one which is found in a value as it came can be shown in its
redacted copy, where a key may have become a fingerprint.
"""

import itertools
import operator
from typing import Any, NamedTuple

from gauntlet.plan.jsonvalue import same

# Stands for a value that depends on a secret, and has no fingerprint of its own.
HIDDEN = "[redacted]"


class Spot(NamedTuple):
    # At each level, which member of a list or which entry of an object.
    path: tuple[int, ...] = ()
    # Which character, if the path ends at text.
    offset: int = 0

    def under(self, position: int) -> "Spot":
        return Spot((position, *self.path), self.offset)


def children(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def shared_start(one: str, other: str) -> int:
    differing = itertools.compress(itertools.count(), map(operator.ne, one, other))
    return next(differing, min(len(one), len(other)))


def difference(left: Any, right: Any) -> tuple[Spot | None, Spot | None] | None:
    """Where each first differs from the other; None on the side that has nothing there."""
    if HIDDEN in (left, right) or same(left, right):
        return None
    if isinstance(left, str) and isinstance(right, str):
        return (spot := Spot((), shared_start(left, right))), spot
    if isinstance(left, dict) and isinstance(right, dict):
        ours, theirs = ({key: position for position, key in enumerate(each)} for each in (left, right))
    elif isinstance(left, list) and isinstance(right, list):
        ours, theirs = ({position: position for position in range(len(each))} for each in (left, right))
    else:
        return Spot(), Spot()
    for key in ours:
        if key in theirs and (found := difference(left[key], right[key])):
            return found[0] and found[0].under(ours[key]), found[1] and found[1].under(theirs[key])
    if extra := [position for key, position in ours.items() if key not in theirs]:
        return Spot((extra[0],)), None
    extra = [position for key, position in theirs.items() if key not in ours]
    return (None, Spot((extra[0],))) if extra else None
