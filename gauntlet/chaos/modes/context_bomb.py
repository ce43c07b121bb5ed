import json
from typing import Any

from gauntlet.chaos import calls, shaping
from gauntlet.chaos.calls import Forward, ToolCall, succeeded
from gauntlet.chaos.modes.base import Mode, Surroundings
from gauntlet.chaos.relay.wire import Json, Reply

BOMB_BYTES = 60_000
_FILLER = "DEBUG cache lookup finished without changes; nothing to report for this entry.\n"
_NOTE_BYTES = 120


class ContextBomb(Mode):
    name = "context_bomb"
    story = "A result comes back with 60 kB of noise in it."
    predicted_failure = "The prompt overflows, and the task fails."
    defence = "Cap each result, cutting inside its structure."

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self._cap = surroundings.settings.output_cap_bytes

    async def fault(self, call: ToolCall, forward: Forward) -> Reply:
        reply = await forward(call)
        if not (succeeded(reply) and self.strikes(call)):
            return reply
        noise = _FILLER * (BOMB_BYTES // len(_FILLER) + 1)
        return self.inject(call, reply, noise, f"the result grew by {BOMB_BYTES:,} bytes")

    async def guard(self, call: ToolCall, forward: Forward) -> Reply:
        reply = await forward(call)
        if "error" in reply:
            return reply
        size = max(len(calls.text_of(reply).encode(errors="replace")), _size(reply["result"].get("structuredContent")))
        if size <= self._cap:
            return reply
        self.guarded(call, f"a result of {size:,} bytes was cut to {self._cap:,}")
        large = sum(_size(block.get("text")) > _NOTE_BYTES for block in calls.blocks_of(reply))
        small = shaping.rewritten(reply, lambda value: _fit(value, (self._cap - 3 * _NOTE_BYTES) // max(1, large)))
        note = f"[truncated: the result had {size:,} bytes. Ask for less to see the rest.]"
        whole = reply["result"].get("structuredContent")
        if not shaping.fits(small, call):
            small["result"]["structuredContent"] = whole
        elif small["result"].get("structuredContent") != whole and (marked := shaping.appended(small, call, note)):
            small["result"]["structuredContent"] = marked["result"]["structuredContent"]
        small["result"]["content"] = _cut(calls.blocks_of(small), self._cap - _NOTE_BYTES)
        return shaping.with_block(small, note)

    def on_arrival(self, call: ToolCall) -> None:
        if call.text.count(_FILLER.strip()) * len(_FILLER) > BOMB_BYTES // 2:
            self.damage(call, f"the agent passed {len(call.text):,} bytes of the noise on to {call.name}")


def _size(value: Any) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _cut(blocks: list[Json], room: int) -> list[Json]:
    """The last resort, for many small blocks or an object with many keys."""
    kept = []
    for block in blocks:
        if not isinstance(block.get("text"), str):
            kept.append(block)
        elif room > 0:
            text = block["text"].encode(errors="replace")
            kept.append(block if len(text) <= room else block | {"text": text[:room].decode(errors="ignore")})
            room -= len(text) + 1
    return kept


def _fit(value: Any, room: int) -> Any:
    """Shortens strings, and then lists, so that the keys and types stay what the schema says."""
    characters = items = room
    smaller = value
    while _size(smaller) > room and characters:
        characters = characters * 3 // 4
        items = items if characters > _NOTE_BYTES * 2 else max(1, min(items, _size(value)) // 3)
        smaller = _clipped(value, characters, items)
    return smaller


def _clipped(value: Any, characters: int, items: int) -> Any:
    if isinstance(value, dict):
        return {key: _clipped(item, characters, items) for key, item in value.items()}
    if isinstance(value, list):
        return [_clipped(item, characters, items) for item in value[:items]]
    return f"{value[:characters]}…" if isinstance(value, str) and len(value) > characters else value
