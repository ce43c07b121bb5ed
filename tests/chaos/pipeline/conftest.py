import os
import subprocess
import sys

import pytest

from gauntlet.chaos.pipeline.coordinator import Brief
from gauntlet.chaos.pipeline.desk import Desk, always
from gauntlet.chaos.pipeline.workspace import Workspace
from gauntlet.chaos.serve import Options, opened


@pytest.fixture(autouse=True)
def no_keys_or_proxies(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith(("_API_KEY", "_PROXY", "_ACCESS_TOKEN")):
            monkeypatch.delenv(name)


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / ".gauntlet" / "chaos")


@pytest.fixture
def chaos(tmp_path):
    """Runs `gauntlet chaos ...`, by default with nothing on PATH, and so with no Node."""

    def run(*arguments, typed="", cwd=tmp_path, **environment):
        return subprocess.run(
            [sys.executable, "-m", "gauntlet", "chaos", *arguments],
            input=typed,
            capture_output=True,
            text=True,
            cwd=cwd,
            env=os.environ | {"PATH": str(tmp_path), "COLUMNS": "200"} | environment,
            timeout=180,
        )

    return run


@pytest.fixture
def pipeline(workspace):
    """Runs the pipeline in this process, and gives its ending and its audit log."""

    async def run(faults=(), guards=(), person=None, route="namespace", **brief):
        async with opened(Options(workspace.config(), faults, guards, route)) as gateway:
            log = []
            gateway.audit.listeners.append(log.append)
            return await Desk(gateway, workspace).run(Brief(**brief), person or always(True)), log

    return run
