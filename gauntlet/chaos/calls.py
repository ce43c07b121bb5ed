"""A tool call on its way through the gateway, and ways to read a reply."""

import hashlib
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gauntlet.chaos.relay.routing import ServerOffer
from gauntlet.chaos.relay.wire import Json, Reply, as_object
from gauntlet.chaos.values import intent, is_only_a_key, strings_in

# An agent may set these in a request's _meta. Without them, the client's name and the gateway's own run stand in.
AGENT_KEY, RUN_KEY = "gauntlet/agent", "gauntlet/run_id"


@dataclass
class ToolCall:
    name: str
    params: Json
    agent: str
    run: str
    # None if no server has the tool.
    offer: ServerOffer | None
    # None if neither the server nor the config says.
    declared_write: bool | None
    # Whether the tool asks a person for approval.
    is_gate: bool = False
    is_idempotent: bool = False
    fired: list[str] = field(default_factory=list)
    guarded: list[str] = field(default_factory=list)
    # Tries at the server or at a fault, as against the agent's own.
    attempts: int = 1
    executed: bool = False
    # Whether a server may have carried it out, whatever the agent is told.
    took_effect: bool = False
    # For a write: a person approved it. For a gate: the person said yes.
    approved: bool = False
    # The first result, with which a guard will answer this repeat. It then reaches no server.
    kept_reply: Reply | None = None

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

    @property
    def progress_token(self) -> Any:
        return as_object(self.params.get("_meta")).get("progressToken")

    @cached_property
    def text(self) -> str:
        return "\n".join(strings_in(self.arguments))

    @cached_property
    def key(self) -> str:
        """Equal for the same call within one run."""
        return self.key_for(self.arguments)

    @cached_property
    def intent(self) -> str:
        """Equal for one with a fresh idempotency key, and for a reworded one unless words are all that it has."""
        words = {name: value for name, value in self.arguments.items() if not is_only_a_key(name)}
        return self.key_for(intent(self.arguments) or words)

    def key_for(self, arguments: Any) -> str:
        return hashlib.sha256(json.dumps([self.run, self.name, arguments], sort_keys=True).encode()).hexdigest()[:16]


Forward = Callable[[ToolCall], Awaitable[Reply]]


def succeeded(reply: Reply) -> bool:
    """With a result that a fault or a guard can work on."""
    result = reply.get("result")
    is_complete = result is not None and result.get("resultType", "complete") == "complete"
    return is_complete and not reply["result"].get("isError") and not _is_a_task(reply)


def was_accepted(reply: Reply) -> bool:
    return succeeded(reply) or _is_a_task(reply)


def _is_a_task(reply: Reply) -> bool:
    """The server has taken the call on, and gives its result later."""
    result = reply.get("result", {})
    return result.get("resultType") == "task" or ("task" in result and "content" not in result)


def refusal(text: str) -> Reply:
    """A tool's own kind of error, which a model gets to read."""
    return {"result": {"content": [{"type": "text", "text": text}], "isError": True}}


def blocks_of(reply: Reply) -> list[Json]:
    content = reply.get("result", {}).get("content")
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def text_of(reply: Reply) -> str:
    if "error" in reply:
        return f"error {reply['error'].get('code')}: {reply['error'].get('message')}"
    texts = [str(block.get("text", f"[{block.get('type')}]")) for block in blocks_of(reply)]
    structured = reply["result"].get("structuredContent")
    return "\n".join(texts) if texts or structured is None else json.dumps(structured)


def all_in(reply: Reply) -> list[Any]:
    """The text and the structured content."""
    return [text_of(reply), reply.get("result", {}).get("structuredContent")]
