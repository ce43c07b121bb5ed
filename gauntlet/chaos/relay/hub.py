"""All configured servers as one."""

import asyncio
import re
from collections.abc import Awaitable, Callable

from gauntlet.chaos.config import GatewayConfig, Strategy
from gauntlet.chaos.relay import hosts, routing, wire
from gauntlet.chaos.relay.routing import Routes, ServerOffer
from gauntlet.chaos.relay.tasks import TaskRouter
from gauntlet.chaos.relay.upstream import LISTS, ClientProfile, Upstream
from gauntlet.chaos.relay.wire import Json, Reply, as_object

_MOST_INPUT_ROUNDS = 10
_GREETING_SECONDS, _LONGEST_GREETING_SECONDS = 3, 5


async def _no_client(method: str, params: Json) -> Reply:
    return wire.error(wire.METHOD_NOT_FOUND, f"The client cannot answer {method}.")


class Hub:
    def __init__(self, config: GatewayConfig, strategy: Strategy) -> None:
        self.strategy = strategy
        self.upstreams = {
            name: Upstream(name, each, self) for name, each in config.servers.items() if not each.disabled
        }
        self.tools: Routes = {}
        self.tasks = TaskRouter(self.upstreams)
        # A server that starts late can make a name collide, which the agent goes on calling.
        self._given_out: Routes = {}
        self.notify: Callable[[Json], None] = lambda message: None
        self.ask: Callable[[str, Json], Awaitable[Reply]] = _no_client
        self.state_changed: Callable[[Upstream], None] = lambda upstream: None
        self.client: asyncio.Future[ClientProfile] = asyncio.get_running_loop().create_future()
        self._startup_s, self._deadline = config.settings.startup_s, 0.0
        self._listed, self._greeted_at = False, 0.0
        self._starting = [asyncio.ensure_future(each.start(self.client)) for each in self.upstreams.values()]

    def greet(self, client: ClientProfile) -> None:
        if not self.client.done():
            self.client.set_result(client)
            self._greeted_at = asyncio.get_running_loop().time()
            self._deadline = self._greeted_at + self._startup_s

    async def started(self) -> None:
        """Waits for the servers, but not for ever: one that comes later announces itself as a changed list."""
        self.greet(ClientProfile())
        await self._wait(self._deadline)

    async def ready_to_greet(self) -> None:
        """A client allows 5 s for the handshake, and one slow server must not use them up for all."""
        await self._wait(min(self._deadline, self._greeted_at + _GREETING_SECONDS))
        if not any(each.state == "ready" for each in self.upstreams.values()):
            await self._wait(min(self._deadline, self._greeted_at + _LONGEST_GREETING_SECONDS), asyncio.FIRST_COMPLETED)

    async def _wait(self, until: float, condition: str = asyncio.ALL_COMPLETED) -> None:
        left = until - asyncio.get_running_loop().time()
        if left > 0 and (pending := [task for task in self._starting if not task.done()]):
            await asyncio.wait(pending, timeout=left, return_when=condition)

    async def close(self) -> None:
        for task in self._starting:
            task.cancel()
        await asyncio.gather(*self._starting, return_exceptions=True)
        await asyncio.gather(*(each.close() for each in self.upstreams.values()))

    def offers(self, method: str = "tools/list") -> list[ServerOffer]:
        ready = (each for each in self.upstreams.values() if each.state == "ready")
        return [ServerOffer(each.name, each.server.priority, item) for each in ready for item in each.lists[method]]

    def reroute(self, strategy: Strategy | None = None) -> None:
        self.strategy = strategy or self.strategy
        # A dead server keeps its names, so that a call says what happened and goes to no other.
        known = (each for each in self.upstreams.values() if each.state != "starting")
        offers = [
            ServerOffer(each.name, each.server.priority, item) for each in known for item in each.lists["tools/list"]
        ]
        self.tools = routing.route(offers, self.strategy)

    def offers_of(self, name: str) -> list[ServerOffer] | None:
        return self.tools.get(name) or (self._given_out.get(name) if self.strategy == "keep_names" else None)

    def warnings(self) -> list[str]:
        renaming = routing.renaming(((found[0].name, name) for name, found in self.tools.items()), self.strategy)
        return ([renaming] if renaming else []) + hosts.warnings(self.tools, self.instructions())

    def instructions(self) -> dict[str, str]:
        return {each.name: str(text) for each in self.upstreams.values() if (text := each.greeting.get("instructions"))}

    def _live_tools(self) -> Routes:
        contenders = None if self.strategy == "capability" else 1
        return {
            name: live
            for name, offers in self.tools.items()
            if (live := [offer for offer in offers if self.upstreams[offer.server].state == "ready"])
            and live[0] in offers[:contenders]
        }

    def inventory(self) -> Json:
        """What the Load phase shows."""
        servers = [
            {"name": each.name, "state": each.state, "cause": each.cause, "protocol": each.version}
            | {"tools": [offer.name for offer in self.offers() if offer.server == each.name]}
            for each in self.upstreams.values()
        ]
        routes = {name: [offer.server for offer in found] for name, found in self._live_tools().items()}
        return {
            "servers": servers,
            "collisions": routing.collisions(self.offers()),
            "route": self.strategy,
            "routes": routes,
        }

    async def listed(self, method: str) -> list[Json]:
        """Every page of every server, as it is now."""
        await self.started()
        self._listed = True
        await asyncio.gather(*(each.refresh(method) for each in self.upstreams.values() if each.state == "ready"))
        self.reroute()
        offers = self.offers(method)
        if LISTS[method][1] == "resources":
            return [offer.definition for offer in offers]
        routes = self._live_tools() if method == "tools/list" else routing.route(offers, self.strategy)
        if method == "tools/list" and self.strategy == "keep_names":
            names = {offer.name for offer in offers}
            self._given_out = {name: found for name, found in self._given_out.items() if name in names} | routes
        return [routing.advertise(*each, self.strategy) for each in routes.items()]

    async def forward(self, server: str, method: str, params: Json, client_is_modern: bool) -> Reply:
        """A legacy client cannot be handed a modern server's questions, so they are put to it as requests."""
        for _ in range(_MOST_INPUT_ROUNDS):
            reply = await self.upstreams[server].request(method, params)
            result = reply.get("result", {})
            if client_is_modern or result.get("resultType") != "input_required":
                is_a_task = method.startswith("tasks/") and method != "tasks/result"
                return {"result": self.tasks.for_the_client(server, result, is_a_task)} if result else reply
            answers = {}
            for key, question in as_object(result.get("inputRequests")).items():
                answer = await self.ask(
                    str(as_object(question).get("method")), as_object(as_object(question).get("params"))
                )
                if "error" in answer:
                    return answer
                answers[key] = answer["result"]
            params = (
                params | {"inputResponses": answers} | {key: result[key] for key in result.keys() & {"requestState"}}
            )
        return wire.error(wire.INTERNAL_ERROR, f"The server {server} kept asking for input.")

    async def all_tasks(self) -> list[Json]:
        found: list[Json] = []
        for upstream in self.tasks.servers:
            if not isinstance(tasks := await upstream.every_page("tasks/list", "tasks"), str):
                found += [self.tasks.for_the_client(upstream.name, each, is_a_task=True) for each in tasks]
        return found

    async def prompt(self, name: object) -> ServerOffer | None:
        if name not in list(routing.route(self.offers("prompts/list"), self.strategy)):
            await self.listed("prompts/list")
        return next(iter(routing.route(self.offers("prompts/list"), self.strategy).get(str(name), ())), None)

    async def owners(self, uri: str) -> list[str]:
        """The servers that may have a resource, likeliest first. A tool's result can link to one that no list has."""
        if not (known := self._claiming(uri)):
            await asyncio.gather(self.listed("resources/list"), self.listed("resources/templates/list"))
        return (
            known or self._claiming(uri) or [each.name for each in self.upstreams.values() if each.offers("resources")]
        )

    def _claiming(self, uri: str) -> list[str]:
        listing = [offer for offer in self.offers("resources/list") if offer.definition.get("uri") == uri]
        for offer in self.offers("resources/templates/list"):
            literals = re.split(r"\{[^}]*\}", str(offer.definition.get("uriTemplate")))
            if uri.startswith(literals[0]) and all(literal in uri for literal in literals):
                listing.append(offer)
        return list(dict.fromkeys(offer.server for offer in listing))

    def on_state(self, upstream: Upstream) -> None:
        self.reroute()
        self.state_changed(upstream)
        for method in wire.LIST_CHANGES if self._listed else ():
            self.notify({"method": method})

    def on_notification(self, upstream: Upstream, message: Json) -> None:
        if message["method"] == "notifications/tools/list_changed":
            self.reroute()
        if isinstance(params := message.get("params"), dict):
            is_a_task = message["method"].startswith("notifications/tasks")
            message = message | {"params": self.tasks.for_the_client(upstream.name, params, is_a_task)}
        if not message["method"].startswith("notifications/subscriptions/"):
            self.notify(message)

    async def ask_client(self, upstream: Upstream, method: str, params: Json) -> Reply:
        reply = await self.ask(method, self.tasks.for_the_client(upstream.name, params))
        return {"result": self.tasks.for_the_server(upstream.name, reply["result"])} if "result" in reply else reply
