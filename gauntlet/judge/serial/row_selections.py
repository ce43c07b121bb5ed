"""Which rows of a list are compared, where it carries over from run to run."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

from gauntlet.judge.serial import long_lists
from gauntlet.judge.serial.long_lists import column
from gauntlet.judge.serial.samples import Sample, agree, cohorts_of, field_of, key, keys_of
from gauntlet.judge.serial.values import LONG_VALUE

NEW_ROWS, OWN_ROWS, STEADY_ROWS = "new rows", "own rows", "steady rows"
_LOST = "<an earlier row that is gone or changed>"
_REPEATED = "<an earlier row once more>"
_REORDERED = "<earlier rows in another order>"
_FEW_ROWS = 3
# Gives the rows of a list that are compared, or None if the run cannot tell which those are.
Select = Callable[[Sample], list[Any] | None]


class Selection(NamedTuple):
    name: str | None
    select: Select
    may_be_empty: bool = False


def selections(samples: list[Sample], minds_order: bool) -> Iterator[Selection]:
    """The ways to compare a list, from the one that sees most."""
    cohorts = cohorts_of(samples)
    in_all_runs = [
        set.intersection(*(set().union(*(keys_of(each.value) for each in run)) for run in runs)) for runs in cohorts
    ]
    steady = set[bytes]().union(*in_all_runs)
    # An order that ran only once has no steady rows, so whatever it read twice would seem to carry over.
    repeated = (each for runs in cohorts for run in runs for each in run)
    keeps_rows = any(
        not (set(keys_of(each.earlier)) - steady).isdisjoint(keys_of(each.value))
        for each in repeated
        if isinstance(each.earlier, list)
    )
    was_reordered = minds_order and _old_rows_moved(samples)
    if not (
        keeps_rows or was_reordered or any(foreign_in(each.value, each) for each in samples) or not agree(cohorts, len)
    ):
        if len(in_all := _in_all(samples)) >= long_lists.LONG and not minds_order:
            yield Selection(None, _Unlike(in_all))
        yield Selection(None, _all_rows)
        return
    by_change = list(_by_change(samples, minds_order))
    yield from (Selection(NEW_ROWS, select) for select in by_change)
    yield Selection(OWN_ROWS, _own_rows)
    yield from (Selection(NEW_ROWS, select, may_be_empty=True) for select in by_change)
    yield Selection(STEADY_ROWS, _SteadyRows(frozenset(in_all_runs[0] if in_all_runs else ())))


def _old_rows_moved(samples: list[Sample]) -> bool:
    """Between controls, as they do if a round's damage lasts."""
    keys = _Changes(_noisy_fields(samples)).keys
    in_all = set.intersection(*(set(keys(each.value)) for each in samples))
    return not agree(cohorts_of(samples), lambda rows: _among(in_all, keys(rows)))


def _by_change(samples: list[Sample], minds_order: bool) -> Iterator[Select]:
    """First by whole rows, and then without the fields that are new in most rows at every read."""
    quiet = _Changes(_noisy_fields(samples))
    order = quiet if minds_order else None
    for noisy in dict.fromkeys([frozenset(), quiet.noisy]):
        # Old rows that look new at every read would bring in other rounds' damage. One that all runs change is shared.
        foreign = frozenset[str]().union(*(foreign_in(_Changes(noisy)(each), each) for each in samples))
        if len(foreign) < 2:
            ways = dict.fromkeys([(True, order), (False, order), (True, None), (False, None)])
            yield from (_ButForTheMaker(_Changes(noisy, *way), foreign) for way in ways)


def _noisy_fields(samples: list[Sample]) -> frozenset[str]:
    noisy, names = set[str](), set[str]()
    for each in (each for each in samples if isinstance(each.earlier, list) and len(each.earlier) >= _FEW_ROWS):
        names.update(each.earlier[0] if isinstance(each.earlier[0], dict) else ())
        for name in names - noisy:
            now, earlier = (set(field_of(rows, name)) for rows in (each.value, each.earlier))
            if 2 * len(now & earlier) < len(earlier):
                noisy.add(name)
    return frozenset(noisy if noisy < names else ())


