"""One run of the reference pipeline for `gauntlet chaos check`, in a fresh workspace, with every question approved."""

import asyncio
import tempfile
from pathlib import Path

from gauntlet.chaos.audit import read_audit
from gauntlet.chaos.check.agent import Setup
from gauntlet.chaos.check.keeping import AUDIT
from gauntlet.chaos.check.runs import AgentRun, Ending, TrialSetup
from gauntlet.chaos.pipeline.coordinator import Brief
from gauntlet.chaos.pipeline.desk import Desk, always
from gauntlet.chaos.pipeline.workspace import Workspace
from gauntlet.chaos.serve import Options, opened


async def reference_run(setup: Setup, trial: TrialSetup) -> AgentRun:
    with tempfile.TemporaryDirectory(prefix="gauntlet-check-") as folder:
        workspace, audit = Workspace(Path(folder)), Path(folder) / AUDIT
        options = Options(
            workspace.config(), trial.faults, trial.guards, setup.route, setup.seed, audit, trial.briefing
        )
        async with opened(options) as gateway:
            try:
                ending = await asyncio.wait_for(Desk(gateway, workspace).run(Brief(), always(True)), setup.timeout_s)
                status = 0 if ending == "booked" else 1
            except TimeoutError:
                status = None
        return AgentRun(list(read_audit(audit)), Ending(status), folder=setup.keeper.keep(trial, Path(folder)))
