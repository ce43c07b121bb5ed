"""The number of answers that fit `where` matches."""

from gauntlet.judge.checks.narrowing import Narrowing
from gauntlet.judge.checks.tallied import TalliedCheck
from gauntlet.judge.evidence import Evidence
from gauntlet.judge.observation import Observation
from gauntlet.judge.verdicts import Ruling
from gauntlet.plan.assertions import Count
from gauntlet.plan.matchers import compile_number_matcher
from gauntlet.plan.program import Place
from gauntlet.plan.templates import Scope
from gauntlet.trace.load import Tally


class CountCheck(TalliedCheck[Count]):
    judges_each = False

    def prepare(self) -> None:
        self._expected, self._where = compile_number_matcher(self.assertion.expected), Narrowing(self.assertion.where)
        self.templated = self._where.templated

    def reads_statuses_only(self, place: Place) -> bool:
        return self._where.wanted is None and not self.templated

    def named_statuses(self, evidence: Evidence) -> set[int]:
        return self._where.named_statuses(evidence)

    def observe(self, tally: Tally, answer: Observation) -> bool:
        side = "fitting" if self._where.fits(tally, answer) else "other"
        tally.counts[side] += answer.times
        return tally.counts[side] == 1  # the odd one out may be on either side

    def rule(self, tally: Tally, evidence: Evidence) -> Ruling:
        scope = evidence.variables.at_the_end() if self._expected.templated else Scope()
        expected, count = self._expected.shown(scope), tally.counts["fitting"]
        if not any(self._expected.test(possible, scope) for possible in range(count, count + tally.unknown + 1)):
            return Ruling("violated", expected, count, f"the answers were {self.counts(evidence).answers}")
        self._where.review(tally, self.claim.name, evidence)
        return Ruling("held", expected, count)
