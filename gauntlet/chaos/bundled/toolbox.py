"""As much of an MCP server as a few tools need. The SDK would take over a second to import, five times a run."""

import inspect
import json
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

Function = Callable[..., str | dict[str, Any]]
_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_TYPES = {str: {"type": "string"}, int: {"type": "integer"}, list[str]: {"type": "array", "items": {"type": "string"}}}
_local = threading.local()


class ToolError(Exception):
    """Its text goes to the model."""


def cancelled() -> threading.Event:
    """Set when the client gives up on the call that this thread serves."""
    event: threading.Event = _local.cancelled
    return event


class Toolbox:
    def __init__(self, name: str) -> None:
        self._name = name
        self._tools: dict[str, tuple[Function, dict[str, Any]]] = {}
        self._calls: dict[Any, threading.Event] = {}
        self._writing = threading.Lock()

    def tool(self, *, read_only: bool, idempotent: bool = False) -> Callable[[Function], Function]:
        """The function takes the server's folder, and then the tool's arguments."""

        def register(function: Function) -> Function:
            parameters = list(inspect.signature(function).parameters.values())[1:]
            schema = {
                "type": "object",
                "properties": {each.name: _TYPES[each.annotation] for each in parameters},
                "required": [each.name for each in parameters if each.default is each.empty],
                "additionalProperties": False,
            }
            hints = {"readOnlyHint": read_only, "idempotentHint": idempotent}
            definition = {
                "name": function.__name__,
                "description": function.__doc__,
                "inputSchema": schema,
                "annotations": hints,
            }
            self._tools[function.__name__] = function, definition
            return function

        return register

    def run(self, folder: Path) -> None:
        for line in sys.stdin.buffer:
            message = json.loads(line)
            params = message.get("params") or {}
            if message.get("method") == "notifications/cancelled":
                self._calls.get(params.get("requestId"), threading.Event()).set()
            elif message.get("method") == "tools/call":
                self._calls[message["id"]] = threading.Event()
                threading.Thread(target=self._call, args=(message["id"], params, folder), daemon=True).start()
            elif "method" in message and "id" in message:
                self._send(message["id"], self._answer(message["method"], params))

    def _answer(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        version = params.get("protocolVersion") if params.get("protocolVersion") in _VERSIONS else _VERSIONS[-1]
        results = {
            "initialize": {
                "protocolVersion": version,
                "capabilities": {"tools": {}},
                "serverInfo": {"name": self._name, "version": "1"},
            },
            "tools/list": {"tools": [definition for _, definition in self._tools.values()]},
            "ping": {},
        }
        return (
            {"result": results[method]}
            if method in results
            else {"error": {"code": -32601, "message": "Method not found"}}
        )

    def _call(self, request_id: Any, params: dict[str, Any], folder: Path) -> None:
        _local.cancelled = self._calls[request_id]
        try:
            answer = self._invoke(params.get("name", ""), params.get("arguments") or {}, folder)
            result: dict[str, Any] = {"structuredContent": answer} if isinstance(answer, dict) else {}
            text = answer if isinstance(answer, str) else json.dumps(answer)
        except Exception as error:  # whatever went wrong, the client must not be left waiting
            result, text = {"isError": True}, str(error)
        if not self._calls.pop(request_id).is_set():
            self._send(request_id, {"result": {"content": [{"type": "text", "text": text}], "isError": False} | result})

    def _invoke(self, name: str, arguments: dict[str, Any], folder: Path) -> str | dict[str, Any]:
        if name not in self._tools:
            raise ToolError(f"There is no tool {name}.")
        function, definition = self._tools[name]
        fields, required = definition["inputSchema"]["properties"], definition["inputSchema"]["required"]
        kinds = {"string": str, "integer": int, "array": list}
        if not set(required) <= arguments.keys() <= fields.keys() or not all(
            isinstance(value, kinds[fields[key]["type"]]) for key, value in arguments.items()
        ):
            takes = ", ".join(f"{key} ({field['type']})" for key, field in fields.items())
            raise ToolError(f"{name} takes {takes}, and needs {', '.join(required) or 'none of them'}.")
        folder.mkdir(parents=True, exist_ok=True)
        return function(folder, **arguments)

    def _send(self, request_id: Any, reply: dict[str, Any]) -> None:
        with self._writing:
            print(json.dumps({"jsonrpc": "2.0", "id": request_id} | reply), flush=True)


def inside(folder: Path, path: str) -> Path:
    if not (resolved := (folder / path).resolve()).is_relative_to(folder):
        raise ToolError(f"{path} is outside this server's folder.")
    return resolved
