"""The number of answers that fit `where` matches."""

from gauntlet.judge import absence
from gauntlet.judge.checks.base import Breach
from gauntlet.judge.checks.matching import explain_mismatch
from gauntlet.judge.checks.narrowing import Narrowing
from gauntlet.judge.checks.tallied import TalliedCheck
from gauntlet.judge.evidence import Case, Evidence
from gauntlet.judge.observation import Observation
from gauntlet.judge.verdicts import Ruling
from gauntlet.plan.assertions import Count
from gauntlet.plan.matchers import compile_number_matcher, numbers_in
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.program import Place
from gauntlet.plan.templates import Scope, Unrenderable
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

    def reads_content(self, place: Place, answers: list[Observation], evidence: Evidence) -> bool:
        return self._where.wanted is not None

    def gap(self, held: list[Ruling], case: Case) -> str | None:
        """A limit is kept by any service that never gives that kind of answer. A count of none says just that."""
        has_counted, found_nothing = any(each.actual for each in held), all(each.found_nothing for each in held)
        if has_counted and not found_nothing:
            return None
        whole = next((each for each in case.rounds if not each.round.halt), case.rounds[0])
        scope = whole.variables.at_the_end()
        try:
            allowed = (number for number in (1, *numbers_in(held[0].expected)) if number >= 1)
            is_unused = not has_counted and any(self._expected.test(number, scope) for number in allowed)
            status = self._where.status
            statuses = [each for each in range(100, 600) if status.test(each, scope)] if status else None
        except (Undecidable, Unrenderable):
            return None
        if found_nothing and (gap := self._wrong_path(case, statuses, has_counted, is_unused)):
            return gap
        answers, are_served = self.counts(whole).answers, list(map(says_served, statuses or ()))
        if is_unused and self._where.wanted and (statuses is None or any(are_served)):
            return (
                f"no round had an answer that fits `where` ({answers}), so the limit was not tested. Check its status "
                "and value. If it counts failures, expect 0, or count the successes with `min`"
            )
        if is_unused and are_served and all(are_served):
            return f"no round had an answer with the status in `where` ({answers}). Count the status that success has"
        return None

    def explain(self, breach: Breach) -> str | None:
        return explain_mismatch(self.assertion.expected, compile_number_matcher, breach)

    def _wrong_path(self, case: Case, statuses: list[int] | None, has_counted: bool, is_unused: bool) -> str | None:
        """For a path that no answer has. It makes `not` count every answer, and most other matchers none."""
        (place,), path, wanted = self.claim.places.values(), self._where.path, self._where.wanted
        answers = absence.sample(
            case, place, lambda each: each.response.status in statuses if statuses else each.served
        )
        if not (path and wanted and answers):
            return None
        if not is_unused and (wanted.allows_for_absence or not (has_counted or absence.is_a_slip(path, answers))):
            return None
        mend = "If none may have it, expect 0 and leave out `where.expected`"
        if has_counted:
            mend = "To count the answers without it, use {exists: false}"
        return f"no answer has {path}, so `where` tested nothing. {absence.suggestion(path, answers)} {mend}"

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
        return Ruling("held", expected, count, found_nothing=self._where.found_nothing(tally))
