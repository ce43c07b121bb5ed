"""What the hosts of agents refuse or cut, which behind a gateway would hit every server at once."""

from collections.abc import Iterable
from typing import Any

from gauntlet.chaos.relay.routing import LONGEST_NAME
from gauntlet.chaos.relay.wire import Json

# What Claude Code keeps of one server's instructions, and what it puts before the name of each tool.
_KEPT_INSTRUCTIONS, _PREFIX = 4_096, "mcp__gauntlet__"


def acceptable(tool: Json, is_modern: bool) -> Json:
    """The same tool, in the strict form without which the TypeScript SDK refuses the whole list."""
    tool = {key: value for key, value in tool.items() if value is not None}
    tool["inputSchema"] = _for_an_object(tool.get("inputSchema"))
    if isinstance(hints := tool.get("annotations"), dict):
        tool["annotations"] = {key: value for key, value in hints.items() if value is not None}
    if isinstance(output := tool.pop("outputSchema", None), dict) and output:
        # Before 2026, only an object can be a result. Without its schema the result still passes.
        if output.get("type", "object" if "properties" in output else None) == "object":
            tool["outputSchema"] = _for_an_object(output)
        elif is_modern:
            tool["outputSchema"] = output
    return tool


def _for_an_object(schema: Any) -> Json:
    mended = dict(schema if isinstance(schema, dict) else {}, type="object")
    if isinstance(fields := mended.pop("properties", None), dict):
        as_objects = {
            name: each if isinstance(each, dict) else {"not": {}} if each is False else {}
            for name, each in fields.items()
        }
        mended["properties"] = as_objects
    if isinstance(required := mended.pop("required", None), list):
        mended["required"] = [each for each in required if isinstance(each, str)]
    return mended


def joined(instructions: dict[str, str]) -> str:
    """If a host may cut them, each server gets its share of what is kept, and the rest comes after."""
    if len(instructions) == 1:
        return next(iter(instructions.values()))
    parts = {name: f"{name}: {text}" for name, text in instructions.items()}
    room, shares = _KEPT_INSTRUCTIONS + 2, {}
    for place, name in enumerate(sorted(parts, key=lambda name: len(parts[name]))):
        share, text = max(0, room // (len(parts) - place) - 2), parts[name]
        breaks = (text.rfind(each, share // 2, share) for each in ("\n", " "))
        shares[name] = len(text) if len(text) <= share else next((each for each in breaks if each > 0), share)
        room -= shares[name] + 2
    rests = [f"{name}, continued: {rest}" for name, text in parts.items() if (rest := text[shares[name] :].lstrip())]
    return "\n\n".join([*(text[: shares[name]] for name, text in parts.items()), *rests])


def warnings(names: Iterable[str], instructions: dict[str, str]) -> list[str]:
    found = []
    if len(instructions) > 1 and (length := len(joined(instructions))) > _KEPT_INSTRUCTIONS:
        found.append(
            f"The servers' instructions have {length:,} characters together, and Claude Code keeps only"
            f" {_KEPT_INSTRUCTIONS:,}. Each server has a share of those. Use fewer servers in one gateway."
        )
    if long := [name for name in names if len(_PREFIX + name) > LONGEST_NAME]:
        found.append(
            f"These names pass {LONGEST_NAME} characters with a host's prefix, such as {_PREFIX}, and a model's API may"
            f" refuse them: {', '.join(long[:5])}. Use --route keep_names, or shorter names for the servers."
        )
    return found
