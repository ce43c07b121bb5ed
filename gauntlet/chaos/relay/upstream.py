"""One configured server, at whichever protocol version it and the gateway share."""

import asyncio
import contextlib
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar

from gauntlet.chaos.config import Server, Unavailable
from gauntlet.chaos.relay import wire
from gauntlet.chaos.relay.peer import RpcPeer
from gauntlet.chaos.relay.stdio import ChildProcess
from gauntlet.chaos.relay.wire import Json, Reply, as_object

T = TypeVar("T")
# By method: the key of the list, and the capability that announces it.
LISTS = {
    "tools/list": ("tools", "tools"),
    "prompts/list": ("prompts", "prompts"),
    "resources/list": ("resources", "resources"),
    "resources/templates/list": ("resourceTemplates", "resources"),
}
_ENVELOPE = (wire.VERSION_KEY, wire.CLIENT_KEY, wire.CAPABILITIES_KEY, wire.LOG_LEVEL_KEY)
_PROBE_SECONDS, _LIST_SECONDS, _MOST_PAGES = 3, 5, 1_000
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 5
_LATEST_LIST_SECONDS = 60
_ENDLESS = "the list did not end"


class Transport(Protocol):
    async def open(self) -> None: ...
    def send(self, message: Json) -> None: ...
    async def close(self) -> None: ...


class Listener(Protocol):
    def on_state(self, upstream: "Upstream") -> None: ...
    def on_notification(self, upstream: "Upstream", message: Json) -> None: ...
    async def ask_client(self, upstream: "Upstream", method: str, params: Json) -> Reply: ...


@dataclass(slots=True)
class ClientProfile:
    """The agent's side. Servers are told its capabilities, since some offer tools by them."""

    modern: bool = False
    version: str = wire.HANDSHAKE_VERSIONS[-1]
    info: Json = field(default_factory=lambda: dict(wire.IDENTITY))
    capabilities: Json = field(default_factory=dict)
    log_level: str | None = None


