"""A round that meets no control is a violation only once every other explanation has been tried."""

import math
from collections import Counter
from itertools import pairwise

from gauntlet.judge.races import as_answered
from gauntlet.judge.serial import anomalies, blindness
from gauntlet.judge.serial.baseline import NOT_ALL_RUN, NOT_FRESH, Baseline, require
from gauntlet.judge.serial.differences import differences_of
from gauntlet.judge.serial.drift import MOVED_BY_A_ROUND
from gauntlet.judge.serial.field_names import FieldName
from gauntlet.judge.serial.outcome import differing, label_of
from gauntlet.judge.serial.row_selections import NEW_ROWS, STEADY_ROWS
from gauntlet.judge.serial.runs import RoundReading
from gauntlet.judge.serial.samples import MOVED, STEP
from gauntlet.judge.serial.standard import Comparison, Gap, ways_to_skip
from gauntlet.judge.verdicts import Ruling
from gauntlet.plan.experiments import LONGEST_IDLE_SECONDS, LOOK_PAUSES, Control
from gauntlet.plan.freshness import can_repeat
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.program import Schedule
from gauntlet.trace.model import Exchange

# The orders run until this many controls in all have agreed, and each at least twice.
_CONTROLS_TO_CONFIRM, _CONTROLS_TO_CONFIRM_BRIEFLY = 10, 4
_MOST_ORDERS_TO_CONFIRM = 6
_MOST_GUESSES = 5
_MOST_CONTROLS = 60
_TOO_EARLY = "differs in a round that ran before any control. Add rounds"
_NOISY_LATER = "differs, but is noise when it is read after the race. `ignore` it"
_NOT_READ_AGAIN = "differs, and was not read again. Add a wait_ms before the read"
_UNSETTLED = "differs, but may not have settled. Add a wait_ms before the read, or `ignore` it if time alone moves it"


