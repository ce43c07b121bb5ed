"""Which rows of a list are compared, where it carries over from run to run."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import compress, filterfalse
from typing import Any, NamedTuple

from gauntlet.judge.serial import long_lists
from gauntlet.judge.serial.long_lists import Rows
from gauntlet.judge.serial.samples import Sample, agree, cohorts_of, key, keys_of
from gauntlet.judge.serial.values import LONG_VALUE

NEW_ROWS, STEADY_ROWS = "new rows", "steady rows"
_LOST = "<an earlier row that is gone or changed>"
_REPEATED = "<an earlier row once more>"
# Gives the rows of a list that are compared, or None if the run cannot tell which those are.
Select = Callable[[Sample], list[Any] | None]


class Selection(NamedTuple):
    name: str | None
    select: Select
    may_be_empty: bool = False


def selections(samples: list[Sample]) -> Iterator[Selection]:
    """The ways to compare a list, from the one that sees most."""
    cohorts = cohorts_of(samples)
    in_all_runs = [
        set.intersection(*(set().union(*(keys_of(each.value) for each in run)) for run in runs)) for runs in cohorts
    ]
    steady = set[bytes]().union(*in_all_runs)
    keeps_rows = any(
        not (set(keys_of(each.earlier)) - steady).isdisjoint(keys_of(each.value))
        for each in samples
        if isinstance(each.earlier, list)
    )
    if not (keeps_rows or any(foreign_in(each.value, each) for each in samples) or not agree(cohorts, len)):
        if len(in_all := _in_all(samples)) >= long_lists.LONG and not samples[0].context.minds_order:
            yield Selection(None, _Unlike(in_all))
        yield Selection(None, _all_rows)
        return
    # Old rows that look new at every read would bring in other rounds' damage. One that all runs change is shared.
    foreign = set[str]().union(*(foreign_in(_new_rows(each), each) for each in samples))
    by_change = [
        _ButForTheMaker(each, frozenset(foreign)) for each in (_new_and_lost_rows, _new_rows) if len(foreign) < 2
    ]
    yield from (Selection(NEW_ROWS, select) for select in by_change)
    yield Selection("own rows", _own_rows)
    yield from (Selection(NEW_ROWS, select, may_be_empty=True) for select in by_change)
    yield Selection(STEADY_ROWS, _SteadyRows(frozenset(in_all_runs[0] if in_all_runs else ())))


def _all_rows(sample: Sample) -> list[Any]:
    return list(sample.value)


def _new_rows(sample: Sample) -> list[Any] | None:
    if not sample.context.has_earlier:
        return None
    now, before = sample.value, sample.earlier
    if type(now) is Rows and type(before) is Rows and len(now.places) == len(now):
        return [now[now.places[each]] for each in filterfalse(before.places.__contains__, now.keys)]
    earlier = Counter(keys_of(before)) if isinstance(before, list) else Counter()
    new = []
    for row, text in zip(now, keys_of(now), strict=True):
        if earlier[text] > 0:
            earlier[text] -= 1
        else:
            new.append(row)
    return new


def _new_and_lost_rows(sample: Sample) -> list[Any] | None:
    """A page of the newest rows loses some in every round, and other lists only when something removes them."""
    if (new := _new_rows(sample)) is None:
        return None
    lost = len(sample.earlier) + len(new) - len(sample.value) if isinstance(sample.earlier, list) else 0
    return new + [_LOST] * lost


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
