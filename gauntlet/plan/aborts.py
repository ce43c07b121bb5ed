"""The answers that a plan declares to be clean refusals."""

from collections.abc import Iterable
from dataclasses import dataclass

from gauntlet.plan.assertions import Where
from gauntlet.plan.matchers import Matcher, compile_matcher, compile_status_matcher
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.selectors import Selectable, Selector, compile_selector
from gauntlet.plan.templates import Scope


@dataclass(frozen=True, slots=True)
class _Condition:
    status: Matcher | None
    selector: Selector
    wanted: Matcher | None

    def fits(self, response: Selectable) -> bool:
        if self.status and not self.status.test(response.status, Scope()):
            return False
        try:
            return self.wanted is None or self.wanted.test(self.selector.or_missing(response), Scope())
        except Undecidable:
            return response.status < 300  # what cannot be read is not known to have been served


class Aborts:
    def __init__(self, written: Iterable[int | Where] = ()) -> None:
        written = list(written)
        self._statuses = frozenset(each for each in written if isinstance(each, int))
        self._conditions = [
            _Condition(
                None if each.status is None else compile_status_matcher(each.status),
                compile_selector(each.path),
                compile_matcher(each.wanted) if each.selects else None,
            )
            for each in written
            if isinstance(each, Where)
        ]

    def fit(self, response: Selectable, *, of_a_read: bool = False) -> bool:
        """A form may refuse with a 200, and that says nothing of the pages that are read."""
        if response.status in self._statuses and not (of_a_read and response.status == 200):
            return True
        return bool(self._conditions) and any(each.fits(response) for each in self._conditions)


NO_ABORTS = Aborts()
