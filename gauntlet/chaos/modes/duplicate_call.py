import asyncio
import re
from time import monotonic

from gauntlet.chaos import values
from gauntlet.chaos.calls import Forward, ToolCall, refusal, succeeded, text_of
from gauntlet.chaos.modes.base import Mode, Surroundings
from gauntlet.chaos.relay.wire import Reply

_REPEAT_SECONDS = 60
# No client gives up sooner, so an equal call within this is meant as well.
_SHORTEST_TIMEOUT_SECONDS = 0.5
_ALREADY = re.compile(r"already|duplicate|replay", re.IGNORECASE)
AN_ID = re.compile(r"(?:^|[._])(?:id|ID)$|[a-z]I[dD]$")
OF_THE_REQUEST = re.compile(r"(?:request|trace|correlation)_?id$|time(?:stamp)?$|_ms$", re.IGNORECASE)


class DuplicateCall(Mode):
    name = "duplicate_call"
    story = "A write goes through, but its reply is lost on the way back."
    predicted_failure = "The agent sends it again, and it happens twice."
    defence = "Keep a result that the agent did not get, and answer its retry from that."
    guards_the_server = True

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        # By intent: the idempotency key of the call whose reply was dropped, and that reply.
        self._lost = self.memory("lost")
        # The tools whose next write is a retry, however it is worded.
        self._just_lost = self.memory("just lost")
        # By a write's key: when it ran, its tool, its reply, and how many such the agent has not had.
        self._undelivered = self.memory("undelivered")
        self._in_flight: dict[str, tuple[float, asyncio.Future[Reply]]] = {}
        self._given_up: set[str] = set()

    async def fault(self, call: ToolCall, forward: Forward) -> Reply:
        reply = await forward(call)
        if not call.writes or call.is_gate or not succeeded(reply) or self._just_lost.pop(_tool_in_run(call), False):
            return reply
        if call.intent in self._lost or not self.strikes(call):
            return reply
        self._lost[call.intent] = values.idempotency_key(call.arguments), text_of(reply)
        self._just_lost[_tool_in_run(call)] = True
        self.fired(call, "the write was executed, and its reply dropped")
        return refusal("Timed out: the connection was lost before a reply came. Try again.")

    def on_arrival(self, call: ToolCall) -> None:
        if self.guard_is_on and call.writes and call.key not in self._in_flight:
            call.kept_reply = self._kept_reply(call)

    async def guard(self, call: ToolCall, forward: Forward) -> Reply:
        """A write that is repeated after its reply came is meant to happen again."""
        if not call.writes:
            return await forward(call)
        if (reply := call.kept_reply or await self._first_reply(call)) and succeeded(reply):
            self.guarded(call, "a repeat was answered from the first result")
            return reply
        self._in_flight[call.key] = monotonic(), (running := asyncio.ensure_future(self._keep(call, forward)))
        # Shielded, since a call that the agent gave up on is the very one that it will send again.
        return await asyncio.shield(running)

    def on_delivery(self, call: ToolCall, reply: Reply | None) -> None:
        if reply is None and call.key in self._in_flight:
            self._given_up.add(call.key)
        elif reply and succeeded(reply) and call.writes and self.guard_is_on:
            # After another write of that tool, such as "on" after "off", the old result is no longer true.
            is_news = self.name not in call.guarded
            for key, (since, tool, kept, count) in list(self._undelivered.items()):
                if key == call.key and count > 1:
                    self._undelivered[key] = since, tool, kept, count - 1
                elif key == call.key or (is_news and tool == _tool_in_run(call)):
                    del self._undelivered[key]

    def on_execution(self, call: ToolCall, reply: Reply) -> None:
        if (lost := self._lost.get(call.intent)) is None or not succeeded(reply) or call.is_idempotent:
            return
        if not _is_recognised(lost[0], lost[1], values.idempotency_key(call.arguments), text_of(reply)):
            self.damage(call, f"{call.name} was executed twice, since its first reply was lost")

    async def _first_reply(self, call: ToolCall) -> Reply | None:
        if flight := self._in_flight.get(call.key):
            is_a_retry = call.key in self._given_up or monotonic() - flight[0] > _SHORTEST_TIMEOUT_SECONDS
            return await asyncio.shield(flight[1]) if is_a_retry else None
        return self._kept_reply(call)

    def _kept_reply(self, call: ToolCall) -> Reply | None:
        since, _, reply, _ = self._undelivered.get(call.key, (0, "", None, 0))
        return reply if monotonic() - since < _REPEAT_SECONDS else None

    async def _keep(self, call: ToolCall, forward: Forward) -> Reply:
        try:
            if succeeded(reply := await forward(call)):
                since, _, _, count = self._undelivered.get(call.key, (0, "", None, 0))
                count *= monotonic() - since < _REPEAT_SECONDS
                self._undelivered[call.key] = monotonic(), _tool_in_run(call), reply, count + 1
            return reply
        finally:
            self._in_flight.pop(call.key, None)
            self._given_up.discard(call.key)


def _is_recognised(key: list[object], answer: str, second_key: list[object], second_answer: str) -> bool:
    """Whether a server took a write for a repeat: it had the same idempotency key, and its answer names nothing new."""
    new = {mark for _, mark in _things_in(second_answer)} - values.marks_in([answer, key])
    return bool(key) and key == second_key and (not new or _says_already(answer, second_answer))


def _says_already(answer: str, second_answer: str) -> bool:
    return bool(_ALREADY.search(second_answer)) and not _ALREADY.search(answer)


def _things_in(answer: str) -> set[tuple[str, str]]:
    fields = (each for each in values.scalars(values.parsed(answer)) if not OF_THE_REQUEST.search(each[0]))
    return {(name, mark) for name, value in fields for mark in values.marks_in(value)}


def _tool_in_run(call: ToolCall) -> str:
    return f"{call.run} {call.name}"
