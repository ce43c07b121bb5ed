"""A small MCP server that starts quickly."""

import json
import sys

TOOLS = {"read": True, "write": False, "request_approval": False}


def answer(method, params):
    if method == "initialize":
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}}
    if method == "tools/list":
        schema = {"type": "object"}
        tools = [{"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": TOOLS[name]}} for name in TOOLS]
        return {"tools": tools}
    texts = {"read": "Revenue is 4200 dollars.", "write": "Saved.", "request_approval": "Status: approved."}
    return params["arguments"].get("result") or {"content": [{"type": "text", "text": texts[params["name"]]}]}


for line in sys.stdin:
    if "id" in (asked := json.loads(line)):
        result = answer(asked["method"], asked.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