class Upstream:
    def __init__(self, name: str, server: Server, listener: Listener) -> None:
        self.name, self.server, self._listener = name, server, listener
        self.state: Literal["starting", "ready", "unavailable"] = "starting"
        self.cause: str | None = None
        self.version: str | None = None
        self.greeting: Json = {}
        self.lists: dict[str, list[Json]] = {method: [] for method in LISTS}
        self._client = ClientProfile()
        self._transport: Transport | None = None
        self._ended: str | None = None
        self._has_missed_changes = False
        self._peer = RpcPeer(self.send)
        self._tasks: dict[Any, asyncio.Task[Any]] = {}

    @property
    def modern(self) -> bool:
        return self.version == wire.MODERN_VERSION

    def offers(self, capability: str) -> bool:
        return self.state == "ready" and capability in as_object(self.greeting.get("capabilities"))

    async def start(self, client: "asyncio.Future[ClientProfile]") -> None:
        """The process starts at once; the handshake waits until the agent has said what it can do."""
        try:
            await self._open()
            self._client = await asyncio.shield(client)
            await self._negotiate()
            if self.modern:
                self._subscribe("changes", dict.fromkeys(wire.LIST_CHANGES.values(), True))
            if failure := await self.refresh("tools/list", patience=None):
                raise Unavailable(f"its tools cannot be listed: {failure}")
            self.state = "ready"
        except Unavailable as cause:
            self.state, self.cause = "unavailable", self._ended or str(cause)
        self._listener.on_state(self)

    async def close(self) -> None:
        self.state, tasks = "unavailable", list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self._transport:
            await self._transport.close()

    def send(self, message: Json) -> None:
        if self._transport:
            self._transport.send(message)

    async def request(self, method: str, params: Json) -> Reply:
        if self._ended:
            return wire.error(wire.INTERNAL_ERROR, f"The server {self.name} is unavailable: {self._ended}.")
        if self.modern and method in ("resources/subscribe", "resources/unsubscribe"):
            uri = str(params.get("uri"))
            self._subscribe(uri, {"resourceSubscriptions": [uri]} if method == "resources/subscribe" else None)
            return {"result": {}}
        return await self._peer.request(method, self._dressed(params, self.modern))

    async def refresh(self, method: str, patience: float | None = _LIST_SECONDS) -> str | None:
        """Reads every page of a list. If that fails, the last whole list stays, and the cause is returned.

        One that takes longer than `patience` is read on, and announced if it has changed.
        """
        key, capability = LISTS[method]
        if capability not in as_object(self.greeting.get("capabilities")):
            return None
        is_late = False

        async def read() -> str | None:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(patience and _LATEST_LIST_SECONDS):
                    if isinstance(found := await self.every_page(method, key), str):
                        return found
                    found = [each for each in found if key == "resources" or isinstance(each.get("name"), str)]
                    found = [each for each in found if key != "tools" or each["name"] not in self.server.disabled_tools]
                    before, self.lists[method] = self.lists[method], found
                    if is_late and found != before:
                        self._listener.on_notification(self, {"method": f"notifications/{capability}/list_changed"})
                    return None
            return _ENDLESS

        reading = self._background(object(), read())
        is_late = not (await asyncio.wait([reading], timeout=patience))[0]
        return _ENDLESS if is_late or reading.cancelled() else reading.result()

    async def every_page(self, method: str, key: str) -> list[Json] | str:
        """Or why they cannot be had. An empty cursor is a cursor, but some servers end a list with one."""
        items: list[Json] = []
        cursor = None
        for _ in range(_MOST_PAGES):
            reply = await self.request(method, {} if cursor is None else {"cursor": cursor})
            if "error" in reply:
                return items if cursor == "" else str(reply["error"].get("message"))
            listed = reply["result"].get(key)
            page = [item for item in listed if isinstance(item, dict)] if isinstance(listed, list) else []
            if cursor == "" and page[:1] == items[:1]:
                return items
            items += page
            before, cursor = cursor, reply["result"].get("nextCursor")
            if cursor is None or cursor is False or cursor == before == "":
                return items
        return _ENDLESS

    async def _open(self) -> None:
        server = self.server.expanded()
        if server.url:
            from gauntlet.chaos.relay.http import HttpServer  # aiohttp is slow to import

            self._transport = HttpServer(server, self._on_message, self._schema_of)
        else:
            self._transport = ChildProcess(server, self._on_message, self._on_end)
        self._ended = None
        await self._transport.open()

    async def _negotiate(self) -> None:
        """The agent's own era comes first, since then nothing needs translating."""
        if self._client.modern:
            if await self._discover(_PROBE_SECONDS):
                return
            if self._ended and self._transport:  # some old servers die of a method that they do not know
                await self._transport.close()
                await self._open()
        client = self._client
        hello = {"protocolVersion": client.version, "capabilities": client.capabilities, "clientInfo": client.info}
        reply = await self.request("initialize", hello)
        if "error" in reply:
            if not await self._discover(_PROBE_SECONDS):
                supported = as_object(reply["error"].get("data")).get("supported")
                theirs = f" (it speaks {supported})" if supported else ""
                raise Unavailable(f"the handshake failed: {reply['error'].get('message')}{theirs}")
            return
        self.greeting, self.version = reply["result"], str(reply["result"].get("protocolVersion"))
        if self.version not in wire.HANDSHAKE_VERSIONS:
            known = ", ".join([*wire.HANDSHAKE_VERSIONS, wire.MODERN_VERSION])
            raise Unavailable(f"it speaks protocol version {self.version}, and the gateway speaks {known}")
        self.send({"method": "notifications/initialized"})

    async def _discover(self, seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0 if self._ended else seconds):
                found = as_object((await self._peer.request("server/discover", self._dressed({}, True))).get("result"))
                if wire.MODERN_VERSION in str(found.get("supportedVersions")):
                    self.greeting, self.version = found, wire.MODERN_VERSION
        return self.modern

    def _dressed(self, params: Json, modern: bool) -> Json:
        """A modern request carries the client's profile; a legacy one must not."""
        meta, client = as_object(params.get("_meta")), self._client
        if modern:
            profile = {wire.CLIENT_KEY: client.info, wire.CAPABILITIES_KEY: client.capabilities}
            level = {wire.LOG_LEVEL_KEY: client.log_level} if client.log_level else {}
            return params | {"_meta": profile | level | meta | {wire.VERSION_KEY: wire.MODERN_VERSION}}
        if wire.VERSION_KEY not in meta:
            return params
        rest = {key: value for key, value in meta.items() if key not in _ENVELOPE}
        return {key: value for key, value in params.items() if key != "_meta"} | ({"_meta": rest} if rest else {})

    def _subscribe(self, key: str, wanted: Json | None) -> None:
        if old := self._tasks.pop(key, None):
            old.cancel()
        if wanted:
            self._background(key, self._listen(wanted))

    async def _listen(self, wanted: Json) -> None:
        """A stream ends when its server restarts, so it is opened again, unless the server refuses it."""
        pause = _FIRST_PAUSE_SECONDS
        while not self._ended:
            reply = await self.request("subscriptions/listen", {"notifications": wanted})
            if reply.get("error", {}).get("code") in (wire.METHOD_NOT_FOUND, wire.INVALID_PARAMS, wire.INVALID_REQUEST):
                return
            self._has_missed_changes = True
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _background(self, key: Any, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = self._tasks[key] = asyncio.ensure_future(work)
        task.add_done_callback(lambda _: self._tasks.get(key) is task and self._tasks.pop(key))
        return task

    def _schema_of(self, tool: str) -> Json:
        return next(
            (as_object(each.get("inputSchema")) for each in self.lists["tools/list"] if each.get("name") == tool), {}
        )

    def _on_message(self, message: Json) -> None:
        if not isinstance(method := message.get("method"), str):
            self._peer.settle(message)
        elif "id" in message:
            self._background(("asked", repr(message["id"])), self._answer(message))
        elif method == "notifications/cancelled":
            if task := self._tasks.get(("asked", repr(as_object(message.get("params")).get("requestId")))):
                task.cancel()
        elif method == "notifications/subscriptions/acknowledged" and self._has_missed_changes:
            self._has_missed_changes = False
            for each in wire.LIST_CHANGES:
                self._on_message({"method": each})
        elif method == "notifications/tools/list_changed":
            self._background(object(), self._relist(message))
        else:
            self._listener.on_notification(self, message)

    async def _relist(self, message: Json) -> None:
        await self.refresh("tools/list")
        self._listener.on_notification(self, message)

    async def _answer(self, message: Json) -> None:
        method, params = message["method"], as_object(message.get("params"))
        reply = {"result": {}} if method == "ping" else await self._listener.ask_client(self, method, params)
        self.send({"id": message["id"]} | reply)

    def _on_end(self, cause: str) -> None:
        self._ended = self._ended or cause
        self._peer.fail_all(f"The server {self.name} is unavailable: {cause}.")
        if self.state == "ready":
            self.state, self.cause = "unavailable", cause
            self._listener.on_state(self)
