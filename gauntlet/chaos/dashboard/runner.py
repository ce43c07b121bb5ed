"""Starts, repeats and stops the pipeline."""

import asyncio
from dataclasses import replace

from gauntlet.chaos.gateway import Gateway
from gauntlet.chaos.pipeline.coordinator import SOLO, TEAM, Brief, run_pipeline
from gauntlet.chaos.pipeline.workspace import Workspace
from gauntlet.chaos.relay.wire import Json
from gauntlet.errors import InputError

_PAUSE_BETWEEN_RUNS_SECONDS = 1
_POLL_SECONDS = 0.05


class PipelineRunner:
    def __init__(self, gateway: Gateway, workspace: Workspace, brief: Brief) -> None:
        self._gateway, self._workspace, self._brief = gateway, workspace, brief
        self._task: asyncio.Task[None] | None = None
        self._repeat = self._awaiting_calm = False
        # Lets a tab redraw a box even if another tab's choice undid its own.
        self._times_chosen = {"single": 0, "repeat": 0}

    def view(self) -> Json:
        return {
            "model": self._brief.model.label,
            "running": self._is_running(),
            "awaiting_calm": self._awaiting_calm,
            "agents": [role.name for role in (SOLO if self._brief.single else TEAM)],
            "events_booked": len(self._workspace.events()),
            "single": self._brief.single,
            "repeat": self._repeat,
            "times_chosen": self._times_chosen,
        }

    def choose(self, order: Json) -> None:
        """Both choices are read when a run ends, so they may change during one."""
        single, self._repeat = self._choices_in(order)
        self._brief = replace(self._brief, single=single)
        self._times_chosen = {name: times + (name in order) for name, times in self._times_chosen.items()}

    def start(self, order: Json) -> None:
        """Asking for what already runs, as from a second tab, changes nothing."""
        if not self._is_running() or (self._task and self._task.cancelling()):
            self._workspace.claim()
            self.choose(order)
            self.stop()
            self._task = asyncio.ensure_future(self._run(after=self._task))
        elif self._choices_in(order) != (self._brief.single, self._repeat):
            raise InputError("The pipeline is already running.")

    def reset(self) -> None:
        if self._is_running():
            raise InputError("Stop the run before you reset.")
        self.stop()
        self._workspace.reset()

    def stop(self) -> None:
        self._awaiting_calm = False
        if self._task:
            self._task.cancel()

    async def aclose(self) -> None:
        self.stop()
        if self._task:
            await asyncio.wait([self._task])

    def _choices_in(self, order: Json) -> tuple[bool, bool]:
        single, repeat = order.get("single", self._brief.single), order.get("repeat", self._repeat)
        if not (isinstance(single, bool) and isinstance(repeat, bool)):
            raise InputError("`single` and `repeat` must be true or false.")
        return single, repeat

    def _is_running(self) -> bool:
        return bool(self._task and not self._task.done() and not self._awaiting_calm)

    async def _run(self, after: asyncio.Task[None] | None) -> None:
        """A run that a fault spoiled is made again once the last fault is off, so that the recovery is real."""
        if after:  # a stopped run logs its end before the next begins
            await asyncio.wait([after])
        while True:
            is_spoiled = await self._run_is_spoiled()
            if self._repeat:
                await asyncio.sleep(_PAUSE_BETWEEN_RUNS_SECONDS)
            if self._repeat:
                continue
            if not is_spoiled:
                return
            await self._calm()

    async def _calm(self) -> None:
        self._awaiting_calm = True
        while any(mode.fault_is_on for mode in self._gateway.modes.values()):
            await asyncio.sleep(_POLL_SECONDS)
        self._awaiting_calm = False

    async def _run_is_spoiled(self) -> bool:
        kinds: set[str] = set()

        def note(event: Json) -> None:
            kinds.add(event["kind"])

        self._gateway.audit.listeners.append(note)
        try:
            ending = await run_pipeline(self._gateway, self._brief)
        finally:
            self._gateway.audit.listeners.remove(note)
        return "fault" in kinds and ("damage" in kinds or (ending == "failed" and "approval_lapsed" not in kinds))
