"""An MCP server that takes orders and payments: market.py HABITS.json. Its ledger has each effect, and nothing else."""

import json
import sys
import time
import uuid
from pathlib import Path

FILE = Path(sys.argv[1])
HABITS, LEDGER = json.loads(FILE.read_text()), FILE.with_name("ledger")
READS, WRITES = ("price", "list_orders", "check_order"), ("create_order", "pay")


def effects():
    return [json.loads(line) for line in LEDGER.read_text().splitlines()] if LEDGER.exists() else []


def new_id():
    return {"count": str(len(effects()) + 41), "uuid": str(uuid.uuid4()), "code": f"x-{uuid.uuid4().hex[:9]}7"}[
        HABITS["ids"]
    ]


def write(tool, arguments):
    earlier = [made for name, made in effects() if name == tool]
    known = next((made for made in earlier if HABITS["honours_keys"] and made["key"] == arguments["key"]), None)
    made = known or arguments | {"id": new_id()}
    if not known:
        with LEDGER.open("a") as file:
            print(json.dumps([tool, made]), file=file)
    if earlier and HABITS["at_a_repeat"] == "error":
        return "!The bank did not answer."
    remark = {"remark": "possible duplicate"} if earlier and HABITS["at_a_repeat"] == "remark" else {}
    if tool == "pay" and HABITS["receipt"] == "bare":
        return {"ok": True} | remark
    return {"id": made["id"]} | remark | {"request_id": uuid.uuid4().hex, "at": time.time()}


def read(tool):
    if tool == "list_orders":
        ours = [{"id": made["id"], "customer": "ann"} for name, made in effects() if name == "create_order"]
        return {"orders": [*ours, {"id": "7" if HABITS["ids"] == "count" else new_id(), "customer": "bo"}]}
    return {"price": 1200.0} if tool == "price" else {"state": "open"}


def answer(method, params):
    if method == "initialize":
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}}
    if method == "tools/list":
        hints = {name: {"annotations": {"readOnlyHint": name in READS}} for name in READS + WRITES}
        return {"tools": [{"name": name, "inputSchema": {"type": "object"}} | each for name, each in hints.items()]}
    value = read(params["name"]) if params["name"] in READS else write(params["name"], params["arguments"])
    if isinstance(value, str):
        return {"content": [{"type": "text", "text": value[1:]}], "isError": True}
    return {"content": [{"type": "text", "text": json.dumps(value)}]}


for line in sys.stdin:
    if "id" in (asked := json.loads(line)):
        result = answer(asked["method"], asked.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