def _all_rows(sample: Sample) -> list[Any]:
    return list(sample.value)


@dataclass(frozen=True)
class _Changes:
    """The rows that are new since the earlier read.

    A page of the newest rows loses some in every round, and other lists only when something removes them.
    """

    noisy: frozenset[str]
    counts_losses: bool = False
    # If their order counts: what tells the rows apart.
    order: "_Changes | None" = None

    def __call__(self, sample: Sample) -> list[Any] | None:
        if not sample.context.has_earlier:
            return None
        before = sample.earlier if isinstance(sample.earlier, list) else []
        now, earlier = self.keys(sample.value), self.keys(before)
        new = list(compress(sample.value, _are_new(now, earlier)))
        lost = len(earlier) + len(new) - len(now) if self.counts_losses else 0
        if self.order:
            now, earlier = self.order.keys(sample.value), self.order.keys(before)
            new += [_REORDERED] * (_among(set(earlier), now) != _among(set(now), earlier))
        return new + [_LOST] * lost

    def keys(self, rows: list[Any]) -> list[bytes]:
        return column(rows, self.noisy, self._key) if self.noisy else keys_of(rows)

    def _key(self, row: Any) -> bytes:
        return key({name: row[name] for name in row.keys() - self.noisy} if isinstance(row, dict) else row)


def _are_new(now: list[bytes], earlier: list[bytes]) -> Iterable[bool]:
    if len(distinct := set(now)) == len(now):
        return map(distinct.difference(earlier).__contains__, now)
    left, found = Counter(earlier), []
    for each in now:
        left[each] -= 1
        found.append(left[each] < 0)
    return found


def _among(wanted: set[bytes], keys: list[bytes]) -> str:
    """Their order."""
    return b",".join(filter(wanted.__contains__, keys)).decode(errors="replace")


def _own_rows(sample: Sample) -> list[Any]:
    own = [
        text.encode(errors="replace")
        for texts in sample.context.own.values()
        for text in texts
        if len(text) >= LONG_VALUE
    ]
    return list(compress(sample.value, (any(map(row.__contains__, own)) for row in keys_of(sample.value))))


@dataclass(frozen=True)
class _ButForTheMaker:
    """The run that made a shared row has it as its own, and so is like no other."""

    select: Select
    makers: frozenset[str]

    def __call__(self, sample: Sample) -> list[Any] | None:
        return self.select(sample) if self.makers.isdisjoint(sample.context.own["$unique"]) else None


@dataclass(frozen=True)
class _SteadyRows:
    rows: frozenset[bytes]

    def __call__(self, sample: Sample) -> list[Any]:
        return list(compress(sample.value, map(self.rows.__contains__, keys_of(sample.value))))


@dataclass(frozen=True)
class _Unlike:
    """All rows, but that those which every control has once need no rule: it is enough to count any that are lost."""

    rows: frozenset[bytes]

    def __call__(self, sample: Sample) -> list[Any]:
        keys = keys_of(sample.value)
        distinct = set(keys)
        own = distinct - self.rows
        others, kept = list(compress(sample.value, map(own.__contains__, keys))), len(distinct) - len(own)
        return others + [_LOST] * (len(self.rows) - kept) + [_REPEATED] * (len(keys) - len(others) - kept)


def _in_all(samples: list[Sample]) -> frozenset[bytes]:
    """Nothing if a list repeats a row, since it would then matter which."""
    distinct = [frozenset(keys_of(each.value)) for each in samples]
    repeats = any(len(keys) < len(each.value) for keys, each in zip(distinct, samples, strict=True))
    return frozenset() if repeats else frozenset.intersection(*distinct)


def foreign_in(rows: list[Any] | None, sample: Sample) -> set[str]:
    """The {$unique} of other runs that stand in them."""
    text = key(rows)
    return {unique for unique in sample.context.foreign if unique.encode() in text}
