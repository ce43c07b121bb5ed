"""What an agent needs of a model."""

import json
from dataclasses import dataclass, field
from typing import Protocol

from gauntlet.chaos.relay.wire import Json
from gauntlet.errors import GauntletError


class ModelFailure(GauntletError):
    """The model gave no usable answer."""


class ContextOverflow(ModelFailure):
    pass


@dataclass(frozen=True, slots=True)
class ToolUse:
    id: str
    name: str
    arguments: Json
    # What the provider needs back in the next turn, here and in an answer.
    echo: Json = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ModelReply:
    text: str = ""
    uses: tuple[ToolUse, ...] = ()
    echo: Json = field(default_factory=dict)

    def as_message(self) -> Json:
        calls = [
            use.echo
            | {"id": use.id, "type": "function", "function": {"name": use.name, "arguments": json.dumps(use.arguments)}}
            for use in self.uses
        ]
        return self.echo | {"role": "assistant", "content": self.text} | ({"tool_calls": calls} if calls else {})


class Model(Protocol):
    label: str
    # In characters, where it is known.
    window: int | None

    async def answer(self, messages: list[Json], tools: list[Json]) -> ModelReply: ...


def prompt_size(messages: list[Json], tools: list[Json]) -> int:
    return len(json.dumps([messages, tools]))
