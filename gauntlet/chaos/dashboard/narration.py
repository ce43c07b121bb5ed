"""The latest lines of the coordinator's log and of the calls, the newest first."""

from collections import deque

from gauntlet.chaos.dashboard.text import as_html, lapse_of, words
from gauntlet.chaos.relay.wire import Json

_LINES_KEPT = 150


class Narration:
    def __init__(self) -> None:
        self.log: deque[Json] = deque(maxlen=_LINES_KEPT)
        self.calls: deque[Json] = deque(maxlen=_LINES_KEPT)

    def note(self, event: Json) -> None:
        if event["kind"] == "call":
            self.calls.appendleft({"seq": event["seq"]} | _call(event))
        elif line := _line(event):
            self.log.appendleft({"seq": event["seq"]} | line)


def _call(event: Json) -> Json:
    acted = [*(("fault", name) for name in event["fired"]), *(("guard", name) for name in event["guarded"])]
    tags = [{"kind": kind, "text": f"{kind}: {words(name)}"} for kind, name in acted]
    return {"tone": "" if event["ok"] else "bad", "tool": event["tool"], "tags": tags, "output": event["output"]}


def _line(event: Json) -> Json | None:
    match event:
        case {"kind": "agent", "state": "done" | "failed" as state}:
            tone = "bad" if state == "failed" else ""
            return {"tone": tone, "lead": f"{event['agent']}: {state}", "html": as_html(event["detail"])}
        case {"kind": "damage"}:
            return {"tone": "bad", "lead": "Damage: ", "text": event["detail"]}
        case {"kind": "guard", "tool": _}:
            return {"tone": "good", "lead": "Guard: ", "text": event["detail"]}
        case {"kind": "approval_lapsed"}:
            return {"tone": "bad", "lead": "Lapsed: ", "text": lapse_of(event)}
        case {"kind": "decision"}:
            return {"tone": "", "lead": "You approved." if event["approved"] else "You rejected."}
        case {"kind": "pipeline", "state": state}:
            tone = "bad" if state == "failed" else "quiet"
            return {"tone": tone, "text": f"Run {event['run'].removeprefix('run-')}: {state}"}
    return None
