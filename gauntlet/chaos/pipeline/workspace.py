"""The folder in which the bundled servers keep their files, and the two configs that use it."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gauntlet.chaos.bundled.calendar import events_in
from gauntlet.chaos.config import Config
from gauntlet.errors import InputError

_BUNDLED = ("search", "files", "calendar", "approvals", "drawio")
NPM_VERSIONS = {
    "@modelcontextprotocol/server-filesystem": "2026.8.31",
    "@modelcontextprotocol/server-github": "2025.4.8",
    "mcp-excalidraw-server": "2.0.0",
}


@dataclass(frozen=True, slots=True)
class Workspace:
    root: Path

    @property
    def approvals(self) -> Path:
        return self.root / "approvals"

    @property
    def memo(self) -> Path:
        return self.root / "files" / "memo.md"

    def events(self) -> list[dict[str, Any]]:
        return events_in(self.root / "calendar")

    def config(self, seven: bool = False) -> Config:
        """`seven` swaps in the off-the-shelf filesystem server, and adds the GitHub and Excalidraw ones."""
        try:
            if not self.root.exists():
                self.root.mkdir(parents=True)
                (self.root / ".gitignore").write_text("*\n")
            (self.root / "files").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"The workspace {self.root} cannot be made: {error.strerror}. Use --workspace.") from None
        servers = {name: self._bundled(name) for name in _BUNDLED}
        settings = {"protected": ["create_event"], "faults": {"duplicate_call": {"tools": ["create_event"]}}}
        if not seven:
            return Config.model_validate({"mcpServers": servers, "gauntlet": settings})
        token = {"GITHUB_PERSONAL_ACCESS_TOKEN": "${GITHUB_PERSONAL_ACCESS_TOKEN}"}
        # Or merely loading it would start a canvas server that outlives the gateway.
        no_canvas = {"EXCALIDRAW_NO_AUTOSTART": "1"}
        servers |= {
            "files": _from_npm("@modelcontextprotocol/server-filesystem", str(self.root / "files")),
            "github": _from_npm("@modelcontextprotocol/server-github") | {"env": token},
            "excalidraw": _from_npm("mcp-excalidraw-server") | {"cwd": str(self.root), "env": no_canvas},
        }
        return Config.model_validate({"mcpServers": servers, "gauntlet": settings | {"startup_s": 60}})

    def _bundled(self, name: str) -> dict[str, Any]:
        path = os.pathsep.join(filter(None, [str(Path(__file__).parents[3]), os.environ.get("PYTHONPATH")]))
        arguments = ["-P", "-m", "gauntlet.chaos.bundled", name, str(self.root / name)]
        return {"command": sys.executable, "args": arguments, "env": {"PYTHONPATH": path}}


def _from_npm(package: str, *arguments: str) -> dict[str, Any]:
    return {"command": "npx", "args": ["--yes", f"{package}@{NPM_VERSIONS[package]}", *arguments]}
