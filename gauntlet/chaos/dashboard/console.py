"""What the page can see and do."""

import asyncio
import random
from dataclasses import replace
from typing import Any, get_args

from markdown_it import MarkdownIt

from gauntlet.chaos.config import Strategy
from gauntlet.chaos.gateway import Gateway
from gauntlet.chaos.modes import known_modes
from gauntlet.chaos.modes.tool_loop import LOOP_LIMIT
from gauntlet.chaos.pipeline.coordinator import SOLO, TEAM, Brief, run_pipeline
from gauntlet.chaos.pipeline.desk import Desk
from gauntlet.chaos.pipeline.workspace import Workspace
from gauntlet.chaos.relay.wire import Json
from gauntlet.errors import InputError

# No raw HTML, no links and no images: the text may come from any tool.
_MARKDOWN = MarkdownIt("zero").enable(["list", "emphasis", "backticks", "heading", "fence", "newline", "escape"])
_PAUSE_BETWEEN_RUNS_SECONDS = 1
_POLL_SECONDS = 0.05


class Console:
    """Without a workspace it only watches, and the agent is the user's own."""

    def __init__(self, gateway: Gateway, workspace: Workspace | None, brief: Brief) -> None:
        self.gateway, self._workspace, self._brief = gateway, workspace, brief
        self._desk = Desk(gateway, workspace)
        self._running: asyncio.Task[None] | None = None
        self._awaiting_calm = False

    def state(self) -> Json:
        modes = [
            {"name": name, "story": mode.story, "failure": mode.predicted_failure, "defence": mode.defence}
            for name in known_modes(None)
            for mode in [self.gateway.modes[name]]
        ]
        pipeline = self._workspace and {
            "model": self._brief.model.label,
            "running": self._is_running(),
            "awaiting_calm": self._awaiting_calm,
            "agents": [role.name for role in (SOLO if self._brief.single else TEAM)],
            "events_booked": len(self._workspace.events()),
        }
        waiting = [each | {"memo_html": _as_html(each["input"].get("memo"))} for each in self._desk.waiting()]
        return self.gateway.status() | {
            "modes": modes,
            "pipeline": pipeline,
            "waiting": waiting,
            "loop_limit": LOOP_LIMIT,
        }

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
            case {"action": "run", "single": bool(single), "repeat": bool(repeat)} if self._workspace:
                if self._is_running():
                    raise InputError("The pipeline is already running.")
                self._stop()
                self._brief = replace(self._brief, single=single)
                self._running = asyncio.ensure_future(self._run(repeat))
            case {"action": "stop"}:
                self._stop()
            case _:
                raise InputError("The dashboard does not know this order.")

    async def aclose(self) -> None:
        if self._running and self._running.cancel():
            await asyncio.wait([self._running])

    def _is_running(self) -> bool:
        return bool(self._running and not self._running.done() and not self._awaiting_calm)

    def _stop(self) -> None:
        self._awaiting_calm = False
        if self._running:
            self._running.cancel()

    async def _run(self, repeat: bool) -> None:
        """A run that a fault spoiled is made again once the last fault is off, so that the recovery is real."""
        while await self._run_is_spoiled() or repeat:
            if repeat:
                await asyncio.sleep(_PAUSE_BETWEEN_RUNS_SECONDS)
                continue
            self._awaiting_calm = True
            while any(mode.fault_is_on for mode in self.gateway.modes.values()):
                await asyncio.sleep(_POLL_SECONDS)
            self._awaiting_calm = False

    async def _run_is_spoiled(self) -> bool:
        kinds: set[str] = set()

        def note(event: Json) -> None:
            kinds.add(event["kind"])

        self.gateway.audit.listeners.append(note)
        try:
            ending = await run_pipeline(self.gateway, self._brief)
        finally:
            self.gateway.audit.listeners.remove(note)
        return "fault" in kinds and (ending == "failed" or "damage" in kinds)

    def _only_these_faults(self, names: list[str]) -> None:
        for name, mode in self.gateway.modes.items():
            if mode.fault_is_on != (name in names):
                self.gateway.switch("fault", name, name in names)


def for_the_page(event: Json) -> Json:
    return event | {"html": _as_html(event.get("detail"))} if event["kind"] == "agent" else event


def _as_html(markdown: Any) -> str:
    return str(_MARKDOWN.render(markdown)) if isinstance(markdown, str) else ""