class Violations:
    """Those of one execution. A doubt is raised as Undecidable, or as Lacking if controls can end it."""

    def __init__(self, baseline: Baseline) -> None:
        self._baseline, self._setting = baseline, baseline.setting
        self._guesses: set[Schedule] = set()
        # The fields of the state whose difference has been seen to last.
        self._lasting: set[str] = set()
        self.by_anomaly: Counter[str] = Counter()
        self._violated: list[int] = []
        # The numbers of the rounds whose state differs in a way that only a later round can prove.
        self.too_early: set[int] = set()

    def rule(self, run: RoundReading, comparison: Comparison) -> Ruling:
        """Once nothing is lacking `to_confirm` it."""
        nearest = comparison.gaps[0]
        self._check_that_controls_bracket(run, nearest)
        gaps = comparison.gaps + self._without_the_failed(run, nearest)
        doubts = self._doubts(run, gaps)
        gaps = [gap.without(doubts) for gap in gaps]
        for doubtful, sure in zip(comparison.gaps, gaps, strict=False):
            if sure.is_empty:
                name = min(doubtful.state + doubtful.reads)
                require(
                    self._baseline.lacking(blindness.probes(self._baseline)) if doubts[name] is MOVED_BY_A_ROUND else []
                )
                raise Undecidable(f"{name} {doubts[name]}")
        sent = run.from_the_race_on(run.last_look)
        if lost := next((each for each in sent if self._setting.answer_to(each) == "no answer"), None):
            self._check_the_loss(lost)
        anomaly, gap = anomalies.name(run, gaps)
        require(self._to_rule_out_noise(gap))
        fields = anomalies.fields_that_differ(gap, anomaly, self._baseline.normalisers)
        expected, actual = {one.label: one.expected for one in fields}, {one.label: one.actual for one in fields}
        differences = tuple(differences_of([*fields, *anomalies.tables_that_differ(gaps, gap)], gap, self._setting))
        if anomaly == "wrong_state" and any(
            not each.response and each.ending != "hung_up" for each in run.later(run.last_look).values()
        ):
            anomaly = "no_answer"
        self.by_anomaly[anomaly] += 1
        self._violated.append(run.index)
        if anomaly != "wrong_state" and any(doubts.get(name) is _TOO_EARLY for name in nearest.state):
            self.too_early.add(run.record.number)
        self._lasting.update(gap.state if anomaly == "wrong_state" else ())
        order = self._setting.program.spell(gap.theirs.schedule) or "no racer at all"
        reason = f"{anomaly}: no serial order gives this; the nearest is {order}"
        gravity = len(anomalies.ANOMALIES) - anomalies.ANOMALIES.index(anomaly)
        return Ruling("violated", expected, actual, reason, gravity=gravity, differences=differences, anomaly=anomaly)

    def to_rule_out_a_cycle(self, rounds: list[RoundReading]) -> list[Control]:
        """A service may do something with every 25th order. Controls in a row must then span the gap between hits."""
        baseline = self._baseline
        if not self._violated or baseline.flaw:
            return []
        gap = min((later - earlier for earlier, later in pairwise(self._violated)), default=_MOST_CONTROLS)
        in_a_row = sum(run.index > rounds[-1].index and bool(run.racers) for run in baseline.runs)
        room = min(len(rounds), _MOST_CONTROLS) - len(baseline.runs)
        return [Control(baseline.first_order(), pause_s=baseline.pause)] * min(gap + 1 - in_a_row, room)

    def to_confirm(self, run: RoundReading, comparison: Comparison) -> list[Control]:
        """The controls that must still agree, since those so far may have done so by chance."""
        baseline, nearest, wanted = self._baseline, comparison.gaps[0], []
        for skipped in dict.fromkeys(gap.skipped for gap in comparison.gaps):
            schedules, sampled = baseline.schedules(skipped)
            if len(schedules) <= _MOST_ORDERS_TO_CONFIRM:
                in_all = _CONTROLS_TO_CONFIRM_BRIEFLY if self._setting.is_brief else _CONTROLS_TO_CONFIRM
                times = 2 if skipped else max(2, in_all // len(schedules))
                wanted += [Control(schedule) for _ in range(times) for schedule in schedules]
            if sampled and len(self._guesses) < _MOST_GUESSES:
                # A sample may have missed the very order that the service took.
                self._guesses.add(guess := as_answered(self._setting.program, run.record, skipped))
                wanted.append(Control(guess))
        first = baseline.first_order()
        lacking = Counter(baseline.lacking(wanted)) | Counter(baseline.lacking([Control(nearest.theirs.schedule)] * 3))
        lacking |= Counter(baseline.lacking([Control(first)], after=run.index))
        if nearest.state and self._setting.last_reads and not self._setting.is_brief:
            lacking += Counter(baseline.lacking([Control(first, looks=len(LOOK_PAUSES))]))
        return list((lacking | Counter(self._to_rule_out_noise(nearest))).elements())

    def _to_rule_out_noise(self, gap: Gap) -> list[Control]:
        baseline, theirs, wanted = self._baseline, gap.theirs, [Control(gap.theirs.schedule)] * 2
        fields = theirs.racing.reads | theirs.racing.observed | (theirs.state.fields if theirs.state else {})
        has_a_step = any(STEP.encode() in fields.get(name, b"") for name in gap.state + gap.reads + gap.observed)
        if has_a_step and not self._setting.is_brief:
            first = baseline.first_order()
            took = next(run.seconds for run in baseline.controls if run.racers)
            wanted.append(Control(first, idle_s=min(max(math.ceil(took * 20) / 10, 0.1), LONGEST_IDLE_SECONDS)))
        return baseline.lacking(wanted + (self._reads_alone() if gap.reads else []))

    def _check_that_controls_bracket(self, run: RoundReading, nearest: Gap) -> None:
        baseline, setting = self._baseline, self._setting
        is_followed = any(each.index > run.index for each in baseline.controls)
        if not is_followed or (baseline.flaw and not self._have_enough_agreed(nearest)):
            raise Undecidable(NOT_ALL_RUN)
        # Controls without pauses may leave work undone, which is only of concern to the fields that settle late.
        may_be_late = not baseline.late.isdisjoint(nearest.state + nearest.reads)
        if any(
            each.racers and each.index < run.index for each in (baseline.controls if may_be_late else baseline.runs)
        ):
            return
        if not (baseline.serves_a_racer or blindness.refusals_have_effects(baseline)):
            raise Undecidable(f"no request of the race succeeded in the serial controls, {NOT_FRESH}")
        is_repeatable = can_repeat(setting.program.plan) or all(race.only_reads for race in setting.races.values())
        if may_be_late or not is_repeatable:
            raise Undecidable(
                "a round that ran before any control differs from them, and may only have met other state. Add rounds"
            )

    def _have_enough_agreed(self, nearest: Gap) -> bool:
        """For when no more controls can be had."""
        controls, (schedules, _) = self._baseline.controls, self._baseline.schedules(nearest.skipped)
        times = Counter(run.record.control.schedule for run in controls if run.record.control)
        is_each_repeated = len(schedules) > _MOST_ORDERS_TO_CONFIRM or all(times[each] > 1 for each in schedules)
        return len(controls) >= _CONTROLS_TO_CONFIRM and is_each_repeated

    def _reads_alone(self) -> list[Control]:
        baseline, races = self._baseline, self._setting.races
        readers = {
            racer.name: racer for racer in self._setting.racers if races[racer.step_index].lanes[racer.lane].only_reads
        }
        turns = [racer.turns(frozenset())[0] for racer in list(readers.values())[:_MOST_ORDERS_TO_CONFIRM]]
        solos = [Control(baseline.first_order(baseline.all_but(turn))) for turn in turns]
        return [*solos, *(Control(alone=turn) for turn in turns for _ in range(3))]

    def _without_the_failed(self, run: RoundReading, nearest: Gap) -> list[Gap]:
        """A racer that crashed, or was wrongly refused, leaves the state intact if it is as without that racer."""
        if not nearest.answers or nearest.ours.state is None:
            return []
        failed = [each.turn for each in run.racers if self._setting.answer_to(each) not in ("served", "hung up")]
        gaps: list[Gap] = []
        for skipped in ways_to_skip(run, failed):
            if (found := self._baseline.standard.gaps(run, skipped, nearest.ours.state)) is None:
                require(self._baseline.one_more(skipped))
            gaps += found or ()
            if any(not gap.state for gap in gaps):
                break
        return gaps

    def _doubts(self, run: RoundReading, gaps: list[Gap]) -> dict[FieldName, str]:
        """The fields whose difference proves nothing, each with the reason."""
        baseline, state = self._baseline, gaps[0].ours.state
        fields = gaps[0].ours.racing.reads | (state.fields if state else {})
        moved = {name for name, value in fields.items() if MOVED.encode() in value}
        doubts = {name: MOVED_BY_A_ROUND for gap in gaps for name in gap.state + gap.reads if name.whole in moved}
        if not any(each.racers and each.index < run.index for each in baseline.controls):
            # A list that carries over may have been empty, or its page not yet full.
            carried = {name for name, how in baseline.normalisers.items() if how in (NEW_ROWS, STEADY_ROWS)}
            doubts |= {name: _TOO_EARLY for gap in gaps for name in gap.state if name.whole in carried}
            reads = (name for gap in gaps for name in gap.reads)
            doubts |= {name: _TOO_EARLY for name in reads if any(each.endswith(name.under("")) for each in carried)}
        doubts |= dict.fromkeys(self._masked_when_read_later(gaps), _NOISY_LATER)
        if self._setting.is_brief:
            return doubts
        reread = {label_of(call) for call in self._setting.later if call.step_index in self._setting.last_reads}
        names = {name for gap in gaps for name in gap.state if name.step in reread} - baseline.changed_by_reading
        if state is None or len(run.looks) <= len(LOOK_PAUSES):
            return dict.fromkeys(names - self._lasting, _NOT_READ_AGAIN) | doubts
        before = baseline.standard.state_of(run, run.answered_looks[-2]) if len(run.answered_looks) > 1 else None
        unsettled = set(differing(before.fields, state.fields)) if before else set(names)
        if baseline.settles_within * len(run.racers) > sum(LOOK_PAUSES):
            unsettled |= baseline.late
        return dict.fromkeys(names & unsettled, _UNSETTLED) | doubts

    def _masked_when_read_later(self, gaps: list[Gap]) -> set[FieldName]:
        """Fields of reading racers that are noise in a later step's answer to the same request."""
        setting, normalisers = self._setting, self._baseline.normalisers
        routes = {call.label for race in setting.races.values() for lane in race.lanes for call in lane.calls}
        steps = [label_of(call) for call in setting.later if call.label in routes]
        names = (name for gap in gaps for name in gap.reads)
        return {name for name in names if any(normalisers.get(name.under(step)) == "masked" for step in steps)}

    def _check_the_loss(self, lost: Exchange) -> None:
        """It counts only if the missing answer is the race's doing."""
        baseline = self._baseline
        if baseline.had_a_lost_answer or lost.ending not in ("timeout", "connection_reset", "protocol_error"):
            raise Undecidable(f"{lost.label} got no response: {lost.note}")
        one_by_one = max(sum(each.finished_ns - each.sent_ns for each in run.racers) for run in baseline.controls)
        if lost.ending == "timeout" and 2 * one_by_one > lost.finished_ns - lost.sent_ns:
            raise Undecidable(f"{lost.label} timed out, but may only have waited its turn. Raise timeout_s")
