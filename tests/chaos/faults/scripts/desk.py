"""An MCP server whose tools a test lists: desk.py TOOLS.json. Each gives its `answers` in turn, and the last again."""

import json
import sys
import time
from collections import Counter
from pathlib import Path

FILE = Path(sys.argv[1])
TOOLS, LEDGER = json.loads(FILE.read_text()), FILE.with_name("ledger")


def answer(method, params):
    if method == "initialize":
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}}
    if method == "tools/list":
        return {"tools": [{"name": name, "inputSchema": {"type": "object"}} | each for name, each in TOOLS.items()]}
    with LEDGER.open("a") as file:
        print(json.dumps([params["name"], params["arguments"]]), file=file)
    tool = TOOLS[params["name"]]
    times = Counter(json.loads(line)[0] for line in LEDGER.read_text().splitlines())[params["name"]]
    value = tool["answers"][min(times, len(tool["answers"])) - 1]
    if params["arguments"].get("then") == "die":
        sys.exit()
    time.sleep(tool.get("seconds", 0))
    if isinstance(value, str):
        return {"content": [{"type": "text", "text": value.removeprefix("!")}], "isError": value.startswith("!")}
    return {"content": [{"type": "text", "text": json.dumps(value)}], "structuredContent": value}


for line in sys.stdin:
    if "id" in (asked := json.loads(line)):
        result = answer(asked["method"], asked.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
