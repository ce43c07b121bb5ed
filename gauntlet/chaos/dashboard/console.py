"""What the page can see and do."""

import random
from typing import get_args

from gauntlet.chaos.config import Strategy
from gauntlet.chaos.dashboard.health import AgentHealth, PipelineHealth
from gauntlet.chaos.dashboard.narration import Narration
from gauntlet.chaos.dashboard.runner import PipelineRunner
from gauntlet.chaos.dashboard.scene import Scene
from gauntlet.chaos.dashboard.text import as_exact_json, as_written
from gauntlet.chaos.gateway import Gateway
from gauntlet.chaos.modes import known_modes
from gauntlet.chaos.modes.tool_loop import LOOP_LIMIT
from gauntlet.chaos.pipeline.coordinator import Brief
from gauntlet.chaos.pipeline.desk import HELD, Desk
from gauntlet.chaos.pipeline.workspace import Workspace
from gauntlet.chaos.relay.wire import Json
from gauntlet.errors import InputError


class Console:
    """Without a workspace it only watches, and the agent is the user's own."""

    def __init__(self, gateway: Gateway, workspace: Workspace | None, brief: Brief) -> None:
        self.gateway = gateway
        self._desk = Desk(gateway, workspace)
        self._runner = PipelineRunner(gateway, workspace, brief) if workspace else None
        self._health = PipelineHealth() if workspace else AgentHealth()
        self._scene, self._narration = Scene(), Narration()
        for event in gateway.audit.recent:
            self._note(event)
        gateway.audit.listeners.append(self._note)

    def state(self) -> Json:
        status, pipeline = self.gateway.status(), self._runner.view() if self._runner else None
        modes = [
            {"name": name, "story": mode.story, "failure": mode.predicted_failure, "defence": mode.defence}
            for name in known_modes(None)
            for mode in [self.gateway.modes[name]]
        ]
        waiting = [self._question(each) for each in self._desk.waiting()]
        stages = (
            self._scene.stages_of_the_pipeline(pipeline["agents"], pipeline["events_booked"])
            if pipeline
            else self._scene.stages_of_an_agent([server["name"] for server in status["servers"]])
        )
        return status | {
            "modes": modes,
            "pipeline": pipeline,
            "waiting": waiting,
            "loop_limit": LOOP_LIMIT,
            "health": self._health.view(is_asking=bool(waiting)),
            "stages": stages,
            "gauges": self._scene.gauges(),
            "marks": self._scene.marks(),
        }

    def streams(self) -> Json:
        return {"log": list(self._narration.log), "calls": list(self._narration.calls)}

    def act(self, order: Json) -> None:
        match order:
            case {"action": "switch", "switch": "fault" | "guard" as which, "mode": str(name), "on": bool(on)}:
                self.gateway.switch(which, name, on)
            case {"action": "route", "route": route} if route in get_args(Strategy):
                self.gateway.set_route(route)
            case {"action": "roulette"}:
                self._only_these_faults(random.sample(known_modes(None), random.choice((2, 3))))
            case {"action": "calm"}:
                self._only_these_faults([])
            case {"action": "decide", "id": str(question), "approved": bool(approved)}:
                self._desk.decide(question, approved)
            case {"action": "choose"} if self._runner:
                self._runner.choose(order)
            case {"action": "run"} if self._runner:
                self._runner.start(order)
            case {"action": "reset"} if self._runner:
                self._runner.reset()
                self._only_these_faults([])
                self._health.reset()
                self._scene, self._narration = Scene(), Narration()
            case {"action": "stop"}:
                if self._runner:
                    self._runner.stop()
            case _:
                raise InputError("The dashboard does not know this order.")

    async def aclose(self) -> None:
        if self._runner:
            await self._runner.aclose()
        self.gateway.audit.listeners.remove(self._note)

    def _note(self, event: Json) -> None:
        # The user's own agent has no runs, so its scene starts again at each switch.
        is_a_start = event["kind"] == "pipeline" and event["state"] == "started"
        if is_a_start or (self._runner is None and event["kind"] == "switch"):
            self._scene = Scene()
        for listener in (self._health, self._scene, self._narration):
            listener.note(event)

    def _question(self, question: Json) -> Json:
        """Markdown drops signs and renumbers lists, so what a person approves is never shown as that."""
        memo = "" if question["id"].startswith(HELD) else as_written(question["input"].get("memo"))
        harm = self._health.harm
        fields = [(key, value) for key, value in question["input"].items() if key != "memo" or not memo]
        return question | {
            "memo": memo,
            "summary": "\n".join(f"{as_exact_json(key)[1:-1]}: {as_exact_json(value)}" for key, value in fields),
            "caution": harm and f"This comes after damage: {harm}",
        }

    def _only_these_faults(self, names: list[str]) -> None:
        for name, mode in self.gateway.modes.items():
            if mode.fault_is_on != (name in names):
                self.gateway.switch("fault", name, name in names)
