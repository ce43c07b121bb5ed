"""Whether a violation needs concurrency: a plain bug is not reported as a race."""

from typing import Literal

from gauntlet.judge.checks import any_succeeded, judge_check
from gauntlet.judge.evidence import Evidence
from gauntlet.judge.races import racing
from gauntlet.plan.program import Check, Program
from gauntlet.trace.model import Round, Trace

Cause = Literal["race", "plain_bug", "unknown"]


def cause_of(check: Check, witness: Round, program: Program, trace: Trace) -> Cause:
    if check.serial:
        return "race"
    verdicts = [
        judge_check(check, Evidence(program, trace.setup, control, {})).verdict
        for control in usable_controls(witness, program, trace)
    ]
    return "plain_bug" if "violated" in verdicts else "race" if "held" in verdicts else "unknown"


def usable_controls(witness: Round, program: Program, trace: Trace) -> list[Round]:
    """Those that left nothing out, and did not find used up what the witness round could still have."""

    def succeeded(record: Round) -> bool:
        return any(any_succeeded(racing(race, record)) for race in program.races)

    whole = sum(lane.copies * (len(lane.calls) - lane.barrier_at) for race in program.races for lane in race.lanes)
    return [
        control
        for control in trace.controls
        if len(control.schedule) == whole + len(witness.schedule) and (succeeded(control) or not succeeded(witness))
    ]
