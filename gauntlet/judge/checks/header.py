"""Each answer has a matching header."""

from gauntlet.judge.checks.matching import MatchingCheck
from gauntlet.plan.assertions import Header
from gauntlet.plan.selectors import compile_selector


class HeaderCheck(MatchingCheck[Header]):
    def prepare(self) -> None:
        self.expect(compile_selector(self.assertion.selector), self.assertion.expected)
