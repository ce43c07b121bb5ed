"""The table of normalisers for a single value that differs between controls.

Each has a `learn`, which gives a rule if it can explain the samples. The first whose rule makes the controls agree
takes the field. A round's own values are written back as their names before that, and values that every control has
stay as they are, so that one random member of a list does not mask the others.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from gauntlet.judge.serial.amounts import WITH_SEPARATORS, amount_of, is_one_number, step_of
from gauntlet.judge.serial.clocks import TIME_AS_TEXT, Postponed, Time
from gauntlet.judge.serial.samples import (
    EXACT,
    MASKED,
    MOVED,
    STEP,
    UNKNOWN,
    Cohorts,
    Generated,
    Masked,
    Path,
    Rule,
    Sample,
    Tokens,
    agree,
    agree_under,
    cohorts_of,
    key,
)
from gauntlet.plan.selectors import MISSING

# An own value this long is no coincidence, wherever it stands.
LONG_VALUE = 8
_SHORTEST_RANDOM_TOKEN = 6
# Text is split into words that keep ids and nonces whole, and a word that differs is split again.
_WORDS = re.compile(rf"({TIME_AS_TEXT.pattern}|{WITH_SEPARATORS}|[\w+/=.~%-]+)")
_PART = r"[^\W_]+(?:\.\d+[^\W_]*)?"
_PARTS = re.compile(f"({_PART})")
_LONGEST_WORD_TO_FIT, _MOST_GAPS_TO_FIT = 200, 3

Learn = Callable[[list[Sample], Path], Rule | None]
# Follows the name of a field of which only a part is masked.
IN_PART = " (in part)"


@dataclass(frozen=True)
class SteadyChange(Rule):
    """A number that each control moves by the same step from an earlier read."""

    path: Path

    @classmethod
    def learn(cls, samples: list[Sample], path: Path) -> Rule | None:
        if any(amount_of(sample.value) is None for sample in samples):
            return None
        for runs in cohorts_of(samples):
            steps = [[step_of(sample) for sample in run] for run in runs]
            known = [each for each in steps if None not in each]
            # The first run of all has no read before it.
            if len(known) >= max(2, (len(runs) - 1) / 2) and any(known[0]):
                return cls(path)
        return None

    def apply(self, sample: Sample, tokens: Tokens) -> Any:
        if amount_of(sample.value) is None:
            return sample.value
        return UNKNOWN if (step := step_of(sample)) is None else f"{STEP}{step:+f}>"

    def explain(self) -> Iterator[tuple[Path, str]]:
        yield self.path, "change"


@dataclass(frozen=True)
class Unchanged(Rule):
    """A value that no control changes, although it is not the same in all. Something changed it between them."""

    path: Path

    @classmethod
    def learn(cls, samples: list[Sample], path: Path) -> Rule | None:
        known = [sample for sample in samples if sample.earlier is not MISSING]
        is_usual = len(known) >= max(2, len(samples) / 2)
        return cls(path) if is_usual and all(key(each.value) == key(each.earlier) for each in known) else None

    def apply(self, sample: Sample, tokens: Tokens) -> Any:
        if sample.earlier is MISSING:
            return UNKNOWN
        return "<as before>" if key(sample.value) == key(sample.earlier) else MOVED

    def explain(self) -> Iterator[tuple[Path, str]]:
        yield self.path, "change"


@dataclass(frozen=True)
class Unpredictable(Rule):
    """An id, a token or a serial number, if `is_generated`. Otherwise only that there is a value is compared."""

    path: Path
    is_generated: bool

    @classmethod
    def learn(cls, samples: list[Sample], path: Path) -> Rule | None:
        given = [(each.context.run, str(each.value)) for each in samples if _is_something(each.value)]
        return cls(path, True) if _are_generated(given) else None

    @classmethod
    def learn_presence(cls, samples: list[Sample], path: Path) -> Rule | None:
        return cls(path, False)

    def apply(self, sample: Sample, tokens: Tokens) -> Any:
        if not _is_something(sample.value):
            return sample.value
        return _generated(self.path, str(sample.value), "<generated>", tokens) if self.is_generated else MASKED

    def explain(self) -> Iterator[tuple[Path, str]]:
        yield self.path, "generated" if self.is_generated else "masked"


@dataclass(frozen=True)
class Text(Rule):
    """Token by token. What stands between the tokens is the text's frame, and each frame has a rule for each token."""

    path: Path
    splitter: re.Pattern[str]
    frames: dict[tuple[str, ...], list[Rule]]
    # Whether its masked tokens, taken together, are an id.
    is_generated: bool = False

    @classmethod
    def learn(cls, samples: list[Sample], path: Path) -> Rule | None:
        if (rule := cls._learn(samples, path, _WORDS)) is None:
            return None
        noise = [(each.context.run, rule._read(each)[1]) for each in samples if isinstance(each.value, str)]
        as_ids = cls(path, _WORDS, rule.frames, is_generated=True)
        is_generated = _are_generated([each for each in noise if each[1]]) and agree_under(cohorts_of(samples), as_ids)
        return as_ids if is_generated else rule

    @classmethod
    def learn_parts(cls, samples: list[Sample], path: Path) -> Rule | None:
        """For one word, such as a URL. A split that explains no part would only be a way to go wrong."""
        rule = None if any(is_one_number(each.value) for each in samples) else cls._learn(samples, path, _PARTS)
        return (
            rule
            if rule and any(len(rules) > 1 and not all(map(_masks, rules)) for rules in rule.frames.values())
            else None
        )

    @classmethod
    def _learn(cls, samples: list[Sample], path: Path, splitter: re.Pattern[str]) -> "Text | None":
        if not all(isinstance(each.value, str) or each.value is None for each in samples):
            return None
        texts = [each for each in samples if each.value is not None]
        if not agree(cohorts_of(texts), lambda text: splitter.split(text)[::2]):
            return None
        by_frame: dict[tuple[str, ...], list[list[Sample]]] = {}
        for sample in texts:
            frame, own = _split(sample, splitter)
            by_frame.setdefault(frame, []).append(own)
        table = _FOR_A_WORD if splitter is _WORDS else _FOR_A_PART
        frames = {
            frame: [
                EXACT if len({each.value for each in column}) == 1 else _learn(list(column), path, table)
                for column in zip(*rows, strict=True)
            ]
            for frame, rows in by_frame.items()
        }
        return cls(path, splitter, frames)

    def apply(self, sample: Sample, tokens: Tokens) -> Any:
        if not isinstance(sample.value, str):
            return sample.value
        text, noise = self._read(sample)
        if UNKNOWN in text:
            return UNKNOWN
        return _generated(self.path, noise, text, tokens) if self.is_generated and noise else text

    def explain(self) -> Iterator[tuple[Path, str]]:
        if any(not _masks(rule) for rules in self.frames.values() for rule in rules):
            yield self.path, "tokens"
            if any(how == "masked" for rules in self.frames.values() for rule in rules for _, how in rule.explain()):
                yield (*self.path[:-1], f"{self.path[-1]}{IN_PART}"), "masked"
        else:
            yield self.path, "generated" if self.is_generated else "masked"

    def _read(self, sample: Sample) -> tuple[str, str]:
        """The text as it is compared, and the words that were masked in it."""
        frame, own = _split(sample, self.splitter)
        if frame not in self.frames:
            frame, own = self._fitted(sample) or (frame, own)
        rules, unused = self.frames.get(frame) or [EXACT] * len(own), Tokens()
        shown = [
            each.value if rule is EXACT else str(rule.apply(each, unused))
            for rule, each in zip(rules, own, strict=True)
        ]
        noise = " ".join(each.value for each, text in zip(own, shown, strict=True) if MASKED in text)
        return frame[0] + "".join(text + between for text, between in zip(shown, frame[1:], strict=True)), noise

    def _fitted(self, sample: Sample) -> tuple[tuple[str, ...], list[Sample]] | None:
        """A random part of a word may happen to have a dash in it, where no control's had."""
        if self.splitter is not _PARTS or len(sample.value) > _LONGEST_WORD_TO_FIT:
            return None
        for frame, rules in self.frames.items():
            parts = ["(.+?)" if _masks(rule) else f"({_PART})" for rule in rules]
            pattern = re.escape(frame[0]) + "".join(
                part + re.escape(each) for part, each in zip(parts, frame[1:], strict=True)
            )
            if sum(map(_masks, rules)) <= _MOST_GAPS_TO_FIT and (found := re.fullmatch(pattern, sample.value)):
                return frame, [sample.of(part, MISSING) for part in found.groups()]
        return None


