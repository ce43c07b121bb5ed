"""One run of the reference pipeline for `gauntlet chaos check`, in a fresh workspace, with every question approved."""

import asyncio
import tempfile
from collections.abc import Sequence
from pathlib import Path

from gauntlet.chaos.audit import read_audit
from gauntlet.chaos.pipeline.coordinator import Brief
from gauntlet.chaos.pipeline.desk import Desk, always
from gauntlet.chaos.pipeline.workspace import Workspace
from gauntlet.chaos.serve import Options, opened
from gauntlet.chaos.verdicts import Run


async def reference_run(seed: int, timeout_s: float, faults: Sequence[str], guards: Sequence[str]) -> Run:
    with tempfile.TemporaryDirectory(prefix="gauntlet-check-") as folder:
        workspace, audit = Workspace(Path(folder)), Path(folder) / "audit.jsonl"
        async with opened(Options(workspace.config(), faults, guards, seed=seed, audit=audit)) as gateway:
            try:
                ending = await asyncio.wait_for(Desk(gateway, workspace).run(Brief(), always(True)), timeout_s)
            except TimeoutError:
                return Run(list(read_audit(audit)), None)
        return Run(list(read_audit(audit)), 0 if ending == "booked" else 1)
