"""What no round exercised. An execution with such a gap cannot hold, although each of its rounds might."""

from typing import Any

from gauntlet.judge.checks.base import Check
from gauntlet.judge.evidence import Case
from gauntlet.judge.verdicts import Ruling, undecided
from gauntlet.plan.program import Call, Stage, calls_of
from gauntlet.trace.model import Exchange

# From a replica that gives nothing else, each says that it is not the same service, or not working.
_STRANGE = (401, 403, 404)


def unless_passed_over(rulings: list[Ruling], case: Case) -> list[Ruling]:
    """For one assertion. It may pass over a skipped step in some rounds, but not in all that hold."""
    if any(each.verdict != "inconclusive" and not each.passed_over for each in rulings):
        return rulings
    return [
        undecided(always_skipped(case) or f"every round skipped a step that an assertion needs ({each.reason})")
        if each.passed_over
        else each
        for each in rulings
    ]


def unless_untested(check: Check[Any], rulings: list[Ruling], case: Case) -> list[Ruling]:
    """For one assertion. Some round must have had what it compares or counts."""
    held = [each for each in rulings if each.verdict == "held" and not each.passed_over]
    if not held or any(each.verdict == "violated" for each in rulings) or not (gap := check.gap(held, case)):
        return rulings
    return [undecided(gap)._replace(excusable=True) if each.verdict == "held" else each for each in rulings]


def always_skipped(case: Case) -> str | None:
    for call in (call for call, _ in calls_of(case.program.steps) if call.when):
        is_sent = any(evidence.requests(call.place) for evidence in case.rounds) or any(
            call.place.covers(each) for control in case.trace.controls for each in control.exchanges
        )
        if call.when and not is_sent:
            last = _last_answer_before(call, case)
            answer = f" The last answer before it was {last.result}, to {last.label}" if last else " Mend it"
            return f"{call.name} was always skipped, since `{call.when.expression.text}` was never true.{answer}"
    return None


def _last_answer_before(call: Call, case: Case) -> Exchange | None:
    """Best of all, the one that its condition is about."""
    assert call.when
    earlier = [
        each
        for record in (case.trace.setup, *case.trace.rounds[-1:])
        for each in record.exchanges
        if each.phase == "setup" or (each.phase == "steps" and each.step_index <= call.step_index)
    ]
    variables, places = set(call.when.expression.variables), call.when.places.values()
    read = [
        each for each in earlier if variables & set(each.extracted or ()) or any(one.covers(each) for one in places)
    ]
    return next(reversed(read or earlier), None)


def idle_replica(case: Case) -> str | None:
    trace = case.trace
    if not trace.replicas or not _a_racer_was_served(case):
        return None
    statuses: dict[str | None, set[int]] = {}
    for each in (each for record in trace.judged_rounds() for each in record.exchanges):
        # A load's exchanges are only a sample, but that has each status of each replica.
        if each.response:
            statuses.setdefault(each.origin, set()).add(each.response.status)
    if unused := [origin for origin in trace.replicas if origin not in statuses]:
        return (
            f"the replica {unused[0]} answered no request. Give the plan more workers, copies or rounds than replicas"
        )
    for origin, seen in statuses.items():
        if all(each in _STRANGE or each >= 500 for each in seen):
            return (
                f"the replica {origin} answered only {', '.join(map(str, sorted(seen)))}, so nothing raced across "
                "replicas. Check that they share their state and accept the same credentials. If it only lost the "
                "race, give the plan more rounds"
            )
    return None


def _a_racer_was_served(case: Case) -> bool:
    blocks: tuple[Stage, ...] = (*case.program.races, *case.program.stresses)
    return any(evidence.served(call.place) for call, _ in calls_of(blocks) for evidence in case.rounds)
