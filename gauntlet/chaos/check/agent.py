"""Runs the user's agent once, between their commands that reset and verify."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gauntlet.chaos.audit import AuditLog, read_audit
from gauntlet.chaos.briefing import wait_for_gateways
from gauntlet.chaos.check.keeping import AUDIT, OUTPUT, Keeper
from gauntlet.chaos.check.runs import AgentRun, Ending, TrialSetup
from gauntlet.chaos.config import GatewayConfig, Strategy
from gauntlet.errors import InputError

CONFIG_VARIABLE, OUTPUT_VARIABLE = "GAUNTLET_MCP_CONFIG", "GAUNTLET_AGENT_OUTPUT"
# Nobody is there to approve, so a held write is refused soon.
_APPROVAL_WAIT_SECONDS = 0.5
# For a gateway whose agent has ended: its last replies, and its servers' time to save.
_GOODBYE_SECONDS = 6
_LEAST_SECONDS_FOR_A_COMMAND = 120


@dataclass(frozen=True, slots=True)
class Setup:
    """What all runs of a check share."""

    keeper: Keeper
    route: Strategy = "namespace"
    seed: int = 0
    timeout_s: float = 120
    reset: str | None = None
    verify: str | None = None


@dataclass(frozen=True, slots=True)
class AgentCommand:
    config: GatewayConfig
    command: Sequence[str]
    setup: Setup

    def run(self, trial: TrialSetup) -> AgentRun:
        """Raises InputError if the state cannot be reset, since every later run would be judged wrongly."""
        setup = self.setup
        with tempfile.TemporaryDirectory(prefix="gauntlet-check-") as name:
            folder = Path(name)
            (folder / AUDIT).touch()
            try:
                if setup.reset and (reset := self._in_the_shell(setup.reset, folder / "reset.txt")).failed:
                    raise InputError(f"--reset {reset}")
                agent = self._run_agent(trial, folder)
                verification = self._in_the_shell(setup.verify, folder / "verify.txt") if setup.verify else None
            finally:
                kept = setup.keeper.keep(trial, folder, self._mask)
            return AgentRun(list(read_audit(folder / AUDIT)), agent, verification, kept)

    def _run_agent(self, trial: TrialSetup, folder: Path) -> Ending:
        config, briefing = self._write_configs(trial, folder), folder / "briefing.json"
        command = [word.replace("{config}", str(config)) for word in self.command]
        # A rate limit's waits are not the agent's slowness.
        waits = 2 * (trial.briefing.wait_s or 0) * ("retry_storm" in trial.faults)
        agent = _start(command, folder / OUTPUT, {CONFIG_VARIABLE: str(config)})
        try:
            ending = self._ending(agent, self.setup.timeout_s + waits, folder / OUTPUT)
            if ending.status is not None:
                wait_for_gateways(briefing, _GOODBYE_SECONDS)
        finally:
            _end_all(agent)
        wait_for_gateways(briefing, _GOODBYE_SECONDS)
        return ending

    def _in_the_shell(self, command: str, output: Path) -> Ending:
        """What it leaves running, such as a database that it started, stays."""
        process = _start(["/bin/sh", "-c", command], output, {OUTPUT_VARIABLE: str(output.with_name(OUTPUT))})
        try:
            return self._ending(process, max(self.setup.timeout_s, _LEAST_SECONDS_FOR_A_COMMAND), output)
        finally:
            if process.returncode is None:
                _end_all(process)

    def _ending(self, process: "subprocess.Popen[bytes]", seconds: float, output: Path) -> Ending:
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            return Ending(None)
        last_line = output.read_bytes()[-2000:].decode(errors="replace").strip().rpartition("\n")[2]
        return Ending(status, self._mask(last_line)[:300] if status else "")

    def _mask(self, text: str) -> str:
        return str(AuditLog(None, self.config.secrets(), whole=True).mask(text))

    def _write_configs(self, trial: TrialSetup, folder: Path) -> Path:
        # The agent may start the gateway from anywhere, with little of this environment.
        servers = {name: server.portable().model_dump() for name, server in self.config.servers.items()}
        settings = self.config.settings.model_dump() | {"approval_wait_s": _APPROVAL_WAIT_SECONDS}
        (folder / "servers.json").write_text(json.dumps({"mcpServers": servers, "gauntlet": settings}))
        briefing = trial.briefing.model_copy(update={"memory": folder / "memory.sqlite3"})
        (folder / "briefing.json").write_text(briefing.model_dump_json())
        files = {"config": "servers.json", "briefing": "briefing.json", "audit": AUDIT}
        arguments = [
            *("-P", "-m", "gauntlet", "chaos", "gateway"),
            *(word for flag, name in files.items() for word in (f"--{flag}", str(folder / name))),
            *("--seed", str(self.setup.seed), "--route", self.setup.route),
            *(f"--fault={name}" for name in trial.faults),
            *(f"--guard={name}" for name in trial.guards),
        ]
        environment = {
            name: os.environ[name]
            for name in {"PYTHONPATH", "GAUNTLET_CHAOS_DIR", *self.config.variables()}
            if name in os.environ
        }
        gateway = {"command": sys.executable, "args": arguments, "env": environment}
        (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"gauntlet": gateway}}))
        return folder / "mcp.json"


def _start(command: list[str], output: Path, variables: dict[str, str]) -> "subprocess.Popen[bytes]":
    with output.open("wb") as file:
        try:
            return subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                env=os.environ | variables,
                start_new_session=True,
            )
        except OSError as error:
            raise InputError(f"The agent's command {command[0]} cannot be run: {error.strerror}.") from None


def _end_all(process: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
