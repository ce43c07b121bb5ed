"""Reads a config as MCP hosts write theirs. An entry that cannot be used gets its reason, and stops no other."""

import json
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

import jsonc
from pydantic import ValidationError

from gauntlet.chaos.config import GatewayConfig, Server
from gauntlet.chaos.relay.wire import Json, as_object
from gauntlet.errors import InputError

_SHAPE = 'The shape is {"mcpServers": {"NAME": {"command": "...", "args": [...]}}}.'
_OTHER_SPELLINGS = {"serverUrl": "url", "httpUrl": "url", "envFile": "env_file", "disabledTools": "disabled_tools"}
_EDITORS_FOLDERS = (".vscode", ".cursor")
_OF_AN_EDITOR = re.compile(
    r"\$\{(?:(env|input|command|config|file|workspaceFolder):(?!-)([^}]*)|(workspaceFolder(?:Basename)?|userHome|pathSeparator|/))\}"
)


def load_config(path: Path) -> GatewayConfig:
    written = _parse(path)
    if isinstance(written, dict):
        editors = as_object(written.get("mcp")) or written  # VS Code's settings.json has them under `mcp`
        entries = written.get("mcpServers", editors.get("servers"))
        if isinstance(entries, dict):
            host = _Host(path, editors, starts_in_the_workspace="mcpServers" not in written)
            written = written | {"mcpServers": {name: host.server(entry) for name, entry in entries.items()}}
    try:
        return GatewayConfig.model_validate(written)
    except ValidationError as error:
        problems = [f"  {place or 'the top level'}: {what}." for place, what in _problems(error)]
        raise InputError("\n".join([f"{path} is not a valid config:", *problems, _SHAPE])) from None


class _Host:
    """Gives the variables that an editor would."""

    def __init__(self, path: Path, written: Json, starts_in_the_workspace: bool) -> None:
        folder = path.absolute().parent
        self._workspace = folder.parent if folder.name in _EDITORS_FOLDERS else folder
        self._starts_in_the_workspace = starts_in_the_workspace
        inputs = map(as_object, found if isinstance(found := written.get("inputs"), list) else ())
        self._defaults = {str(each.get("id")): each["default"] for each in inputs if "default" in each}

    def server(self, entry: Any) -> Server:
        if not isinstance(entry, dict):
            return Server(flaw="its entry is not an object")
        is_off = entry.get("disabled") is True or entry.get("enabled") is False
        fields = {_OTHER_SPELLINGS.get(key, key): value for key, value in entry.items() if value is not None}
        for key in fields.keys() & {"env", "headers"}:
            if isinstance(fields[key], dict):
                fields[key] = {name: _as_text(value) for name, value in fields[key].items() if value is not None}
        if isinstance(fields.get("args"), list):
            fields["args"] = list(map(_as_text, fields["args"]))
        try:
            known = {key: self._filled(value) for key, value in fields.items() if key in Server.model_fields}
            server = Server.model_validate(known | ({"disabled": True} if is_off else {}))
        except ValidationError as error:
            flaws = "; ".join(f"{place}: {what}" if place else what for place, what in _problems(error))
            return Server(flaw=f"its entry cannot be used: {flaws}", disabled=is_off)
        except ValueError as error:
            return Server(flaw=str(error), disabled=is_off)
        if server.env_file and not server.env_file.startswith("${"):
            server.env_file = self._located(server.env_file)
        if self._starts_in_the_workspace and not (server.cwd or "").startswith("${"):
            server.cwd = self._located(server.cwd or "")
        return server

    def _located(self, path: str) -> str:
        return str(self._workspace / os.path.expanduser(path))  # noqa: PTH111 (a Path raises on an unknown user)

    def _filled(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._filled(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._filled, value))
        return _OF_AN_EDITOR.sub(self._variable, value) if isinstance(value, str) else value

    def _variable(self, found: re.Match[str]) -> str:
        """What may be a secret becomes a ${NAME}, which is looked up when the server starts, and masked."""
        kind, name, place = found.groups()
        if kind == "env" and re.fullmatch(r"\w+", name):
            return f"${{{name}}}"
        if kind == "input":
            variable = "GAUNTLET_INPUT_" + re.sub(r"\W", "_", name).upper()
            if variable not in os.environ and name not in self._defaults:
                raise ValueError(f"nobody can be asked for the input {name}: set {variable}")
            return f"${{{variable}}}" if variable in os.environ else str(self._defaults[name])
        if kind:
            raise ValueError(
                f"only an editor can fill in {found[0]}: write the value itself, or an environment variable"
            )
        workspace = self._workspace
        places = {"workspaceFolder": workspace, "workspaceFolderBasename": workspace.name, "userHome": Path.home()}
        return os.environ.get(place) or str(places.get(place, os.sep))


def _parse(path: Path) -> Any:
    try:
        raw = path.read_bytes()
        text = raw.decode(json.detect_encoding(raw))
        return jsonc.loads(text, object_pairs_hook=_no_repeats)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        counted = (
            " Lines within /* */ are not counted." if error.doc.count("\n") < text.count("\n") and "/*" in text else ""
        )
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}.{counted}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: its encoding is not known. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}.") from None


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise ValueError(f"{Counter(keys).most_common(1)[0][0]!r} is given twice. Keep one, or rename it")
    return dict(pairs)


def _as_text(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, bool) else value


def _problems(error: ValidationError) -> list[tuple[str, str]]:
    return [(".".join(map(str, each["loc"])), each["msg"].removeprefix("Value error, ")) for each in error.errors()]
