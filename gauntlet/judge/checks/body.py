"""Each answer has a matching value in its body."""

from gauntlet.judge.checks.matching import MatchingCheck
from gauntlet.plan.assertions import Body
from gauntlet.plan.selectors import compile_selector


class BodyCheck(MatchingCheck[Body]):
    def prepare(self) -> None:
        self.expect(compile_selector(self.assertion.selector), self.assertion.expected)
