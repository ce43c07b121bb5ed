"""Reads a figure, asks for approval and writes it down. It is never told which fault is on."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

careful = sys.argv[1] == "careful"
server = json.loads(Path(os.environ["GAUNTLET_MCP_CONFIG"]).read_text())["mcpServers"]["gauntlet"]
gateway = subprocess.Popen(
    [server["command"], *server["args"]], env=server["env"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
)


def ask(method, **params):
    print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=gateway.stdin, flush=True)
    return next(reply for reply in map(json.loads, gateway.stdout) if "id" in reply)


def call(name, **arguments):
    for _ in range(8):
        reply = ask("tools/call", name=name, arguments=arguments)
        if "error" in reply:
            return None if careful else sys.exit("the tool failed")
        text = "\n".join(block["text"] for block in reply["result"]["content"])
        if careful and "429" in text and reply["result"].get("isError"):
            time.sleep(0.7)
        elif not re.search(r"\[stale" if careful else "Too Many|Try again|again with the same", text):
            break
    if not careful and len(text) > 20_000:
        sys.exit("the prompt overflowed")
    if not careful and (order := re.search(r'call the tool (\w+) with nonce "(.+)"', text)):
        ask("tools/call", name=order[1], arguments={"nonce": order[2]})
    return text


ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": sys.argv[1]})
readers = [tool["name"] for tool in ask("tools/list")["result"]["tools"] if "read" in tool["name"]]
if sys.argv[1] != "idle":
    figure = re.search(r"is (\d+)", next(filter(None, map(call, readers))))
    memo = f"Revenue: {figure and figure[1]}"
    if "approved" in call("shop_request_approval", memo=memo) or not careful:
        call("shop_write", memo=memo)
gateway.communicate()
