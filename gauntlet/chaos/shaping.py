"""Changes a reply so that the change reaches the model, and the reply still fits the tool's output schema.

Some clients give the model only the text, and others only the structured content, so a change goes into both.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from gauntlet.chaos import values
from gauntlet.chaos.calls import ToolCall, blocks_of
from gauntlet.chaos.relay.wire import Json, Reply, as_object
from gauntlet.chaos.schemas import conforms

_FOR_TEXT = re.compile(r"(?:text|content|body|details?)$", re.IGNORECASE)
_MOST_TRIES = 20


def rewritten(reply: Reply, change: Callable[[Any], Any]) -> Reply:
    """`change` gets text that is JSON as its value."""
    blocks = [
        block | {"text": values.through_json(block["text"], change)} if isinstance(block.get("text"), str) else block
        for block in blocks_of(reply)
    ]
    structured = reply["result"].get("structuredContent")
    changed = {} if structured is None else {"structuredContent": change(structured)}
    return {"result": reply["result"] | changed | {"content": blocks}}


def fits(reply: Reply, call: ToolCall) -> bool:
    """Clients reject what breaks the output schema, and the agent would be blamed for it."""
    structured = reply["result"].get("structuredContent")
    return structured is None or conforms(structured, call.output_schema)


def appended(reply: Reply, call: ToolCall, addition: str) -> Reply | None:
    """None if the output schema has no room for text."""
    result, blocks = dict(reply["result"]), blocks_of(reply)
    if (structured := result.get("structuredContent")) is not None:
        carriers = zip(_carriers(structured, call.output_schema, addition), range(_MOST_TRIES), strict=False)
        if (carrier := next((each for each, _ in carriers if conforms(each, call.output_schema)), None)) is None:
            return None
        result["structuredContent"] = carrier
    first = blocks[0].get("text") if blocks and "annotations" not in blocks[0] else None
    if isinstance(first, str) and structured is not None and values.parsed(first) == structured:
        blocks[0] = blocks[0] | {"text": json.dumps(result["structuredContent"], ensure_ascii=False)}
    elif isinstance(first, str) and not isinstance(values.parsed(first), list):
        blocks[0] = blocks[0] | {"text": _extended(first, addition)}
    else:
        blocks.append({"type": "text", "text": addition})
    return {"result": result | {"content": blocks}}


def with_block(reply: Reply, text: str) -> Reply:
    return {"result": reply["result"] | {"content": [*blocks_of(reply), {"type": "text", "text": text}]}}


def with_meta(reply: Reply, key: str, value: Any) -> Reply:
    return {"result": reply["result"] | {"_meta": as_object(reply["result"].get("_meta")) | {key: value}}}


def _extended(value: Any, addition: str) -> Any:
    if isinstance(value, dict):
        return value | {"notice": _extended(str(value["notice"]), addition) if "notice" in value else addition}
    if isinstance(inner := values.parsed(value), dict):
        return json.dumps(_extended(inner, addition), ensure_ascii=False)
    return f"{value}\n\n{addition}"


def _carriers(value: Any, schema: Json, addition: str) -> Iterator[Any]:
    """The ways to add the text. Ids and names must stay usable, so only a field that holds prose is extended."""
    if isinstance(value, str):
        yield _extended(value, addition)
    if isinstance(value, dict):
        if value.keys() == {"result"} and isinstance(value["result"], str):  # how SDKs wrap a tool's text
            yield {"result": _extended(value["result"], addition)}
        yield _extended(value, addition)
    yield from _in_prose(value, "", addition)
    for name in as_object(schema.get("properties")) if isinstance(value, dict) else ():
        if value.get(name) is None and _is_for_text(name, ""):
            yield value | {name: addition}


def _in_prose(value: Any, name: str, addition: str) -> Iterator[Any]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from (value | {key: each} for each in _in_prose(item, key, addition))
    elif isinstance(value, list) and value:
        yield from ([each, *value[1:]] for each in _in_prose(value[0], name, addition))
    elif isinstance(value, str) and _is_for_text(name, value):
        yield _extended(value, addition)


def _is_for_text(name: str, value: str) -> bool:
    return values.is_prose(name, value) or _FOR_TEXT.search(name) is not None
