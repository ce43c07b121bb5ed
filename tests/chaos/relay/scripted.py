"""A handshake-era MCP server that starts fast. Its arguments are its label, then its quirks."""

import json
import os
import signal
import subprocess
import sys
import time

LABEL, *QUIRKS = sys.argv[1:]
NAMES = ["reply", "who", "progress", "hang", "cancelled", "grow", "die", "pids"]
NAMES += [quirk.removeprefix("tool=") for quirk in QUIRKS if quirk.startswith("tool=")]
hanging, cancelled, pids = [], [], [os.getpid()]


def send(**message):
    if "noisy" in QUIRKS:
        sys.stdout.buffer.write(b'Listening...\n\xff\xfe\n{"level": "info"}\n[1]\n42\nno line break ')
    sys.stdout.buffer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    sys.stdout.buffer.flush()


def call(request_id, params):
    value = [LABEL, params["name"]]
    match params["name"]:
        case "reply":
            return params["arguments"]
        case "progress" | "hang":
            for step in (1, 2):
                token = params["_meta"]["progressToken"]
                send(method="notifications/progress", params={"progressToken": token, "progress": step, "total": 2})
            if params["name"] == "hang":
                hanging.append(request_id)
                return None
        case "cancelled":
            value = [each in cancelled for each in hanging]
        case "grow":
            NAMES.append("grown")
            send(method="notifications/tools/list_changed")
        case "die":
            sys.exit("out of cheese")
        case "pids":
            value = pids
    return {"result": {"content": [], "structuredContent": {"value": value}}}


def answer(request_id, method, params):
    match method:
        case "initialize":
            version = "1999-01-01" if "ancient" in QUIRKS else params["protocolVersion"]
            greeting = {"protocolVersion": version, "serverInfo": {"name": LABEL, "version": "1"}}
            greeting |= {"instructions": "Take care. " * 300} if "wordy" in QUIRKS else {}
            return {"result": greeting | {"capabilities": {"tools": {"listChanged": True}, "logging": {}}}}
        case "tools/list":
            cursors = {3: ""} if "goes on after an empty cursor" in QUIRKS else {}
            start = 3 if cursors and params.get("cursor") == "" else int(params.get("cursor") or 0)
            last = {"nextCursor": ""} if "ends with an empty cursor" in QUIRKS else {}
            schema = {"type": "object", "properties": {LABEL: {"type": "integer"}}}
            page = {"tools": [{"name": name, "inputSchema": schema} for name in NAMES[start : start + 3]]}
            return {
                "result": page
                | ({"nextCursor": cursors.get(start + 3, str(start + 3))} if NAMES[start + 3 :] else last)
            }
        case "tools/call":
            return call(request_id, params)
        case "logging/setLevel":
            return None
    if "brittle" in QUIRKS:
        sys.exit(f"what is {method}?")
    return {"error": {"code": -32601, "message": "Method not found"}}


if "stubborn" in QUIRKS:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    pids.append(subprocess.Popen(["sleep", "60"]).pid)
if "chatty" in QUIRKS:
    sys.stderr.write(("chatter " * 100 + "\n") * 2000)
while (gate := os.environ.get("GATE")) and not os.access(gate, os.F_OK):
    time.sleep(0.02)
for line in sys.stdin:
    message = json.loads(line)
    if message["method"] == "notifications/cancelled":
        cancelled.append(message["params"]["requestId"])
    elif "id" in message and (reply := answer(message["id"], message["method"], message.get("params", {}))):
        send(id=message["id"], **reply)
if "stubborn" in QUIRKS:
    time.sleep(60)
for path in (quirk.removeprefix("saves=") for quirk in QUIRKS if quirk.startswith("saves=")):
    time.sleep(1)
    os.close(os.open(path, os.O_CREAT))
