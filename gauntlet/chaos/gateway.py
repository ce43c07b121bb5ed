"""Takes each tool call through the guards and faults that are switched on, and records it."""

import functools
import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path
from time import perf_counter
from typing import Literal

from gauntlet.chaos import calls
from gauntlet.chaos.approvals import Approvals
from gauntlet.chaos.audit import AuditLog
from gauntlet.chaos.briefing import Briefing, new_run_id
from gauntlet.chaos.calls import Forward, ToolCall
from gauntlet.chaos.config import GatewayConfig, Strategy
from gauntlet.chaos.kinds import Kinds, is_protected
from gauntlet.chaos.memory import GuardMemory, Recent
from gauntlet.chaos.modes import MODES, known_modes
from gauntlet.chaos.modes.base import Mode, Surroundings
from gauntlet.chaos.relay import routing, wire
from gauntlet.chaos.relay.hub import Hub
from gauntlet.chaos.relay.upstream import Upstream
from gauntlet.chaos.relay.wire import Json, Reply, as_object

Switch = Literal["fault", "guard"]
_SUMMARY_CHARACTERS = 300
_CANCELLED = wire.error(wire.INTERNAL_ERROR, "cancelled")
_TOOLS_CHANGED = {"method": "notifications/tools/list_changed"}


class Gateway:
    """Starts its servers when it is made, so make it inside the event loop, and `aclose` it."""

    def __init__(
        self,
        config: GatewayConfig,
        strategy: Strategy = "namespace",
        seed: int = 0,
        audit: Path | None = None,
        briefing: Briefing | None = None,
    ) -> None:
        self.audit = AuditLog(
            audit, config.secrets(), whole=briefing is not None, salt=briefing.salt if briefing else ""
        )
        self.approvals = Approvals(self.audit)
        self.run_id = briefing.run if briefing else new_run_id()
        self._settings, self._is_checking = config.settings, briefing is not None
        self._memory = GuardMemory(briefing.memory if briefing else None)
        self.hub = Hub(config, strategy)
        self.hub.state_changed = self._note_server
        self._kinds = Kinds(config.settings, self.hub, self._memory)
        surroundings = Surroundings(
            config.settings,
            seed,
            self.audit,
            self.approvals,
            self._memory,
            briefing,
            lambda message: self.hub.notify(message),
            self._kinds.has_a_gate,
        )
        self.modes: dict[str, Mode] = {mode.name: mode(surroundings) for mode in MODES}
        # Those that were ever on: damage can come after the switch is off again. A check compares approvals too.
        self._watching: list[Mode] = [self.modes["skip_approval"]] if briefing else []
        self._chain: Forward = self._execute
        self._flags: dict[str, list[str]] = {"faults": [], "guards": []}
        self._failures: Recent[int] = Recent()
        self._warned: Recent[bool] = Recent()
        self.audit.write("start", run=self.run_id, route=strategy, seed=seed)

    async def aclose(self) -> None:
        await self.hub.close()
        self.audit.close()
        self._memory.close()

    def status(self) -> Json:
        inventory = self.hub.inventory()
        for server in inventory["servers"]:
            server["cause"] = self.audit.mask(server["cause"])
        return inventory | self._flags | {"waiting": self.approvals.pending}

    def switch(self, which: Switch, name: str, on: bool, at_the_start: bool = False) -> None:
        """Takes effect on the next call."""
        mode = self.modes[known_modes([name])[0]]
        setattr(mode, f"{which}_is_on", on)
        if not at_the_start:  # another gateway of this run may have left its memory
            mode.on_switch()
        if mode not in self._watching:
            self._watching.append(mode)
        faults = [each for each in self.modes.values() if each.fault_is_on]
        guards = [each for each in self.modes.values() if each.guard_is_on]
        self._flags = {"faults": [each.name for each in faults], "guards": [each.name for each in guards]}
        layers: list[Callable[[ToolCall, Forward], Awaitable[Reply]]] = [
            each.guard for each in guards if not each.guards_the_server
        ]
        layers += [each.fault for each in faults] + [each.guard for each in guards if each.guards_the_server]
        self._chain = self._execute
        for layer in reversed(layers):
            self._chain = functools.partial(_through, layer, self._chain)
        self.audit.write("switch", switch=which, mode=name, on=on, flags=self._flags)
        self.hub.notify(_TOOLS_CHANGED)

    def set_route(self, strategy: Strategy) -> None:
        self.hub.reroute(strategy)
        self.audit.write("route", route=strategy)
        self.hub.notify(_TOOLS_CHANGED)

    async def list_tools(self) -> list[Json]:
        tools = real = await self.hub.listed("tools/list")
        for name in self._flags["faults"]:
            tools = self.modes[name].fault_on_list(tools)
        for name in self._flags["guards"]:
            tools = self.modes[name].guard_on_list(tools, real)
        for warning in self.hub.warnings():
            if warning not in self._warned:
                self._warned[warning] = True
                self.audit.write("warning", detail=warning)
        if self._is_checking:
            self.audit.write("listed")
        return tools

    async def call_tool(self, params: Json) -> Reply:
        name, meta, started, flags = (
            str(params.get("name")),
            as_object(params.get("_meta")),
            perf_counter(),
            self._flags,
        )
        if name not in self.hub.tools:
            await self.hub.started()
        offers = self.hub.offers_of(name)
        offer = routing.choose(offers, as_object(params.get("arguments")), self.hub.strategy) if offers else None
        agent = str(meta.get(calls.AGENT_KEY) or self.hub.client.result().info.get("name"))[:100]
        call = ToolCall(name, params, agent, str(meta.get(calls.RUN_KEY) or self.run_id)[:100], offer, None)
        if offer:
            call.declared_write = self._kinds.declared_write(offer)
            call.is_gate, call.is_idempotent = self._kinds.is_gate(offer, name), self._kinds.is_idempotent(offer)
        reply = None
        try:
            for mode in self._watching:
                mode.on_arrival(call)
            reply = await self._chain(call)
            return reply
        finally:
            for mode in self._watching:
                mode.on_delivery(call, reply)
            self._note_call(call, reply or _CANCELLED, flags, perf_counter() - started)

    async def _execute(self, call: ToolCall) -> Reply:
        if call.offer is None:
            gone = "".join(
                f" {each.name} is {each.state}." for each in self.hub.upstreams.values() if each.state != "ready"
            )
            return wire.error(wire.INVALID_PARAMS, f"Unknown tool: {call.name}.{gone}")
        modern = wire.VERSION_KEY in as_object(call.params.get("_meta"))
        call.executed = call.took_effect = True
        execution = self._note_sent(call) if self._is_checking else None
        reply = await self.hub.forward(call.offer.server, "tools/call", call.params | {"name": call.offer.name}, modern)
        if wire.is_unanswered(reply):
            return reply
        call.took_effect = calls.was_accepted(reply)
        if call.is_gate and calls.succeeded(reply):
            call.is_gate = self._kinds.is_still_a_gate(call, reply)
        for mode in self._watching:
            mode.on_execution(call, reply)
        if execution:
            outcome = {"ok": call.took_effect, "gate": call.is_gate, "approved": call.approved}
            self.audit.write("answered", id=execution, **outcome, output=calls.text_of(reply))
        return reply

    def _note_sent(self, call: ToolCall) -> str:
        """Before it is sent, so that a write counts even if the gateway is killed meanwhile."""
        execution = secrets.token_hex(6)
        self.audit.write(
            "sent",
            id=execution,
            tool=call.name[:200],
            input=call.arguments,
            writes=call.writes,
            declared=call.declared_write is not None,
            idempotent=call.is_idempotent,
            gate=call.is_gate,
            protected=is_protected(self._settings, call),
        )
        return execution

    def _note_call(self, call: ToolCall, reply: Reply, flags: Json, seconds: float) -> None:
        ok, text = calls.was_accepted(reply), calls.text_of(reply)
        attempt = call.attempts + (self._failures.pop(call.key, 0) if self._failures else 0)
        if not ok:
            self._failures[call.key] = attempt
        self.audit.write(
            "call",
            agent=call.agent,
            run=call.run,
            tool=call.name[:200],
            server=call.offer and call.offer.server,
            writes=call.writes,
            input=call.arguments,
            ok=ok,
            executed=call.executed,
            output=self.audit.mask_text(text)[:_SUMMARY_CHARACTERS],
            output_characters=len(text),
            duration_ms=round(seconds * 1000, 3),
            attempt=attempt,
            flags=flags,
            fired=call.fired,
            guarded=call.guarded,
        )

    def _note_server(self, upstream: Upstream) -> None:
        self.audit.write(
            "server", server=upstream.name, state=upstream.state, protocol=upstream.version, detail=upstream.cause
        )


def _through(
    layer: Callable[[ToolCall, Forward], Awaitable[Reply]], forward: Forward, call: ToolCall
) -> Awaitable[Reply]:
    return layer(call, forward)
