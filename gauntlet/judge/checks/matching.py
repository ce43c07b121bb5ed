"""What the checks of one value in each answer share."""

from collections.abc import Callable
from typing import Any

from gauntlet.judge import absence
from gauntlet.judge.checks.base import A, Breach, because
from gauntlet.judge.checks.tallied import TalliedCheck
from gauntlet.judge.evidence import Case, Evidence
from gauntlet.judge.explaining.matchers import explain_fault
from gauntlet.judge.observation import Observation
from gauntlet.judge.verdicts import Ruling
from gauntlet.plan.matcher_blame import Blame
from gauntlet.plan.matchers import Matcher, compile_matcher, is_present, operators_in
from gauntlet.plan.selectors import MISSING, Selector
from gauntlet.trace.load import Tally


def explain_mismatch(written: Any, compiler: Callable[[Any], Matcher], breach: Breach) -> str | None:
    if breach.actual.raw is None:
        return None  # null cannot be told from no value here, and has no parts to point at
    fault = Blame(written, breach.expected.raw, compiler).fault(breach.actual.raw)
    return explain_fault(fault, breach.expected, breach.actual) + because(breach.reason) if fault else None


class MatchingCheck(TalliedCheck[A]):
    def expect(self, selector: Selector, written: Any, compiler: Callable[[Any], Matcher] = compile_matcher) -> None:
        """For `prepare`: in every answer, this value must match."""
        self.selector, self.matcher = selector, compiler(written)
        self.templated, self._written, self._compiler = self.matcher.templated, written, compiler

    def explain(self, breach: Breach) -> str | None:
        return explain_mismatch(self._written, self._compiler, breach)

    def observe(self, tally: Tally, answer: Observation) -> bool:
        holds, value = answer.test(self.selector, self.matcher)
        if not is_present(value):
            tally.counts["absent"] += 1
        if holds and tally.example:
            return False
        actual = None if value is MISSING else value
        return self.note(tally, holds, self.matcher.shown(answer.scope), actual, answer.times)

    def rule(self, tally: Tally, evidence: Evidence) -> Ruling:
        expected, actual = tally.example or (None, None)
        path = self.assertion.selector
        reasons = [f"there is no {path}"] if tally.counts["absent"] and actual is None else []
        if tally.broken:
            requests = self.counts(evidence).requests
            reasons += [f"{tally.broken:,} of {requests:,} exchanges broke it"] if requests > 1 else []
            return Ruling("violated", expected, actual, "; ".join(reasons) or None)
        absent = tally.counts["absent"]
        found_nothing = absent > 0 and absent >= self.counts(evidence).statuses.total()
        return Ruling("held", expected, actual, next(iter(reasons), None), found_nothing=found_nothing)

    def gap(self, held: list[Ruling], case: Case) -> str | None:
        """`not` is true of a missing value, so it is true of any service if the path is wrong."""
        path = self.assertion.selector
        if not path or self.matcher.allows_for_absence or not all(each.found_nothing for each in held):
            return None
        (place,) = self.claim.places.values()
        answers = absence.sample(case, place, lambda each: each.served)
        is_a_bound = bool(operators_in(self._written) & {"min", "max"})
        if all(absence.is_rightly_absent(path, each, case, is_a_bound) for each in answers):
            return None
        return (
            f"no answer has {path}, so nothing was compared. {absence.suggestion(path, answers)} "
            "If it may be absent, write `expected` as a list that also has {exists: false}"
        )
