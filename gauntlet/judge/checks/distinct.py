"""No value occurs in two answers."""

import hashlib
from typing import Any

from gauntlet.judge.checks.narrowing import Narrowing
from gauntlet.judge.checks.tallied import TalliedCheck
from gauntlet.judge.evidence import Evidence
from gauntlet.judge.observation import Observation
from gauntlet.judge.verdicts import Ruling
from gauntlet.plan.assertions import Distinct
from gauntlet.plan.jsonvalue import canonical
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.selectors import MISSING, Nodes, compile_selector
from gauntlet.trace.load import Tally

_EXPECTED = "no value twice"
_LONGEST_KEPT_VALUE = 40


class DistinctCheck(TalliedCheck[Distinct]):
    def prepare(self) -> None:
        self._selector, self._where = compile_selector(self.assertion.path), Narrowing(self.assertion.where)
        self.templated = self._where.templated

    def named_statuses(self, evidence: Evidence) -> set[int]:
        return self._where.named_statuses(evidence)

    def observe(self, tally: Tally, answer: Observation) -> bool:
        if not self._where.fits(tally, answer):
            return False
        selected = answer.select(self._selector)
        if selected is MISSING and answer.served:
            raise Undecidable(f"an answer to {answer.call.label} has no {self.assertion.path}")
        matches = selected if isinstance(selected, Nodes) else [] if selected is MISSING else [selected]
        # Refusals that all say `"id": null` were not given the same id.
        values = [value for value in matches if value is not None or answer.served]
        own = {_key(value): value for value in values}
        tally.counts["values"] += len(own)
        if len(own) < len(values):
            tally.counts["repeated within"] += 1
        worth_keeping = False
        for key, value in own.items():
            if key in tally.kept:
                worth_keeping |= self.note(tally, False, _EXPECTED, value)
            tally.kept[key] = None
        return worth_keeping

    def merge(self, tally: Tally, other: Tally) -> None:
        tally.add(other)
        for key in other.kept:
            if key in tally.kept:
                self.note(tally, False, _EXPECTED, key)
        tally.kept |= other.kept

    def rule(self, tally: Tally, evidence: Evidence) -> Ruling:
        (place,) = self.claim.places.values()
        values = tally.counts["values"]
        if not evidence.served(place) or not (values or tally.broken):
            raise Undecidable(
                f"no request succeeded with a value at {self.assertion.path}, so there was nothing to compare"
            )
        if tally.broken and tally.example:
            return Ruling("violated", _EXPECTED, tally.example[1], "another exchange has the same value")
        if values == 1:
            evidence.case.warn(f"“{self.claim.name}” had only one value to compare in some rounds.")
        if tally.counts["repeated within"]:
            evidence.case.warn(f"One answer has a value twice, and “{self.claim.name}” only compares between answers.")
        return Ruling("held", _EXPECTED, None, f"{values:,} different values")


def _key(value: Any) -> Any:
    """A short value is its own key, so that a repeat between shards can be shown."""
    is_number = type(value) is int or (type(value) is float and value == value)
    if is_number or (isinstance(value, str) and len(value) <= _LONGEST_KEPT_VALUE):
        return value
    return f"sha256:{hashlib.sha256(canonical(value).encode()).hexdigest()[:40]}"
