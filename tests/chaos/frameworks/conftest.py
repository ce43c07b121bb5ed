import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent
QUIET = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "PYDANTIC_AI_NO_BANNER": "1"}


@pytest.fixture(params=["openai-agents", "pydantic-ai"])
def agent(request, monkeypatch):
    """Gives the command of an agent with that policy and pace."""
    with tempfile.TemporaryDirectory(prefix="gc-", dir="/tmp") as folder:
        monkeypatch.setenv("GAUNTLET_CHAOS_DIR", folder)
        command = [sys.executable, str(HERE / "warm.py"), f"{folder}/agent", request.param]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | QUIET) as warm:
            try:
                assert warm.stdout.readline() == b"ready\n"
                yield lambda policy, pace=0: [*command, policy, str(pace)]
            finally:
                warm.kill()


class Billing:
    def __init__(self, folder):
        self.folder, self.file = folder, folder / "ledger"

    def server(self, schemas="open"):
        return {"command": sys.executable, "args": [str(HERE / "billing.py"), str(self.file), schemas]}

    def config(self, servers, name="servers.json", **settings):
        (self.folder / name).write_text(json.dumps({"mcpServers": servers, "gauntlet": settings}))
        return self.folder / name

    def ledger(self, file=None):
        file = file or self.file
        return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


@pytest.fixture
def billing(tmp_path):
    return Billing(tmp_path)
