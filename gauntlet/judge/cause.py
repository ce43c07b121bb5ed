"""Whether a violation needs concurrency: a plain bug is not reported as a race."""

from dataclasses import replace
from typing import Any, Literal

from gauntlet.judge.checks.base import Check
from gauntlet.judge.evidence import Case
from gauntlet.judge.races import as_answered, racing
from gauntlet.plan.experiments import Control
from gauntlet.plan.freshness import can_repeat
from gauntlet.trace.model import Round
from gauntlet.trace.served import is_served

Cause = Literal["race", "plain_bug", "unknown"]


def cause_of(check: Check[Any], witness: Round, case: Case) -> Cause:
    if check.finds_only_races:
        return "race"
    verdicts = [
        check.judge(Case(case.program, replace(case.trace, rounds=[control]), case.redacted)).rulings[0].verdict
        for control in _usable_controls(witness, case)
    ]
    return "plain_bug" if "violated" in verdicts else "race" if "held" in verdicts else "unknown"


def control_for_the_cause(witness: Round, case: Case) -> list[Control]:
    """The violated round's requests, one at a time, unless the trace has such a control or none can be run."""
    program = case.program
    if not program.races or program.stresses or not can_repeat(program.plan):
        return []
    schedule = as_answered(program, witness)
    tried = any(control.schedule == schedule for control in case.trace.controls)
    return [] if tried or not schedule or _usable_controls(witness, case) else [Control(schedule)]


def _usable_controls(witness: Round, case: Case) -> list[Round]:
    """Those that left nothing out, and did not find used up what the witness round could still have."""
    races = case.program.races

    def served(record: Round) -> bool:
        return any(is_served(each, case.aborts) for race in races for each in racing(race, record))

    whole = case.program.racing_requests
    return [
        control
        for control in case.trace.controls
        if len(control.schedule) == whole + len(witness.schedule) and (served(control) or not served(witness))
    ]