def _mask(samples: list[Sample], path: Path) -> Rule:
    return Masked(path)


_TABLE: tuple[Learn, ...] = (
    Postponed.learn,
    Postponed.learn_months,
    Time.learn,
    SteadyChange.learn,
    Unchanged.learn,
    Text.learn,
    Unpredictable.learn,
    Unpredictable.learn_presence,
)
_FOR_A_WORD: tuple[Learn, ...] = (
    Postponed.learn,
    Postponed.learn_months,
    Time.learn,
    SteadyChange.learn,
    Unchanged.learn,
    Text.learn_parts,
    _mask,
)
_FOR_A_PART: tuple[Learn, ...] = (Time.learn, SteadyChange.learn, Unchanged.learn, _mask)


@dataclass(frozen=True)
class _Value(Rule):
    path: Path
    # For each variable that stands here as a whole value: what to call it.
    names: dict[str, str]
    steady: frozenset[bytes] = frozenset()
    rest: Rule = EXACT

    def apply(self, sample: Sample, tokens: Tokens) -> Any:
        sample = self.named(sample)
        return sample.value if key(sample.value) in self.steady else self.rest.apply(sample, tokens)

    def named(self, sample: Sample) -> Sample:
        value, own = sample.value, sample.context.own
        if isinstance(value, bool) or not isinstance(value, str | int):
            return sample
        if label := next((label for name, label in self.names.items() if str(value) in own.get(name, ())), None):
            return sample.of(label, sample.earlier)
        if isinstance(value, str):
            for name, texts in own.items():
                for text in texts:
                    value = value.replace(text, f"{{{name}}}") if len(text) >= LONG_VALUE else value
        return sample.of(value, sample.earlier)

    def explain(self) -> Iterator[tuple[Path, str]]:
        return iter([(self.path, "name")]) if self.rest is EXACT else self.rest.explain()


