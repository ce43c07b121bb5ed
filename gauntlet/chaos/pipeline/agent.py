"""One agent: a tool-calling loop through the gateway."""

import asyncio
from dataclasses import dataclass

from gauntlet.chaos import calls
from gauntlet.chaos.gateway import Gateway
from gauntlet.chaos.pipeline.model import Model, ModelFailure, prompt_size
from gauntlet.chaos.relay.wire import Json

_MOST_TURNS = 30


@dataclass(frozen=True, slots=True)
class Role:
    name: str
    servers: tuple[str, ...]
    job: str


@dataclass(frozen=True, slots=True)
class Agent:
    role: Role
    gateway: Gateway
    model: Model
    run_id: str
    # A pause before each turn, so that a room can follow.
    pace_s: float = 0

    async def work(self, task: str) -> str:
        """Gives the agent's last words. Raises ModelFailure."""
        messages: list[Json] = [{"role": "system", "content": self.role.job}, {"role": "user", "content": task}]
        # The token says that it can wait for a person.
        meta = {calls.AGENT_KEY: self.role.name, calls.RUN_KEY: self.run_id, "progressToken": self.run_id}
        calm = True
        for _ in range(_MOST_TURNS):
            if calm:  # a pause after an error would be a backoff that the agent never chose
                await asyncio.sleep(self.pace_s)
            tools = await self._tools()
            size = {"characters": prompt_size(messages, tools), "window": self.model.window}
            self.gateway.audit.write("prompt", agent=self.role.name, run=self.run_id, **size)
            answer = await self.model.answer(messages, tools)
            if not answer.uses:
                return answer.text
            messages.append(answer.as_message())
            for use in answer.uses:
                reply = await self.gateway.call_tool({"name": use.name, "arguments": use.arguments, "_meta": meta})
                calm = calls.succeeded(reply)
                content = ("" if calm else "Error: ") + calls.text_of(reply)
                messages.append({"role": "tool", "tool_call_id": use.id, "content": content})
        raise ModelFailure(f"The {self.role.name} was still calling tools after {_MOST_TURNS} turns.")

    async def _tools(self) -> list[Json]:
        """Listed anew each turn. Only other roles' servers are left out: an agent cannot tell which tools are real."""
        listed, routes = await self.gateway.list_tools(), self.gateway.hub.tools
        return [
            {
                "type": "function",
                "function": {
                    "name": tool["name"],
                    "description": tool.get("description") or "",
                    "parameters": tool.get("inputSchema") or {},
                },
            }
            for tool in listed
            if tool["name"] not in routes or any(offer.server in self.role.servers for offer in routes[tool["name"]])
        ]
