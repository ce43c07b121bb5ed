"""A step's `until`: which answer ends the polling."""

from typing import Any

from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.matchers import compile_matcher, compile_status_matcher
from gauntlet.plan.model import Until
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.selectors import Selectable, compile_selector
from gauntlet.plan.templates import Scope, Unrenderable


class Poll:
    def __init__(self, written: Until) -> None:
        """Raises ValueError."""
        self._written = written
        self.timeout_s, self.every_s = written.timeout_s, written.every_ms / 1000
        self.selector = compile_selector(written.path) if written.selects else None
        # An error has no value at any path, so it would satisfy `not: pending`.
        self._status = compile_status_matcher(["2xx", "3xx"] if written.status is None else written.status)
        self._wanted = compile_matcher(written.wanted)

    def __reduce__(self) -> tuple[Any, ...]:
        return Poll, (self._written,)

    def fits(self, response: Selectable, scope: Scope) -> bool:
        try:
            return self._status.holds(response.status, scope) and (
                self.selector is None or self._wanted.holds(self.selector(response), scope)
            )
        except (Undecidable, Unrenderable):
            return False

    @property
    def goal(self) -> str:
        written = self._written
        status = [] if written.status is None else [f"the status {brief(written.status)}"]
        value = [f"{written.path or 'the body'} to be {brief(written.wanted, 10**6)}"] if written.selects else []
        return " and ".join(status + value)
