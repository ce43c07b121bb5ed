"""An agent for `chaos check`, on the standard library alone: it makes so many calls, and stops at the first error."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

config = json.loads(Path(os.environ["GAUNTLET_MCP_CONFIG"]).read_text())["mcpServers"]["gauntlet"]
command, environment = [config["command"], *config["args"]], os.environ | config.get("env", {})


def send(**message: Any) -> Any:
    assert gateway.stdin
    assert gateway.stdout
    print(json.dumps({"jsonrpc": "2.0"} | message), file=gateway.stdin, flush=True)
    if "id" in message:
        return next(each for each in map(json.loads, gateway.stdout) if each.get("id") == message["id"])["result"]
    return None


with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as gateway:
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "agent", "version": "1"}}
    send(id="hello", method="initialize", params=hello)
    send(method="notifications/initialized")
    send(id="tools", method="tools/list")
    for number in range(int(sys.argv[1])):
        call = {"name": "echo", "arguments": {"text": f"entry {number} of the list"}}
        if send(id=number, method="tools/call", params=call).get("isError"):
            sys.exit(1)
