"""A complaint, and the ways in which refusals spell the name of a field."""

import dataclasses
import re
from collections.abc import Collection
from typing import Any, Literal

MAX_COMPLAINTS = 50
MAX_TEXT = 2000
PLACES = {"body": "body", "json": "body", "form": "body", "query": "query", "querystring": "query", "path": "path"}
PLACES |= {"params": "path", "header": "header", "headers": "header", "cookie": "cookie", "cookies": "cookie"}


@dataclasses.dataclass(frozen=True, slots=True)
class Complaint:
    """One thing that a service holds against a request."""

    field: tuple[str, ...]  # The path has no array indexes, and is empty if the refusal names no field.
    text: str
    place: str | None = None
    kind: Literal["missing", "unknown", "taken", "not_found", "invalid"] = "invalid"
    rule: dict[str, Any] = dataclasses.field(default_factory=dict)  # The keys are JSON Schema keywords.
    after: str | None = None  # A date must be later than the field of this name, or than "now".
    before: str | None = None


class PropertyNames:
    """The property names of the request that was refused."""

    def __init__(self, known: Collection[str]) -> None:
        self.exact = frozenset(known)
        self._by_letters = {_letters(name): name for name in sorted(known) if _letters(name)}

    def find(self, phrase: str) -> str | None:
        """Return the name that a phrase spells, whatever its case and separators."""
        return phrase if phrase in self.exact else self._by_letters.get(_letters(phrase))

    def opening(self, words: list[str]) -> str | None:
        """Return the longest name that the first few words spell."""
        return next(filter(None, (self.find(" ".join(words[:count])) for count in (4, 3, 2, 1))), None)

    def path(self, written: str) -> tuple[str, ...]:
        """Split `lines[0].sku`, `$.lines.0.sku` or `#/lines/0/sku` into property names."""
        steps = [written] if written in self.exact else re.split(r"[./\[\]']", written[:MAX_TEXT])
        return tuple(step for step in steps if step.strip("$#") and not step.isdigit())


def _letters(phrase: str) -> str:
    return re.sub(r"[\W_]", "", phrase).lower()
