"""Judges raced rounds against the serial controls in the trace, and says which controls it still needs."""

import itertools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from gauntlet.judge.races import as_answered, racing
from gauntlet.judge.serial.blind_spots import blind_spot
from gauntlet.judge.serial.masking import Mask
from gauntlet.judge.serial.outcome import Fields, Outcome, Reader, shows_nothing
from gauntlet.judge.serial.schedules import SerialRules, Skipped, racers_in, schedules_for, shape_of
from gauntlet.judge.serial.sharing import SharedLists
from gauntlet.judge.verdicts import Ruling, undecided
from gauntlet.plan import effort
from gauntlet.plan.freshness import can_repeat, starts_fresh
from gauntlet.plan.jsonvalue import same
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.program import Program, Schedule
from gauntlet.trace.model import Exchange, Round, Trace
from gauntlet.trace.served import is_served

_NOT_FRESH = "so the state is not fresh each round. Create what is raced in `steps`, with {$unique}"
_ABSENT = "<absent>"
_MOST_SHAPES = 256
_MOST_ABORTS_TO_CHOOSE_AMONG = 3
_MOST_GUESSES = 5
_MOST_LISTED = 40


@dataclass(slots=True)
class _Group:
    """The controls in which the same requests are left out."""

    skipped: Skipped
    schedules: list[Schedule]
    sampled: bool
    runs: dict[Schedule, list[Outcome]] = field(default_factory=dict)
    fields: list[tuple[Schedule, Fields]] = field(default_factory=list)
    # In a sample, the fields that were not equal in all of it.
    varying: set[str] = field(default_factory=set)

    def lacking(self, confirming: bool) -> list[Schedule]:
        """Each order runs twice, and once more before a violation. In a sample, all but two orders run once less."""
        return [
            schedule
            for turn in range(2 + confirming)
            for index, schedule in enumerate(self.schedules)
            if len(self.runs.get(schedule, ())) <= turn < 2 + confirming - (self.sampled and index > 1)
        ]


