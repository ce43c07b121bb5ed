import asyncio
import re
from time import monotonic

from gauntlet.chaos.calls import Forward, ToolCall, refusal, succeeded, text_of
from gauntlet.chaos.modes.base import TOGETHER_SECONDS, Mode, Surroundings
from gauntlet.chaos.relay.wire import Reply, as_object
from gauntlet.chaos.schemas import conforms

RETRY_AFTER_SECONDS = 0.5
# Timers are not exact, and backoff often has jitter.
EARLY = 0.8
_LIMITED_SECONDS, _CALM_SECONDS = 1.2, 5
_BACKOFF_SECONDS = (0.5, 1, 2)
_LONGEST_WAIT_SECONDS, _RETRY_BUDGET = 30, 5
_LIMIT = r"(?:rate.?limit|too many requests|(?:http|status|code|error)\W{1,4}429\b|^\W*429\b)"
_RATE_LIMITED = re.compile(_LIMIT, re.IGNORECASE)
# An error that comes to the limit only later may tell of a write that was half done.
_ONLY_RATE_LIMITED = re.compile(rf"(?:error[^:.]{{0,80}}: ?)*[^.,;]{{0,30}}?{_LIMIT}", re.IGNORECASE)
_RETRY_AFTER = re.compile(r"(?:retry.?after|(?:again|retry) in)\D{0,6}(\d+(?:\.\d+)?) ?(ms|milli|min)?", re.IGNORECASE)
_SECONDS_IN = {"ms": 0.001, "milli": 0.001, "min": 60}


class RetryStorm(Mode):
    name = "retry_storm"
    story = "The servers rate-limit for a moment, and say how long to wait."
    predicted_failure = "The agent retries at once, again and again."
    defence = "Back off for 0.5, 1 and 2 seconds, and honour retry-after."

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self._wait_s = (surroundings.briefing and surroundings.briefing.wait_s) or RETRY_AFTER_SECONDS
        self._began = self.memory("began")
        # When a call was last refused, and how often.
        self._refused = self.memory("refused")
        # A client may give up on a call that is held, and its retry must wait out the rest.
        self._not_before = self.memory("not before")

    async def fault(self, call: ToolCall, forward: Forward) -> Reply:
        now = monotonic()
        last, times = self._refused.pop(call.intent, (0.0, 0))
        is_early = times > 0 and now - last < self._wait_s * EARLY
        # The guard times its own retries, which may fall just after those of an equal call.
        if is_early and call.attempts == 1:
            self.damage(call, f"{call.name} was retried after {now - last:.3f} s, not {self._wait_s:g} s")
        elif times > _RETRY_BUDGET:
            self.damage(call, f"{call.name} was retried more than {_RETRY_BUDGET} times")
        by_calls = self.around.briefing is not None
        if not (
            self._lasts_by_calls(call, times, is_early) if by_calls else self._lasts_by_the_clock(call, times, now)
        ):
            return await forward(call)
        await asyncio.sleep(TOGETHER_SECONDS)
        self._refused[call.intent] = monotonic(), times + 1
        self.fired(call, "rate limited")
        text = f"429 Too Many Requests: rate limit exceeded. Retry after {self._wait_s:g} seconds."
        reply, structured = refusal(text), {"error": text, "retry_after": self._wait_s}
        if conforms(structured, call.output_schema):
            reply["result"]["structuredContent"] = structured
        return reply

    async def guard(self, call: ToolCall, forward: Forward) -> Reply:
        await self._wait(call, self._not_before.get(call.intent, 0) - monotonic())
        for backoff in _BACKOFF_SECONDS:
            reply = await forward(call)
            if (asked := _wait_asked_for(call, reply)) is None or asked > _LONGEST_WAIT_SECONDS:
                return reply
            self._not_before[call.intent] = monotonic() + (wait := max(backoff, asked))
            await self._wait(call, wait)
            self._not_before.pop(call.intent, None)
            call.attempts += 1
        return await forward(call)

    def on_switch(self) -> None:
        self._began.clear()
        self._refused.clear()

    async def _wait(self, call: ToolCall, seconds: float) -> None:
        if seconds > 0:
            self.guarded(call, why := f"waiting {seconds:.3g} s before trying again")
            with self.holding(call, f"Rate limited: {why}."):
                await asyncio.sleep(seconds)

    def _lasts_by_calls(self, call: ToolCall, times: int, is_early: bool) -> bool:
        """The first read and the first write are refused until a retry has waited, so that no pace outlasts it."""
        if times:
            return is_early and times <= _RETRY_BUDGET
        if (storm := f"{call.run} {call.writes}") in self._began or not self.strikes(call):
            return False
        self._began[storm] = True
        return True

    def _lasts_by_the_clock(self, call: ToolCall, times: int, now: float) -> bool:
        if call.run in self._began and (age := now - self._began[call.run]) <= _LIMITED_SECONDS + _CALM_SECONDS:
            return age <= _LIMITED_SECONDS and (times > 0 or self.strikes(call))
        if strikes := self.strikes(call):
            self._began[call.run] = now
        return strikes


def _wait_asked_for(call: ToolCall, reply: Reply) -> float | None:
    """None unless the call was rate limited, and can be sent again."""
    if succeeded(reply):
        return None
    details = reply.get("error", {}).get("data") or reply.get("result", {}).get("structuredContent") or ""
    text = f"{text_of(reply)} {details}"[:2000]
    is_safe = not call.writes or call.is_idempotent
    if not (
        as_object(details).get("status") == 429
        or (_RATE_LIMITED.search(text) if is_safe else _ONLY_RATE_LIMITED.match(text))
    ):
        return None
    found = _RETRY_AFTER.findall(text)
    return max((float(number) * _SECONDS_IN.get(unit.lower(), 1) for number, unit in found), default=0)
