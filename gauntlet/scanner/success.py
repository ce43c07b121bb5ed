"""The scan's one definition of success: an answer that is like the one which the step is known to get."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gauntlet.plan.steps import Written
from gauntlet.scanner.differences import is_a_plain_key
from gauntlet.scanner.lexicon import IDS
from gauntlet.scanner.words import last_stem
from gauntlet.trace.model import Exchange
from gauntlet.trace.response import Response
from gauntlet.trace.served import is_served

_DEEPEST = 3
_LED_ON = (301, 302, 303)
_AN_ID = re.compile(r"[^/]*\d[^/]*|gauntlet[^/]*")
# The fields in which a union or an envelope says what kind of answer it is.
_VERDICT = re.compile(r"(?i)(data\.\w+\.)?(__typename|success|ok)|(err_?|error_?|status_?)?code|errno|ret")


@dataclass(frozen=True, slots=True)
class KnownAnswer:
    # A status of the class that it has. None stands for any that is served.
    status: int | None = None
    # The fields that have a value, those among them that say what kind of answer it is, and those with its own id.
    fields: frozenset[str] = frozenset()
    verdicts: dict[str, Any] = field(default_factory=dict)
    identifiers: tuple[str, ...] = ()
    # Where it redirects, without ids.
    leads_to: str | None = None
    # Whether it is a refusal, whatever its status.
    is_a_refusal: bool = False

    @classmethod
    def like(cls, response: Response, *, is_a_refusal: bool = False) -> "KnownAnswer":
        values = dict(_values_in(response.body))
        ids = [path for path in values if path.rpartition(".")[2].lower() in IDS | {"number", "_id"}]
        own = tuple(path for path in ids if path.count(".") == min(other.count(".") for other in ids))
        # Beside a resource's own id, a code is one of its fields.
        verdicts = {
            path: value
            for path, value in values.items()
            if _VERDICT.fullmatch(path) and ("." in path or all("." in one for one in own))
            if not (last_stem(path) == "code" and isinstance(value, str))
        }
        return cls(response.status, frozenset(values), verdicts, own, _destination(response), is_a_refusal)

    @property
    def required(self) -> list[str]:
        """Gives the matcher for a step's `require`."""
        return [f"{self.status // 100}xx"] if self.status and self.status != 304 else ["2xx", "3xx"]

    def fits(self, exchange: Exchange | None) -> bool:
        if exchange is None or (response := exchange.response) is None:
            return False
        if self.status is None or self.status == 304:
            return is_served(exchange)
        if response.status // 100 != self.status // 100 or (response.status == 429) != (self.status == 429):
            return False
        if self.is_a_refusal:
            return True
        return is_served(exchange) and self.sign_of_refusal(response) is None and self._leads_there(response)

    def sign_of_refusal(self, response: Response) -> Written | None:
        """Gives the condition by which a plan knows an answer that is unlike this one although its status is alike."""
        values = dict(_values_in(response.body))
        for path, value in self.verdicts.items():
            if values.get(path, value) != value:
                return {"path": path, "expected": {"equals": values[path]}}
        news = sorted(values.keys() - self.fields)
        if 2 * len(self.fields & values.keys()) < len(self.fields) - len(self.verdicts) and news:
            return {"path": news[0], "expected": {"exists": True}}
        complaints = (path for path in news if last_stem(path) == "error" and values[path])
        return next(({"path": path, "expected": {"length": {"min": 1}}} for path in complaints), None)

    def has_its_payload(self, response: Response) -> bool:
        """Tells whether it has anything at all of what was recorded. GraphQL answers null for what is not there."""
        return not self.fields or not self.fields.isdisjoint(path for path, _ in _values_in(response.body))

    def _leads_there(self, response: Response) -> bool:
        return self.leads_to is None or _destination(response) == self.leads_to


def _values_in(body: Any, prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    for key, value in body.items() if isinstance(body, dict) else ():
        # A key that is data, such as an id or a date, differs from run to run.
        if value is None or not is_a_plain_key(key) or re.search(r"\d.*\d|gauntlet", key):
            continue
        if isinstance(value, dict) and value and depth < _DEEPEST:
            yield from _values_in(value, f"{prefix}{key}.", depth + 1)
        elif value != [] or last_stem(key) != "error":
            yield prefix + key, value


def _destination(response: Response) -> str | None:
    """Keeps the first part of the path and its length, since the rest may have names."""
    if response.status not in _LED_ON:
        return None
    path = re.sub(r"^\w+://[^/]*", "", "".join(response.header_values("location"))).partition("?")[0]
    parts = _AN_ID.sub("*", path).strip("/").split("/")
    return f"{len(parts)} {'login' if re.search('(?i)(log|sign).?in', path) else ''}"
