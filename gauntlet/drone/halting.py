"""How a step stops its round, and how it says why."""

from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.selectors import MISSING, Selector
from gauntlet.trace import credentials
from gauntlet.trace.model import Halt
from gauntlet.trace.response import Response

# A longer text is left out whole. Cut, it might keep half of a secret, which redaction would not know.
_LONGEST_QUOTE = 2_000


class Halted(Exception):
    def __init__(self, halt: Halt) -> None:
        self.halt = halt


class RanOut(Halted):
    """No answer fitted a step's `until` in time."""


def unmet(step_index: int, message: str) -> Halted:
    return Halted(Halt(step_index, "precondition", message))


def quoted(response: Response, selector: Selector | None = None) -> str:
    """The status, with the selected value or else the body."""
    path = selector and selector.text
    try:
        is_plain = selector and path and not selector.inspects_values and not credentials.may_hold_secrets(path)
        value = selector(response) if selector and is_plain else MISSING
    except Undecidable:
        value = MISSING
    text = response.text.strip() if value is MISSING else f"where {path} is {as_text(value)}"
    return f"{response.status} {text}" if 0 < len(text) <= _LONGEST_QUOTE else str(response.status)
