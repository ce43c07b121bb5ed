"""Turns a stream of server-sent events into a JSON list."""

import contextlib
import re
from typing import Any

from gauntlet.plan import jsonvalue
from gauntlet.trace.response import Response

_LINE_END = re.compile(r"\r\n|\r|\n")


def list_events(response: Response) -> None:
    """Changes the response, if it is such a stream."""
    media_types = (each.lower() for each in response.header_values("content-type"))
    if response.unread or response.cut or not any(each.startswith("text/event-stream") for each in media_types):
        return
    events: list[dict[str, Any]] = []
    data: list[str] = []
    name, last_id, text = "", None, response.text
    for line in _LINE_END.split(text)[:-1]:
        field, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if field == "data":
            data.append(value)
        elif field == "event":
            name = value
        elif field == "id":
            last_id = value
        elif not line:
            events += [{"event": name or "message", "data": _parsed("\n".join(data)), "id": last_id}] if data else []
            data, name = [], ""
    response.replace_text(jsonvalue.dumps(events).decode())
    response.stream = text


def _parsed(data: str) -> Any:
    if data.lstrip().startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            return jsonvalue.loads(data.encode(errors="surrogatepass"))
    return data
