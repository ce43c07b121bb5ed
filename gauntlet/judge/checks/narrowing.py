"""An assertion's `where`, which says which answers it takes."""

from gauntlet.judge.evidence import Evidence
from gauntlet.judge.observation import Observation
from gauntlet.plan.assertions import Where
from gauntlet.plan.matchers import compile_matcher, compile_status_matcher, is_present
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.selectors import compile_selector
from gauntlet.trace.load import Tally


class Narrowing:
    def __init__(self, where: Where | None) -> None:
        where = where or Where()
        self.path, self._selector = where.path, compile_selector(where.path)
        self.status = None if where.status is None else compile_status_matcher(where.status)
        self.wanted = compile_matcher(where.wanted) if where.selects else None
        self.templated = any(matcher and matcher.templated for matcher in (self.status, self.wanted))

    def fits(self, tally: Tally, answer: Observation) -> bool:
        """Raises Undecidable. It notes in the tally what `found_nothing` needs."""
        if self.status and not self.status.holds(answer.response.status, answer.scope):
            return False
        if self.wanted is None:
            return True
        fits, value = answer.test(self._selector, self.wanted)
        tally.counts["present"] += is_present(value)
        tally.counts["json" if answer.response.is_json else "not json"] += 1
        return fits

    def found_nothing(self, tally: Tally) -> bool:
        """Whether no answer had a value at the path. Raises Undecidable if there was no JSON to look into."""
        if self.wanted is None or tally.counts["present"]:
            return False
        if self._selector.needs_json and tally.counts["not json"] and not tally.counts["json"]:
            raise Undecidable(f"no answer is JSON, so it is not known whether any has {self.path}")
        return True

    def named_statuses(self, evidence: Evidence) -> set[int]:
        return evidence.statuses_in(self.status) if self.status else set()
