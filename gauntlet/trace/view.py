"""An exchange as tools, the API, `--json` and expressions see it."""

from typing import Any

from gauntlet.trace.model import Exchange
from gauntlet.trace.response import Response


def view(exchange: Exchange) -> dict[str, Any]:
    request: dict[str, Any] = {"method": exchange.method, "path": exchange.path}
    request["headers"] = dict(exchange.request_headers)
    if exchange.request_body is not None:
        request["body"] = exchange.request_body
    response = exchange.response
    shown = {
        "round": exchange.round,
        "step_index": exchange.step_index,
        "step": exchange.step,
        "lane": exchange.lane,
        "copy": exchange.strand,
        "user": exchange.user,
        "request": request,
        "response": {"status_code": response.status, "body": response.body} if response else None,
        "response_headers": [[str(name), value] for name, value in response.headers] if response else [],
        "response_size_bytes": response.size if response else 0,
        "outcome": exchange.ending,
        "sent_ns": exchange.sent_ns,
        "first_byte_ns": exchange.first_byte_ns,
        "finished_ns": exchange.finished_ns,
        "duration_ms": round((exchange.finished_ns - exchange.sent_ns) / 1e6, 3),
    }
    occasional = {
        "phase": exchange.phase if exchange.phase != "steps" else None,
        "serial_control": exchange.control,
        "look": exchange.look,
        "set_aside": exchange.set_aside,
        "origin": exchange.origin,
        "attempts": exchange.attempts,
        "ran_out": exchange.ran_out,
        "body_cut": response and response.cut,
        "body_unread": response and response.unread,
        "note": exchange.note,
        "extracted": exchange.extracted,
        "redirects": [list(hop) for hop in exchange.redirects or ()],
    }
    return shown | {key: value for key, value in occasional.items() if value}


def part_of(response: Response, user: str, part: str) -> Any:
    """For an expression's `steps.ID.PART`. Raises Undecidable."""
    if part == "headers":
        names = {spelling for name, _ in response.headers for spelling in (str(name), name.lower())}
        return {name: ", ".join(response.header_values(name)) for name in sorted(names)}
    return response.whole_body() if part == "body" else response.status if part == "status" else user
