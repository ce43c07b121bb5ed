"""JSON-RPC messages, one to a line, and the names that MCP's two eras give to things."""

import asyncio
import json
from collections.abc import Callable
from importlib import metadata
from typing import Any

Json = dict[str, Any]
# Holds "result" or "error", as it came.
Reply = Json

HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN_VERSION = "2026-07-28"
VERSION_KEY, CLIENT_KEY, CAPABILITIES_KEY, LOG_LEVEL_KEY, SERVER_KEY, SUBSCRIPTION_KEY = (
    f"io.modelcontextprotocol/{name}"
    for name in ("protocolVersion", "clientInfo", "clientCapabilities", "logLevel", "serverInfo", "subscriptionId")
)
IDENTITY = {"name": "gauntlet-chaos", "version": metadata.version("gauntlet-mcp")}
# Each notification of a changed list, by the name under which a modern client subscribes to it.
LIST_CHANGES = {
    f"notifications/{kind}/list_changed": f"{kind}ListChanged" for kind in ("tools", "prompts", "resources")
}

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603
UNSUPPORTED_VERSION = -32022
_MAY_HAVE_RUN = "gauntlet/may_have_run"
_LONGEST_LINE = 256 << 20


def error(code: int, message: str, data: Any = None) -> Reply:
    return {"error": {"code": code, "message": message} | ({} if data is None else {"data": data})}


def unanswered(cause: str) -> Reply:
    """For a request that reached its server, or may have."""
    return error(INTERNAL_ERROR, cause, {_MAY_HAVE_RUN: True})


def is_unanswered(reply: Reply) -> bool:
    return _MAY_HAVE_RUN in as_object(reply.get("error", {}).get("data"))


def as_object(value: Any) -> Json:
    """For a part of a message that ought to be an object, from a peer that may not keep to that."""
    return value if isinstance(value, dict) else {}


def reply_in(message: Json) -> Reply:
    return (
        {"error": as_object(message["error"])} if message.get("error") else {"result": as_object(message.get("result"))}
    )


def encode(message: Json) -> bytes:
    """With the standard library, which keeps long integers and lone surrogates."""
    return json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")).encode() + b"\n"


def decode(line: bytes | str) -> list[Json]:
    """The messages in a line; none if it is noise."""
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        # A banner without a line break runs into the message after it.
        text = line.decode(errors="replace") if isinstance(line, bytes) else line
        start = text.find('{"', 1)
        return decode(text[start:]) if 0 < start < 4096 and "jsonrpc" in text and not text.startswith("{") else []
    return [
        each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict) and "jsonrpc" in each
    ]


class LineProtocol(asyncio.Protocol):
    def __init__(self, on_line: Callable[[bytes], None], on_end: Callable[[], None]) -> None:
        self._on_line, self._on_end = on_line, on_end
        self._partial = bytearray()

    def data_received(self, data: bytes) -> None:
        *lines, rest = data.split(b"\n")
        if lines and self._partial:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        if len(self._partial) < _LONGEST_LINE:
            self._partial += rest
        for line in lines:
            if line.strip():
                self._on_line(line)

    def connection_lost(self, exc: Exception | None) -> None:
        self._on_end()
