"""One answer as a check sees it, and the rules for reading a value out of it."""

from dataclasses import dataclass
from typing import Any

from gauntlet.plan.jsonvalue import canonical
from gauntlet.plan.matchers import Matcher
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.program import Call
from gauntlet.plan.selectors import MISSING, NotJson, Selector
from gauntlet.plan.templates import Scope
from gauntlet.trace.model import Exchange
from gauntlet.trace.redaction import FINGERPRINT
from gauntlet.trace.response import Response

REDACTED = "it needs a value that was redacted. Put the assertion in the plan and execute it again"
GARBLED = "the body is not readable text, or repeats a key, so nothing can be shown to be absent from it"


@dataclass(slots=True)
class Observation:
    call: Call
    response: Response
    # The variables as the request saw them; empty for a check that has no templates.
    scope: Scope
    served: bool
    # How many answers it stands for: a stress block's counts give one observation for each status.
    times: int = 1
    exchange: Exchange | None = None
    # Whether it comes from a stored trace, in which secrets are fingerprints.
    redacted: bool = False

    def select(self, selector: Selector) -> Any:
        """The value, or MISSING. Raises Undecidable, and NotJson only for an answer that was served."""
        if self.redacted and selector.inspects_values and FINGERPRINT.search(self._source_of(selector)):
            raise Undecidable(REDACTED)
        try:
            return selector.select(self.response)
        except NotJson:
            if self.served:
                raise
            return MISSING

    def _source_of(self, selector: Selector) -> str:
        return self.response.text if selector.reads_body else str(self.response.headers)

    @property
    def user(self) -> str:
        return self.exchange.user if self.exchange else self.call.user

    def test(self, selector: Selector, matcher: Matcher) -> tuple[bool, Any]:
        """Whether the selected value matches, and the value. Raises Undecidable or Unrenderable.

        A matcher that would hold on nothing is about absence, which only a body that can be read can show.
        """
        value = self.select(selector)
        if self.redacted:
            _refuse_fingerprints([matcher.shown(self.scope), MISSING if matcher.only_presence else value])
        holds = matcher.holds(value, self.scope)
        if holds and value is MISSING:
            selector(self.response)  # raises NotJson for a refusal's page too
        if holds and selector.reads_body and matcher.test(MISSING, self.scope):
            if self.response.garbled:
                raise Undecidable(GARBLED)
            if (stream := self.response.stream) and not selector.needs_json:
                self._require_absence(stream, selector, matcher)
        return holds, value

    def _require_absence(self, stream: str, selector: Selector, matcher: Matcher) -> None:
        as_text = Response(self.response.status, [], f":\n{stream}", len(stream))  # the colon keeps it from being JSON
        if not matcher.test(selector(as_text), self.scope):
            raise Undecidable("it is in no whole event, but the stream has it, as in a comment or an unfinished event")


def _refuse_fingerprints(values: list[Any]) -> None:
    if FINGERPRINT.search(canonical([value for value in values if value is not MISSING])):
        raise Undecidable(REDACTED)
