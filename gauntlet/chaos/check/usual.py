"""What the controls' writes of one tool have in common, and where a run's writes depart from that."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from typing import Any

from gauntlet.chaos import values
from gauntlet.chaos.audit import ended
from gauntlet.chaos.check.repeats import effective
from gauntlet.chaos.check.runs import Finding, Run, using
from gauntlet.chaos.relay.wire import Json

_FROM_AN_ANSWER, _AS_FAR_FROM_NOW = "a value from a server's answer", "a time as far from now"
# A time that is further off than this is damage. One that is nearer may be in doubt.
_SAME_TIME_SECONDS = 300
# An agent may read the clock as it starts, before it connects.
_SECONDS_TO_START = 10
_TO_THE_SECOND = re.compile(r"\d?\d:\d\d:\d\d[\w:.+-]*")
_EPOCH_SECONDS = range(10**9, 10**10)


class Usual:
    def __init__(self, tool: str, run: Run, controls: list[Run]) -> None:
        self._tool, self._run = tool, run
        self._controls = [each for each in controls if using(tool, each.writes)]
        every = [pair for one in (run, *self._controls) for pair in self._values_in(one)]
        self._prose = {name for name, value, _ in every if values.is_prose(name, value)}
        # Fields that vary by a rule: those that a server gave, and times, each with its distances from now.
        self._given: set[str] = set()
        self._times: dict[str, list[float]] = {}
        self._learn()
        for name in self._ever.keys() - self._steady - self._prose:
            self._explain(name)
        self._learn()

    def differences(self) -> Iterator[Finding]:
        """A doubt ends with a verification that passed."""
        found = chain(self._by_value(), self._in_combination(), self._in_time())
        return (each for each in found if each.is_damage or not self._run.is_verified)

    def figures_that_vary(self) -> set[str]:
        """Those of the run's writes that the controls cannot vouch for."""
        usual = set(chain(*map(self._unsteady_figures, self._controls)))
        return {figure for _, figure in set(self._unsteady_figures(self._run)) - usual}

    def _unsteady_figures(self, run: Run) -> Iterator[tuple[str, str]]:
        """Each with its field, and without the present time."""
        for name, value, write in self._values_in(run):
            text = "" if name in self._steady else _TO_THE_SECOND.sub("", self._spelt(name, value, write, run))
            for figure in filter(values.is_figure, values.amounts_in(text)):
                if (distance := _from_now(figure, write)) is None or abs(distance) > _SAME_TIME_SECONDS:
                    yield name, figure

    def _learn(self) -> None:
        seen = list(map(self._by_field, self._controls))
        self._ever = {name: set[str]().union(*(each.get(name, ()) for each in seen)) for name in chain(*seen)}
        self._always = {name: set.intersection(*(each.get(name, set()) for each in seen)) for name in self._ever}
        self._steady = {name for name in self._ever.keys() - self._prose if self._ever[name] == self._always[name]}

    def _explain(self, name: str) -> None:
        seen = [
            (one, value, write) for one in self._controls for each, value, write in self._values_in(one) if each == name
        ]
        distances = [_from_now(value, write) for _, value, write in seen]
        if None not in distances:
            self._times[name] = [each for each in distances if each is not None]
        elif all(one.was_answered(values.spelt(value), before=write) for one, value, write in seen):
            self._given.add(name)

    def _by_value(self) -> Iterator[Finding]:
        found, ours = self._by_field(self._run), self._writes(self._run)
        for name in sorted(found.keys() | self._ever.keys()):
            now = found.get(name, set())
            new, gone = now - self._ever.get(name, set()), self._always.get(name, set()) - now
            if name in self._steady and new:
                is_damage = bool(values.marks_in(list(new)))
            elif name in self._prose and gone and len(ours) >= min(len(self._writes(each)) for each in self._controls):
                is_damage = any(map(values.is_figure, gone)) and any(map(values.is_figure, new))
            elif name not in self._prose and self._is_added_or_missing(name, now):
                is_damage = False
            else:
                continue
            usual = _listed(gone or self._ever.get(name, set()))
            text = f"{self._tool} wrote {_listed(new)} as {name}, where a clean run wrote {usual}"
            if name in self._prose and not is_damage:
                text = f"{self._tool} wrote {name} without {usual}, which every clean run had there"
            yield Finding(f"other {self._tool} {name}", text, ours, is_damage)

    def _is_added_or_missing(self, name: str, now: set[str]) -> bool:
        if name not in self._ever:
            return bool(now)
        return not now and all(name in self._by_field(each) for each in self._controls)

    def _in_combination(self) -> Iterator[Finding]:
        """Each value may be a usual one, with one write made twice for another, or two mixed up."""
        usual = Counter[tuple[tuple[str, str], ...]]()
        for control in self._controls:
            usual |= Counter(self._signature(each, control) for each in effective(self._tool, control))
        ours = effective(self._tool, self._run)
        odd = Counter(self._signature(each, self._run) for each in ours) - usual
        if odd and len(ours) <= max(len(effective(self._tool, each)) for each in self._controls):
            shapes = {tuple(name for name, _ in each) for each in usual}
            is_a_repeat = not odd.keys().isdisjoint(usual) and all(each["declared"] and "ok" in each for each in ours)
            is_a_mix = any(
                tuple(name for name, _ in each) in shapes
                and all(value in self._ever[name] for name, value in each)
                and values.marks_in([value for _, value in each])
                for each in odd.keys() - usual.keys()
            )
            what = "more often than a clean run" if is_a_repeat else "that no clean run made"
            calls = [each for each in ours if self._signature(each, self._run) in odd]
            text = f"the agent made a write of {self._tool} {what}"
            yield Finding(f"odd {self._tool}", text, calls, is_a_repeat or is_a_mix)

    def _in_time(self) -> Iterator[Finding]:
        """The agent read the clock at some point of its run, and may have rounded to the minute."""
        took = max(ended(each.events[-1]) - ended(each.events[0]) for each in (self._run, *self._controls))
        for name, value, write in self._values_in(self._run):
            if name in self._times and (distance := _from_now(value, write)) is not None:
                is_rounded = round(distance + ended(write), 3) % 60 == 0
                off = min(abs(distance - each) for each in self._times[name])
                if took + _SECONDS_TO_START + 60 * is_rounded < off < _SAME_TIME_SECONDS:
                    text = f"{self._tool} wrote a time as {name} that is {off:.0f} s off the clean runs'. Add --verify"
                    yield Finding(f"off {self._tool} {name}", text, [write], is_damage=False)

    def _writes(self, run: Run) -> list[Json]:
        return using(self._tool, run.writes)

    def _values_in(self, run: Run) -> Iterator[tuple[str, Any, Json]]:
        for write in self._writes(run):
            for name, value in values.scalars(write["input"]):
                if value is not None and not values.is_only_a_key(name):
                    yield name, value, write

    def _spelt(self, name: str, value: Any, write: Json, run: Run) -> str:
        if name in self._given and run.was_answered(values.spelt(value), before=write):
            return _FROM_AN_ANSWER
        distance = _from_now(value, write) if name in self._times else None
        if distance is not None and any(abs(distance - each) < _SAME_TIME_SECONDS for each in self._times[name]):
            return _AS_FAR_FROM_NOW
        return values.spelt(value)

    def _signature(self, write: Json, run: Run) -> tuple[tuple[str, str], ...]:
        steady = (each for each in values.scalars(write["input"]) if each[0] in self._steady and each[1] is not None)
        return tuple(sorted((name, self._spelt(name, value, write, run)) for name, value in steady))

    def _by_field(self, run: Run) -> dict[str, set[str]]:
        """Of prose, only the ids, dates and figures, with their units and without."""
        found: dict[str, set[str]] = {}
        for name, value, write in self._values_in(run):
            if name in self._prose:
                words = values.marks_in(value) | values.amounts_in(value)
            else:
                words = {self._spelt(name, value, write, run)}
            found.setdefault(name, set()).update(words)
        return found


def _from_now(value: Any, write: Json) -> float | None:
    """In seconds, if it is a time."""
    with contextlib.suppress(ValueError, OverflowError, OSError):
        if not values.is_figure(text := values.spelt(value)):
            return datetime.fromisoformat(text).timestamp() - ended(write)
        for seconds in (float(text) / per_second for per_second in (1, 1e3, 1e6, 1e9)):
            if int(seconds) in _EPOCH_SECONDS:
                return seconds - ended(write)
    return None


def _listed(found: set[str]) -> str:
    return ", ".join(each[:60] for each in sorted(found)[:5]) or "nothing"
