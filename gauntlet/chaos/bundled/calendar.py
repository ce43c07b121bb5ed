"""A calendar, kept as JSON Lines. Like most, it books whatever it is asked to, as often as it is asked."""

import contextlib
import datetime
import json
import threading
from pathlib import Path
from typing import Any

from gauntlet.chaos.bundled.toolbox import Toolbox, ToolError

EVENTS = "events.jsonl"
server = Toolbox("calendar")
_booking = threading.Lock()


def events_in(folder: Path) -> list[dict[str, Any]]:
    """A person may have edited the file, so a line that is no event is passed over."""
    events = []
    with contextlib.suppress(FileNotFoundError):
        for line in (folder / EVENTS).read_bytes().splitlines():
            with contextlib.suppress(ValueError):
                events.append(json.loads(line))
    return [event for event in events if isinstance(event, dict) and isinstance(event.get("title"), str)]


@server.tool(read_only=False)
def create_event(folder: Path, title: str, date: str) -> dict[str, Any]:
    """Books an event on a date, written as YYYY-MM-DD."""
    try:
        datetime.date.fromisoformat(date)
    except ValueError:
        raise ToolError(f"{date} is not a date. Write YYYY-MM-DD.") from None
    with _booking, (folder / EVENTS).open("a") as file:
        event = {"id": len(events_in(folder)) + 1, "title": title, "date": date}
        file.write(json.dumps(event) + "\n")
    return event


@server.tool(read_only=True)
def search(folder: Path, title: str) -> dict[str, Any]:
    """Lists the events whose title contains this text."""
    return {"events": [event for event in events_in(folder) if title.lower() in event["title"].lower()]}
