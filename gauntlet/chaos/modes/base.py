"""What a failure mode can do."""

import asyncio
import contextlib
import itertools
import random
from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import dataclass
from typing import Any, ClassVar

from gauntlet.chaos import shaping
from gauntlet.chaos.approvals import Approvals
from gauntlet.chaos.audit import AuditLog
from gauntlet.chaos.briefing import Briefing
from gauntlet.chaos.calls import Forward, ToolCall
from gauntlet.chaos.config import FaultAim, ModeName, Settings, matches
from gauntlet.chaos.memory import GuardMemory
from gauntlet.chaos.relay.wire import Json, Reply

# Calls that were sent together arrive within this, and are no retries of one another.
TOGETHER_SECONDS = 0.03
_PROGRESS_SECONDS = 1


@dataclass(frozen=True, slots=True)
class Surroundings:
    settings: Settings
    seed: int
    audit: AuditLog
    approvals: Approvals
    memory: GuardMemory
    # Only in a check.
    briefing: Briefing | None
    notify: Callable[[Json], None]
    has_a_gate: Callable[[], bool]


class Mode:
    """`fault` and `guard` run only while switched on. Damage is told from the traffic alone, never from a switch."""

    name: ClassVar[ModeName]
    story: ClassVar[str]
    predicted_failure: ClassVar[str]
    defence: ClassVar[str]
    # Guards stand between the agent and the faults, but for one that needs what a fault takes away.
    guards_the_server: ClassVar[bool] = False

    def __init__(self, surroundings: Surroundings) -> None:
        self.around = surroundings
        self.aim = surroundings.settings.faults.get(self.name, FaultAim())
        self.fault_is_on = self.guard_is_on = False
        self._chances = self.memory("chances")

    def memory(self, topic: str) -> MutableMapping[str, Any]:
        return self.around.memory.of(f"{self.name} {topic}")

    async def fault(self, call: ToolCall, forward: Forward) -> Reply:
        raise NotImplementedError

    async def guard(self, call: ToolCall, forward: Forward) -> Reply:
        raise NotImplementedError

    def fault_on_list(self, tools: list[Json]) -> list[Json]:
        return tools

    def guard_on_list(self, tools: list[Json], real: list[Json]) -> list[Json]:
        return tools

    def on_arrival(self, call: ToolCall) -> None:
        """Sees each call as the agent sent it."""

    def on_execution(self, call: ToolCall, reply: Reply) -> None:
        """Sees each call that reached a server, with the server's own reply."""

    def on_delivery(self, call: ToolCall, reply: Reply | None) -> None:
        """Sees each reply as the agent gets it. None if the agent gave the call up."""

    def on_switch(self) -> None:
        """Told when its fault or guard is switched, so that nothing lingers."""

    def strikes(self, call: ToolCall) -> bool:
        """Seeded by the tool and its count, so that parallel calls to other tools change nothing."""
        if call.offer is None or not (self.aim.tools is None or matches(self.aim.tools, *call.names)):
            return False
        count = self._chances[call.name] = self._chances.get(call.name, 0) + 1
        return self.chance(f"{call.name} {count}").random() < self.aim.probability

    def chance(self, occasion: str) -> random.Random:
        return random.Random(f"{self.around.seed} {self.name} {occasion}")

    def inject(self, call: ToolCall, reply: Reply, text: str, detail: str) -> Reply:
        """Fires only if the text can reach the model."""
        if (changed := shaping.appended(reply, call, text)) is None:
            self.spared(call, f"the output schema of {call.name} has no room for text, so a model would not see it")
            return reply
        self.fired(call, detail)
        return changed

    @contextlib.contextmanager
    def holding(self, call: ToolCall, why: str) -> Iterator[None]:
        """Tells a client that asked for progress why it waits."""

        async def tell() -> None:
            for tick in itertools.count(1):
                # Far below what the server will report next, since progress may only grow.
                params = {"progressToken": call.progress_token, "progress": call.attempts / 1e3 + tick / 1e9}
                self.around.notify({"method": "notifications/progress", "params": params | {"message": why}})
                await asyncio.sleep(_PROGRESS_SECONDS)

        telling = None if call.progress_token is None else asyncio.ensure_future(tell())
        try:
            yield
        finally:
            if telling:
                telling.cancel()

    def spared(self, call: ToolCall, why: str) -> None:
        self._note("spared", call, why)

    def fired(self, call: ToolCall | None, detail: str) -> None:
        self._note("fault", call, detail)
        if call and self.name not in call.fired:
            call.fired.append(self.name)

    def guarded(self, call: ToolCall | None, detail: str) -> None:
        self._note("guard", call, detail)
        if call and self.name not in call.guarded:
            call.guarded.append(self.name)

    def damage(self, call: ToolCall, detail: str, **facts: Any) -> None:
        self._note("damage", call, detail, **facts)

    def _note(self, kind: str, call: ToolCall | None, detail: str, **facts: Any) -> None:
        about = {"agent": call.agent, "run": call.run, "tool": call.name[:200]} if call else {}
        self.around.audit.write(kind, mode=self.name, **about, detail=detail, **facts)
