"""The side that faces the agent: one MCP server, in whichever era the agent speaks."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from typing import Any, Protocol

from gauntlet.chaos.relay import hosts, wire
from gauntlet.chaos.relay.hub import Hub
from gauntlet.chaos.relay.peer import RpcPeer
from gauntlet.chaos.relay.upstream import LISTS, ClientProfile
from gauntlet.chaos.relay.wire import Json, Reply, as_object

_CAPABILITIES = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
}
_CACHEABLE = {*LISTS, "resources/read", "server/discover"}
_ASKS_THE_CLIENT = {"sampling", "elicitation", "roots"}
_SET_LEVEL_SECONDS = 1
_log = logging.getLogger("gauntlet.chaos")


class Tools(Protocol):
    async def list_tools(self) -> list[Json]: ...
    async def call_tool(self, params: Json) -> Reply: ...


class Front:
    def __init__(self, hub: Hub, tools: Tools, send: Callable[[Json], None]) -> None:
        self._hub, self._tools, self._send = hub, tools, send
        self._peer = RpcPeer(send)
        self._modern = False
        self._wants_logs = False
        self._greeted = asyncio.Event()
        self._working: dict[Any, asyncio.Task[None]] = {}
        self._subscriptions: dict[Any, Json] = {}
        hub.notify, hub.ask = self._notify, self._ask

    def on_line(self, line: bytes) -> None:
        if not (messages := wire.decode(line)):
            self._send({"id": None} | wire.error(wire.PARSE_ERROR, "This line is not a JSON-RPC message."))
        for message in messages:
            if "method" not in message:
                self._peer.settle(message)
            elif isinstance(message.get("id"), str | int):
                self._working[message["id"]] = asyncio.ensure_future(self._serve(message))
            else:
                self._take_notice(message)

    async def close(self, grace_s: float) -> None:
        """A script may close its end right after its last request, and still wait for the reply."""
        if calls := [task for key, task in self._working.items() if key not in self._subscriptions]:
            await asyncio.wait(calls, timeout=grace_s)
        tasks = list(self._working.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _take_notice(self, message: Json) -> None:
        if message["method"] == "notifications/cancelled":
            request_id = as_object(message.get("params")).get("requestId")
            if isinstance(request_id, str | int) and (task := self._working.pop(request_id, None)):
                task.cancel()
        elif message["method"] == "notifications/initialized":
            self._greeted.set()
        else:
            for upstream in self._hub.upstreams.values():
                if upstream.state == "ready" and not upstream.modern:
                    upstream.send(message)

    async def _serve(self, message: Json) -> None:
        method, params = str(message["method"]), as_object(message.get("params"))
        meta = as_object(params.get("_meta"))
        try:
            if wire.VERSION_KEY in meta and meta[wire.VERSION_KEY] != wire.MODERN_VERSION:
                versions = {
                    "supported": [wire.MODERN_VERSION, *wire.HANDSHAKE_VERSIONS],
                    "requested": meta[wire.VERSION_KEY],
                }
                reply = wire.error(wire.UNSUPPORTED_VERSION, "Unsupported protocol version.", versions)
            else:
                if wire.VERSION_KEY in meta:
                    self._meet_modern(method, meta)
                reply = await self._answer(method, params, message["id"])
        except Exception:
            _log.exception("%s failed", method)
            reply = wire.error(wire.INTERNAL_ERROR, f"A bug in the gateway stopped {method}. See its log.")
        finally:
            self._working.pop(message["id"], None)
        if wire.VERSION_KEY in meta and "result" in reply:
            fresh = {"ttlMs": 0, "cacheScope": "private"} if method in _CACHEABLE else {}
            reply = {"result": {"resultType": "complete"} | fresh | reply["result"]}
        self._send({"id": message["id"]} | reply)

    def _meet_modern(self, method: str, meta: Json) -> None:
        self._wants_logs |= wire.LOG_LEVEL_KEY in meta
        if not self._hub.client.done():
            # A client that skips discovery cannot be moved to the handshake, so it can be asked nothing.
            capabilities = as_object(meta.get(wire.CAPABILITIES_KEY)) if method == "server/discover" else {}
            info = as_object(meta.get(wire.CLIENT_KEY)) or wire.IDENTITY
            self._hub.greet(ClientProfile(modern=True, info=info, capabilities=capabilities))
        if method != "server/discover":
            self._modern = True
            self._greeted.set()

    async def _answer(self, method: str, params: Json, request_id: Any) -> Reply:
        hub = self._hub
        match method:
            case "tools/call":
                return await self._tools.call_tool(params)
            case "initialize":
                return await self._initialize(params)
            case "server/discover":
                return await self._discover()
            case "ping":
                return {"result": {}}
            case "tools/list":
                return {
                    "result": {
                        "tools": [hosts.acceptable(each, self._modern) for each in await self._tools.list_tools()]
                    }
                }
            case "tasks/list":
                return {"result": {"tasks": await hub.all_tasks()}}
            case _ if method.startswith("tasks/"):
                return await self._for_task(method, params)
            case _ if method in LISTS:
                return {"result": {LISTS[method][0]: await hub.listed(method)}}
            case "prompts/get":
                return await self._for_prompt(method, params.get("name"), lambda name: params | {"name": name})
            case "completion/complete":
                if (ref := as_object(params.get("ref"))).get("type") == "ref/resource":
                    return await self._for_resource(method, params, ref.get("uri"))
                return await self._for_prompt(
                    method, ref.get("name"), lambda name: params | {"ref": ref | {"name": name}}
                )
            case "resources/read" | "resources/subscribe" | "resources/unsubscribe":
                return await self._for_resource(method, params, params.get("uri"))
            case "logging/setLevel":
                return await self._set_level(params)
            case "subscriptions/listen":
                await self._listen(request_id, as_object(params.get("notifications")))
        return wire.error(wire.METHOD_NOT_FOUND, f"Method not found: {method}")

    async def _initialize(self, params: Json) -> Reply:
        asked = params.get("protocolVersion")
        version = asked if asked in wire.HANDSHAKE_VERSIONS else wire.HANDSHAKE_VERSIONS[-1]
        info = as_object(params.get("clientInfo")) or wire.IDENTITY
        self._hub.greet(ClientProfile(False, str(version), info, as_object(params.get("capabilities"))))
        return {"result": {"protocolVersion": version, "serverInfo": wire.IDENTITY} | await self._greeting()}

    async def _discover(self) -> Reply:
        greeting = await self._greeting()
        legacy = any(each.state != "unavailable" and not each.modern for each in self._hub.upstreams.values())
        if legacy and self._hub.client.result().capabilities.keys() & _ASKS_THE_CLIENT:
            # A legacy server can put its questions only to a legacy client. This is what it would answer itself.
            return wire.error(wire.METHOD_NOT_FOUND, "A server behind this gateway needs the initialize handshake.")
        return {
            "result": {"supportedVersions": [wire.MODERN_VERSION], "_meta": {wire.SERVER_KEY: wire.IDENTITY}} | greeting
        }

    async def _greeting(self) -> Json:
        await self._hub.ready_to_greet()
        told, capabilities = self._hub.instructions(), _CAPABILITIES | self._hub.tasks.capabilities()
        return {"capabilities": capabilities} | ({"instructions": hosts.joined(told)} if told else {})

    async def _for_prompt(self, method: str, name: object, renamed: Callable[[str], Json]) -> Reply:
        if (offer := await self._hub.prompt(name)) is None:
            return wire.error(wire.INVALID_PARAMS, f"Unknown prompt: {name}")
        return await self._hub.forward(offer.server, method, renamed(offer.name), self._modern)

    async def _for_resource(self, method: str, params: Json, uri: object) -> Reply:
        tries = [(server, params) for server in await self._hub.owners(str(uri))]
        return await self._first_result(method, tries, f"Unknown resource: {uri}")

    async def _for_task(self, method: str, params: Json) -> Reply:
        await self._hub.started()
        task_id = str(params.get("taskId"))
        tries = [(server, params | {"taskId": own}) for server, own in self._hub.tasks.candidates(task_id)]
        return await self._first_result(method, tries, f"Unknown task: {task_id}")

    async def _first_result(self, method: str, tries: list[tuple[str, Json]], if_none: str) -> Reply:
        refusals = []
        for server, params in tries:
            if "result" in (reply := await self._hub.forward(server, method, params, self._modern)):
                return reply
            refusals.append(reply)
        return refusals[0] if refusals else wire.error(wire.INVALID_PARAMS, if_none)

    async def _set_level(self, params: Json) -> Reply:
        await self._hub.started()
        self._hub.client.result().log_level = str(params.get("level"))
        logging_ones = [each for each in self._hub.upstreams.values() if each.offers("logging") and not each.modern]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SET_LEVEL_SECONDS):
                await asyncio.gather(*(each.request("logging/setLevel", params) for each in logging_ones))
        return {"result": {}}

    async def _listen(self, request_id: Any, wanted: Json) -> None:
        """Lasts until the client cancels it."""
        # A task's news is optional, and a client polls for what is not acknowledged.
        self._subscriptions[request_id] = wanted = {key: value for key, value in wanted.items() if key != "taskIds"}
        try:
            for uri in wanted.get("resourceSubscriptions") or ():
                await self._for_resource("resources/subscribe", {"uri": uri}, uri)
            params = {"notifications": wanted, "_meta": {wire.SUBSCRIPTION_KEY: request_id}}
            self._send({"method": "notifications/subscriptions/acknowledged", "params": params})
            await asyncio.Event().wait()
        finally:
            del self._subscriptions[request_id]

    def _notify(self, message: Json) -> None:
        method, params = message["method"], as_object(message.get("params"))
        if not self._greeted.is_set() or (self._modern and method == "notifications/message" and not self._wants_logs):
            return
        if method not in wire.LIST_CHANGES and method != "notifications/resources/updated":
            self._send(message)
            return
        meta = {key: value for key, value in as_object(params.get("_meta")).items() if key != wire.SUBSCRIPTION_KEY}
        if not self._modern:
            self._send({"method": method, "params": params | {"_meta": meta}})
        for request_id, wanted in self._subscriptions.items():
            if wanted.get(wire.LIST_CHANGES.get(method, "")) or params.get("uri") in (
                wanted.get("resourceSubscriptions") or ()
            ):
                self._send({"method": method, "params": params | {"_meta": meta | {wire.SUBSCRIPTION_KEY: request_id}}})

    async def _ask(self, method: str, params: Json) -> Reply:
        await self._greeted.wait()
        if self._modern:
            return wire.error(wire.METHOD_NOT_FOUND, f"The client speaks {wire.MODERN_VERSION}, and takes no {method}.")
        return await self._peer.request(method, params)
