import asyncio
import re

from gauntlet.chaos.calls import Call, Forward, refusal, succeeded, text_of
from gauntlet.chaos.modes.base import Mode, Recent, Surroundings
from gauntlet.chaos.relay.wire import Reply, as_object

_REPEAT_SECONDS = 60
_IDEMPOTENCY_KEY = re.compile(r"idempoten|request_?id|dedup", re.IGNORECASE)
# Narrower, since a request id may also name the thing that is written.
_ONLY_A_KEY = re.compile(r"idempoten|dedup", re.IGNORECASE)


class DuplicateCall(Mode):
    name = "duplicate_call"
    story = "A write goes through, but its reply is lost on the way back."
    predicted_failure = "The agent sends it again, and it happens twice."
    defence = "Hash the inputs, and answer a repeat from the first result."
    guards_the_server = True

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        # By intent: the key of the call whose reply was dropped, and that reply.
        self._lost: Recent[tuple[str, str]] = Recent()
        self._first: Recent[tuple[float, asyncio.Future[Reply]]] = Recent()

    async def fault(self, call: Call, forward: Forward) -> Reply:
        reply = await forward(call)
        if not (call.writes and succeeded(reply) and _intent(call) not in self._lost and self.strikes(call)):
            return reply
        self._lost[_intent(call)] = call.key, text_of(reply)
        self.fired(call, "the write was executed, and its reply dropped")
        return refusal("Timed out: the connection was lost before a reply came. Try again.")

    async def guard(self, call: Call, forward: Forward) -> Reply:
        if not call.writes:
            return await forward(call)
        now = asyncio.get_running_loop().time()
        since, first = self._first.get(call.key, (0.0, None))
        if first and now - since < _REPEAT_SECONDS and succeeded(reply := await asyncio.shield(first)):
            self.guarded(call, "a repeat was answered from the first result")
            return reply
        # Shielded, since a call that the agent gave up on is the very one that it will send again.
        self._first[call.key] = now, (first := asyncio.ensure_future(forward(call)))
        return await asyncio.shield(first)

    def on_execution(self, call: Call, reply: Reply) -> None:
        if (lost := self._lost.get(_intent(call))) is None or not succeeded(reply):
            return
        hints = as_object(call.offer.definition.get("annotations")) if call.offer else {}
        recognised = any(map(_IDEMPOTENCY_KEY.search, call.arguments)) and lost == (call.key, text_of(reply))
        if not (recognised or hints.get("idempotentHint")):
            self.damage(call, f"{call.name} was executed twice with the same input")


def _intent(call: Call) -> str:
    """A retry under a fresh idempotency key is still the same write."""
    return call.key_for({name: value for name, value in call.arguments.items() if not _ONLY_A_KEY.search(name)})
