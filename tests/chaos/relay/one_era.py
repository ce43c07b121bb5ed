"""A server that speaks only the era named by its argument, asks a question, and has a resource that changes."""

import json
import sys

MODERN = sys.argv[1] == "modern"
URI = "note://today"
CAPABILITIES = {"tools": {}, "resources": {"subscribe": True}}
FORM = {"type": "object", "properties": {"name": {"type": "string"}}}
QUESTION = {"method": "elicitation/create", "params": {"mode": "form", "message": "Who?", "requestedSchema": FORM}}
watchers = []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(params):
    if params["name"] == "edit":
        for meta in watchers:
            send(method="notifications/resources/updated", params={"uri": URI, "_meta": meta})
        return {"content": []}
    if "inputResponses" not in params:
        return {"resultType": "input_required", "inputRequests": {"who": QUESTION}, "requestState": "Hello"}
    name = params["inputResponses"]["who"]["content"]["name"]
    return {"content": [{"type": "text", "text": f"{params['requestState']}, {name}"}]}


RESULTS = {
    "tools/list": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("greet", "edit")]},
    "resources/list": {"resources": [{"uri": URI, "name": "today"}]},
    "resources/templates/list": {"resourceTemplates": []},
}
if MODERN:
    RESULTS["server/discover"] = {"supportedVersions": ["2026-07-28"], "capabilities": CAPABILITIES}
else:
    RESULTS |= {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": CAPABILITIES},
        "resources/subscribe": {},
    }

for message in map(json.loads, sys.stdin):
    method, params = message["method"], message.get("params", {})
    if method == "resources/subscribe":
        watchers.append({})
    if method == "subscriptions/listen":
        if URI in params["notifications"].get("resourceSubscriptions", ()):
            watchers.append({"io.modelcontextprotocol/subscriptionId": message["id"]})
    elif method == "tools/call" or method in RESULTS:
        send(id=message["id"], result=call(params) if method == "tools/call" else RESULTS[method])
    elif "id" in message:
        send(id=message["id"], error={"code": -32601, "message": "Method not found"})
