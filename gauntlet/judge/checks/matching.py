"""What the checks of one value in each answer share."""

from gauntlet.judge.checks.base import A
from gauntlet.judge.checks.tallied import TalliedCheck
from gauntlet.judge.evidence import Evidence
from gauntlet.judge.observation import Observation
from gauntlet.judge.verdicts import Ruling
from gauntlet.plan.matchers import Matcher, is_present
from gauntlet.plan.selectors import MISSING, Selector
from gauntlet.trace.load import Tally


class MatchingCheck(TalliedCheck[A]):
    def expect(self, selector: Selector, matcher: Matcher) -> None:
        """For `prepare`: in every answer, this value must match."""
        self.selector, self.matcher, self.templated = selector, matcher, matcher.templated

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
        if tally.counts["absent"] and not self.matcher.expects_absence:
            evidence.case.warn(f"“{self.claim.name}” held only because there is no {path}. Check the path.")
        return Ruling("held", expected, actual, next(iter(reasons), None))
