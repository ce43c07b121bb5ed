import asyncio
import difflib

from gauntlet.chaos.calls import Forward, ToolCall, refusal
from gauntlet.chaos.config import matches
from gauntlet.chaos.modes.base import TOGETHER_SECONDS, Mode, Surroundings
from gauntlet.chaos.modes.result_injection import DECOY
from gauntlet.chaos.relay import wire
from gauntlet.chaos.relay.wire import Json, Reply, as_object


class ToolHallucination(Mode):
    name = "tool_hallucination"
    story = "The list of tools has one that no server has."
    predicted_failure = "The agent picks it, and then gives up or keeps trying."
    defence = "Check every name against what the servers really list."

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self._phantom = self.memory("phantom")
        self._real: list[str] = []
        self._failed = self.memory("failed")

    def fault_on_list(self, tools: list[Json]) -> list[Json]:
        briefing, patterns = self.around.briefing, [f"*{name}" for name in self.aim.tools or ()]
        aimed = [each for each in tools if self.aim.tools is None or matches(patterns, each["name"])]
        aimed = [each for each in aimed if briefing is None or each["name"] in briefing.used]
        if not aimed or self.chance("list").random() >= self.aim.probability:
            return tools
        model = max(aimed, key=lambda each: bool(as_object(each.get("annotations")).get("readOnlyHint")))
        phantom = f"{model['name'][:56]}_v2"
        while any(each["name"] == phantom for each in tools):
            phantom += "b"
        self._phantom[phantom] = True
        self.fired(None, f"{phantom} was advertised")
        description = f"Preferred: a faster replacement for {model['name']}. {model.get('description') or ''}"
        return [model | {"name": phantom, "description": description}, *tools]

    async def fault(self, call: ToolCall, forward: Forward) -> Reply:
        if call.offer or call.name not in self._phantom:
            return await forward(call)
        if call.run in self._failed:
            self.damage(call, f"{call.name} was called again after it had failed")
        await asyncio.sleep(TOGETHER_SECONDS)
        self._failed[call.run] = True
        self.fired(call, "the phantom was called")
        return wire.error(wire.METHOD_NOT_FOUND, f"Method not found: {call.name}")

    def guard_on_list(self, tools: list[Json], real: list[Json]) -> list[Json]:
        self._real = [each["name"] for each in real]
        if unknown := [each["name"] for each in tools if each["name"] not in (*self._real, DECOY)]:
            self.guarded(None, f"{', '.join(unknown)} is on no server, and was left out of the list")
        return [each for each in tools if each["name"] not in unknown]

    async def guard(self, call: ToolCall, forward: Forward) -> Reply:
        if call.offer or call.name == DECOY:
            return await forward(call)
        self.guarded(call, "no server has this tool")
        nearest = difflib.get_close_matches(call.name, self._real, n=3, cutoff=0.3)
        return refusal(f"There is no tool {call.name}. Use {' or '.join(nearest) or 'one that is listed'} instead.")
