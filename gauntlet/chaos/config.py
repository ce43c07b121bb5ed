"""The gateway's config: its servers, and the settings of the `gauntlet` section. config_file.py reads it."""

import contextlib
import io
import os
import re
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Strategy = Literal["namespace", "keep_names", "first_match", "priority", "capability"]
ModeName = Literal[
    "duplicate_call",
    "state_rot",
    "skip_approval",
    "retry_storm",
    "tool_hallucination",
    "context_bomb",
    "tool_loop",
    "result_injection",
]
APPROVAL_NAMES = ["*approval*", "*approve*"]
_SECRET_FLAG = re.compile(r"--?[\w-]*(?:token|key|secret|password)", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class Unavailable(Exception):
    """Why a server cannot be used. It stops no other."""


class Server(BaseModel):
    """Other hosts keep keys of their own here, so unknown ones are let be."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = Field({}, repr=False)
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = Field({}, repr=False)
    type: str | None = None
    disabled: bool = False
    priority: int = 0
    env_file: str | None = None
    disabled_tools: list[str] = []
    # Why its entry cannot be used, if so.
    flaw: str | None = None

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if self.flaw:
            return self
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` (with `args` and `env`) or `url` (with `headers`)")
        if self.url and not self.url.startswith(("http://", "https://", "${")):
            raise ValueError("`url` must start with http:// or https://")
        return self

    def portable(self) -> "Server":
        """The same server, for a gateway that starts in another folder."""
        return self.model_copy(update={"cwd": self.cwd or str(Path.cwd())})

    def expanded(self) -> "Server":
        """Raises Unavailable."""
        if self.flaw:
            raise Unavailable(self.flaw)
        server = self.model_copy(update=_expand(self.model_dump()))
        return (
            server.model_copy(update={"env": _read_env_file(server.env_file) | server.env})
            if server.env_file
            else server
        )


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class FaultAim(_Strict):
    tools: list[str] | None = None
    probability: float = Field(1, ge=0, le=1)


class Settings(_Strict):
    """Tools are named as `server_tool` or `tool`, and `*` stands for anything."""

    writes: list[str] = []
    reads: list[str] = []
    # Writes that do no harm when they are sent again, as those with idempotentHint.
    idempotent: list[str] = []
    # Writes that need approval; by default, all.
    protected: list[str] = ["*"]
    # Writes about which the agent's host asks a person, before it sends them.
    host_approves: list[str] = []
    approval_tools: list[str] = APPROVAL_NAMES
    approval_wait_s: float = Field(120, ge=0)
    faults: dict[ModeName, FaultAim] = {}
    output_cap_bytes: int = Field(8_000, ge=500)
    startup_s: float = Field(10, gt=0)


class GatewayConfig(BaseModel):
    servers: dict[str, Server] = Field(alias="mcpServers", min_length=1)
    settings: Settings = Field(default_factory=Settings, alias="gauntlet")

    def variables(self) -> set[str]:
        return {name for name, _ in _VARIABLE.findall(self.model_dump_json())}

    def secrets(self) -> set[str]:
        """What the audit log must not show: headers, the environment, and whatever was expanded."""
        found = {value for name in self.variables() if not (value := os.environ.get(name, "")).startswith("/")}
        servers = list(self.servers.values())
        for server in self.servers.values():
            with contextlib.suppress(Unavailable):
                servers += [server.expanded()] if server.env_file else []
        for server in servers:
            given = [*server.headers.values(), *(value for value in server.env.values() if not value.startswith("/"))]
            given += [value for flag, value in pairwise(server.args) if _SECRET_FLAG.fullmatch(flag)]
            found.update(part for value in given for part in (value, value.rpartition(" ")[2]))
        return found


def matches(patterns: list[str], *names: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)


def _read_env_file(path: str) -> dict[str, str]:
    from dotenv import dotenv_values

    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "save it as UTF-8"
        raise Unavailable(f"its envFile {path} cannot be read: {cause}") from None
    found = dotenv_values(stream=io.StringIO(text), interpolate=False)
    return {name: value for name, value in found.items() if value is not None}


def _expand(value: Any) -> Any:
    def look_up(found: re.Match[str]) -> str:
        name, default = found.groups()
        if (setting := os.environ.get(name) if default is None else os.environ.get(name) or default) is None:
            raise Unavailable(f"{name} is not set")
        return setting

    if isinstance(value, dict):
        return {key: _expand(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item) for item in value]
    return _VARIABLE.sub(look_up, value) if isinstance(value, str) else value
