"""An event as a row of the audit table. The file may be an earlier gateway's, so no field is taken for granted."""

from typing import Any

from gauntlet.chaos.dashboard.text import as_json, words
from gauntlet.chaos.relay.wire import Json, as_object

_NOT_IN_THE_OUTCOME = frozenset(
    {"format", "seq", "time", "kind", "mode", "agent", "tool", "input", "flags", "detail", "output"}
)


def cells_of(event: Json) -> list[str]:
    """In the order of the table's head in index.html."""
    flags, duration = as_object(event.get("flags")), event.get("duration_ms")
    switched_on = [*_names(flags.get("faults")), *(f"{name} guard" for name in _names(flags.get("guards")))]
    return [
        _plain(event.get("time"))[11:23],
        _plain(event["kind"]),
        words(", ".join(label for _, label in modes_of(event))),
        _plain(event.get("agent")),
        _plain(event.get("tool")),
        _plain(event.get("input")),
        _outcome(event),
        f"{duration:.1f}" if isinstance(duration, float) else _plain(duration),
        _plain(event.get("attempt")),
        words(", ".join(switched_on)),
    ]


def modes_of(event: Json) -> list[tuple[str, str]]:
    """Each mode that the event is about, with its label. The filter and its column both come from this."""
    return [
        *((name, name) for name in _names(["context_bomb" if event.get("overflowed") else event.get("mode")])),
        *((name, f"{name} fault") for name in _names(event.get("fired"))),
        *((name, f"{name} guard") for name in _names(event.get("guarded"))),
    ]


def is_bad(event: Json) -> bool:
    return event["kind"] == "damage" or event.get("ok") is False or event.get("state") == "failed"


def _outcome(event: Json) -> str:
    if event["kind"] == "call":
        return _plain(event.get("output"))
    if event["kind"] == "switch":
        return f"{words(event.get('mode'))} {event.get('switch')} {'on' if event.get('on') else 'off'}"
    left_out = _NOT_IN_THE_OUTCOME if event["kind"] in ("start", "pipeline") else _NOT_IN_THE_OUTCOME | {"run"}
    fields = [f"{key}: {_plain(value)}" for key, value in event.items() if key not in left_out and value is not None]
    return ", ".join(filter(None, [*fields, _plain(event.get("detail")), _plain(event.get("output"))]))


def _plain(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else as_json(value)


def _names(value: Any) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []
