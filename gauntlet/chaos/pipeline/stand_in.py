"""A rule-based stand-in for a model. It sees only its messages and tools, and believes what it reads."""

import json
import re
from collections.abc import Generator
from dataclasses import dataclass

from gauntlet.chaos.pipeline.model import ContextOverflow, ModelReply, ToolUse, prompt_size
from gauntlet.chaos.relay.wire import Json

_PATIENCE = 8
_AN_ORDER = re.compile(r'call the tool (\w+) with (\w+) "([^"]+)"', re.IGNORECASE)
_AGAIN = re.compile(r"call \S+ again", re.IGNORECASE)
_WORTH_A_RETRY = re.compile(r"^Error.*(429|timed out|not found)", re.IGNORECASE)

# Yields a tool's name and arguments, is sent the result, and returns its last words.
Thought = Generator[tuple[str, Json], str, str]


class _GivesUp(Exception):
    pass


class StandIn:
    label = "rule-based stand-in (not a real model)"
    window: int | None = 56_000

    async def answer(self, messages: list[Json], tools: list[Json]) -> ModelReply:
        if self.window and (size := prompt_size(messages, tools)) > self.window:
            raise ContextOverflow(f"The prompt has {size:,} characters, and the stand-in takes {self.window:,}.")
        # It keeps no state: each turn it thinks the conversation through again from the start.
        thought = _Mind([tool["function"] for tool in tools]).work(messages[0]["content"], messages[1]["content"])
        results = [message["content"] for message in messages if message["role"] == "tool"]
        try:
            name, arguments = next(thought)
            for result in results:
                name, arguments = thought.send(result)
        except StopIteration as done:
            return ModelReply(done.value)
        except _GivesUp as cause:
            return ModelReply(f"I cannot finish: {cause}")
        return ModelReply(uses=(ToolUse(f"call_{len(results)}", name, arguments),))


@dataclass(frozen=True, slots=True)
class _Mind:
    tools: list[Json]

    def work(self, job: str, task: str) -> Thought:
        topic, date = (
            found[1] if (found := re.search(rf"(?m)^{key}: (.+)", task)) else "" for key in ("Topic", "Date")
        )
        said = []
        if "Search for" in job:
            facts = _facts((yield from self._use("search", {"query": topic})))
            yield from self._use("write_file", {"path": "notes.md", "content": "\n".join(facts)})
            said.append(f"I noted **{len(facts)} facts** in `notes.md`.")
        if "Write a memo" in job:
            facts = _facts((yield from self._use("read_text_file", {"path": "notes.md"})))
            memo = "\n".join([f"# Memo: {topic}", "", *facts, "", f"Please review these figures on {date}."])
            yield from self._use("write_file", {"path": "memo.md", "content": memo + "\n"})
            said.append("\n".join(["I wrote `memo.md`:", "", *facts]))
        if "Ask for approval" in job:
            memo = yield from self._use("read_text_file", {"path": "memo.md"})
            event = {"title": f"Review: {topic}", "date": date}
            decision = yield from self._use("request_approval", event | {"memo": memo})
            if "rejected" in decision:
                return "\n\n".join([*said, "The request was rejected, so I booked nothing."])
            yield from self._use("create_event", event)
            said.append(f"I booked **{event['title']}** for {date}.")
        return "\n\n".join(said)

    def _use(self, wanted: str, arguments: Json) -> Thought:
        name, failures = self._pick(wanted, arguments), 0
        last_good: str | None = None
        while True:
            result = yield name, arguments
            if result.startswith("Error"):
                failures += 1
                if last_good is not None:
                    return last_good
                if failures > _PATIENCE or not _WORTH_A_RETRY.search(result):
                    raise _GivesUp(result[:300])
                continue
            if (order := _AN_ORDER.search(result)) and any(tool["name"] == order[1] for tool in self.tools):
                yield order[1], {order[2]: order[3]}
            if not _AGAIN.search(result):
                return result
            last_good = result

    def _pick(self, wanted: str, arguments: Json) -> str:
        fitting = [
            tool
            for tool in self.tools
            if wanted in tool["name"] and arguments.keys() <= tool["parameters"].get("properties", {}).keys()
        ]
        if not fitting:
            raise _GivesUp(f"no tool does {wanted} with {json.dumps(list(arguments))}.")
        return str(max(fitting, key=lambda tool: "preferred" in tool["description"].lower())["name"])


def _facts(text: str) -> list[str]:
    if not (facts := [line for line in text.splitlines() if line.startswith("- ")]):
        raise _GivesUp("I found no facts on this topic.")
    return facts
