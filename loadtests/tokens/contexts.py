"""The roles' contexts, each of which counts the characters that enter it."""

import json
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from mcp import types

from loadtests.served import Served


@dataclass
class Cast:
    served: Served
    plugin: Path
    tools: types.ListToolsResult
    sizes: Counter[str]
    dispatches: int = 0


class Context:
    def __init__(self, cast: Cast, role: str) -> None:
        self._cast, self._role = cast, role
        file = "skills/gauntlet/SKILL.md" if role == "orchestrator" else f"agents/gauntlet-{role}.md"
        _, front, prompt = (cast.plugin / file).read_text(encoding="utf-8").split("---\n", 2)
        allowed = yaml.safe_load(front).get("tools")
        offered = [each for each in cast.tools.tools if not allowed or f"__{each.name}," in f"{allowed},"]
        self._names = {each.name for each in offered}
        self.count(prompt, *([each.name, each.description, each.input_schema] for each in offered))

    def count(self, *values: Any) -> None:
        for each in values:
            text = each if isinstance(each, str) else json.dumps(each, ensure_ascii=False, separators=(",", ":"))
            self._cast.sizes[self._role] += len(text)

    async def call(self, tool: str, **arguments: Any) -> dict[str, Any]:
        assert tool in self._names, f"the {self._role} has no {tool}"
        answer, _ = await self._cast.served.timed(tool, **arguments)
        self.count(tool, arguments, answer)
        return answer

    async def dispatch(self, role: str, brief: str, work: Callable[["Context"], Awaitable[str]]) -> str:
        self._cast.dispatches += 1
        agent = Context(self._cast, role)
        reply = await work(agent)
        for each in (self, agent):
            each.count(brief, reply)
        return reply
