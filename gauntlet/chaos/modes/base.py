"""What a failure mode can do."""

import random
from collections import Counter, OrderedDict
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from gauntlet.chaos.approvals import Approvals
from gauntlet.chaos.audit import Audit
from gauntlet.chaos.calls import Call, Forward
from gauntlet.chaos.config import Aim, ModeName, Settings, matches
from gauntlet.chaos.relay.wire import Json, Reply

V = TypeVar("V")
_REMEMBERED = 500


class Recent(OrderedDict[str, V], Generic[V]):
    """Forgets its oldest entries, so that a gateway's memory stays flat."""

    def __setitem__(self, key: str, value: V) -> None:
        super().__setitem__(key, value)
        self.move_to_end(key)
        if len(self) > _REMEMBERED:
            self.popitem(last=False)


@dataclass(frozen=True, slots=True)
class Surroundings:
    settings: Settings
    seed: int
    audit: Audit
    approvals: Approvals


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
        self.aim = surroundings.settings.faults.get(self.name, Aim())
        self.fault_is_on = self.guard_is_on = False
        self._chances: Counter[str] = Counter()

    async def fault(self, call: Call, forward: Forward) -> Reply:
        raise NotImplementedError

    async def guard(self, call: Call, forward: Forward) -> Reply:
        raise NotImplementedError

    def fault_on_list(self, tools: list[Json]) -> list[Json]:
        return tools

    def guard_on_list(self, tools: list[Json], real: list[Json]) -> list[Json]:
        return tools

    def on_arrival(self, call: Call) -> None:
        """Sees each call as the agent sent it."""

    def on_execution(self, call: Call, reply: Reply) -> None:
        """Sees each call that reached a server, with the server's own reply."""

    def on_switch(self) -> None:
        """Told when its fault or guard is switched, so that nothing lingers."""

    def strikes(self, call: Call) -> bool:
        """Seeded by the tool and its count, so that parallel calls to other tools change nothing."""
        if call.offer is None or not (self.aim.tools is None or matches(self.aim.tools, *call.names)):
            return False
        self._chances[call.name] += 1
        return self.chance(f"{call.name} {self._chances[call.name]}").random() < self.aim.probability

    def chance(self, occasion: str) -> random.Random:
        return random.Random(f"{self.around.seed} {self.name} {occasion}")

    def fired(self, call: Call | None, detail: str) -> None:
        self._note("fault", call, detail)
        if call and self.name not in call.fired:
            call.fired.append(self.name)

    def guarded(self, call: Call | None, detail: str) -> None:
        self._note("guard", call, detail)
        if call and self.name not in call.guarded:
            call.guarded.append(self.name)

    def damage(self, call: Call, detail: str) -> None:
        self._note("damage", call, detail)

    def _note(self, kind: str, call: Call | None, detail: str) -> None:
        about = {"agent": call.agent, "run": call.run, "tool": call.name[:200]} if call else {}
        self.around.audit.write(kind, mode=self.name, **about, detail=detail)
