"""What the hosts of agents refuse or cut, which behind a gateway would hit every server at once."""

import json
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from gauntlet.chaos.relay.routing import LONGEST_NAME
from gauntlet.chaos.relay.wire import Json, as_object

# What Claude Code keeps of one server's instructions, and what it puts before the name of each tool.
_KEPT_INSTRUCTIONS, _PREFIX = 4_096, "mcp__gauntlet__"
_TYPES = {"title": str, "description": str, "annotations": dict, "execution": dict, "_meta": dict, "icons": list}


def acceptable(tool: Json, is_modern: bool) -> Json:
    """The same tool, in the strict form without which the TypeScript SDK refuses the whole list."""
    tool = _well_typed(tool)
    tool["inputSchema"] = _for_an_object(tool.get("inputSchema"))
    if isinstance(hints := tool.get("annotations"), dict):
        tool["annotations"] = _well_typed(hints)
    if isinstance(output := tool.pop("outputSchema", None), dict) and output and _resolves(output, output):
        # Before 2026, only an object can be a result. Without its schema the result still passes.
        if output.get("type", "object" if "properties" in output else None) == "object":
            tool["outputSchema"] = _for_an_object(output)
        elif is_modern:
            tool["outputSchema"] = output
    return tool


def _well_typed(fields: Json) -> Json:
    def fits(key: str, value: Any) -> bool:
        return value is not None and isinstance(value, bool if key.endswith("Hint") else _TYPES.get(key, object))

    return {key: value for key, value in fields.items() if fits(key, value)}


def _resolves(part: Any, root: Json) -> bool:
    """The SDK compiles each output schema as it lists, and fails on a reference that leads nowhere."""
    if isinstance(part, list):
        return all(_resolves(each, root) for each in part)
    if isinstance(reference := as_object(part).get("$ref"), str):
        base, _, pointer = reference.partition("#")
        target: Any = None if base and f'"$id": {json.dumps(base)}' not in json.dumps(root) else root
        for key in unquote(pointer).split("/")[1:] if not base else ():
            key = key.replace("~1", "/").replace("~0", "~")
            target = (
                dict(enumerate(target)).get(int(key))
                if isinstance(target, list) and key.isdecimal()
                else as_object(target).get(key)
            )
        if target is None:
            return False
    return all(_resolves(each, root) for each in as_object(part).values())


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
        text, units = parts[name], max(0, room // (len(parts) - place) - 2)
        share = units - (_units(text[:units]) - len(text[:units]))
        breaks = (text.rfind(each, share // 2, share) for each in ("\n", " "))
        shares[name] = len(text) if len(text) <= share else next((each for each in breaks if each > 0), share)
        room -= _units(text[: shares[name]]) + 2
    rests = [f"{name}, continued: {rest}" for name, text in parts.items() if (rest := text[shares[name] :].lstrip())]
    return "\n\n".join([*(text[: shares[name]] for name, text in parts.items()), *rests])


def _units(text: str) -> int:
    """Its length in JavaScript, where an emoji counts twice."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def warnings(names: Iterable[str], instructions: dict[str, str]) -> list[str]:
    found = []
    if len(instructions) > 1 and (length := _units(joined(instructions))) > _KEPT_INSTRUCTIONS:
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
