"""Shrinks a recorded finding. Only the first execution and the last are stored."""

import asyncio
import time
from dataclasses import replace
from typing import Any

from gauntlet.drone.budget import Progress
from gauntlet.engine.conclusion import Execution
from gauntlet.engine.replay import outcome_of
from gauntlet.errors import InputError
from gauntlet.plan.program import Program
from gauntlet.runs.own_assertions import MIXED_UP
from gauntlet.runs.replaying import Replayed, plan_all
from gauntlet.store.project import Aim, Project


async def shrink_finding(
    project: Project, finding: Replayed, aim: Aim, progress: Progress, seconds: float
) -> dict[str, Any]:
    from gauntlet.engine.shrink import shrink  # it imports aiohttp

    if finding.in_doubt:
        raise InputError(f"The finding {MIXED_UP}")
    config, until = project.config(), time.monotonic() + seconds
    engine = await project.aim(aim, config, progress)
    planned = await asyncio.to_thread(plan_all, project, [finding], config, None, bool(engine.invitation))
    if not planned:
        raise InputError(finding.summary)
    _, program, original = planned[0]
    executions: list[Execution] = []

    async def keep(execution: Execution) -> None:
        executions.append(execution)
        await project.keep(execution)

    async with engine.with_the_database([program]) as engine:
        await engine.execute_all([replace(program, stops_early=True)], None, keep)
        if executions[0].result.verdict != "violated" and executions[0].result.rounds.run < program.rounds:
            await engine.execute_all([program], None, keep)
        first = executions[-1]
        replay, doubt = outcome_of(first, original)
        if replay != "reproduced":
            raise InputError(
                f"The finding is {replay} at this URL, so there is nothing to shrink. Run the code that has the bug. "
                f"{doubt or first.result.summary} (execution {first.result.execution_id})"
            )
        shrunk = await shrink(engine, first, original, until)
    if shrunk.execution is not first:
        await project.keep(shrunk.execution)
    result = shrunk.execution.result
    return {
        "plan": shrunk.plan,
        "verdict": result.verdict,
        "summary": result.summary,
        "execution_id": result.execution_id,
        "before": _size(program),
        "after": _size(shrunk.execution.program),
        "attempts": shrunk.attempts,
        "minimal": shrunk.minimal,
    }


def _size(program: Program) -> dict[str, int]:
    racers = sum(race.width for race in program.races)
    return {
        "steps": len(program.setup + program.steps),
        "racers": racers,
        "requests_a_round": program.requests_per_round,
    }
