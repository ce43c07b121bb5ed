"""Each raced round comes out as some one-at-a-time order does. judge/serial/ has how."""

from typing import Any

from gauntlet.judge.checks.base import Check, Guidance, Opinion
from gauntlet.judge.evidence import Case
from gauntlet.judge.races import racing
from gauntlet.judge.serial.oracle import Oracle
from gauntlet.judge.serial.runs import Setting
from gauntlet.judge.serial.schedules import racers_in, schedules_for
from gauntlet.judge.serial.watch import Watch
from gauntlet.plan.assertions import Serializable
from gauntlet.plan.experiments import LOOK_PAUSES, Control, last_reads
from gauntlet.plan.freshness import starts_fresh
from gauntlet.plan.jsonvalue import brief
from gauntlet.trace.model import Trace

# Looks take time. None are taken after this many rounds with all of them, or this many that they left undecided.
_MOST_ROUNDS_LOOKED_AT, _MOST_ROUNDS_LOOKED_AT_IN_VAIN = 40, 10
_MOST_FIELDS_SHOWN = 4
# The first order's two further runs before the rounds.
_REPEATS = 2


class SerializableCheck(Check[Serializable]):
    finds_only_races = True
    judges_halts = True

    def guide(self, case: Case) -> Guidance:
        trace = case.trace
        if not trace.rounds and not (trace.is_rewound or starts_fresh(self.program.plan)):
            # The state may be single-use, so a raced round goes first. Reads alone give it something to start from.
            may_read = last_reads(self.program) and len(self.program.claims) == 1 and not trace.controls
            return Guidance([Control(reads_only=True)] if may_read else [], Watch(None))
        oracle = self._oracle(case)
        if trace.is_brief:
            return _briefly(oracle, trace)
        looked_at = [each for each in trace.rounds if any(one.look == len(LOOK_PAUSES) for one in each.exchanges)]
        verdicts = [oracle.rule(record).verdict for record in looked_at]
        is_enough = (
            len(verdicts) >= _MOST_ROUNDS_LOOKED_AT or verdicts.count("inconclusive") >= _MOST_ROUNDS_LOOKED_AT_IN_VAIN
        )
        is_proved = any(
            verdict == "violated" and not oracle.came_too_early(record)
            for record, verdict in zip(looked_at, verdicts, strict=True)
        )
        is_done = is_enough or is_proved or oracle.standard is None
        return Guidance(oracle.wanted_before_a_round(), None if is_done else Watch(oracle.standard))

    def judge(self, case: Case) -> Opinion:
        oracle = self._oracle(case)
        rulings = [oracle.rule(record) for record in case.trace.rounds]
        oracle.close()
        case.warnings |= dict.fromkeys(list(oracle.warnings)[:_MOST_FIELDS_SHOWN])
        report = {"controls": len(case.trace.controls)} | oracle.describe()
        return Opinion(rulings, oracle.wanted if case.trace.rounds else [], {"serial": report})

    def least_controls(self) -> int:
        schedules, sampled = schedules_for(racers_in(self.program), frozenset())
        return _REPEATS + len(schedules) + (2 if sampled else len(schedules))

    @classmethod
    def describe(cls, held: bool, expected: Any, actual: Any, reason: str | None) -> str:
        if held or not isinstance(actual, dict) or not isinstance(expected, dict):
            return super().describe(held, expected, actual, reason)
        fields = [
            f"{name[-100:]} is {brief(value, 150)}, not {brief(expected.get(name), 150)}"
            for name, value in list(actual.items())[:_MOST_FIELDS_SHOWN]
        ]
        more = f"; and {len(actual) - len(fields)} more" if len(actual) > len(fields) else ""
        return "; ".join(fields) + more

    def _oracle(self, case: Case) -> Oracle:
        trace = case.trace
        raced = (
            run for run in (*trace.rounds, *trace.controls) if any(racing(race, run) for race in self.program.races)
        )
        has_all_rows = trace.visit and all(
            run.statements is not None or (run.halt and run.halt.cause == "cut_short") for run in raced
        )
        tables = trace.visit.tables if trace.visit and has_all_rows else None
        return Oracle(Setting(self.program, self.assertion, trace.started_at, tables, trace.is_brief), trace)


def _briefly(oracle: Oracle, trace: Trace) -> Guidance:
    """Judges each round at once, and ends the rounds at the first violation that is more than a refusal."""
    ruling = oracle.rule(trace.rounds[-1]) if trace.rounds else None
    is_grave = ruling and ruling.verdict == "violated" and not oracle.only_refused_too_many
    return Guidance(oracle.wanted_before_a_round(), is_over=bool(is_grave or (ruling and oracle.standard is None)))
