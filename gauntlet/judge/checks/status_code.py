"""Each answer has a matching status."""

from gauntlet.judge.checks.matching import MatchingCheck
from gauntlet.judge.evidence import Evidence
from gauntlet.judge.observation import Observation
from gauntlet.plan.assertions import StatusCode
from gauntlet.plan.matchers import compile_status_matcher
from gauntlet.plan.program import Place
from gauntlet.plan.selectors import Selector


class StatusCheck(MatchingCheck[StatusCode]):
    def prepare(self) -> None:
        status = Selector(lambda response: response.status, reads_body=False)
        self.expect(status, self.assertion.expected, compile_status_matcher)

    def reads_statuses_only(self, place: Place) -> bool:
        return not self.templated

    def reads_content(self, place: Place, answers: list[Observation], evidence: Evidence) -> bool:
        return False

    def named_statuses(self, evidence: Evidence) -> set[int]:
        return evidence.statuses_in(self.matcher)
