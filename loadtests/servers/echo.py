"""An MCP server with one echo tool, on the standard library alone, so that it outruns whatever is in front of it."""

import json
import sys
from typing import Any


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    match method:
        case "tools/call":
            return {"result": {"content": [{"type": "text", "text": params["arguments"]["text"]}]}}
        case "tools/list":
            return {"result": {"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]}}
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "echo", "version": "1"}}
            return {"result": {"protocolVersion": params["protocolVersion"]} | about}
    return {"error": {"code": -32601, "message": f"Method not found: {method}"}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply = {"jsonrpc": "2.0", "id": request["id"]} | answer(request["method"], request.get("params", {}))
            sys.stdout.write(json.dumps(reply) + "\n")
            sys.stdout.flush()
