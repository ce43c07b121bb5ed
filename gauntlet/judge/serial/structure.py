"""Learns the rule for a whole body: it follows objects and lists down to the values that differ between controls."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import methodcaller
from typing import Any

from gauntlet.judge.serial.forms import Guarded
from gauntlet.judge.serial.samples import (
    EXACT,
    UNKNOWN,
    Cohorts,
    Masked,
    Path,
    Rule,
    Sample,
    Tokens,
    agree,
    cohorts_of,
    key,
)
from gauntlet.judge.serial.values import LONG_VALUE, learn_value
from gauntlet.plan.selectors import MISSING

_OTHER_KEYS = "<other keys>"
_MOST_KINDS_OF_ROW = 100

# Gives the rows of a list that are compared, or None if the run cannot tell which those are.
Select = Callable[[Sample], list[Any] | None]


def learn(samples: list[Sample], path: Path) -> Rule:
    cohorts = cohorts_of(samples)
    if agree(cohorts):
        return EXACT
    if not agree(cohorts, _kind):
        return Masked(path)
    learners = {"object": _Object.learn, "list": _Rows.learn, "value": _learn_value_or_lines}
    by_kind: dict[str, list[Sample]] = {}
    for sample in samples:
        by_kind.setdefault(_kind(sample.value), []).append(sample)
    return _ByKind({kind: learners[kind](some, path) for kind, some in by_kind.items()})


@dataclass(frozen=True)
class _ByKind(Rule):
    rules: dict[str, Rule]

    def apply(self, sample: Sample, tokens: Tokens) -> Any:
        return self.rules.get(_kind(sample.value), EXACT).apply(sample, tokens)

    def explain(self) -> Iterator[tuple[Path, str]]:
        return (each for rule in self.rules.values() for each in rule.explain())


@dataclass(frozen=True)
class _Object(Rule):
    fields: dict[str, Rule]
    # Where the keys differ between controls, as in a map from id to row, the others are a list of rows.
    others: Rule | None

    @classmethod
    def learn(cls, samples: list[Sample], path: Path) -> Rule:
        cohorts = cohorts_of(samples)
        names = list(dict.fromkeys(name for sample in samples for name in sample.value))
        is_map = not agree(cohorts, sorted)
        if is_map:
            names = _steady_keys(cohorts)
        by_name: dict[str, list[Sample]] = {name: [] for name in names}
        for sample in samples:
            for name in by_name.keys() & sample.value.keys():
                by_name[name].append(_field(sample, name))
        fields = {name: learn(some, (*path, name)) for name, some in by_name.items()}
        return cls(fields, learn([_entries(sample, fields) for sample in samples], path) if is_map else None)

    def apply(self, sample: Sample, tokens: Tokens) -> Any:
        shown = {
            name: item if (rule := self.fields.get(name, EXACT)) is EXACT else rule.apply(_field(sample, name), tokens)
            for name, item in sample.value.items()
            if self.others is None or name in self.fields
        }
        return shown | {_OTHER_KEYS: self.others.apply(_entries(sample, self.fields), tokens)} if self.others else shown

    def explain(self) -> Iterator[tuple[Path, str]]:
        for rule in self.fields.values():
            yield from rule.explain()
        for path, name in self.others.explain() if self.others else ():
            yield (path if "*" in path else (*path, "*")), name


@dataclass(frozen=True)
class _Rows(Rule):
    path: Path
    name: str | None
    select: Select
    # The fields that say what kind of row it is. Each kind has a rule of its own, and `pooled` is for any other.
    keys: tuple[str, ...]
    by_kind: dict[bytes, Rule]
    pooled: Rule

    @classmethod
    def learn(cls, samples: list[Sample], path: Path) -> Rule:
        selections = _selections(samples)
        # A list that no control adds to is compared by its new rows only if it has none of the round's own.
        tries = [(*each, True) for each in selections[:-1]] + [
            (*each, False) for each in selections[:2] if each[0] == "new rows"
        ]
        for name, select, needs_rows in [*tries, (*selections[-1], True)]:
            chosen = [sample.of(rows, sample.earlier) for sample in samples if (rows := select(sample)) is not None]
            cohorts = cohorts_of(chosen)
            if cohorts and agree(cohorts, len) and (not needs_rows or any(each.value for each in chosen)):
                rule = cls._of(chosen, path, name, select)
                return Guarded.learn(samples, rule) if isinstance(select, _SteadyRows) else rule
        return Guarded.learn(samples, Masked(path))

    @classmethod
    def _of(cls, lists: list[Sample], path: Path, name: str | None, select: Select) -> Rule:
        keys = _steady_fields([sample.of(row, MISSING) for sample in lists for row in sample.value])
        rows = [row for sample in lists for row in _paired(sample, sample.value, keys)]
        pooled = learn(rows, (*path, "*"))
        kinds: dict[bytes, list[Sample]] = {}
        for row in rows if keys and pooled is not EXACT else ():
            kinds.setdefault(_kind_of_row(row.value, keys), []).append(row)
        # Only the largest cohort spans the execution. A kind that it lacks may have been seen within one second.
        usual = {each[0].context.cohort for each in cohorts_of(rows)[0]} if kinds else set()
        by_kind = {
            kind: learn(some, (*path, "*"))
            for kind, some in kinds.items()
            if 1 < len(kinds) <= _MOST_KINDS_OF_ROW and any(each.context.cohort in usual for each in some)
        }
        return cls(path, name, select, keys, by_kind, pooled)

    def apply(self, sample: Sample, tokens: Tokens) -> Any:
        if (rows := self.select(sample)) is None:
            return UNKNOWN
        if self.pooled is EXACT:
            return rows
        return [
            self.by_kind.get(_kind_of_row(row.value, self.keys), self.pooled).apply(row, tokens)
            for row in _paired(sample, rows, self.keys)
        ]

    def explain(self) -> Iterator[tuple[Path, str]]:
        if self.name:
            yield self.path, self.name
        for rule in self.by_kind.values() or [self.pooled]:
            yield from rule.explain()


@dataclass(frozen=True)
class _Lines(Rule):
    """Text that differs too much to go token by token, such as a log that grows, as a list of its lines."""

    rows: Rule

    def apply(self, sample: Sample, tokens: Tokens) -> Any:
        return self.rows.apply(_lines(sample), tokens) if isinstance(sample.value, str) else sample.value

    def explain(self) -> Iterator[tuple[Path, str]]:
        return self.rows.explain()


def _learn_value_or_lines(samples: list[Sample], path: Path) -> Rule:
    rule = learn_value(samples, path)
    is_lost = any(name in ("masked", "generated") for _, name in rule.explain())
    if (
        is_lost
        and all(isinstance(each.value, str) for each in samples)
        and any(len(_lines(each).value) > 1 for each in samples)
    ):
        return _Lines(_Rows.learn(list(map(_lines, samples)), path))
    return rule


def _selections(samples: list[Sample]) -> list[tuple[str | None, Select]]:
    """The ways to compare a list, from the one that sees most."""
    cohorts = cohorts_of(samples)
    in_all_runs = [
        set.intersection(*({key(row) for each in run for row in each.value} for run in runs)) for runs in cohorts
    ]
    steady = set[bytes]().union(*in_all_runs)
    last_resort: tuple[str, Select] = "steady rows", _SteadyRows(frozenset(in_all_runs[0] if in_all_runs else ()))
    has_foreign_rows = any(_has_foreign(each.value, each) for each in samples)
    keeps_rows = any(
        key(row) in earlier
        for each in samples
        if isinstance(each.earlier, list) and (earlier := set(map(key, each.earlier)) - steady)
        for row in each.value
    )
    if not (has_foreign_rows or keeps_rows or not agree(cohorts, len)):
        return [(None, _all_rows)]
    # Old rows that look new at every read would bring in other rounds' damage.
    new_rows_are_own = not any(_has_foreign(_new_rows(each), each) for each in samples)
    by_change: list[tuple[str | None, Select]] = [("new rows", _new_and_lost_rows), ("new rows", _new_rows)]
    return [*(by_change if new_rows_are_own else []), ("own rows", _own_rows), last_resort]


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
class _SteadyRows:
    rows: frozenset[bytes]

    def __call__(self, sample: Sample) -> list[Any]:
        return [row for row in sample.value if key(row) in self.rows]


def _has_foreign(rows: list[Any] | None, sample: Sample) -> bool:
    text = key(rows)
    return any(unique.encode() in text for unique in sample.context.foreign)


def _steady_fields(rows: list[Sample]) -> tuple[str, ...]:
    objects = [row for row in rows if isinstance(row.value, dict)]
    cohorts = cohorts_of(objects)
    return tuple(
        name
        for name, value in (objects[0].value.items() if cohorts else ())
        if _kind(value) != "list" and agree(cohorts, methodcaller("get", name))
    )


def _kind_of_row(row: Any, keys: tuple[str, ...]) -> bytes:
    return key([row.get(name) for name in keys]) if isinstance(row, dict) else b""


def _paired(sample: Sample, rows: list[Any], keys: tuple[str, ...]) -> list[Sample]:
    """Each row with its earlier self, where the earlier list has just one row of its kind."""
    earlier: dict[bytes, Any] = {}
    for row in sample.earlier if isinstance(sample.earlier, list) else ():
        kind = _kind_of_row(row, keys)
        earlier[kind] = MISSING if kind in earlier else row
    return [sample.of(row, earlier.get(_kind_of_row(row, keys), MISSING)) for row in rows]


def _steady_keys(cohorts: Cohorts) -> list[str]:
    counts = [[Counter(name for sample in run for name in sample.value) for run in runs] for runs in cohorts]
    steady = [name for name in counts[0][0] if all(run[name] == runs[0][name] for runs in counts for run in runs)]
    # The first run's own row is in every later answer too, and is no fixed field for that.
    samples = [sample for run in cohorts[0] for sample in run]
    return [name for name in steady if not any(_has_foreign([name, each.value.get(name)], each) for each in samples)]


def _field(sample: Sample, name: str) -> Sample:
    return sample.of(
        sample.value[name], sample.earlier.get(name, MISSING) if isinstance(sample.earlier, dict) else MISSING
    )


def _entries(sample: Sample, fields: dict[str, Rule]) -> Sample:
    def rows(value: Any) -> Any:
        if not isinstance(value, dict):
            return MISSING
        return [{"key": name, "value": item} for name, item in value.items() if name not in fields]

    return sample.of(rows(sample.value), rows(sample.earlier))


def _lines(sample: Sample) -> Sample:
    def split(text: Any) -> Any:
        return [line for line in text.split("\n") if line.strip()] if isinstance(text, str) else MISSING

    return sample.of(split(sample.value), split(sample.earlier))


def _kind(value: Any) -> str:
    return "object" if isinstance(value, dict) else "list" if isinstance(value, list) else "value"