class Oracle:
    def __init__(self, program: Program, rules: SerialRules, trace: Trace) -> None:
        self._program, self._rules = program, rules
        self._racers = racers_in(program)
        self._reader = Reader(program, rules, self._racers, trace)
        self._groups: dict[Hashable, _Group] = {}
        self._mask = Mask(list(rules.ignore))
        self._shared = SharedLists()
        self._before: list[str] | None = None
        self._guesses: set[Schedule] = set()
        # The controls that would decide what is still open, by the group that wants them.
        self._wanted: dict[Hashable, list[Schedule]] = {}
        self._base = self._group(frozenset())
        self._blind_spot: str | None = None
        try:
            self._learn(trace)
            self._flaw: str | None = None
        except Undecidable as flaw:
            self._flaw = str(flaw)

    @property
    def wanted(self) -> list[Schedule]:
        """Complete once every round has been ruled on."""
        return [schedule for schedules in self._wanted.values() for schedule in schedules]

    def describe(self) -> dict[str, Any]:
        masked = [*self._mask.noise(), *sorted(self._mask.times), *self._rules.ignore]
        return {
            "orders": len(self._base.schedules),
            "sampled": any(group.sampled for group in self._groups.values() if group.runs),
            "masked": list(dict.fromkeys(".".join(path) for path in masked))[:_MOST_LISTED],
            "statuses_only": not any(
                each.bodies or each.observed for runs in self._base.runs.values() for each in runs
            ),
        }

    def rule(self, record: Round) -> Ruling:
        if record.halt:
            return undecided(record.halt.message)
        if not self._any_served(record):
            return undecided("no racer was served, so the race tested nothing")
        if self._flaw:
            return undecided(self._flaw)
        try:
            return self._compare(record)
        except Undecidable as doubt:
            return undecided(doubt)

    def _compare(self, record: Round) -> Ruling:
        tried: list[tuple[_Group, Skipped]] = []
        nearest: tuple[Schedule, Fields, Fields] | None = None
        for skipped in self._ways_to_skip(record):
            group = self._group(skipped)
            self._require(group, group.lacking(confirming=False))
            outcome = self._reader.read(record, skipped).without_other_rounds(self._shared)
            if outcome.before != self._before:
                raise Undecidable(f"the steps before the race got other statuses in the controls, {_NOT_FRESH}")
            raced = self._fields(outcome, group)
            for schedule, serial in group.fields:
                names = [name for name in raced | serial if name not in group.varying]
                differing = [name for name in names if not same(raced.get(name, _ABSENT), serial.get(name, _ABSENT))]
                if not differing:
                    return self._held(outcome)
                if nearest is None or len(differing) < len(nearest[1]):
                    ours, theirs = ({name: each.get(name, _ABSENT) for name in differing} for each in (raced, serial))
                    nearest = schedule, theirs, ours
            tried.append((group, skipped))
        for group, skipped in tried:
            self._require(group, group.lacking(confirming=True) + self._guess(group, record, skipped))
        assert nearest
        order = self._program.spell(nearest[0])
        return Ruling("violated", nearest[1], nearest[2], f"no serial order gives this; the nearest is {order}")

    def _held(self, outcome: Outcome) -> Ruling:
        if self._blind_spot:
            return undecided(self._blind_spot)
        if shows_nothing(outcome.state(self._mask)):
            return undecided(
                "every field after the race differs between serial runs, so all of the outcome is masked. "
                "Read something that depends on this round alone"
            )
        return Ruling("held", "the outcome of some serial order", "one of them")

    def _require(self, group: _Group, lacking: list[Schedule]) -> None:
        if lacking:
            self._wanted.setdefault(id(group), lacking)
            raise Undecidable("the serial controls were not all run")

    def _guess(self, group: _Group, record: Round, skipped: Skipped) -> list[Schedule]:
        """A sample may have missed the very order that the service took, so that one is tried too."""
        if not group.sampled or len(self._guesses) >= _MOST_GUESSES:
            return []
        schedule = as_answered(self._program, record, skipped)
        self._guesses.add(schedule)
        return [] if schedule in group.runs else [schedule]

    def _ways_to_skip(self, record: Round) -> Iterator[Skipped]:
        """A racer that was cleanly refused may count as never sent."""
        yield frozenset()
        refused = [
            each.turn for each in self._raced(record) if each.response and each.response.status in self._rules.aborts
        ]
        sizes = range(len(refused), 0, -1) if len(refused) <= _MOST_ABORTS_TO_CHOOSE_AMONG else [len(refused)]
        for size in sizes:
            yield from map(frozenset, itertools.combinations(refused, size))

    def _raced(self, record: Round) -> list[Exchange]:
        return [exchange for race in self._program.races for exchange in racing(race, record)]

    def _any_served(self, record: Round) -> bool:
        return any(is_served(each) for each in self._raced(record))

    def _group(self, skipped: Skipped) -> _Group:
        shape = shape_of(self._racers, skipped)
        if shape not in self._groups:
            if len(self._groups) >= _MOST_SHAPES:
                raise Undecidable("too many different sets of racers were refused to control for each. Use fewer")
            self._groups[shape] = _Group(skipped, *schedules_for(self._racers, skipped))
        return self._groups[shape]

    def _fields(self, outcome: Outcome, group: _Group) -> Fields:
        effort.check()
        return outcome.statuses | (outcome.tally if group.sampled else {}) | outcome.state(self._mask)

    def _learn(self, trace: Trace) -> None:
        if not can_repeat(self._program.plan):
            raise Undecidable(f"nothing in the plan creates or resets state, {_NOT_FRESH}")
        every = frozenset(turn for racer in self._racers for turn in racer.turns(frozenset()))
        for control in trace.controls:
            self._admit(control, every - set(control.schedule))
        self._learn_noise()
        self._blind_spot = blind_spot(self._program, self._rules, trace.controls)
        if self._base.runs and not any(map(self._any_served, trace.controls)):
            raise Undecidable(f"no request of the race succeeded in the serial controls, {_NOT_FRESH}")
        if (noise := self._mask.noise()) and not starts_fresh(self._program.plan):
            raise Undecidable(f"{'.'.join(noise[0])} differs between serial runs (`ignore` it if it may), {_NOT_FRESH}")
        for group in self._groups.values():
            group.fields = [(order, self._fields(each, group)) for order, runs in group.runs.items() for each in runs]
            if group.sampled and group.fields:
                first = group.fields[0][1]
                group.varying = {
                    name
                    for _, other in group.fields
                    for name in first | other
                    if not same(first.get(name, _ABSENT), other.get(name, _ABSENT))
                }

    def _learn_noise(self) -> None:
        every = [runs for group in self._groups.values() for runs in group.runs.values()]
        for outcome in itertools.chain(*every):
            effort.check()
            self._shared.learn(outcome.bodies)
        self._mask.hidden |= self._shared.unusable
        for runs in every:
            runs[:] = [outcome.without_other_rounds(self._shared) for outcome in runs]
            for later in runs[1:]:
                effort.check()
                self._mask.learn(runs[0].tree, later.tree)

    def _admit(self, control: Round, skipped: Skipped) -> None:
        halt = control.halt
        if halt and (halt.cause != "precondition" or halt.step_index < self._program.races[0].step_index):
            raise Undecidable(f"a serial control failed: {halt.message}")
        outcome = self._reader.read(control, skipped)
        runs = self._group(skipped).runs.setdefault(control.schedule, [])
        if self._before not in (None, outcome.before) or (runs and runs[0].statuses != outcome.statuses):
            raise Undecidable(f"two serial runs of one order got different statuses, {_NOT_FRESH}")
        self._before = outcome.before
        runs.append(outcome)
