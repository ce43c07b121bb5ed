"""The number of answers that fit `where` matches."""

from gauntlet.judge.checks.base import Breach, Opinion
from gauntlet.judge.checks.matching import explain_mismatch
from gauntlet.judge.checks.narrowing import Narrowing
from gauntlet.judge.checks.tallied import TalliedCheck
from gauntlet.judge.evidence import Case, Evidence
from gauntlet.judge.observation import Observation
from gauntlet.judge.verdicts import Ruling, undecided
from gauntlet.plan.assertions import Count
from gauntlet.plan.matchers import compile_number_matcher, numbers_in
from gauntlet.plan.program import Place
from gauntlet.plan.templates import Scope
from gauntlet.trace.load import Tally
from gauntlet.trace.served import says_served


class CountCheck(TalliedCheck[Count]):
    judges_each = False

    def prepare(self) -> None:
        self._expected, self._where = compile_number_matcher(self.assertion.expected), Narrowing(self.assertion.where)
        self.templated = self._where.templated

    def reads_statuses_only(self, place: Place) -> bool:
        return self._where.wanted is None and not self.templated

    def named_statuses(self, evidence: Evidence) -> set[int]:
        return self._where.named_statuses(evidence)

    def judge(self, case: Case) -> Opinion:
        """A limit on successes is kept by any service that never gives that kind of success."""
        rulings = super().judge(case).rulings
        if any(each.actual for each in rulings) or not self._is_a_limit_on_successes():
            return Opinion(rulings)
        reason = "no round had an answer with the status in `where` ({}). Count the status that success has"
        return Opinion(
            [
                undecided(reason.format(self.counts(evidence).answers)) if ruling.verdict == "held" else ruling
                for ruling, evidence in zip(rulings, case.rounds, strict=True)
            ]
        )

    def explain(self, breach: Breach) -> str | None:
        return explain_mismatch(self.assertion.expected, compile_number_matcher, breach)

    def _is_a_limit_on_successes(self) -> bool:
        status = self._where.status
        if status is None or self._where.wanted or self.templated or self._expected.templated:
            return False
        counted = [each for each in range(100, 600) if status.test(each, Scope())]
        return all(map(says_served, counted)) and self._expected.test(1, Scope())

    def observe(self, tally: Tally, answer: Observation) -> bool:
        side = "fitting" if self._where.fits(tally, answer) else "other"
        tally.counts[side] += answer.times
        return tally.counts[side] == 1  # the odd one out may be on either side

    def rule(self, tally: Tally, evidence: Evidence) -> Ruling:
        scope = evidence.variables.at_the_end() if self._expected.templated else Scope()
        expected, count = self._expected.shown(scope), tally.counts["fitting"]
        # The unknown exchanges may all fit. Between the matcher's own numbers, its answer does not change.
        edges = {int(number) + side for number in numbers_in(expected) for side in (-1, 0, 1)}
        possible = {count, count + tally.unknown, *(each for each in edges if count <= each <= count + tally.unknown)}
        if not any(self._expected.test(each, scope) for each in possible):
            return Ruling("violated", expected, count, f"the answers were {self.counts(evidence).answers}")
        self._where.review(tally, self.claim.name, evidence)
        return Ruling("held", expected, count)
