"""Judges one assertion in one round."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from gauntlet.judge.evidence import Evidence
from gauntlet.judge.under_load import by_status, counts_at, judge_latency, judge_load
from gauntlet.judge.verdicts import Ruling, gravest, undecided
from gauntlet.plan.jsonvalue import canonical
from gauntlet.plan.matchers import is_present
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.program import Check, Place
from gauntlet.plan.selectors import MISSING
from gauntlet.plan.templates import Scope, Unrenderable
from gauntlet.trace.load import Load
from gauntlet.trace.model import Exchange
from gauntlet.trace.response import Response

_UNSAMPLED = "it needs exchanges of the stress block that were not kept. Put it in the plan and execute that"


def judge_check(check: Check, evidence: Evidence) -> Ruling:
    if not evidence.trusts(check):
        return undecided(evidence.round.halt and evidence.round.halt.message)
    try:
        place = next(iter(check.places.values()), None)
        if place and not check.expression and (load := evidence.round.load_at(place)):
            return _under_load(check, place, load, evidence)
        return _JUDGES.get(check.kind, _for_each)(check, evidence)
    except (Undecidable, Unrenderable) as error:
        return undecided(error)


def _under_load(check: Check, place: Place, load: Load, evidence: Evidence) -> Ruling:
    ruling = judge_latency(check, evidence) if check.percentile else judge_load(check, place, load, evidence)
    if ruling is None:
        templated = (check.expected and check.expected.templated) or check.where.templated
        ruling = (
            undecided(_UNSAMPLED)
            if templated or check.kind == "count"
            else _JUDGES.get(check.kind, _for_each)(check, evidence)
        )
        return ruling if ruling.verdict == "violated" else undecided(_UNSAMPLED)
    halt = evidence.round.halt
    return (
        undecided(halt.message) if halt and halt.step_index == load.step_index and ruling.verdict == "held" else ruling
    )


def any_succeeded(exchanges: list[Exchange]) -> bool:
    return any(exchange.response and 200 <= exchange.response.status < 400 for exchange in exchanges)


def _subjects(check: Check, evidence: Evidence) -> list[Exchange]:
    return [exchange for place in check.places.values() for exchange in evidence.at(place)]


def _answer(exchange: Exchange) -> Response:
    if exchange.response is None:
        raise Undecidable(f"{exchange.label} got no response: {exchange.note}")
    return exchange.response


def _for_each(check: Check, evidence: Evidence) -> Ruling:
    return gravest(_for_one(check, exchange, evidence) for exchange in _subjects(check, evidence))


def _for_one(check: Check, exchange: Exchange, evidence: Evidence) -> Ruling:
    assert check.expected and check.selector
    try:
        response = _answer(exchange)
        value = response.status if check.kind == "status_code" else check.selector(response)
        scope = evidence.scope(check.expected.templated, exchange)
        expected, holds = check.expected.shown(scope), check.expected.holds(value, scope)
    except (Undecidable, Unrenderable) as error:
        return undecided(error)
    if holds and not is_present(value) and not check.expected.expects_absence:
        evidence.warnings[f"“{check.name}” held only because there is no {check.path}. Check the path."] = None
    if value is MISSING:
        return Ruling("held" if holds else "violated", expected, None, f"there is no {check.path}", exchange)
    return Ruling("held" if holds else "violated", expected, value, None, exchange)


def _sorted_by_fit(check: Check, evidence: Evidence) -> tuple[list[Exchange], list[Exception]]:
    """The exchanges that fit `where`, and why that is unknown for some others."""
    fitting: list[Exchange] = []
    doubts: list[Exception] = []
    subjects = _subjects(check, evidence)
    if not subjects:
        raise Undecidable("the step was never sent")
    for exchange in subjects:
        try:
            if check.where.fits(_answer(exchange), evidence.scope(check.where.templated, exchange)):
                fitting.append(exchange)
        except Undecidable as doubt:
            doubts.append(doubt)
    selector, wanted = check.where.selector, check.where.expected
    searched = selector and wanted and not wanted.expects_absence and not fitting and not doubts
    if searched and selector and not any(_has(selector, exchange) for exchange in subjects):
        evidence.warnings[f"In “{check.name}”, no response has {check.where.path}. Check the path."] = None
    return fitting, doubts


def _has(selector: Callable[[Response], Any], exchange: Exchange) -> bool:
    try:
        return is_present(selector(_answer(exchange)))
    except Undecidable:
        return True


def _count(check: Check, evidence: Evidence) -> Ruling:
    assert check.expected
    fitting, doubts = _sorted_by_fit(check, evidence)
    scope = evidence.scope(check.expected.templated)
    expected, count = check.expected.shown(scope), len(fitting)
    if not any(check.expected.test(possible, scope) for possible in range(count, count + len(doubts) + 1)):
        results = Counter(exchange.result for exchange in _subjects(check, evidence))
        tally = ", ".join(f"{times} x {result}" for result, times in sorted(results.items()))
        return Ruling("violated", expected, count, f"the answers were {tally}")
    return undecided(doubts[0]) if doubts else Ruling("held", expected, count)


def _distinct(check: Check, evidence: Evidence) -> Ruling:
    assert check.selector
    fitting, doubts = _sorted_by_fit(check, evidence)
    seen: set[str] = set()
    for exchange in fitting:
        try:
            value = check.selector(_answer(exchange))
        except Undecidable as doubt:
            doubts.append(doubt)
            continue
        # Refusals that all say `"id": null` were not given the same id.
        if not is_present(value) or (value is None and not any_succeeded([exchange])):
            if any_succeeded([exchange]):
                doubts.append(Undecidable(f"the answer to {exchange.label} has no {check.path}"))
        elif (key := canonical(value)) in seen:
            if any_succeeded(_subjects(check, evidence)):
                return Ruling("violated", "no value twice", value, "another exchange has the same value", exchange)
        else:
            seen.add(key)
    if doubts:
        return undecided(doubts[0])
    if not seen or not any_succeeded(_subjects(check, evidence)):
        return undecided(f"no request succeeded with a value at {check.path}, so there was nothing to compare")
    if len(seen) == 1:
        evidence.warnings[f"“{check.name}” had only one value to compare in some rounds."] = None
    return Ruling("held", "no value twice", f"{len(seen)} different values")


def _expression(check: Check, evidence: Evidence) -> Ruling:
    expression = check.expression
    assert expression
    steps: dict[str, Any] = {}
    for step_id, place in check.places.items():
        load = evidence.round.load_at(place)
        if load and step_id in expression.weighted:
            seen = by_status(place, load, evidence)
        elif load and len(evidence.at(place)) < counts_at(place, load).requests:
            raise Undecidable(_UNSAMPLED)
        else:
            seen = [_for_expression(exchange, expression.text) for exchange in evidence.at(place)]
        if not seen:
            raise Undecidable(f"the step {step_id} was never sent")
        steps[step_id] = seen if place.many else seen[0]
    scope: Scope = evidence.scope(bool(expression.variables))
    variables = {name: scope[name] for name in expression.variables if name in scope}
    if expression.evaluate(steps, variables):
        return Ruling("held", expression.text, True)
    return Ruling("violated", expression.text, {"steps": steps} | ({"vars": variables} if variables else {}))


def _for_expression(exchange: Exchange, text: str) -> dict[str, Any]:
    """Only the parts that the expression mentions, so that a cut body spoils no test of the status."""
    response = _answer(exchange)
    seen: dict[str, Any] = {"status": response.status}
    if "user" in text:
        seen["user"] = exchange.user
    compares_whole_steps = not any(part in text for part in ("status", "user", "body", "headers", "size"))
    if "body" in text or compares_whole_steps:
        seen["body"] = response.whole_body()
    if "headers" in text:
        names = {spelling for name, _ in response.headers for spelling in (str(name), name.lower())}
        seen["headers"] = {name: ", ".join(response.header_values(name)) for name in sorted(names)}
    return seen


_JUDGES: dict[str, Callable[[Check, Evidence], Ruling]] = {
    "count": _count,
    "distinct": _distinct,
    "expression": _expression,
    "latency": judge_latency,
}
