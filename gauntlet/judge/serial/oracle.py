"""Rules on raced rounds, and says which controls it needs for that."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from gauntlet.judge.races import as_answered
from gauntlet.judge.serial import anomalies, blindness
from gauntlet.judge.serial.baseline import NOT_FRESH, Baseline
from gauntlet.judge.serial.outcome import BODY, differing, has_unknowns, label_of
from gauntlet.judge.serial.runs import Run, Setting, runs_of
from gauntlet.judge.serial.samples import MOVED
from gauntlet.judge.serial.standard import Comparison, Gap, Standard, ways_to_skip
from gauntlet.judge.verdicts import Ruling, undecided
from gauntlet.plan.assertions import ORDER
from gauntlet.plan.experiments import LOOK_PAUSES, Control
from gauntlet.plan.freshness import can_repeat
from gauntlet.plan.patterns import Undecidable
from gauntlet.trace.model import Round, Trace

# Before a violation, the orders run until this many controls in all have agreed, and each at least twice.
_CONTROLS_TO_CONFIRM = 10
_MOST_ORDERS_TO_CONFIRM = 6
_MOST_GUESSES = 5
_MOST_LISTED = 40
_NOT_ALL_RUN = "the serial controls were not all run"


class _Excusable(Undecidable):
    """The round never got to the test."""


class Oracle:
    def __init__(self, setting: Setting, trace: Trace) -> None:
        self._setting = setting
        self.runs = runs_of(setting, trace)
        self._by_number = {run.record.number: run for run in self.runs}
        # The controls that would decide what is still open. Complete once every round has been ruled on.
        self._wanted: Counter[Control] = Counter()
        self._guesses: set[Any] = set()
        # The fields of the state whose difference has been seen to last.
        self._lasting: set[str] = set()
        self._anomalies: Counter[str] = Counter()
        self._notes: dict[str, None] = {}
        self.warnings: dict[str, None] = {}
        self._baseline: Baseline | None = None
        self._blind_spot: str | None = None
        # The controls that must run before any round is judged, in their order.
        self.opening: list[Control] = []
        try:
            self._baseline = Baseline(setting, self.runs)
            self._doubt = self._open(self._baseline)
        except Undecidable as flaw:
            self._baseline, self._doubt = None, str(flaw)

    @property
    def wanted(self) -> list[Control]:
        """Those that take more looks come first: what they show may make the others needless."""
        return self.opening or sorted(self._wanted.elements(), key=lambda control: -control.looks)

    @property
    def standard(self) -> Standard | None:
        return self._baseline.standard if self._baseline and not self._doubt else None

    def close(self) -> None:
        """Asks for each order once more after the last round, so that whatever drifts differs between controls."""
        if self._baseline and not self._doubt and (rounds := [run for run in self.runs if not run.record.control]):
            schedules, sampled = self._baseline.schedules()
            self._want(self._baseline.lacking(map(Control, schedules[:2] if sampled else schedules), rounds[-1].index))

    def rule(self, record: Round) -> Ruling:
        halt, run = record.halt, self._by_number.get(record.number)
        if run is None or not run.racers or (halt and halt.cause in ("cut_short", "not_processed")):
            return undecided(halt.message if halt else "no racer was sent")._replace(excusable=True)
        if self._baseline is None or self._doubt:
            return undecided(self._doubt)
        try:
            return self._rule(run, self._baseline)
        except Undecidable as doubt:
            reason = self._baseline.flaw or doubt
            return undecided(reason)._replace(excusable=isinstance(reason, _Excusable))

    def describe(self) -> dict[str, Any]:
        baseline, standard = self._baseline, self.standard
        schedules, sampled = baseline.schedules() if baseline else ([], False)
        normalisers = baseline.explain() if baseline else {}
        normalisers |= dict.fromkeys(standard.loose if standard else (), "masked")
        masked = [name for name, how in normalisers.items() if how in ("masked", "time", "generated", "steady rows")]
        compares_racers = self._setting.observed or any(
            lane.only_reads for race in self._setting.races.values() for lane in race.lanes
        )
        sees_state = bool(self._setting.later) and (
            standard is None or baseline is None or blindness.sees_state(baseline)
        )
        return {
            "orders": len(schedules),
            "sampled": sampled,
            "masked": [*masked, *(".".join(path) for path in self._setting.ignored)][:_MOST_LISTED],
            "statuses_only": not (sees_state or compares_racers),
            "normalisers": dict(list(normalisers.items())[:_MOST_LISTED]),
            "anomalies": {name: self._anomalies[name] for name in anomalies.ANOMALIES if self._anomalies[name]},
            "notes": list(self._notes)[:10],
        }

    def _open(self, baseline: Baseline) -> str | None:
        """Why no round can be judged yet."""
        first, *others = baseline.schedules()[0]
        repeated = Control(first, looks=1)
        blank = [Control()] if blindness.needs_a_blank(baseline) else []
        # The first order runs thrice, since two steps must be seen before they can be called the same.
        self.opening = baseline.lacking([repeated, repeated, *map(Control, others), *blank, repeated])
        if not self.opening and baseline.group(frozenset()) is None:
            self.opening = baseline.one_more(frozenset())
        if self.opening or baseline.group(frozenset()) is None:
            return baseline.flaw or _NOT_ALL_RUN
        self._blind_spot = blindness.blind_spot(baseline)
        if self._blind_spot and not blindness.sees_state(baseline) and self._controls_are_served(baseline):
            self.opening = baseline.lacking(blindness.probes(baseline))
        return _NOT_ALL_RUN if self.opening else None

    def _rule(self, run: Run, baseline: Baseline) -> Ruling:
        if run.set_up != baseline.set_up:
            raise _Excusable(f"the steps before the race got other statuses in the controls, {NOT_FRESH}")
        comparison = baseline.standard.compare(run)
        if comparison.matches:
            return self._held(run, baseline, comparison.matches)
        if any(each.result == "401" for each in (*run.racers, *run.later(run.last_look).values())) and not any(
            each.result == "401" for control in baseline.controls for each in control.record.exchanges
        ):
            raise Undecidable("a request got 401, as none did in the controls. Check the users' credentials")
        if comparison.uncontrolled is not None:
            self._require(baseline.one_more(comparison.uncontrolled))
            raise Undecidable(_NOT_ALL_RUN)
        return self._violated(run, baseline, comparison)

    def _held(self, run: Run, baseline: Baseline, matches: list[Gap]) -> Ruling:
        ours, halt = matches[0].ours, run.record.halt
        if not any(self._setting.answer_to(each) == "served" for each in run.racers):
            raise _Excusable("no racer was served, so the race tested nothing")
        if ours.state is None:
            raise _Excusable(
                halt.message if halt else "a step after the race was throttled, and again when it was sent again"
            )
        if halt and any(each.response is None or each.response.status >= 500 for each in run.looks[0].values()):
            raise Undecidable(halt.message)
        if has_unknowns(ours.state.fields | ours.racing.reads):
            raise _Excusable(
                "a field is compared with an earlier read, and this round has none. Read it before the race too"
            )
        if baseline.flaw or self._blind_spot:
            raise Undecidable(self._blind_spot)
        self._remark(run, baseline, matches)
        return Ruling("held", "the outcome of some serial order", "one of them")

    def _remark(self, run: Run, baseline: Baseline, matches: list[Gap]) -> None:
        """What differs from every order that the round meets, but makes no violation."""
        ours = matches[0].ours
        if run.last_look and (first := baseline.standard.reader.state(run, 0)) and ours.state:
            if gone := differing(first.fields, ours.state.fields):
                self._notes[f"{gone[0]} differed at first, and no longer when it was read again."] = None
        if all(statuses := [differing(ours.racing.statuses, each.theirs.racing.statuses) for each in matches]):
            raced, serial = (each.racing.statuses[statuses[0][0]].decode() for each in (ours, matches[0].theirs))
            self._notes[f"{statuses[0][0]} was {raced} where the serial order has {serial}."] = None
        varying = group.varying if (group := baseline.group(matches[0].skipped)) else frozenset()
        for part in ("writes", "reads"):
            apart = [
                set(differing(getattr(ours.racing, part), getattr(each.theirs.racing, part))) - varying
                for each in matches
            ]
            for name in sorted(min(apart, key=len))[:3]:
                path = name.partition(BODY)[2].removeprefix(".") or "$"
                self.warnings[
                    f'A racer\'s answer differs from every serial order at {path}. If it must not, add observe: ["{path}"].'
                ] = None
        for name, order in ours.state.orders.items() if ours.state and not varying else ():
            serial_orders = [
                (each.theirs.schedule, each.theirs.state.orders.get(name)) for each in matches if each.theirs.state
            ]
            is_steady = len(set(serial_orders)) == len({schedule for schedule, _ in serial_orders})
            if is_steady and all(order != each for _, each in serial_orders):
                self.warnings[
                    f'{name} is in an order that no serial order gives. If it must not be, add observe: ["{ORDER}{name}"].'
                ] = None

    def _violated(self, run: Run, baseline: Baseline, comparison: Comparison) -> Ruling:
        nearest = comparison.gaps[0]
        self._confirm(run, baseline, comparison)
        gaps = comparison.gaps + self._without_the_failed(run, baseline, nearest)
        state_doubt = self._why_the_state_may_be_right(run, baseline, nearest)
        if state_doubt and any(not (gap.answers or gap.reads or gap.observed) for gap in comparison.gaps):
            raise Undecidable(state_doubt)
        if nearest.ours.racing.count("no answer") or any(
            not each.response for each in run.later(run.last_look).values()
        ):
            self._check_the_loss(run, baseline)
        anomaly, gap = anomalies.name(run, gaps, state_counts=state_doubt is None)
        if (
            anomaly == "wrong_state"
            and gap.ours.state
            and gap.state
            and any(not each.response for each in run.later(run.last_look).values())
        ):
            anomaly = "no_answer"
        self._anomalies[anomaly] += 1
        expected, actual = anomalies.fields_that_differ(
            gap, "wrong_state" if anomaly == "no_answer" and not gap.answers else anomaly
        )
        order = self._setting.program.spell(gap.theirs.schedule) or "no racer at all"
        gravity = len(anomalies.ANOMALIES) - anomalies.ANOMALIES.index(anomaly)
        return Ruling(
            "violated",
            expected,
            actual,
            f"{anomaly}: no serial order gives this; the nearest is {order}",
            gravity=gravity,
        )

    def _confirm(self, run: Run, baseline: Baseline, comparison: Comparison) -> None:
        """Raises Undecidable until enough controls have agreed, on both sides of the round."""
        nearest, wanted = comparison.gaps[0], []
        for skipped in dict.fromkeys(gap.skipped for gap in comparison.gaps):
            schedules, sampled = baseline.schedules(skipped)
            if len(schedules) <= _MOST_ORDERS_TO_CONFIRM:
                times = 2 if skipped else max(2, _CONTROLS_TO_CONFIRM // len(schedules))
                wanted += [Control(schedule) for _ in range(times) for schedule in schedules]
            if sampled and len(self._guesses) < _MOST_GUESSES:
                # A sample may have missed the very order that the service took.
                self._guesses.add(guess := as_answered(self._setting.program, run.record, skipped))
                wanted.append(Control(guess))
        lacking = Counter(baseline.lacking(wanted)) | Counter(baseline.lacking([Control(nearest.theirs.schedule)] * 3))
        lacking |= Counter(baseline.lacking([Control(baseline.schedules()[0][0])], after=run.index))
        if nearest.state and self._setting.last_reads:
            lacking += Counter(baseline.lacking([Control(baseline.schedules()[0][0], looks=len(LOOK_PAUSES))]))
        if nearest.reads:
            lacking += Counter(baseline.lacking(self._reads_alone(run, baseline)))
        self._require(list(lacking.elements()))
        later = [each for each in baseline.controls if each.index > run.index]
        if not later or (baseline.flaw and len(baseline.controls) < _CONTROLS_TO_CONFIRM):
            raise Undecidable(_NOT_ALL_RUN)
        races = self._setting.races.values()
        is_repeatable = can_repeat(self._setting.program.plan) or all(race.only_reads for race in races)
        if baseline.controls[0].index > run.index and not (
            is_repeatable and not baseline.pause and self._controls_are_served(baseline)
        ):
            if not self._controls_are_served(baseline):
                raise Undecidable(f"no request of the race succeeded in the serial controls, {NOT_FRESH}")
            raise Undecidable(
                "a round that ran before any control differs from them, and may only have met other state. Add rounds"
            )

    def _reads_alone(self, run: Run, baseline: Baseline) -> list[Control]:
        readers = {
            racer.name: racer
            for racer in self._setting.racers
            if self._setting.races[racer.step_index].lanes[racer.lane].only_reads
        }
        turns = [racer.turns(frozenset())[0] for racer in list(readers.values())[:_MOST_ORDERS_TO_CONFIRM]]
        solos = [Control(baseline.schedules(baseline.all_but(turn))[0][0]) for turn in turns]
        return [*solos, *(Control(alone=turn) for turn in turns for _ in range(3))]

    def _without_the_failed(self, run: Run, baseline: Baseline, nearest: Gap) -> list[Gap]:
        """A racer that crashed, or was wrongly refused, leaves the state intact if it is as without that racer."""
        if not nearest.answers or nearest.ours.state is None:
            return []
        failed = [each.turn for each in run.racers if self._setting.answer_to(each) != "served"]
        gaps: list[Gap] = []
        for skipped in ways_to_skip(run, failed):
            if (found := baseline.standard.gaps(run, skipped, nearest.ours.state)) is None:
                self._require(baseline.one_more(skipped))
            gaps += found or ()
            if any(not gap.state for gap in gaps):
                break
        return gaps

    def _why_the_state_may_be_right(self, run: Run, baseline: Baseline, nearest: Gap) -> str | None:
        state, names = nearest.ours.state, set(nearest.state)
        if state is None or not names:
            return None
        if all(MOVED.encode() in state.fields.get(name, b"") for name in names):
            self._require(baseline.lacking(blindness.probes(baseline)))
            return (
                f"{min(names)} changed in a raced round and in no control, and stayed so. It may be damage, or drift of "
                "its own: read state that is new each round, or `ignore` it"
            )
        reread = tuple(label_of(call) for call in self._setting.later if call.step_index in self._setting.last_reads)
        if any(not name.startswith(reread) or name in baseline.changed_by_reading for name in names):
            return None
        if len(run.looks) <= len(LOOK_PAUSES):
            return (
                None
                if names <= self._lasting
                else f"{min(names)} differs, and was not read again. Add a wait_ms before the read"
            )
        answered = [look for look in range(len(run.looks)) if not run.is_put_off(look)]
        before = baseline.standard.state_of(run, answered[-2]) if len(answered) > 1 else None
        is_slow = baseline.settles_within * len(run.racers) > sum(LOOK_PAUSES) and names <= baseline.late
        if before is None or is_slow or not names - set(differing(before.fields, state.fields)):
            return f"{min(names)} differs, but may not have settled. Add a wait_ms before the read"
        self._lasting |= names
        return None

    def _check_the_loss(self, run: Run, baseline: Baseline) -> None:
        """Raises Undecidable unless the missing answer is the race's doing."""
        lost = next(
            each
            for each in (*run.racers, *run.later(run.last_look).values())
            if self._setting.answer_to(each) == "no answer"
        )
        if baseline.had_a_lost_answer or lost.ending not in ("timeout", "connection_reset", "protocol_error"):
            raise Undecidable(f"{lost.label} got no response: {lost.note}")
        one_by_one = max(
            sum(each.finished_ns - each.sent_ns for each in control.racers) for control in baseline.controls
        )
        if lost.ending == "timeout" and 2 * one_by_one > lost.finished_ns - lost.sent_ns:
            raise Undecidable(f"{lost.label} timed out, but may only have waited its turn. Raise timeout_s")

    def _controls_are_served(self, baseline: Baseline) -> bool:
        return any(self._setting.answer_to(each) == "served" for run in baseline.controls for each in run.racers)

    def _want(self, controls: list[Control]) -> None:
        self._wanted |= Counter(controls)

    def _require(self, controls: list[Control]) -> None:
        if controls:
            self._want(controls)
            raise Undecidable(_NOT_ALL_RUN)


@dataclass(frozen=True)
class Watch:
    """Asks for another look while a round's state may be what keeps it from meeting the standard."""

    standard: Standard | None

    def __call__(self, record: Round, previous: Round | None) -> bool:
        if self.standard is None:
            return True
        setting = self.standard.reader.setting
        run = Run(setting, record, 1, previous and Run(setting, previous))
        if run.is_put_off(len(run.looks) - 1):
            return True
        try:
            comparison = self.standard.compare(run)
        except Undecidable:
            return False
        if comparison.matches:
            return False
        return comparison.uncontrolled is not None or bool(comparison.gaps[0].state)
