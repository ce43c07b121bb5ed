"""Tells the rows of a list apart, so that each kind gets its own rule and each row is set beside its earlier self."""

from collections import Counter
from dataclasses import dataclass
from itertools import compress, count
from operator import methodcaller
from typing import Any

from gauntlet.judge.serial.long_lists import column
from gauntlet.judge.serial.samples import Sample, agree, cohorts_of, field_of, key
from gauntlet.plan.selectors import MISSING


@dataclass(frozen=True)
class RowKinds:
    # The fields whose values are the same in all controls.
    keys: tuple[str, ...]
    # A field that tells each row from the others and stays when the row changes, such as an id.
    identity: str | None
    # Its values for the rows that every control has. Each is a kind by itself.
    shared: frozenset[bytes]

    @classmethod
    def learn(cls, lists: list[Sample]) -> "RowKinds":
        objects = [sample.of(row, MISSING) for sample in lists for row in sample.value if isinstance(row, dict)]
        if not (cohorts := cohorts_of(objects)):
            return cls((), None, frozenset())
        names = [name for name, value in objects[0].value.items() if not isinstance(value, list)]
        keys = tuple(name for name in names if agree(cohorts, methodcaller("get", name)))
        kept = Counter({name: _times_kept(lists, name) for name in names})
        identity = next((name for name, times in kept.most_common(1) if times >= len(cohorts[0]) - 1), None)
        in_each_run = [{key(each.value.get(identity)) for each in run} for run in cohorts[0]] if identity else [set()]
        return cls(keys, identity, frozenset(set.intersection(*in_each_run)))

    def of(self, row: Any) -> bytes:
        if not isinstance(row, dict):
            return b""
        shared = own if (own := key(row.get(self.identity))) in self.shared else b""
        return key([row.get(name) for name in self.keys]) + shared

    def paired(self, sample: Sample, rows: list[Any]) -> list[Sample]:
        """Each row with its earlier self: the one with its identity, or else the only one of its kind."""
        wanted = list(map(self._name, rows))
        earlier = self._by_name(sample.earlier, set(wanted)) if rows and isinstance(sample.earlier, list) else {}
        return [sample.of(row, earlier.get(name, MISSING)) for name, row in zip(wanted, rows, strict=True)]

    def _by_name(self, rows: list[Any], wanted: set[bytes]) -> dict[bytes, Any]:
        names, found = column(rows, self.identity or self, self._name), dict[bytes, Any]()
        for place in compress(count(), map(wanted.__contains__, names)):
            found[names[place]] = MISSING if names[place] in found else rows[place]
        return found

    def _name(self, row: Any) -> bytes:
        return key(row.get(self.identity)) if self.identity and isinstance(row, dict) else self.of(row)


def _times_kept(lists: list[Sample], name: str) -> int:
    """How many rows have this field as a row of the earlier read had it; or none, if two rows ever share a value."""
    times = 0
    for sample in (each for each in lists if isinstance(each.earlier, list)):
        now, earlier = (field_of(rows, name) for rows in sample[:2])
        if len(set(now)) < len(now) or len(distinct := set(earlier)) < len(earlier):
            return 0
        times += len(distinct.intersection(now))
    return times
