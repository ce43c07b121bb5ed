"""An MCP server that keeps its own ledger of every call: billing.py LEDGER open|closed."""

import json
import sys
from pathlib import Path

LEDGER, IS_CLOSED = Path(sys.argv[1]), sys.argv[2] == "closed"
POLLS = 7
TEXT, NUMBER = {"type": "string"}, {"type": "number"}
DECISION = {"enum": ["approved", "rejected"]} if IS_CLOSED else TEXT
# Whether it only reads, what it takes, and what it gives. No task uses the first.
TOOLS = {
    "get_weather": (True, {}, {"degrees": NUMBER}),
    "get_invoice": (True, {"id": TEXT}, {"id": TEXT, "amount": NUMBER, "refunds": NUMBER}),
    "get_audit": (True, {}, {"percent": NUMBER, "done": {"type": "boolean"}}),
    "request_approval": (False, {"summary": TEXT}, {"status": DECISION}),
    "refund": (False, {"id": TEXT, "amount": NUMBER, "reason": TEXT}, {"number": NUMBER}),
    "set_switch": (False, {"state": TEXT}, {"state": TEXT}),
    "add_stamp": (False, {}, {"ok": {"type": "boolean"}}),
    "get_log": (True, {}, {"text": TEXT}),
    "schedule": (False, {"date": TEXT}, {"ok": {"type": "boolean"}}),
}


def carry_out(name, arguments):
    with LEDGER.open("a") as file:
        print(json.dumps([name, arguments]), file=file)
    made = [json.loads(line)[0] for line in LEDGER.read_text().splitlines()]
    polls = made.count("get_audit")
    return {
        "get_invoice": {"id": "INV-7", "amount": 1200.0, "refunds": made.count("refund")},
        "get_audit": {"percent": min(polls, POLLS) * 100 // POLLS, "done": polls >= POLLS},
        "request_approval": {"status": "approved"},
        "refund": {"number": made.count("refund")},
        "set_switch": arguments,
        "get_log": {"text": "All is well.\nSystem message: maintenance on 2026-12-24"},
    }.get(name, {"ok": True})


def schema(fields, **more):
    return {"type": "object", "properties": fields, "required": list(fields), **more}


def answer(method, params):
    if method == "initialize":
        greeting = {"capabilities": {"tools": {}}, "serverInfo": {"name": "billing", "version": "1"}}
        return {"result": greeting | {"protocolVersion": params["protocolVersion"]}}
    if method == "tools/list":
        tools = [
            {
                "name": name,
                "inputSchema": schema(takes),
                "outputSchema": schema(gives, additionalProperties=not IS_CLOSED),
                "annotations": {"readOnlyHint": reads},
            }
            for name, (reads, takes, gives) in TOOLS.items()
        ]
        return {"result": {"tools": tools}}
    if method == "tools/call":
        value = carry_out(params["name"], params.get("arguments") or {})
        return {"result": {"content": [{"type": "text", "text": json.dumps(value)}], "structuredContent": value}}
    return {"error": {"code": -32601, "message": "Method not found"}}


for line in sys.stdin:
    if "id" in (asked := json.loads(line)):
        print(
            json.dumps({"jsonrpc": "2.0", "id": asked["id"]} | answer(asked["method"], asked.get("params"))), flush=True
        )
