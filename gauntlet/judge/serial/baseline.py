"""The controls in a trace: which of them are sound, what they show of the service, and which are still lacking."""

from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cached_property
from itertools import pairwise

from gauntlet.judge.serial.field_names import FieldName
from gauntlet.judge.serial.outcome import Fields, OutcomeReader, differing, has_unknowns
from gauntlet.judge.serial.runs import RoundReading, Setting
from gauntlet.judge.serial.schedules import Skipped, schedules_for, shape_of
from gauntlet.judge.serial.standard import Group, Outcome, Standard, answer_fields
from gauntlet.plan.experiments import LOOK_PAUSES, TRY_AGAIN, Control
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.program import Schedule, Turn

NOT_FRESH = "so the state is not fresh each round. Create what is raced in `steps`, with {$unique}"
NOT_ALL_RUN = "the serial controls were not all run"
# For a service whose reads still change at the first or second look, and for one whose reads change later.
_SHORT_PAUSE, _LONG_PAUSE = 0.25, 1.0
_MOST_SPOILT = 8
_MOST_GROUPS = 256


class Lacking(Undecidable):
    """These controls would decide it."""

    def __init__(self, controls: list[Control]) -> None:
        super().__init__(NOT_ALL_RUN)
        self.controls = controls


def require(controls: list[Control]) -> None:
    if controls:
        raise Lacking(controls)


