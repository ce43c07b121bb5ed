"""Equality, membership and distinctness.

A value that is not known leaves a comparison open only if nothing else settles it: [unknown, 1] differs from [2, 3].
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from gauntlet.plan.cel.limits import batches, pace, paced
from gauntlet.plan.cel.values import MAPS, NUMBERS, OPAQUE, PARTS, StepValue, Unknown, require_known
from gauntlet.plan.patterns import Undecidable

_CONTAINERS = MAPS | {list}
_STEP_KEYS = frozenset(PARTS)
# Headers hold dates and request ids, and the user is who asked, not what was answered.
_COMPARED_PARTS = ("status", "body")
_PAIRS_BETWEEN_CHECKS = 64


def equal(left: Any, right: Any) -> bool:
    if type(left) in _CONTAINERS:
        return same(left, right)
    if type(left) in OPAQUE or type(right) in OPAQUE:
        require_known(left, right)
    return bool(left == right) and (type(left) is bool) == (type(right) is bool)


def same(left: Any, right: Any) -> bool:
    """Deep equality, in which NaN equals NaN."""
    pending: list[Iterator[tuple[Any, Any]]] = [iter([(left, right)])]
    doubtful, compared = None, 0
    while pending:
        for one, other in pending[-1]:
            if not compared % _PAIRS_BETWEEN_CHECKS:
                pace()
            compared += 1
            if type(one) in OPAQUE or type(other) in OPAQUE:
                doubtful = doubtful or (one, other)
            elif type(one) in _CONTAINERS:
                if (pairs := _paired_members(one, other)) is None:
                    return False
                pending.append(pairs)
                break
            elif not equal(one, other) and not (one != one and other != other):
                return False
        else:
            pending.pop()
    require_known(*doubtful or ())
    return True


def _paired_members(left: Any, right: Any) -> Iterator[tuple[Any, Any]] | None:
    """None if the two differ in shape."""
    if type(left) is list:
        return zip(left, right, strict=True) if type(right) is list and len(left) == len(right) else None
    if type(right) not in MAPS or _keys(left) != _keys(right):
        return None
    keys = _COMPARED_PARTS if type(left) is type(right) is StepValue else left if type(left) is dict else right
    return ((_member(left, key), _member(right, key)) for key in keys)


def _keys(mapping: Any) -> Any:
    return _STEP_KEYS if type(mapping) is StepValue else mapping.keys()


def _member(mapping: Any, key: Any) -> Any:
    try:
        return mapping.part(key) if type(mapping) is StepValue else mapping[key]
    except Undecidable as error:
        return Unknown(str(error))


def is_member(value: Any, members: list[Any]) -> bool:
    # Python's own search is far faster, and right except for true, false and NaN.
    if type(value) is str or (type(value) in NUMBERS and value == value and value not in (0, 1)):
        if any(value in batch for batch in batches(members, 4096)):
            return True
        if all(OPAQUE.isdisjoint(map(type, batch)) for batch in batches(members, 4096)):
            return False
    return _matches_any(equal, value, members)


def _matches_any(matches: Callable[[Any, Any], bool], value: Any, members: Iterable[Any]) -> bool:
    doubt = None
    for member in paced(members):
        try:
            if matches(value, member):
                return True
        except Undecidable as error:
            doubt = doubt or error
    if doubt:
        raise doubt
    return False


def distinct(members: list[Any]) -> list[Any]:
    if len(members) < 2:
        return members
    kept = []
    by_hash: dict[int, list[Any]] = {}
    for member in paced(members):
        alike = by_hash.setdefault(_deep_hash(member), [])
        if not alike or not any(same(member, other) for other in alike):
            alike.append(member)
            kept.append(member)
    return kept


def _deep_hash(value: Any) -> int:
    """Equal for values that are the same."""
    if type(value) not in _CONTAINERS:
        if type(value) in OPAQUE:
            require_known(value)
        return hash(value) if value == value else 0
    pace()
    if type(value) is list:
        return hash(tuple(map(_deep_hash, _paced_if_long(value))))
    if _keys(value) == _STEP_KEYS:
        return hash(tuple(_deep_hash(_member(value, part)) for part in _COMPARED_PARTS))
    return hash(frozenset([(key, _deep_hash(value[key])) for key in _paced_if_long(value)]))


def _paced_if_long(members: Any) -> Iterable[Any]:
    return paced(members) if len(members) > _PAIRS_BETWEEN_CHECKS else members
