"""The folder in which the bundled servers keep their files, and the two configs that use it."""

import fcntl
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gauntlet.chaos.bundled.calendar import EVENTS, events_in
from gauntlet.chaos.config import GatewayConfig
from gauntlet.errors import InputError

_BUNDLED = ("search", "files", "calendar", "approvals", "drawio")
# A single agent keeps seven results in its prompt, and they must fit the stand-in's window beside the tools.
_OUTPUT_CAP_BYTES = 4000
NPM_VERSIONS = {
    "@modelcontextprotocol/server-filesystem": "2026.8.31",
    "@modelcontextprotocol/server-github": "2025.4.8",
    "mcp-excalidraw-server": "2.0.0",
}


@dataclass(frozen=True, slots=True)
class Workspace:
    root: Path
    # The descriptors of the folders that this command has locked. There are several if one was removed meanwhile.
    _locks: list[int] = field(default_factory=list, compare=False)

    @property
    def approvals(self) -> Path:
        return self.root / "approvals"

    @property
    def memo(self) -> Path:
        return self.root / "files" / "memo.md"

    def events(self) -> list[dict[str, Any]]:
        return events_in(self.root / "calendar")

    def claim(self) -> None:
        """Two commands in one workspace would answer each other's questions, and overwrite each other's memos."""
        self._make()
        if self._locks and os.path.samestat(os.fstat(self._locks[-1]), self.root.stat()):
            return
        self._locks.append(os.open(self.root, os.O_RDONLY))
        try:
            fcntl.flock(self._locks[-1], fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.release()
            raise InputError(f"Another command uses {self.root}. Stop it, or give this one a --workspace.") from None

    def release(self) -> None:
        while self._locks:
            os.close(self._locks.pop())

    def reset(self) -> None:
        """Removes what runs made. Documents that a user has added stay."""
        self.claim()
        for file in (self.memo, self.memo.with_name("notes.md"), self.root / "calendar" / EVENTS):
            file.unlink(missing_ok=True)

    def config(self, seven: bool = False) -> GatewayConfig:
        """`seven` swaps in the off-the-shelf filesystem server, and adds the GitHub and Excalidraw ones."""
        self._make()
        servers = {name: self._bundled(name) for name in _BUNDLED}
        settings = {"protected": ["create_event"], "faults": {"duplicate_call": {"tools": ["create_event"]}}}
        limits = {"output_cap_bytes": _OUTPUT_CAP_BYTES}
        if not seven:
            return GatewayConfig.model_validate({"mcpServers": servers, "gauntlet": settings | limits})
        token = {"GITHUB_PERSONAL_ACCESS_TOKEN": "${GITHUB_PERSONAL_ACCESS_TOKEN}"}
        # Or merely loading it would start a canvas server that outlives the gateway.
        no_canvas = {"EXCALIDRAW_NO_AUTOSTART": "1"}
        servers |= {
            "files": _from_npm("@modelcontextprotocol/server-filesystem", str(self.root / "files")),
            "github": _from_npm("@modelcontextprotocol/server-github") | {"env": token},
            "excalidraw": _from_npm("mcp-excalidraw-server") | {"cwd": str(self.root), "env": no_canvas},
        }
        return GatewayConfig.model_validate({"mcpServers": servers, "gauntlet": settings | limits | {"startup_s": 60}})

    def _make(self) -> None:
        try:
            if not self.root.exists():
                self.root.mkdir(parents=True)
                (self.root / ".gitignore").write_text("*\n")
            (self.root / "files").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"The workspace {self.root} cannot be made: {error.strerror}. Use --workspace.") from None

    def _bundled(self, name: str) -> dict[str, Any]:
        path = os.pathsep.join(filter(None, [str(Path(__file__).parents[3]), os.environ.get("PYTHONPATH")]))
        arguments = ["-P", "-m", "gauntlet.chaos.bundled", name, str(self.root / name)]
        return {"command": sys.executable, "args": arguments, "env": {"PYTHONPATH": path}}


def _from_npm(package: str, *arguments: str) -> dict[str, Any]:
    return {"command": "npx", "args": ["--yes", f"{package}@{NPM_VERSIONS[package]}", *arguments]}