class Baseline:
    def __init__(self, setting: Setting, runs: list[RoundReading]) -> None:
        """Raises Undecidable."""
        self.setting = setting
        self.everyone = frozenset(turn for racer in setting.racers for turn in racer.turns(frozenset()))
        self._schedules: dict[Hashable, tuple[list[Schedule], bool]] = {}
        # Every control; `controls` has the sound ones with the pause that proved long enough.
        self.runs = [
            run for run in runs if (control := run.record.control) and not (control.reads_only or control.has_a_hold)
        ]
        usual = Counter(run.set_up for run in self.runs if run.racers).most_common(1)
        self.set_up = usual[0][0] if usual else None
        # Why no further control is of any use.
        self.flaw: str | None = None
        # The fields that settle after their request is answered, and the seconds within which they did.
        self.late: frozenset[FieldName] = frozenset()
        self.settles_within = 0.0
        self.pause = 0.0
        while True:
            self.controls = self._sound([run for run in self.runs if _control(run).pause_s == self.pause])
            self._reader = OutcomeReader(setting, self.controls)
            changes = self._changes_between_looks()
            # What still changes at every look after a pause is changed by the read itself, unless the pause moved it.
            self.changed_by_reading = frozenset[FieldName]()
            if self.pause and changes:
                self.changed_by_reading = self._changed_at_every_look() - self._moved_by_the_pause()
            late = {name: look for name, look in changes.items() if name not in self.changed_by_reading}
            self.late = self.late.union(late)
            if not late or self.pause == _LONG_PAUSE:
                break
            self.settles_within = self.pause + sum(LOOK_PAUSES[: max(late.values())])
            self.pause = _SHORT_PAUSE if self.settles_within <= _SHORT_PAUSE else _LONG_PAUSE
        self.late -= self.changed_by_reading

    @cached_property
    def standard(self) -> Standard:
        """Raises Undecidable."""
        standard = Standard(self._reader, {}, self.changed_by_reading, self._loose_fields())
        by_shape: dict[Hashable, dict[Schedule, list[Outcome]]] = {}
        for run in self.controls:
            skipped, schedule = self._skipped_in(run), _control(run).schedule
            outcome = Outcome(self._reader.racing(run), standard.state_of(run, run.first_answered_look), schedule)
            if not has_unknowns(_compared(outcome)):
                by_shape.setdefault(shape_of(self.setting.racers, skipped), {}).setdefault(schedule, []).append(outcome)
                self.schedules(skipped)
        for shape, by_schedule in by_shape.items():
            schedules, sampled = self._schedules[shape]
            outcomes = [outcome for some in by_schedule.values() for outcome in some]
            if sampled or by_schedule.keys() >= set(schedules):
                standard.groups[shape] = Group(outcomes, _varying(outcomes) if sampled else frozenset())
        return standard

    def to_precede_a_round(self, last: RoundReading) -> list[Control]:
        """A control that left racers out may have read nothing that the next round's fields could be compared with."""
        if self.flaw or last not in self.runs or not self._skipped_in(last):
            return []
        whole = next((run for run in self.controls if not self._skipped_in(run)), None)
        is_needed = whole is not None and last.lacks_fields_of(whole)
        # Two, since the first has no step either, and half of the controls must show one.
        return [Control(self.first_order(), pause_s=self.pause)] * 2 if is_needed else []

    @cached_property
    def normalisers(self) -> dict[str, str]:
        return self._reader.explain()

    def group(self, skipped: Skipped) -> Group | None:
        return self.standard.groups.get(shape_of(self.setting.racers, skipped))

    def schedules(self, skipped: Skipped = frozenset()) -> tuple[list[Schedule], bool]:
        """The orders of the other racers, and whether they are only a sample. Raises Undecidable."""
        shape = shape_of(self.setting.racers, skipped)
        if shape not in self._schedules:
            if len(self._schedules) >= _MOST_GROUPS:
                raise Undecidable("too many different sets of racers were refused to control for each. Use fewer")
            schedules, sampled = schedules_for(self.setting.racers, skipped)
            # The first is read again, to find work that ends after its answer. A last racer that reads would hide it.
            self._schedules[shape] = sorted(schedules, key=self._ends_in_a_read), sampled
        return self._schedules[shape]

    def first_order(self, skipped: Skipped = frozenset()) -> Schedule:
        return self.schedules(skipped)[0][0]

    def all_but(self, racer: Turn) -> Skipped:
        return frozenset(turn for turn in self.everyone if turn[:3] != racer[:3])

    def lacking(self, wanted: Iterable[Control], after: int = -1) -> list[Control]:
        """Those of these controls that have not run soundly since that run. One with more looks will do."""
        if self.flaw:
            return []
        have = sorted((_control(run) for run in (*self.controls, *self._alone) if run.index > after), key=_looks)
        asked = [each._replace(pause_s=self.pause) for each in wanted]
        lacking = asked.copy()
        for control in sorted(asked, key=_looks, reverse=True):
            if found := next((each for each in have if _will_do(each, control)), None):
                have.remove(found)
                lacking.remove(control)
        return lacking

    def one_more(self, skipped: Skipped) -> list[Control]:
        """For a group that is not in the standard: each order that has no outcome yet, or none that is whole."""
        schedules, _ = self.schedules(skipped)
        times = Counter(_control(run).schedule for run in self.controls)
        again = 1 + min(times[schedule] for schedule in schedules)
        return self.lacking(Control(schedule) for schedule in schedules for _ in range(min(again, 3)))

    @property
    def serves_a_racer(self) -> bool:
        return any(self.setting.answer_to(each) == "served" for run in self.controls for each in run.racers)

    @property
    def has_met_used_accounts(self) -> bool:
        """On an account that is new each time, a total looks like a constant."""
        whole = [run for run in self.controls if run.index and not self._skipped_in(run)]
        return sum(not run.record.has_a_new_account for run in whole) > 1

    @property
    def had_a_lost_answer(self) -> bool:
        serial = (run for run in self.runs if not _control(run).alone)
        exchanges = (each for run in serial for each in run.record.exchanges if each.phase == "steps")
        return any(not each.response and each.ending != "hung_up" for each in exchanges)

    @cached_property
    def _alone(self) -> list[RoundReading]:
        return [run for run in self.runs if _control(run).alone and _control(run).pause_s == self.pause]

    def _ends_in_a_read(self, schedule: Schedule) -> bool:
        return any(self.setting.races[turn.step_index].lanes[turn.lane].only_reads for turn in schedule[-1:])

    def _skipped_in(self, run: RoundReading) -> Skipped:
        return self.everyone - set(_control(run).schedule)

    def _sound(self, controls: list[RoundReading]) -> list[RoundReading]:
        """One that was throttled or failed is left out, unless its order never goes any other way.

        Two that ran smoothly and were answered differently show that the state is used up. Nothing after that counts.
        """
        controls = [run for run in controls if not _control(run).alone]
        whole = [run for run in controls if self._is_whole(run)]
        by_schedule: dict[Schedule, list[RoundReading]] = {}
        for run in whole:
            later = sorted(
                (step, each.result)
                for step, each in run.later(run.first_answered_look).items()
                if self.setting.answer_to(each) != "hung up"
            )
            answers = sorted((each.turn, self.setting.answer_to(each)) for each in run.racers)
            run.cohort = _control(run).schedule, tuple(answers), tuple(later)
            by_schedule.setdefault(_control(run).schedule, []).append(run)
        sound: list[RoundReading] = []
        end = 1 + max((run.index for run in self.runs), default=0)
        for runs in by_schedule.values():
            if smooth := [run for run in runs if _ran_smoothly(run)]:
                sound += smooth
                end = min([end, *(run.index for run in smooth if run.cohort != smooth[0].cohort)])
            elif not any(_was_throttled(run) for run in runs) or _is_a_fixed_limit(runs, whole):
                usual, times = Counter(run.cohort for run in runs).most_common(1)[0]
                sound += [run for run in runs if run.cohort == usual and times > 1]
        if any(run.index >= end for run in sound):
            self.flaw = f"two serial runs of one order got different statuses, {NOT_FRESH}"
        elif (
            len(controls) - len(sound) > _MOST_SPOILT + len(by_schedule)
            or (controls and not whole and len(controls) > 2)
            or sum(run.record.halt is not None and run.record.halt.cause == "no_response" for run in controls) > 1
        ):
            self.flaw = _why_spoilt(next(run for run in reversed(controls) if run not in sound))
        return sorted((run for run in sound if run.index < end), key=lambda run: run.index)

    def _is_whole(self, run: RoundReading) -> bool:
        halt = run.record.halt
        if halt and (halt.cause != "precondition" or halt.step_index < min(self.setting.races)):
            return False
        return self.set_up in (None, run.set_up)

    def _changes_between_looks(self) -> dict[FieldName, int]:
        """The fields that changed within a control, each with the look at which it first did."""
        looked = [run for run in self.controls if run.last_look > run.first_answered_look]
        if all(_bodies(run, run.first_answered_look) == _bodies(run, run.last_look) for run in looked):
            return {}
        # Work that is sometimes done by the first look passes for noise there, and not at the second.
        settled = OutcomeReader(self.setting, [run for run in looked if not run.is_put_off(1)], look=1)
        changes: dict[FieldName, int] = {}
        for run in looked:
            first, *others = run.answered_looks
            for look in others:
                for reader in (self._reader, settled) if look == 1 and len(looked) > 2 else (self._reader,):
                    for name in differing(reader.state(run, first).fields, reader.state(run, look).fields):
                        changes[name] = min(look, changes.get(name, look))
        return changes

    def _changed_at_every_look(self) -> frozenset[FieldName]:
        changed: list[frozenset[FieldName]] = []
        for run in self.controls:
            looks = run.answered_looks if len(run.looks) > 1 else []
            states = [self._reader.state(run, look).fields for look in looks]
            changed += (frozenset(differing(*pair)) for pair in pairwise(states))
        return frozenset.intersection(*changed) if changed else frozenset()

    def _moved_by_the_pause(self) -> frozenset[FieldName]:
        """Fields whose first look is unlike that of every control without a pause, as a number that runs down is."""

        def first_look(run: RoundReading) -> Fields:
            return self._reader.state(run, run.first_answered_look).fields

        paused = next((run for run in self.controls if run.racers and len(run.looks) > 1), None)
        if paused is None:
            return frozenset()
        hasty = (run for run in self.runs if not _control(run).pause_s and run.cohort == paused.cohort)
        moved = [frozenset(differing(first_look(run), first_look(paused))) for run in hasty]
        return frozenset.intersection(*moved) if moved else frozenset()

    def _loose_fields(self) -> frozenset[FieldName]:
        loose: set[FieldName] = set()
        for run in self._alone:
            racer = _control(run).alone
            assert racer
            schedule = self.first_order(self.all_but(racer))
            for solo in [each for each in self.controls if _control(each).schedule == schedule][:1]:
                usual = self._reader.racing(solo).reads
                for each in (each for each in run.racers if self.setting.answer_to(each) == "served"):
                    seen = self._reader.racing(run, only=[each]).reads
                    loose.update(differing(seen, {name: usual[name] for name in seen.keys() & usual.keys()}))
        return frozenset(loose)


