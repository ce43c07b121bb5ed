"""The normaliser for times. A field gets here only if it differs between controls, so a steady date is never masked."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from gauntlet.judge.serial.samples import STEP, UNKNOWN, Path, Rule, Sample, Tokens, agree_under, cohorts_of

_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?(?:Z|UTC|GMT|[AP]M|[+-]\d\d(?::?\d\d)?)\b)?"
TIME_AS_TEXT = re.compile(
    rf"\d{{4}}[-/]\d\d[-/]\d\d[T ]{_CLOCK}|(?:\w{{3}}, )?\d\d? \w{{3}} \d{{4}} {_CLOCK}|\d{{8}}T\d{{6}}Z?"
    r"|\d\d:\d\d:\d\d(?:\.\d+)?"
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NUMBER = re.compile(r"\d{1,20}(\.\d+)?")
_UNITS_IN_A_SECOND = (1, 10**3, 10**6, 10**9)
_YEARS_SECONDS = 10 * 366 * 86_400
_DAYS_IN_A_MONTH = 365.25 / 12
_SLACK_SECONDS = 0.005
# Two times this close, each counted from its own run, are the same time.
_SAME_DISTANCE_SECONDS = 120


@dataclass(frozen=True)
class Time(Rule):
    """Only a time's rough distance from now is compared, so that "in 30 days" is still not "in 60"."""

    path: Path
    # For a clock that is a number. It is negative for one that counts down.
    units: int | None
    # The controls' distances from now. With none, the time is not compared at all.
    distances: tuple[float, ...] = ()

    @classmethod
    def learn(cls, samples: list[Sample], path: Path) -> Rule | None:
        given = [sample for sample in samples if sample.value is not None]
        if all(isinstance(each.value, str) and TIME_AS_TEXT.fullmatch(each.value) for each in given):
            units = None
        elif (units := _units_of_a_clock(given)) is None:
            return None
        plain = cls(path, units)
        distances: list[float] = []
        for distance in map(plain._distance, given):
            if distance is not None and all(abs(distance - each) > _SAME_DISTANCE_SECONDS for each in distances):
                distances.append(distance)
        closer = cls(path, units, tuple(distances))
        return closer if agree_under(cohorts_of(samples), closer) else plain

    def apply(self, sample: Sample, tokens: Tokens) -> Any:
        is_time = _number(sample.value) is not None if self.units else TIME_AS_TEXT.fullmatch(str(sample.value))
        if not is_time:
            return sample.value
        if not self.distances or (distance := self._distance(sample)) is None:
            return "<time>"
        distance = next((each for each in self.distances if abs(distance - each) <= _SAME_DISTANCE_SECONDS), distance)
        return "<time>" if abs(distance) <= _SAME_DISTANCE_SECONDS else f"<time, {distance / 3600:+,.2f} h from now>"

    def explain(self) -> Iterator[tuple[Path, str]]:
        yield self.path, "time"

    def _distance(self, sample: Sample) -> float | None:
        if self.units is None:
            seconds = _parsed(sample.value)
        else:
            number = _number(sample.value)
            seconds = None if number is None or self.units < 0 else number / self.units
        distance = None if seconds is None else seconds - sample.context.ended
        return distance if distance is not None and abs(distance) < _YEARS_SECONDS else None


@dataclass(frozen=True)
class Postponed(Rule):
    """A date that each control moves by the same step from an earlier read, as a renewal does."""

    path: Path
    unit: Literal["days", "months"]

    @classmethod
    def learn(cls, samples: list[Sample], path: Path) -> Rule | None:
        return cls(path, "days")._if_it_moves(samples)

    @classmethod
    def learn_months(cls, samples: list[Sample], path: Path) -> Rule | None:
        return cls(path, "months")._if_it_moves(samples)

    def _if_it_moves(self, samples: list[Sample]) -> Rule | None:
        steps = [step for sample in samples if (step := self._step(sample)) is not None]
        return self if len(steps) >= max(2, len(samples) / 2) and any(steps) else None

    def _step(self, sample: Sample) -> float | None:
        """Too coarse for a clock to show in it."""
        now, before = _parsed(sample.value), _parsed(sample.earlier)
        if now is None or before is None:
            return None
        days = round((now - before) / 86_400, 2) + 0
        return days if self.unit == "days" else round(days / _DAYS_IN_A_MONTH)

    def apply(self, sample: Sample, tokens: Tokens) -> Any:
        if _parsed(sample.value) is None:
            return sample.value
        return UNKNOWN if (step := self._step(sample)) is None else f"{STEP}{step:+g} {self.unit}>"

    def explain(self) -> Iterator[tuple[Path, str]]:
        yield self.path, "change"


def _units_of_a_clock(samples: list[Sample]) -> int | None:
    """The units in which the numbers follow the clock, from any origin: each was read at some moment of its run."""
    numbers = [number for sample in samples if (number := _number(sample.value)) is not None]
    if len(numbers) < len(samples) or not numbers:
        return None
    are_whole = all(number == int(number) for number in numbers)
    for units in (*_UNITS_IN_A_SECOND, *(-each for each in _UNITS_IN_A_SECOND)):
        is_from_1970 = abs(numbers[0] / units - samples[0].context.ended) < _YEARS_SECONDS
        # A count that grows by one now and then would pass for whole seconds.
        if are_whole and abs(units) == 1 and not is_from_1970:
            continue
        counts_seconds = is_from_1970 and all(number % units == 0 for number in numbers)
        slack = _SLACK_SECONDS + (1 if counts_seconds else 1 / abs(units))
        slack = slack if are_whole else _SLACK_SECONDS + 0.01
        pairs = list(zip(numbers, samples, strict=True))
        earliest = max(number / units - sample.context.ended for number, sample in pairs)
        latest = min(number / units - sample.context.began for number, sample in pairs)
        if earliest <= latest + slack:
            return units
    return None


def _number(value: Any) -> float | None:
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        value = float(value) if "." in value else int(value)
    return value if type(value) in (int, float) and abs(value) < 1e30 else None


def _parsed(text: Any) -> float | None:
    if not (isinstance(text, str) and (TIME_AS_TEXT.fullmatch(text) or _DATE.fullmatch(text))):
        return None
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with contextlib.suppress(ValueError, OverflowError):
            moment = parse(text)
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return None
