"""Tells when a leak's plan holds although the stranger is still served, and may still see the resource."""

from dataclasses import replace
from typing import Any

from gauntlet.judge.checks import checks_of
from gauntlet.judge.checks.base import Check
from gauntlet.judge.evidence import Case, Evidence
from gauntlet.judge.observation import Observation
from gauntlet.plan.assertions import Body
from gauntlet.plan.program import Place, Program
from gauntlet.scanner.listings import rows_in
from gauntlet.scanner.ownership.evidence import STRANGER, shares_a_row
from gauntlet.trace.model import Trace

_IN_PART = (
    "The stranger is still served the owner's resource, only without the values that the plan looks for. "
    "If what is left may be public, scan again."
)
_ON_ANOTHER_PAGE = (
    "The stranger is still served a list that is as long as in the finding, and its owner does not see the new "
    "resource there either, so it may be on a later page. Recheck with less data in the service."
)


def unproved_fix(program: Program, before: Trace, now: Trace) -> str | None:
    """For a plan that held. `before` is the trace of the finding."""
    earlier, later = Case(program, before, redacted=True), Case(program, now)
    leaks = (one for one in checks_of(program) if isinstance(one.assertion, Body) and one.assertion.step == STRANGER)
    return next(filter(None, (_doubt(check, earlier.rounds[0], later.rounds[0]) for check in leaks)), None)


def _doubt(check: Check[Any], earlier: Evidence, later: Evidence) -> str | None:
    (place,) = check.claim.places.values()
    for answer in (one for one in later.observations(place) if one.served):
        # Another user's answer shows the resource if it would have broken the assertion.
        showing = [
            one
            for one in _answers(later)
            if one.served
            and one.user != answer.user
            and check.breaks_on([replace(answer, response=one.response)], later)
        ]
        if any(shares_a_row(one.response, answer.response) for one in showing if not one.call.request.only_reads):
            return _IN_PART
        is_shown_to_its_owner = any(one.call.step_index > place.step_index for one in showing)
        was, rows = max(map(_length, earlier.observations(place)), default=0), _length(answer)
        if answer.call.request.only_reads and 0 < was <= rows and not is_shown_to_its_owner:
            return _ON_ANOTHER_PAGE
    return None


def _answers(evidence: Evidence) -> list[Observation]:
    steps = dict.fromkeys(one.step_index for one in evidence.round.exchanges if one.phase == "steps")
    return [one for index in steps for one in evidence.observations(Place("steps", index))]


def _length(answer: Observation) -> int:
    return len(rows_in(answer.response.body) or ())
