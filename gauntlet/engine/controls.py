"""Runs the serial controls that the judge needs. They count against the limits, and stay in the trace."""

from collections.abc import Awaitable, Callable

from gauntlet.drone.drone import Drone
from gauntlet.judge.judgement import Judgement
from gauntlet.judge.serial.cause import usable_controls
from gauntlet.judge.serial.schedules import as_answered
from gauntlet.plan.freshness import can_repeat
from gauntlet.plan.program import Program, Schedule
from gauntlet.trace.model import Trace

# Each pass asks for all that it can foresee, so few are needed; the bound is for a service that never settles.
_MOST_PASSES = 20


async def judge_with_controls(program: Program, drone: Drone, judge: Callable[[], Awaitable[Judgement]]) -> Judgement:
    judgement = await judge()
    for _ in range(_MOST_PASSES):
        wanted = judgement.wanted_controls or _to_tell_the_cause(program, drone.trace, judgement)
        if not wanted or not drone.can_continue:
            break
        for schedule in wanted:
            control = await drone.run_control(schedule)
            if control.halt and control.halt.cause != "precondition":
                break
        judgement = await judge()
    return judgement


def _to_tell_the_cause(program: Program, trace: Trace, judgement: Judgement) -> list[Schedule]:
    if judgement.verdict != "violated" or not program.races or program.stresses or not can_repeat(program.plan):
        return []
    witness = trace.rounds[judgement.witness]
    schedule = as_answered(program, witness)
    tried = any(control.schedule == schedule for control in trace.controls)
    return [] if tried or not schedule or usable_controls(witness, program, trace) else [schedule]
