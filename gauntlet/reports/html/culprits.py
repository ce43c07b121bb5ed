"""Finds, among the few exchanges that are kept of a load, those that broke an assertion."""

import contextlib
from collections.abc import Iterator
from typing import Any

from gauntlet.engine.result import AssertionResult, Result
from gauntlet.judge.checks import check_for
from gauntlet.judge.checks.tallied import TalliedCheck
from gauntlet.judge.evidence import Case, Evidence
from gauntlet.plan.jsonvalue import same
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.program import Program
from gauntlet.plan.selectors import Nodes, compile_selector
from gauntlet.trace.load import Tally
from gauntlet.trace.model import Exchange, Trace

_MOST_FOR_AN_ASSERTION = 2


def culprits_of(program: Program, trace: Trace, result: Result) -> Iterator[tuple[str, Exchange]]:
    """Gives each with the name of its assertion."""
    case = Case(program, trace, redacted=True)
    for claim, ruled in zip(program.claims, result.assertions, strict=False):
        check, number = check_for(claim, program), ruled.detail.round
        if ruled.verdict == "violated" and number is not None and isinstance(check, TalliedCheck):
            with contextlib.suppress(Undecidable):
                found = _breaking(check, case.rounds[number], ruled)[:_MOST_FOR_AN_ASSERTION]
                yield from ((ruled.name, exchange) for exchange in found)


def _breaking(check: TalliedCheck[Any], evidence: Evidence, ruled: AssertionResult) -> list[Exchange]:
    places = (place for place in check.claim.places.values() if evidence.round.load_at(place))
    answers = [
        (answer, answer.exchange) for place in places for answer in evidence.observations(place) if answer.exchange
    ]
    if check.judges_time:
        return sorted((sent for _, sent in answers), key=lambda sent: sent.sent_ns - sent.finished_ns)[:1]
    if selector := check.assertion.selector:
        values = ((answer.select(compile_selector(selector)), sent) for answer, sent in answers)
        wanted = ruled.detail.actual
        if found := [sent for got, sent in values if any(same(one, wanted) for one in (got, *_nodes(got)))]:
            return found
    found = [sent for answer, sent in answers if check.breaks_on([answer], evidence)]
    if found and (check.judges_each or len(found) < len(answers)):
        return found
    # No one answer breaks a count, so it shows one that was counted and one that was not.
    tally = Tally()
    return [sent for answer, sent in answers if check.take(tally, answer)]


def _nodes(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Nodes) else []