def learn_value(samples: list[Sample], path: Path) -> Rule:
    return _learn(samples, path, _TABLE)


def _learn(samples: list[Sample], path: Path, table: tuple[Learn, ...]) -> Rule:
    cohorts = cohorts_of(samples)
    if agree(cohorts):
        return EXACT
    by_name = _Value(path, _names_in(cohorts))
    named = [by_name.named(sample) for sample in samples]
    if agree(named_cohorts := cohorts_of(named)):
        return by_name
    for steady in dict.fromkeys([_steady_values(named_cohorts), frozenset()]):
        rest = [sample for sample in named if key(sample.value) not in steady]
        for learn in table:
            rule = learn(rest, path)
            if rule and agree_under(cohorts, whole := _Value(path, by_name.names, steady, rule)):
                return whole
    return Masked(path)


def _names_in(cohorts: Cohorts) -> dict[str, str]:
    """The variables whose value stands here in every run of some order. Two that were ever equal share a name."""
    contexts = [run[0].context for runs in cohorts for run in runs]
    names: dict[str, str] = {}
    for name in dict.fromkeys(name for context in contexts for name in context.own):
        if any(
            all(any(str(each.value) in each.context.own.get(name, ()) for each in run) for run in runs)
            for runs in cohorts
        ):
            twins = (
                other
                for other in names
                if any(each.own.get(name, set()) & each.own.get(other, set()) for each in contexts)
            )
            twin = next(twins, None)
            names[name] = names[twin] if twin else f"{{{name}}}"
    return names


def _steady_values(cohorts: Cohorts) -> frozenset[bytes]:
    """From the largest cohort alone, whose runs span the execution: those of another may all fall in one second."""
    first, *others = (Counter(key(sample.value) for sample in run) for run in cohorts[0])
    return frozenset(value for value, times in first.items() if all(other[value] == times for other in others))


def _are_generated(values: list[tuple[int, str]]) -> bool:
    """Whether equal values would be no coincidence: none came in two runs, and they are serial or long."""
    by_run: dict[int, list[tuple[int, str]]] = {}
    for run, text in sorted(values):
        by_run.setdefault(run, []).append((len(text), text))
    if len({text for _, text in values}) < len(set(values)) or len(by_run) < 2:
        return False
    if any(re.fullmatch(r"-?\d+\.\d+\D*", text) for _, text in values):
        return False  # a measurement
    is_serial = all(max(earlier) < min(later) for earlier, later in pairwise(by_run.values()))
    return is_serial or all(len(text) >= _SHORTEST_RANDOM_TOKEN for _, text in values)


def _generated(path: Path, value: str, shown: str, tokens: Tokens) -> Generated:
    tokens[path, value] += 1
    return Generated(path, value, shown)


def _masks(rule: Rule) -> bool:
    return all(name == "masked" for _, name in rule.explain()) and rule is not EXACT


def _split(sample: Sample, splitter: re.Pattern[str]) -> tuple[tuple[str, ...], list[Sample]]:
    """The frame, and each token with the one that stood in its place in the earlier read."""
    pieces = splitter.split(sample.value)
    before = splitter.split(sample.earlier) if isinstance(sample.earlier, str) else []
    earlier = before[1::2] if before[::2] == pieces[::2] else [MISSING] * (len(pieces) // 2)
    return tuple(pieces[::2]), [sample.of(*pair) for pair in zip(pieces[1::2], earlier, strict=True)]


def _is_something(value: Any) -> bool:
    return value is not None and value != ""
