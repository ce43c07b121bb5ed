"""Learns the rule for a whole body: it follows objects and lists down to the values that differ between controls."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gauntlet.judge.serial.forms import Guarded
from gauntlet.judge.serial.row_kinds import RowKinds
from gauntlet.judge.serial.row_selections import STEADY_ROWS, Select, foreign_in, selections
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
)
from gauntlet.judge.serial.values import learn_value
from gauntlet.plan.selectors import MISSING

_OTHER_KEYS = "<other keys>"
_MOST_KINDS_OF_ROW = 100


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
    kinds: RowKinds
    # Each kind of row has a rule of its own, and `pooled` is for any other.
    by_kind: dict[bytes, Rule]
    pooled: Rule

    @classmethod
    def learn(cls, samples: list[Sample], path: Path) -> Rule:
        for name, select, may_be_empty in selections(samples, ".".join(path) in samples[0].context.ordered):
            chosen = [sample.of(rows, sample.earlier) for sample in samples if (rows := select(sample)) is not None]
            cohorts = cohorts_of(chosen)
            if cohorts and agree(cohorts, len) and (may_be_empty or any(each.value for each in chosen)):
                rule = cls._of(chosen, path, name, select)
                return Guarded.learn(samples, rule) if name == STEADY_ROWS else rule
        return Guarded.learn(samples, Masked(path))

    @classmethod
    def _of(cls, lists: list[Sample], path: Path, name: str | None, select: Select) -> Rule:
        kinds = RowKinds.learn(lists)
        rows = [row for sample in lists for row in kinds.paired(sample, sample.value)]
        pooled = learn(rows, (*path, "*"))
        grouped: dict[bytes, list[Sample]] = {}
        for row in rows if pooled is not EXACT else ():
            grouped.setdefault(kinds.of(row.value), []).append(row)
        # A kind that only controls in a row have had may have been seen within one second.
        usual = {
            runs[0][0].context.cohort
            for place, runs in enumerate(cohorts_of(rows) if grouped else ())
            if place == 0 or runs[-1][0].context.run - runs[0][0].context.run > len(runs)
        }
        by_kind = {
            kind: learn(some, (*path, "*"))
            for kind, some in grouped.items()
            if 1 < len(grouped) <= _MOST_KINDS_OF_ROW and any(each.context.cohort in usual for each in some)
        }
        return cls(path, name, select, kinds, by_kind, pooled)

    def apply(self, sample: Sample, tokens: Tokens) -> Any:
        if (rows := self.select(sample)) is None:
            return UNKNOWN
        if self.pooled is EXACT:
            return rows
        return [
            self.by_kind.get(self.kinds.of(row.value), self.pooled).apply(row, tokens)
            for row in self.kinds.paired(sample, rows)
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


def _steady_keys(cohorts: Cohorts) -> list[str]:
    counts = [[Counter(name for sample in run for name in sample.value) for run in runs] for runs in cohorts]
    steady = [name for name in counts[0][0] if all(run[name] == runs[0][name] for runs in counts for run in runs)]
    # The first run's own row is in every later answer too, and is no fixed field for that.
    samples = [sample for run in cohorts[0] for sample in run]
    return [name for name in steady if not any(foreign_in([name, each.value.get(name)], each) for each in samples)]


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
