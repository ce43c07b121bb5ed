"""Judges a stress block's exchanges as they arrive, since only a sample of them is kept."""

import contextlib
import hashlib
from collections.abc import Callable
from typing import Any

from gauntlet.plan.jsonvalue import canonical
from gauntlet.plan.matchers import Matcher, is_present
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.program import Call, Check, Filter, Program
from gauntlet.plan.selectors import MISSING
from gauntlet.plan.templates import Scope, Unrenderable
from gauntlet.trace.load import Load, Tally
from gauntlet.trace.response import Response

# True if the exchange is worth keeping as evidence.
Observer = Callable[[Response, Scope], bool]
_LONGEST_KEPT_VALUE = 40
# For each assertion, so that one which always breaks cannot crowd out another's only violation.
_MOST_KEPT_VIOLATIONS = 10


def follows_from_counts(check: Check) -> bool:
    """What the counts of statuses and latencies can decide costs nothing for each request."""
    if check.kind == "count":
        return check.where.selector is None and not (check.where.status and check.where.status.templated)
    if check.kind == "status_code":
        return not (check.expected and check.expected.templated)
    return check.kind not in ("body", "header", "distinct")


def observers_for(program: Program, call: Call, load: Load) -> list[Observer]:
    checks = {
        check.signature: check
        for check in program.checks
        if not follows_from_counts(check) and any(place.covers(call) for place in check.places.values())
    }
    return [_observer(check, load.tallies.setdefault(signature, Tally())) for signature, check in checks.items()]


def _observer(check: Check, tally: Tally) -> Observer:
    judge = {"count": _count, "distinct": _distinct}.get(check.kind, _each)(check, tally)

    def observe(response: Response, scope: Scope) -> bool:
        try:
            return judge(response, scope)
        except (Undecidable, Unrenderable) as doubt:
            tally.undecided += 1
            tally.doubt = tally.doubt or str(doubt)
            return tally.undecided == 1

    return observe


def _each(check: Check, tally: Tally) -> Observer:
    expected, selector, of_status = check.expected, check.selector, check.kind == "status_code"
    assert expected and selector

    def judge(response: Response, scope: Scope) -> bool:
        value = response.status if of_status else selector(response)
        tally.present += is_present(value)
        if expected.holds(value, scope):
            return False
        return _broken(tally, expected, scope, None if value is MISSING else value)

    return judge


def _count(check: Check, tally: Tally) -> Observer:
    where, sides = check.where, set[bool]()

    def judge(response: Response, scope: Scope) -> bool:
        fits = where.fits(response, scope)
        tally.fitting += fits
        if not tally.present and where.selector:
            with contextlib.suppress(Undecidable):  # this is only for a warning
                tally.present += is_present(where.selector(response))
        if fits in sides:
            return False
        sides.add(fits)  # the odd one out may be on either side
        return True

    return judge


def _distinct(check: Check, tally: Tally) -> Observer:
    selector, where = check.selector, check.where if check.where != Filter() else None
    assert selector

    def judge(response: Response, scope: Scope) -> bool:
        if where and not where.fits(response, scope):
            return False
        value, succeeded = selector(response), 200 <= response.status < 400
        if not is_present(value) or (value is None and not succeeded):
            if succeeded:
                raise Undecidable(f"an answer has no {check.path}")
            return False
        tally.present += 1
        if (key := _key(value)) in tally.values:
            return _broken(tally, None, scope, value)
        tally.values.add(key)
        return False

    return judge


def _key(value: Any) -> Any:
    if type(value) in (int, float) or (isinstance(value, str) and len(value) <= _LONGEST_KEPT_VALUE):
        return value
    return f"sha256:{hashlib.sha256(canonical(value).encode()).hexdigest()[:24]}"


def _broken(tally: Tally, expected: Matcher | None, scope: Scope, actual: Any) -> bool:
    tally.example = tally.example or [expected and expected.shown(scope), actual]
    tally.violated += 1
    return tally.violated <= _MOST_KEPT_VIOLATIONS