def _control(run: RoundReading) -> Control:
    assert run.record.control is not None
    return run.record.control


def _looks(control: Control) -> int:
    return control.looks


def _will_do(ran: Control, wanted: Control) -> bool:
    return ran.looks >= wanted.looks and ran._replace(looks=wanted.looks) == wanted


def _ran_smoothly(run: RoundReading) -> bool:
    exchanges = run.from_the_race_on(run.first_answered_look)
    return not any(
        each.response and (each.response.status in TRY_AGAIN or each.response.status >= 500) for each in exchanges
    )


def _was_throttled(run: RoundReading) -> bool:
    return any(each.result == "429" for each in run.from_the_race_on(run.first_answered_look))


def _is_a_fixed_limit(runs: list[RoundReading], controls: list[RoundReading]) -> bool:
    """Whether the 429s of one order are the answer to that order, as to a fourth try, and not to a busy second."""
    is_always_alike = len({run.cohort for run in runs}) == 1
    return is_always_alike and not any(
        _ran_smoothly(run) and set(_control(run).schedule) > set(_control(runs[0]).schedule) for run in controls
    )


def _why_spoilt(run: RoundReading) -> str:
    if run.record.halt:
        return f"the serial controls keep failing: {run.record.halt.message}"
    return "the serial controls keep being throttled, or get other statuses from run to run"


def _bodies(run: RoundReading, look: int) -> list[object]:
    return [each.response and (each.response.status, each.response.content) for each in run.later(look).values()]


def _compared(outcome: Outcome) -> Fields:
    racing = outcome.racing
    return answer_fields(racing) | racing.reads | racing.observed | (outcome.state.fields if outcome.state else {})


def _varying(outcomes: list[Outcome]) -> frozenset[FieldName]:
    def fields(outcome: Outcome) -> Fields:
        return _compared(outcome) | outcome.racing.writes | outcome.racing.served_statuses

    first = fields(outcomes[0])
    return frozenset(name for outcome in outcomes[1:] for name in differing(first, fields(outcome)))
