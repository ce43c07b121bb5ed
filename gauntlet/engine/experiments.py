"""Runs a program's rounds, with the controls and the second looks that its checks ask for on the way."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from gauntlet.drone.drone import Drone
from gauntlet.engine.forcing import Forcing
from gauntlet.judge.checks.base import Guidance, Watch
from gauntlet.judge.judgement import breaks_an_assertion, guide, verdict_so_far
from gauntlet.judge.races import racing
from gauntlet.plan.experiments import LOOK_PAUSES, Control
from gauntlet.plan.freshness import can_repeat, starts_fresh
from gauntlet.plan.program import Program
from gauntlet.trace.model import Round
from gauntlet.trace.rows import Forced
from gauntlet.trace.served import is_served

# Calls a function of the judge with these arguments, where it delays no request. First come the runs that it reads.
Think = Callable[..., Awaitable[Any]]
# Each pass asks for all the controls that it can foresee, so few are needed. This is for a service that never settles.
MOST_PASSES = 20
_SECONDS_OF_REST, _ROUNDS_TO_TEST_NOTHING = 1, 2


async def run_rounds(program: Program, drone: Drone, think: Think, on_round: Callable[[], None]) -> None:
    """Forced orders come first, unless the state may be used up: their controls would leave the bursts nothing."""
    rounds, visit = _Rounds(program, drone, think), drone.trace.visit
    visit = visit if drone.last_write != 0 else None
    is_fresh = visit is not None and (visit.is_rewound or starts_fresh(program.plan))
    if visit and is_fresh and await rounds.get_ready():
        await Forcing(program, drone, visit).run(rounds.play)
    while drone.has_bursts_left and await rounds.play():
        on_round()
    if visit and not is_fresh and drone.can_continue:
        if can_repeat(program.plan):
            await Forcing(program, drone, visit).run(rounds.play)
        else:
            visit.notes.append("The plan does not make fresh state. Create it in `steps`.")


class _Rounds:
    def __init__(self, program: Program, drone: Drone, think: Think) -> None:
        self._program, self._drone, self._think = program, drone, think
        self._needs_guidance = self._is_guided = any(claim.assertion.uses_controls for claim in program.claims)
        self._watches: list[Watch] = []
        self._is_over = self._has_held = False

    async def get_ready(self) -> bool:
        """Runs the controls that must come before the next round, and tells whether there may be one."""
        program, drone = self._program, self._drone
        if self._is_over or not drone.can_continue or drone.polls_in_vain:
            return False
        if self._needs_guidance:
            guidance, self._needs_guidance = await _follow_guidance(program, drone, self._think), False
            self._watches = [each.watch for each in guidance if each.watch]
            self._is_over = (
                any(each.is_over for each in guidance)
                or not drone.can_continue
                or (program.tentative and _is_used_up(program, drone))
            )
        return not self._is_over

    async def play(self, forced: Forced | None = None) -> Round | None:
        program, drone = self._program, self._drone
        if not await self.get_ready():
            return None
        previous = drone.latest
        record = await drone.run_round(self._wants_a_look if self._watches else None, self._is_violated, forced)
        if record is None or (program.tentative and _is_used_up(program, drone)):
            self._is_over = True
            return record
        looked_in_vain = any(each.look == len(LOOK_PAUSES) for each in record.exchanges)
        self._needs_guidance = self._is_guided and (
            looked_in_vain or drone.trace.is_brief or len(drone.trace.rounds) == 1
        )
        self._is_over = bool(looked_in_vain and program.last_look_s and not await self._differs(record, previous))
        self._is_over = self._is_over or (program.stops_early and await self._is_decided(record))
        await asyncio.sleep(0)  # a round that sends nothing never yields
        return record

    async def _is_decided(self, record: Round) -> bool:
        trace = self._drone.trace
        if record.forced and not record.forced.was_held:
            return False
        verdict = await self._think([*trace.controls, record], verdict_so_far, self._program, trace)
        self._has_held |= verdict == "held"
        return verdict == "violated" or (not self._has_held and len(trace.rounds) >= _ROUNDS_TO_TEST_NOTHING)

    async def _differs(self, record: Round, previous: Round | None) -> bool:
        return bool(await self._think([record], _any_wants_a_look, self._watches, record, previous))

    async def _wants_a_look(self, record: Round) -> bool:
        return await self._differs(record, self._drone.latest)

    async def _is_violated(self, record: Round) -> bool:
        return bool(await self._think([record], breaks_an_assertion, self._program, self._drone.trace, record))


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


async def _follow_guidance(program: Program, drone: Drone, think: Think) -> list[Guidance]:
    trace = drone.trace
    for _ in range(MOST_PASSES):
        guidance = await think([*trace.controls, *trace.rounds[-1:]], guide, program, trace)
        controls = next((each.controls for each in guidance if each.controls), None)
        if not controls or not drone.can_continue:
            break
        await run_controls(drone, controls)
    return list(guidance)


def _any_wants_a_look(watches: list[Watch], record: Round, previous: Round | None) -> bool:
    return any(watch(record, previous) for watch in watches)


def _is_used_up(program: Program, drone: Drone) -> bool:
    """Whether the last run sent racers, and none of them was served."""
    sent = [each for race in program.races for each in racing(race, drone.latest)] if drone.latest else []
    return bool(sent) and not any(map(is_served, sent))
