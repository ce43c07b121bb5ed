"""Runs a program's rounds, with the controls and the second looks that its checks ask for on the way."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from gauntlet.drone.drone import Drone
from gauntlet.judge.checks.base import Watch
from gauntlet.judge.judgement import breaks_an_assertion, guide
from gauntlet.judge.races import racing
from gauntlet.plan.experiments import LOOK_PAUSES, Control
from gauntlet.plan.program import Program
from gauntlet.trace.model import Round
from gauntlet.trace.served import is_served

# Calls a function of the judge with these arguments, where it delays no request. First come the runs that it reads.
Think = Callable[..., Awaitable[Any]]
# Each pass asks for all the controls that it can foresee, so few are needed. This is for a service that never settles.
MOST_PASSES = 20
_SECONDS_OF_REST = 1


async def run_rounds(program: Program, drone: Drone, think: Think, on_round: Callable[[], None]) -> None:
    is_guided = any(claim.assertion.uses_controls for claim in program.claims)
    watches: list[Watch] = []

    async def differs(record: Round, previous: Round | None) -> bool:
        return bool(await think([record], _any_wants_a_look, watches, record, previous))

    async def wants_a_look(record: Round) -> bool:
        return await differs(record, drone.latest)

    async def is_violated(record: Round) -> bool:
        return bool(await think([record], breaks_an_assertion, program, drone.trace, record))

    needs_guidance = is_guided
    while drone.can_continue and len(drone.trace.rounds) < program.rounds and not drone.polls_in_vain:
        if needs_guidance:
            watches = await _follow_guidance(program, drone, think)
            if not drone.can_continue or (program.tentative and _is_used_up(program, drone)):
                return
        previous = drone.latest
        if (record := await drone.run_round(wants_a_look if watches else None, is_violated)) is None:
            return
        on_round()
        if program.tentative and _is_used_up(program, drone):
            return
        looked_in_vain = any(each.look == len(LOOK_PAUSES) for each in record.exchanges)
        needs_guidance = is_guided and (looked_in_vain or len(drone.trace.rounds) == 1)
        if looked_in_vain and program.last_look_s and not await differs(record, previous):
            return
        await asyncio.sleep(0)  # a round that sends nothing never yields


async def run_controls(drone: Drone, controls: Sequence[Control]) -> None:
    """They count against the limits, and stay in the trace."""
    throttled: set[tuple[int, int]] = set()
    for control in controls:
        if (record := await drone.run_control(control)) is None or not drone.can_continue:
            return
        # If the same requests are throttled after a rest, another will not help.
        before = throttled
        throttled = {(each.step_index, each.lane) for each in record.exchanges if each.result == "429"}
        if throttled and throttled != before:
            await asyncio.sleep(_SECONDS_OF_REST)
        if record.halt and record.halt.cause in ("no_response", "cut_short"):
            return


async def _follow_guidance(program: Program, drone: Drone, think: Think) -> list[Watch]:
    trace = drone.trace
    for _ in range(MOST_PASSES):
        guidance = await think([*trace.controls, *trace.rounds[-1:]], guide, program, trace)
        controls = next((each.controls for each in guidance if each.controls), None)
        if not controls or not drone.can_continue:
            break
        await run_controls(drone, controls)
    return [each.watch for each in guidance if each.watch]


def _any_wants_a_look(watches: list[Watch], record: Round, previous: Round | None) -> bool:
    return any(watch(record, previous) for watch in watches)


def _is_used_up(program: Program, drone: Drone) -> bool:
    """Whether the last run sent racers, and none of them was served."""
    sent = [each for race in program.races for each in racing(race, drone.latest)] if drone.latest else []
    return bool(sent) and not any(map(is_served, sent))
