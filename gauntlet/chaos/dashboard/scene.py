"""The present run: its stages, its gauges, and what each mode did in it."""

from gauntlet.chaos.dashboard.gauges import ContextGauge, Loop, RetryGauge
from gauntlet.chaos.pipeline.coordinator import is_done
from gauntlet.chaos.relay.wire import Json

# By kind of event, the gravest last.
_MARKS = {"fault": "fired", "guard": "guarded", "damage": "damage"}


class Scene:
    def __init__(self) -> None:
        self._gauges: dict[str, ContextGauge | RetryGauge | Loop] = {
            "context": ContextGauge(),
            "retries": RetryGauge(),
            "loop": Loop(),
        }
        self._acted: set[tuple[str, str]] = set()
        self._standings: dict[str, str] = {}
        self._last_call: Json | None = None
        self._booked = 0
        self._is_under_way = False

    def note(self, event: Json) -> None:
        for gauge in self._gauges.values():
            gauge.note(event)
        match event:
            case {"kind": "pipeline", "state": "started"}:
                self._is_under_way, self._standings = True, dict.fromkeys(event["agents"], "idle")
            case {"kind": "pipeline"}:
                self._is_under_way = False
                self._standings |= {name: "stopped" for name, state in self._standings.items() if state == "working"}
            case {"kind": "agent"}:
                self._standings[event["agent"]] = event["state"]
                if event.get("overflowed") and ("fault", "context_bomb") in self._acted:
                    self._acted.add(("damage", "context_bomb"))
            case {"kind": "call"}:
                self._last_call = event
                self._booked += is_done(event, "create_event")
            case {"kind": kind} if kind in _MARKS:
                self._acted.add((kind, event["mode"]))

    def gauges(self) -> Json:
        return {name: gauge.view() for name, gauge in self._gauges.items()}

    def marks(self) -> dict[str, str]:
        return {mode: mark for kind, mark in _MARKS.items() for acted, mode in self._acted if acted == kind}

    def stages_of_the_pipeline(self, next_team: list[str], booked_in_all: int) -> list[Json]:
        team = list(self._standings) if self._is_under_way else next_team
        calendar = "failed" if self._booked > 1 else "done" if self._booked else "idle"
        agents = [_stage(name, self._standings.get(name, "idle")) for name in team]
        return [*agents, _stage("Calendar", calendar, f"{booked_in_all} booked in all")]

    def stages_of_an_agent(self, servers: list[str]) -> list[Json]:
        if (call := self._last_call) is None:
            return [_stage(name, "idle") for name in ["Your agent", *servers]]
        reached = {call["server"]: "working" if call["ok"] else "failed"}
        return [_stage(call["agent"], "working"), *(_stage(name, reached.get(name, "idle")) for name in servers)]


def _stage(name: str, standing: str, note: str | None = None) -> Json:
    return {"name": name, "standing": standing, "note": note or standing}
