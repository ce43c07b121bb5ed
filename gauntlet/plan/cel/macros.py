"""all, exists, exists_one, filter and map, over a list, the keys of a map, or a Counted."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gauntlet.plan.cel.limits import MEMBER_WEIGHT, pace, weight
from gauntlet.plan.cel.scope import Code, EvaluationScope
from gauntlet.plan.cel.values import MAPS, Counted, described, keys_of, mismatch, require_known
from gauntlet.plan.patterns import Undecidable

Test = Callable[[Any], bool]
_MAY_HOLD_MUCH = (str, bytes, list, dict, Counted)


def truth(value: Any, user: str) -> bool:
    if type(value) is not bool:
        raise Undecidable(f"the expression gives {described(value)} to {user}, not true or false")
    return value


def settle(decisive: bool, test: Test, members: Iterable[Any]) -> bool:
    """One decisive answer settles it, whatever failed before. So the order of the members does not matter."""
    doubt = None
    for member in members:
        try:
            if test(member) is decisive:
                return decisive
        except Undecidable as error:
            doubt = doubt or error
    if doubt:
        raise doubt
    return not decisive


def comprehension(macro: str, source: Code, slot: int, body: list[Code]) -> Code:
    condition = body[0] if macro != "map" or len(body) == 2 else None

    def run(scope: EvaluationScope) -> Any:
        def test(member: Any) -> bool:
            pace()
            scope.bound[slot] = member
            held = scope.held
            try:
                return condition is None or truth(condition(scope), macro)
            finally:
                # Whatever a condition built is gone once it has answered.
                scope.held = held

        collection = source(scope)
        if macro == "map":
            return _map(collection, test, body[-1], scope)
        return scope.hold(_TESTING[macro](collection, test))

    return run


def members_of(collection: Any, macro: str) -> Iterable[Any]:
    if type(collection) is list:
        return collection
    if type(collection) is Counted:
        return (step for step, _ in collection.groups)
    if type(collection) in MAPS:
        return keys_of(collection)
    raise mismatch(f"{macro}()", collection)


def _exists_one(collection: Any, test: Test) -> bool:
    times = (times for _, times in collection.groups) if type(collection) is Counted else itertools.repeat(1)
    return sum(itertools.compress(times, map(test, members_of(collection, "exists_one")))) == 1


def _filter(collection: Any, test: Test) -> Any:
    if type(collection) is Counted:
        return Counted(group for group in collection.groups if test(group[0]))
    return list(filter(test, members_of(collection, "filter")))


def _map(collection: Any, test: Test, transform: Code, scope: EvaluationScope) -> list[Any]:
    require_known(collection)
    results = []
    for _ in filter(test, members_of(collection, "map")):
        held = scope.held
        results.append(result := transform(scope))
        if type(result) not in _MAY_HOLD_MUCH:
            scope.held = held + weight(result)
        scope.add(MEMBER_WEIGHT)
    return results


_TESTING: Mapping[str, Callable[[Any, Test], Any]] = {
    "all": lambda collection, test: settle(False, test, members_of(collection, "all")),
    "exists": lambda collection, test: settle(True, test, members_of(collection, "exists")),
    "exists_one": _exists_one,
    "filter": _filter,
}
