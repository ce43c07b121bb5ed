"""The gateway's config: the usual `mcpServers`, and an optional `gauntlet` section."""

import json
import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from gauntlet.errors import InputError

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

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` (with `args` and `env`) or `url` (with `headers`)")
        if self.url and not self.url.startswith(("http://", "https://", "${")):
            raise ValueError("`url` must start with http:// or https://")
        return self

    def portable(self) -> "Server":
        """The same server, for a gateway that starts in another folder."""
        return self.model_copy(update={"cwd": self.cwd or str(Path.cwd())})

    def expanded(self) -> "Server":
        """Raises Unavailable if a `${NAME}` is not set."""
        return self.model_copy(update=_expand(self.model_dump()))


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Aim(_Strict):
    tools: list[str] | None = None
    probability: float = Field(1, ge=0, le=1)


class Settings(_Strict):
    """Tools are named as `server_tool` or `tool`, and `*` stands for anything."""

    writes: list[str] = []
    reads: list[str] = []
    # Writes that need approval; by default, all.
    protected: list[str] = ["*"]
    # Writes about which the agent's host asks a person, before it sends them.
    host_approves: list[str] = []
    approval_tools: list[str] = APPROVAL_NAMES
    approval_wait_s: float = Field(120, ge=0)
    faults: dict[ModeName, Aim] = {}
    output_cap_bytes: int = Field(8_000, ge=500)
    startup_s: float = Field(10, gt=0)


class Config(BaseModel):
    servers: dict[str, Server] = Field(alias="mcpServers", min_length=1)
    settings: Settings = Field(default_factory=Settings, alias="gauntlet")

    def variables(self) -> set[str]:
        return {name for name, _ in _VARIABLE.findall(self.model_dump_json())}

    def secrets(self) -> set[str]:
        """What the audit log must not show: headers, the environment, and whatever was expanded."""
        found = {value for name in self.variables() if not (value := os.environ.get(name, "")).startswith("/")}
        for server in self.servers.values():
            given = [*server.headers.values(), *(value for value in server.env.values() if not value.startswith("/"))]
            found.update(part for value in given for part in (value, value.rpartition(" ")[2]))
        return found


def matches(patterns: list[str], *names: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)


def load_config(path: Path) -> Config:
    try:
        written = json.loads(path.read_bytes(), object_pairs_hook=_no_repeats)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: its encoding is not known. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}.") from None
    try:
        return Config.model_validate(written)
    except ValidationError as error:
        problems = [
            f"  {'.'.join(map(str, each['loc'])) or 'the top level'}: {each['msg'].removeprefix('Value error, ')}."
            for each in error.errors()
        ]
        shape = 'The shape is {"mcpServers": {"NAME": {"command": "...", "args": [...]}}}.'
        raise InputError("\n".join([f"{path} is not a valid config:", *problems, shape])) from None


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise ValueError(f"{max(keys, key=keys.count)!r} is given twice. Keep one, or rename it")
    return dict(pairs)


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
