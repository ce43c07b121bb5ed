"""Executes plans as attacks. Each is evidence in its run from the moment that it is stored."""

import asyncio
from collections.abc import Sequence
from typing import Any

from gauntlet.drone.budget import Progress
from gauntlet.engine.conclusion import Execution
from gauntlet.engine.result import Result
from gauntlet.runs.ledger import Ledger
from gauntlet.store.project import Aim, Project


async def attack(
    project: Project,
    run_id: str,
    aim: Aim,
    plans: Sequence[Any],
    concurrency: int | None = None,
    progress: Progress | None = None,
    weapon_id: str | None = None,
    single: bool = False,
) -> list[Result]:
    config = project.config()
    programs = await project.compile(plans, config, single=single)
    run = await asyncio.to_thread(Ledger(project).run, run_id)
    weapons = {id(each): run.weapon_for(weapon_id or each.plan.weapon_id).id for each in programs}

    async def keep(execution: Execution) -> None:
        await project.executions.keep(execution, (run.id, weapons[id(execution.program)]))

    engine = await project.aim(aim, config, progress)
    return await engine.execute_all(programs, concurrency, keep)
