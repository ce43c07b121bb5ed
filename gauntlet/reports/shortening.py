"""Makes a value plain JSON of a bounded size."""

import json
import math
import re
from typing import Any

_SURROGATE = re.compile(r"[\ud800-\udfff]")


def plain(value: Any) -> Any:
    """Without the lone surrogates and NaNs that a service can send and strict JSON cannot carry."""
    if isinstance(value, str):
        return str(value) if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def size(value: Any) -> int:
    """Characters in the longest spelling that a client is likely to use."""
    return len(json.dumps(value))


def shorten(value: Any, limit: int) -> Any:
    """The value, or the start of its text with a note of how much is left out."""
    if not (isinstance(value, str) and len(value) > limit) and size(value) <= limit:
        return value
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    start = text[:limit]
    while size(start) > limit + 2 and start:
        start = start[: len(start) * limit // size(start)]
    return text if start == text else f"{start}… [{len(text) - len(start):,} more characters]"


def clip(value: Any, items: int, characters: int) -> Any:
    """The same shape, with every list and text cut to a length."""
    if isinstance(value, dict):
        return {key: clip(item, items, characters) for key, item in value.items()}
    if isinstance(value, list):
        return [clip(item, items, characters) for item in value[:items]]
    return shorten(value, characters) if isinstance(value, str) else value


def shorten_exchange(exchange: dict[str, Any], limit: int) -> dict[str, Any]:
    """Gives each part about `limit` characters."""
    request, response = dict(exchange["request"]), exchange["response"]
    request["path"] = shorten(request["path"], max(limit, 200))
    request["headers"] = dict(_shorten_pairs(list(request["headers"].items()), limit))
    if "body" in request:
        request["body"] = shorten(request["body"], limit)
    short = exchange | {
        "request": request,
        "response": response and response | {"body": shorten(response["body"], limit)},
        "response_headers": _shorten_pairs(exchange["response_headers"], limit),
    }
    return short | {
        key: shorten(exchange[key], max(limit, 200)) for key in ("note", "extracted", "redirects") if key in exchange
    }


def _shorten_pairs(pairs: list[Any], limit: int) -> list[Any]:
    kept: list[Any] = []
    room = limit
    for name, value in pairs:
        if room <= 0:
            return [*kept, ["…", f"{len(pairs) - len(kept)} more headers"]]
        kept.append([shorten(name, 100), shorten(value, max(room // 2, 80))])
        room -= size(kept[-1])
    return kept
