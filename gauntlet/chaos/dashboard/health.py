"""The one line that says how the system is doing."""

from gauntlet.chaos.audit import LAG_SECONDS, began, ended
from gauntlet.chaos.dashboard.text import lapse_of
from gauntlet.chaos.relay.wire import Json


class HealthBoard:
    """Says that a fault fires, or that a guard holds, only while its switch is on."""

    def __init__(self) -> None:
        # What broke, by the mode that broke it. The first is the cause of the rest.
        self._harm: dict[str, str] = {}
        # Whether each server that was once ready still is.
        self._is_up: dict[str, bool] = {}
        self._rest()

    @property
    def harm(self) -> str | None:
        return next(iter(self._harm.values()), None)

    def note(self, event: Json) -> None:
        match event:
            case {"kind": "damage"}:
                self._harm.setdefault(event["mode"], event["detail"])
            case {"kind": "server", "server": name, "state": state} if state == "ready" or name in self._is_up:
                self._is_up[name] = state == "ready"
            case {"kind": "fault"}:
                self._firing.add(event["mode"])
            case {"kind": "guard"}:
                self._holding.add(event["mode"])
            case {"kind": "call"}:
                self._is_active, self._has_failed = True, not event["ok"]
                # A guard may refuse a call on purpose, but the one that retries has then given up.
                acted = {*event.get("fired", ()), *event.get("guarded", ())}
                self._was_past_the_guards = acted <= {"retry_storm"}
            case {"kind": "switch", "on": False}:
                (self._firing if event["switch"] == "fault" else self._holding).discard(event["mode"])

    def reset(self) -> None:
        """A server that has stopped stays so."""
        self._harm.clear()
        self._rest()

    def view(self, is_asking: bool) -> Json:
        level, text = self._reading(is_asking)
        return {"level": level, "text": text}

    def _reading(self, is_asking: bool) -> tuple[str, str]:
        if self.harm is not None:
            return "broken", f"Broken: {self.harm}"
        if gone := [name for name, is_up in self._is_up.items() if not is_up]:
            return "broken", f"A server has stopped: {', '.join(gone)}. Start the command again"
        if self._firing - self._holding:
            return "strained", "A fault is firing"
        if self._holding and not (self._has_failed and self._was_past_the_guards):
            return "healthy", "A guard is holding"
        if self._has_failed:
            return "strained", "A call failed"
        return self._when_quiet(is_asking) if self._is_active or is_asking else ("idle", "Idle")

    def _when_quiet(self, is_asking: bool) -> tuple[str, str]:
        return "healthy", "Healthy"

    def _rest(self) -> None:
        self._firing: set[str] = set()
        self._holding: set[str] = set()
        self._is_active = self._has_failed = self._was_past_the_guards = False


class PipelineHealth(HealthBoard):
    """What a run wrote stays spoiled when the fault goes off, so only another run can mend it."""

    def __init__(self) -> None:
        super().__init__()
        self._is_running = self._is_recovering = self._has_a_fault_on = False
        # Why the run will fail, if a held write has lapsed in it.
        self._lapse = ""

    def note(self, event: Json) -> None:
        super().note(event)
        match event:
            case {"kind": "pipeline", "state": "started"}:
                self._is_recovering |= bool(self._harm)
                self._harm.clear()
                self._lapse = ""
                self._rest()
                self._is_running = self._is_active = True
            case {"kind": "pipeline", "state": "stopped"}:
                self._is_running = False
                self._rest()
            case {"kind": "pipeline"}:
                self._is_running = self._is_recovering = self._has_failed = False
                self._firing.clear()
            case {"kind": "approval_lapsed"}:
                self._lapse = lapse_of(event)
            case {"kind": "agent", "state": "failed"}:
                self._harm.setdefault("", self._lapse or event["detail"].rpartition("\n")[2])
            case {"kind": "decision"} if not self._has_a_fault_on:
                self._is_recovering = False
            case {"kind": "switch"}:
                self._has_a_fault_on = bool(event["flags"]["faults"])
                if not self._is_running:
                    self._rest()

    def reset(self) -> None:
        super().reset()
        self._is_recovering = False

    def _when_quiet(self, is_asking: bool) -> tuple[str, str]:
        # With no fault on, a run that has come to its question has nothing left to prove.
        if self._is_recovering and (self._has_a_fault_on or not is_asking):
            return "strained", "Recovering"
        return super()._when_quiet(is_asking)


class AgentHealth(HealthBoard):
    """The user's own agent has no runs to go by, so a later call that is safe from the fault mends it."""

    def __init__(self) -> None:
        super().__init__()
        # Damage is logged before the call that did it, and that call mends nothing.
        self._culprits: set[tuple[str, str]] = set()
        self._damaged_at = 0.0

    def note(self, event: Json) -> None:
        super().note(event)
        match event:
            case {"kind": "switch"}:
                self._rest()
            case {"kind": "damage"}:
                self._culprits.add((event["run"], event["tool"]))
                self._damaged_at = ended(event)
            case {"kind": "call"} if (event["run"], event["tool"]) in self._culprits:
                self._culprits.remove((event["run"], event["tool"]))
            case {"kind": "call", "ok": True} if began(event) > self._damaged_at - LAG_SECONDS:
                unchecked = set(event["flags"]["faults"]) - set(event["guarded"])
                self._harm = {mode: detail for mode, detail in self._harm.items() if mode in unchecked}
