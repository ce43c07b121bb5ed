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
        """Raises Undecidable. It notes in the tally what `review` needs."""
        if self.status and not self.status.holds(answer.response.status, answer.scope):
            return False
        if self.wanted is None:
            return True
        fits, value = answer.test(self._selector, self.wanted)
        tally.counts["present"] += is_present(value)
        tally.counts["json" if answer.response.is_json else "not json"] += 1
        return fits

    def review(self, tally: Tally, name: str, evidence: Evidence) -> None:
        """Raises Undecidable if the path had no JSON to look into, and warns if it never found a value."""
        if self.wanted is None or tally.counts["present"]:
            return
        if self._selector.needs_json and tally.counts["not json"] and not tally.counts["json"]:
            raise Undecidable(f"no answer is JSON, so it is not known whether any has {self.path}")
        if self.path and not self.wanted.expects_absence and not tally.unknown:
            evidence.case.warn(f"In “{name}”, no response has {self.path}. Check the path.")

    def named_statuses(self, evidence: Evidence) -> set[int]:
        return evidence.statuses_in(self.status) if self.status else set()
