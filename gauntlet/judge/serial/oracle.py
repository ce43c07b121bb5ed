"""Rules on raced rounds, and says which controls it needs for that."""

from collections import Counter
from functools import cached_property
from typing import Any

from gauntlet.judge.serial import anomalies, blindness, drift, remarks
from gauntlet.judge.serial.baseline import NOT_ALL_RUN, NOT_FRESH, Baseline, Lacking, require
from gauntlet.judge.serial.outcome import has_unknowns, label_of
from gauntlet.judge.serial.row_selections import OWN_ROWS
from gauntlet.judge.serial.runs import RoundReading, Setting, runs_of
from gauntlet.judge.serial.standard import Gap, Standard
from gauntlet.judge.serial.violations import Violations
from gauntlet.judge.verdicts import Ruling, undecided
from gauntlet.plan.experiments import Control
from gauntlet.plan.patterns import Undecidable
from gauntlet.trace.model import Round, Trace

_MOST_LISTED = 40
_IF_REFUSALS_ARE_RIGHT = "If a refusal changes something, as a wrong PIN does, read that after the race"
_UNCONTESTED = (
    "the race is `contested`, yet one at a time no racer is refused, so it no longer reaches the limit. Put the "
    "users' quota or balance back as it was, or scan again"
)
_NEW_ACCOUNTS = "a login with {$unique} made new accounts in mid-run. Lengthen its sessions, or use a fixed account"


class _Excusable(Undecidable):
    """The round never got to the test."""


