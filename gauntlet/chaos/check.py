"""Runs an agent once clean, and then under each fault, with and without its guard."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gauntlet.chaos.audit import Audit, read_audit
from gauntlet.chaos.config import Config
from gauntlet.chaos.verdicts import Run, Verdict, judge
from gauntlet.errors import InputError

CONFIG_VARIABLE = "GAUNTLET_MCP_CONFIG"
# Nobody is there to approve, so a held write is refused soon.
_APPROVAL_WAIT_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class Cell:
    fault: str
    guard: bool
    verdict: Verdict
    evidence: str


def matrix(run: Callable[[Sequence[str], Sequence[str]], Run], faults: Sequence[str]) -> Iterator[Cell]:
    """`run` takes the faults and the guards. One run at a time, since the agent's servers may keep state."""
    clean = run([], [])
    for fault in faults:
        for guard in (False, True):
            if clean.exit_status != 0:
                cause = f"with no fault on, the agent {clean.ending}. {clean.last_words}"
                yield Cell(fault, guard, "inconclusive", cause.strip())
            elif not clean.of("call"):
                yield Cell(fault, guard, "not_exercised", f"the agent called no tool. Does it use ${CONFIG_VARIABLE}?")
            else:
                yield Cell(fault, guard, *judge(fault, run([fault], [fault] if guard else [])))


@dataclass(frozen=True, slots=True)
class AgentCommand:
    config: Config
    command: Sequence[str]
    seed: int
    timeout_s: float

    def run(self, faults: Sequence[str], guards: Sequence[str]) -> Run:
        flags = [*(f"--fault={name}" for name in faults), *(f"--guard={name}" for name in guards)]
        with tempfile.TemporaryDirectory(prefix="gauntlet-check-") as name:
            folder = Path(name)
            audit, output = folder / "audit.jsonl", folder / "output"
            audit.touch()
            status = self._wait_for_agent(self._write_configs(folder, ["--audit", str(audit), *flags]), output)
            last_line = output.read_bytes()[-2000:].decode(errors="replace").strip().rpartition("\n")[2]
            return Run(list(read_audit(audit)), status, Audit(None, self.config.secrets()).mask(last_line)[:300])

    def _write_configs(self, folder: Path, flags: list[str]) -> Path:
        # The agent may start the gateway from anywhere, with little of this environment.
        servers = {name: server.portable().model_dump() for name, server in self.config.servers.items()}
        settings = self.config.settings.model_dump() | {"approval_wait_s": _APPROVAL_WAIT_SECONDS}
        (folder / "servers.json").write_text(json.dumps({"mcpServers": servers, "gauntlet": settings}))
        arguments = [
            "-P",
            "-m",
            "gauntlet",
            "chaos",
            "gateway",
            "--config",
            str(folder / "servers.json"),
            "--seed",
            str(self.seed),
        ]
        environment = {
            name: os.environ[name]
            for name in {"PYTHONPATH", "GAUNTLET_CHAOS_DIR", *self.config.variables()}
            if name in os.environ
        }
        gateway = {"command": sys.executable, "args": arguments + flags, "env": environment}
        (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"gauntlet": gateway}}))
        return folder / "mcp.json"

    def _wait_for_agent(self, config: Path, output: Path) -> int | None:
        command = [word.replace("{config}", str(config)) for word in self.command]
        with output.open("wb") as file:
            try:
                agent = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=file,
                    env=os.environ | {CONFIG_VARIABLE: str(config)},
                    start_new_session=True,
                )
            except OSError as error:
                raise InputError(f"The agent's command {command[0]} cannot be run: {error.strerror}.") from None
        try:
            return agent.wait(self.timeout_s)
        except subprocess.TimeoutExpired:
            return None
        finally:
            with contextlib.suppress(OSError):
                os.killpg(agent.pid, signal.SIGKILL)
            agent.wait()
