"""A tool call on its way through the gateway, and ways to read and change a reply."""

import hashlib
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gauntlet.chaos.relay.routing import Offer
from gauntlet.chaos.relay.wire import Json, Reply, as_object

# An agent may set these in a request's _meta. Without them, the client's name and the gateway's own run stand in.
AGENT_KEY, RUN_KEY = "gauntlet/agent", "gauntlet/run_id"


@dataclass
class Call:
    name: str
    params: Json
    agent: str
    run: str
    # None if no server has the tool.
    offer: Offer | None
    # None if neither the server nor the config says.
    declared_write: bool | None
    fired: list[str] = field(default_factory=list)
    guarded: list[str] = field(default_factory=list)
    # Tries at the server or at a fault, as against the agent's own.
    attempts: int = 1
    executed: bool = False
    approved: bool = False

    @property
    def arguments(self) -> Json:
        return as_object(self.params.get("arguments"))

    @property
    def writes(self) -> bool:
        return self.offer is not None and self.declared_write is not False

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, self.offer.name, self.offer.full_name) if self.offer else (self.name,)

    @property
    def output_schema(self) -> Json:
        return as_object(self.offer.definition.get("outputSchema")) if self.offer else {}

    @cached_property
    def text(self) -> str:
        return "\n".join(strings_in(self.arguments))

    @cached_property
    def key(self) -> str:
        """Equal for the same call within one run."""
        return self.key_for(self.arguments)

    def key_for(self, arguments: Json) -> str:
        return hashlib.sha256(json.dumps([self.run, self.name, arguments], sort_keys=True).encode()).hexdigest()[:16]


Forward = Callable[[Call], Awaitable[Reply]]


def succeeded(reply: Reply) -> bool:
    result = reply.get("result")
    return result is not None and not result.get("isError") and result.get("resultType", "complete") == "complete"


def refusal(text: str, **details: Any) -> Reply:
    """A tool's own kind of error, which a model gets to read."""
    return {
        "result": {"content": [{"type": "text", "text": text}], "isError": True}
        | ({"structuredContent": details} if details else {})
    }


def blocks_of(reply: Reply) -> list[Json]:
    content = reply.get("result", {}).get("content")
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def text_of(reply: Reply) -> str:
    if "error" in reply:
        return f"error {reply['error'].get('code')}: {reply['error'].get('message')}"
    texts = [str(block.get("text", f"[{block.get('type')}]")) for block in blocks_of(reply)]
    structured = reply["result"].get("structuredContent")
    return "\n".join(texts) if texts or structured is None else json.dumps(structured)


def strings_in(value: Any) -> list[str]:
    """Every scalar, as text."""
    return [str(each) for each in _scalars(value) if each is not None]


def _scalars(value: Any) -> list[Any]:
    if isinstance(value, dict | list):
        return [each for item in (value.values() if isinstance(value, dict) else value) for each in _scalars(item)]
    return [value]


def map_scalars(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: map_scalars(item, change) for key, item in value.items()}
    return [map_scalars(item, change) for item in value] if isinstance(value, list) else change(value)


def rewritten(reply: Reply, change: Callable[[Any], Any], first_only: bool = False) -> Reply:
    """Changes both the text and the structured content. `change` gets text that is JSON as its value."""
    result, blocks = dict(reply["result"]), blocks_of(reply)
    texts = [index for index, block in enumerate(blocks) if isinstance(block.get("text"), str)]
    for index in texts[:1] if first_only else texts:
        value = _parsed(blocks[index]["text"])
        if (changed := change(value)) != value:
            blocks[index] = blocks[index] | {
                "text": changed if isinstance(value, str) else json.dumps(changed, ensure_ascii=False)
            }
    if result.get("structuredContent") is not None:
        result["structuredContent"] = change(result["structuredContent"])
    return {"result": result | {"content": blocks}}


def appended(reply: Reply, call: Call, addition: str) -> Reply:
    """Adds text where an agent will read it, and keeps the result within its output schema."""

    def append(value: Any) -> Any:
        if isinstance(value, str):
            return f"{value}\n\n{addition}"
        longest = max((each for each in _scalars(value) if isinstance(each, str)), key=len, default=None)
        may_grow = isinstance(value, dict) and call.output_schema.get("additionalProperties") is not False
        if may_grow and (longest is None or (" " not in longest and len(value) > 1)):
            return value | {"notice": addition}  # the only strings are ids, which must stay usable
        pending = [longest]
        return map_scalars(
            value, lambda each: append(pending.pop()) if pending and each is not None and each == pending[0] else each
        )

    changed = rewritten(reply, append, first_only=True)
    if isinstance(structured := reply["result"].get("structuredContent"), dict):
        changed = within_schema(changed, call, structured | {"notice": addition}, structured)
    return with_block(changed, addition) if blocks_of(changed) == blocks_of(reply) else changed


def within_schema(reply: Reply, call: Call, *fallbacks: Any) -> Reply:
    """Clients reject what breaks the output schema, and the agent would be blamed for it."""
    if not call.output_schema or (structured := reply["result"].get("structuredContent")) is None:
        return reply
    valid = next((each for each in (structured, *fallbacks) if _conforms(each, call.output_schema)), structured)
    return {"result": reply["result"] | {"structuredContent": valid}}


def _conforms(value: Any, schema: Json) -> bool:
    from jsonschema import Draft202012Validator  # slow to import
    from referencing import Registry

    try:
        # An empty registry, so that a server's $ref fetches nothing.
        return bool(Draft202012Validator(schema, registry=Registry()).is_valid(value))
    except Exception:  # a broken schema can raise anything, and forbids nothing
        return True


def with_block(reply: Reply, text: str) -> Reply:
    return {"result": reply["result"] | {"content": [*blocks_of(reply), {"type": "text", "text": text}]}}


def with_meta(reply: Reply, key: str, value: Any) -> Reply:
    return {"result": reply["result"] | {"_meta": as_object(reply["result"].get("_meta")) | {key: value}}}


def _parsed(text: str) -> Any:
    try:
        return json.loads(text) if text.lstrip()[:1] in ("{", "[") else text
    except (ValueError, RecursionError):
        return text
