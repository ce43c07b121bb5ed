"""A finding's fingerprint, which is the same in every scan.

It leaves out whatever chance decides: which race broke first, the anomaly that a race happened to show, and the names
of a path's parameters, which differ between a document and a recording.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from gauntlet.scanner.model import is_a_read, shape_of

Kind = Literal["access", "damage", "failure", "refusal"]
# The gravest anomaly comes first.
KINDS: dict[str, Kind] = {
    "foreign_write": "access",
    "foreign_read": "access",
    "wrong_state": "damage",
    "extra_success": "damage",
    "wrong_read": "damage",
    "no_answer": "failure",
    "server_error": "failure",
    "missing_success": "refusal",
}
FORM = r"fp_[0-9a-f]{12}"


def fingerprint_of(anomaly: str, breaches: Sequence[Sequence[str]]) -> str:
    """`breaches` has the operations of each race or try that showed it."""
    races = {frozenset(map(shape_of, operations)) for operations in breaches}
    alone = {race for race in races if len(race) == 1}
    counts = Counter(operation for race in alone or races for operation in race)
    culprit = min(counts, key=lambda one: (is_a_read(one), not one.startswith("DELETE"), -counts[one], one), default="")
    identity = f"{KINDS.get(anomaly, anomaly)} {'alone' if alone else 'beside another'} {culprit}"
    return f"fp_{hashlib.sha256(identity.encode(errors='backslashreplace')).hexdigest()[:12]}"
