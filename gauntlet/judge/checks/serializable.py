"""Each raced round comes out as some one-at-a-time order does. judge/serial/ has how."""

from typing import Any

from gauntlet.judge.checks.base import Check, Opinion
from gauntlet.judge.evidence import Case
from gauntlet.judge.serial.oracle import Oracle
from gauntlet.judge.serial.schedules import SerialRules, racers_in, schedules_for
from gauntlet.plan.assertions import Serializable
from gauntlet.plan.experiments import Control
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.selectors import compile_selector


class SerializableCheck(Check[Serializable]):
    finds_only_races = True

    def judge(self, case: Case) -> Opinion:
        assertion = self.assertion
        observed = tuple((path, compile_selector(path)) for path in assertion.observe or ())
        oracle = Oracle(
            self.program, SerialRules(self.program.aborts.statuses, tuple(assertion.ignored), observed), case.trace
        )
        rulings = [oracle.rule(record) for record in case.trace.rounds]
        return Opinion(
            rulings,
            list(map(Control, oracle.wanted)),
            {"serial": {"controls": len(case.trace.controls)} | oracle.describe()},
        )

    def least_controls(self) -> int:
        schedules, sampled = schedules_for(racers_in(self.program), frozenset())
        return len(schedules) * (1 if sampled else 2)

    @classmethod
    def describe(cls, held: bool, expected: Any, actual: Any, reason: str | None) -> str:
        if held:
            return super().describe(held, expected, actual, reason)
        return f"the race gave {brief(actual, 240)}, not {brief(expected, 240)}: {reason}"
