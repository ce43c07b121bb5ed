"""Which rows of a list are compared, where it carries over from run to run."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from gauntlet.judge.serial.samples import Sample, agree, cohorts_of, key
from gauntlet.judge.serial.values import LONG_VALUE

NEW_ROWS, STEADY_ROWS = "new rows", "steady rows"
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
        set.intersection(*({key(row) for each in run for row in each.value} for run in runs)) for runs in cohorts
    ]
    steady = set[bytes]().union(*in_all_runs)
    keeps_rows = any(
        key(row) in earlier
        for each in samples
        if isinstance(each.earlier, list) and (earlier := set(map(key, each.earlier)) - steady)
        for row in each.value
    )
    if not (keeps_rows or any(foreign_in(each.value, each) for each in samples) or not agree(cohorts, len)):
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
    earlier = Counter(map(key, sample.earlier)) if isinstance(sample.earlier, list) else Counter()
    new = []
    for row in sample.value:
        if earlier[text := key(row)] > 0:
            earlier[text] -= 1
        else:
            new.append(row)
    return new


def _new_and_lost_rows(sample: Sample) -> list[Any] | None:
    """A page of the newest rows loses some in every round, and other lists only when something removes them."""
    if (new := _new_rows(sample)) is None:
        return None
    lost = len(sample.earlier) + len(new) - len(sample.value) if isinstance(sample.earlier, list) else 0
    return new + ["<an earlier row that is gone or changed>"] * lost


def _own_rows(sample: Sample) -> list[Any]:
    own = [
        text.encode(errors="replace")
        for texts in sample.context.own.values()
        for text in texts
        if len(text) >= LONG_VALUE
    ]
    return [row for row in sample.value if any(map(key(row).__contains__, own))]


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
        return [row for row in sample.value if key(row) in self.rows]


def foreign_in(rows: list[Any] | None, sample: Sample) -> set[str]:
    """The {$unique} of other runs that stand in them."""
    text = key(rows)
    return {unique for unique in sample.context.foreign if unique.encode() in text}