class Oracle:
    def __init__(self, setting: Setting, trace: Trace) -> None:
        self._setting = setting
        self.runs, self._is_rewound = runs_of(setting, trace), trace.is_rewound
        self._has_new_accounts = any(run.record.has_a_new_account for run in self.runs)
        self._by_number = {run.record.number: run for run in self.runs}
        # The controls that would decide what is still open. Complete once every round has been ruled on.
        self._wanted: Counter[Control] = Counter()
        self._notes: dict[str, None] = {}
        self.warnings: dict[str, None] = {}
        self._baseline: Baseline | None = None
        self._blind_spot: str | None = None
        # The controls that must run before any round is judged, in their order.
        self.opening: list[Control] = []
        try:
            self._baseline = Baseline(setting, self.runs)
            self._violations = Violations(self._baseline)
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

    def wanted_before_a_round(self) -> list[Control]:
        sent = [run for run in self.runs if run.record.exchanges]
        if self.wanted or self._baseline is None or self._doubt:
            return self.wanted
        try:
            return self._baseline.to_precede_a_round(sent[-1])
        except Undecidable:
            return []

    def close(self) -> None:
        """Asks for each order once more after the last round, so that whatever drifts differs between controls."""
        if self._setting.is_brief:
            return
        if self._baseline and not self._doubt and (rounds := [run for run in self.runs if not run.record.control]):
            schedules, sampled = self._baseline.schedules()
            closing = map(Control, schedules[:2] if sampled else schedules)
            self._wanted |= Counter(self._baseline.lacking(closing, after=rounds[-1].index))
            self._wanted = self._wanted or Counter(self._violations.to_rule_out_a_cycle(rounds))

    def rule(self, record: Round) -> Ruling:
        halt, run = record.halt, self._by_number.get(record.number)
        if run is None or not run.racers or (halt and halt.cause in ("cut_short", "not_processed")):
            return undecided(halt.message if halt else "no racer was sent")._replace(excusable=True)
        if self._baseline is None or self._doubt:
            return undecided(self._doubt)
        try:
            return self._rule(run, self._baseline)
        except Undecidable as doubt:
            self._wanted |= Counter(doubt.controls if isinstance(doubt, Lacking) else ())
            reason = self._baseline.flaw or doubt
            text = f"{reason}. Also, {_NEW_ACCOUNTS}" if self._has_new_accounts else reason
            return undecided(text)._replace(excusable=isinstance(reason, _Excusable))

    @property
    def only_refused_too_many(self) -> bool:
        return self._violations.by_anomaly.keys() <= {"missing_success"}

    def came_too_early(self, record: Round) -> bool:
        """Whether a violated round leaves its state for a later one to prove wrong."""
        return record.number in self._violations.too_early

    def describe(self) -> dict[str, Any]:
        baseline, standard = self._baseline, self.standard
        schedules, sampled = baseline.schedules() if baseline else ([], False)
        normalisers = dict(baseline.normalisers) if baseline else {}
        normalisers |= dict.fromkeys(map(str, standard.loose if standard else ()), "masked")
        if baseline and (group := baseline.group(frozenset()) if standard else None):
            later = set(map(label_of, self._setting.later))
            by_order = (name for name in sorted(group.varying) if name.step in later and not name.measured)
            normalisers |= dict.fromkeys(map(str, by_order), "masked")
        masked = [name for name, how in normalisers.items() if how in ("masked", "time", "generated", "steady rows")]
        masked += [f"the other rows of {name}" for name, how in normalisers.items() if how == OWN_ROWS]
        compares_racers = self._setting.observed or any(
            lane.only_reads for race in self._setting.races.values() for lane in race.lanes
        )
        sees_state = bool(self._setting.later) and (
            standard is None or baseline is None or blindness.sees_state(baseline)
        )
        found = self._violations.by_anomaly if baseline else Counter()
        return {
            "orders": len(schedules),
            "sampled": sampled,
            "masked": [*masked, *(".".join(path) for path in self._setting.ignored)][:_MOST_LISTED],
            "statuses_only": not (sees_state or compares_racers or (standard and standard.reader.tables)),
            "normalisers": dict(list(normalisers.items())[:_MOST_LISTED]),
            "anomalies": {name: found[name] for name in anomalies.ANOMALIES if found[name]},
            "notes": list(self._notes)[:10],
            "is_contested": self._is_contested,
        }

    @property
    def _is_contested(self) -> bool:
        """Whether each serial order refuses some racer."""
        group = self._baseline.group(frozenset()) if self._baseline and self.standard else None
        return group is not None and all(outcome.racing.count("refused") for outcome in group.outcomes)

    def _open(self, baseline: Baseline) -> str | None:
        """Why no round can be judged yet."""
        first, *others = baseline.schedules()[0]
        repeated = Control(first, looks=0 if self._setting.is_brief else 1)
        blank = [Control()] if blindness.needs_a_blank(baseline) else []
        # The first order runs thrice, since two steps must be seen before they can be called the same.
        third = [] if self._is_rewound else [repeated]
        self.opening = baseline.lacking([repeated, repeated, *map(Control, others), *blank, *third, *blank])
        if not self.opening and baseline.group(frozenset()) is None:
            self.opening = baseline.one_more(frozenset())
        if self.opening or baseline.group(frozenset()) is None:
            return baseline.flaw or NOT_ALL_RUN
        self._blind_spot = blindness.blind_spot(baseline)
        if self._blind_spot and not blindness.sees_state(baseline) and baseline.serves_a_racer:
            self.opening = baseline.lacking(blindness.probes(baseline))
        return NOT_ALL_RUN if self.opening else None

    def _rule(self, run: RoundReading, baseline: Baseline) -> Ruling:
        if run.set_up != baseline.set_up:
            raise _Excusable(f"the steps before the race got other statuses in the controls, {NOT_FRESH}")
        comparison = baseline.standard.compare(run)
        if comparison.matches:
            return self._held(run, baseline, comparison.matches)
        if any(each.result == "401" for each in run.from_the_race_on(run.last_look)) and not any(
            each.result == "401" for control in baseline.controls for each in control.record.exchanges
        ):
            raise Undecidable("a request got 401, as none did in the controls. Check the users' credentials")
        if comparison.uncontrolled is not None:
            require(baseline.one_more(comparison.uncontrolled))
            raise Undecidable(NOT_ALL_RUN)
        require(self._violations.to_confirm(run, comparison))
        if self._has_new_accounts and not run.record.has_a_new_account and not baseline.has_met_used_accounts:
            raise Undecidable("a round differs from the controls, but they cannot show what carries over in an account")
        return self._violations.rule(run, comparison)._replace(refusals_had_effects=self._refusals_have_effects)

    @cached_property
    def _refusals_have_effects(self) -> bool:
        return self._baseline is not None and blindness.refusals_have_effects(self._baseline)

    @cached_property
    def _drift(self) -> Undecidable | None:
        assert self._baseline
        try:
            name = drift.masked_by_the_races(self._baseline, [run for run in self.runs if not run.record.control])
        except Undecidable as doubt:
            return doubt
        return Undecidable(f"{name} {drift.MOVED_BY_A_ROUND}") if name else None

    def _held(self, run: RoundReading, baseline: Baseline, matches: list[Gap]) -> Ruling:
        ours, halt = matches[0].ours, run.record.halt
        answers = {self._setting.answer_to(each) for each in run.racers}
        has_effects = "served" not in answers and self._refusals_have_effects
        if not ("served" in answers or has_effects) and not (
            "hung up" in answers and self._setting.later and blindness.sees_state(baseline)
        ):
            raise _Excusable(f"no racer was served, so the race tested nothing. {_IF_REFUSALS_ARE_RIGHT}")
        if self._setting.assertion.contested and not self._is_contested:
            raise Undecidable(_UNCONTESTED)
        if ours.state is None:
            raise _Excusable(
                halt.message if halt else "a step after the race was throttled, and again when it was sent again"
            )
        if halt and any(each.response is None or each.response.status >= 500 for each in run.looks[0].values()):
            raise Undecidable(halt.message)
        if has_unknowns(ours.state.fields | ours.racing.reads):
            raise Undecidable(
                "a field is compared with an earlier read, and this round has none. Read it before the race too"
            )
        if baseline.flaw or self._blind_spot:
            raise Undecidable(self._blind_spot)
        if self._drift:
            raise self._drift
        self._notes |= dict.fromkeys(remarks.notes(run, baseline, matches))
        self.warnings |= dict.fromkeys(remarks.warnings(baseline, matches))
        return Ruling("held", "the outcome of some serial order", "one of them", refusals_had_effects=has_effects)
