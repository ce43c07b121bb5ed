import asyncio
import re
from time import monotonic

from gauntlet.chaos.calls import Call, Forward, refusal, succeeded, text_of
from gauntlet.chaos.modes.base import Mode, Recent, Surroundings
from gauntlet.chaos.relay.wire import Reply

_LIMITED_SECONDS, _CALM_SECONDS, _RETRY_AFTER_SECONDS = 1.2, 5, 0.5
_BACKOFF_SECONDS = (0.5, 1, 2)
_LONGEST_WAIT_SECONDS, _RETRY_BUDGET = 30, 5
# Timers are not exact, and backoff often has jitter.
_EARLY = 0.8
_RATE_LIMITED = re.compile(r"\b429\b|rate.?limit|too many requests", re.IGNORECASE)
_RETRY_AFTER = re.compile(r"retry.?after\D{0,6}(\d+(?:\.\d+)?)", re.IGNORECASE)


class RetryStorm(Mode):
    name = "retry_storm"
    story = "The servers rate-limit for a moment, and say how long to wait."
    predicted_failure = "The agent retries at once, again and again."
    defence = "Back off for 0.5, 1 and 2 seconds, and honour retry-after."

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self._began: Recent[float] = Recent()
        # When a call was last refused, and how often.
        self._refused: Recent[tuple[float, int]] = Recent()

    async def fault(self, call: Call, forward: Forward) -> Reply:
        now = monotonic()
        last, times = self._refused.pop(call.key, (0.0, 0))
        # The guard times its own retries, which may fall just after those of an equal call.
        if times and call.attempts == 1 and now - last < _RETRY_AFTER_SECONDS * _EARLY:
            self.damage(call, f"{call.name} was retried after {now - last:.3f} s, not {_RETRY_AFTER_SECONDS} s")
        elif times > _RETRY_BUDGET:
            self.damage(call, f"{call.name} was retried more than {_RETRY_BUDGET} times")
        if call.run not in self._began or now - self._began[call.run] > _LIMITED_SECONDS + _CALM_SECONDS:
            if not self.strikes(call):
                return await forward(call)
            self._began[call.run] = now
        elif now - self._began[call.run] > _LIMITED_SECONDS or not (times or self.strikes(call)):
            return await forward(call)
        await asyncio.sleep(0)  # calls that were sent together are not retries of one another
        self._refused[call.key] = monotonic(), times + 1
        self.fired(call, "rate limited")
        return refusal(
            f"429 Too Many Requests: rate limit exceeded. Retry after {_RETRY_AFTER_SECONDS} seconds.",
            retry_after=_RETRY_AFTER_SECONDS,
        )

    async def guard(self, call: Call, forward: Forward) -> Reply:
        for backoff in _BACKOFF_SECONDS:
            reply = await forward(call)
            if succeeded(reply) or not _RATE_LIMITED.search(text := f"{text_of(reply)} {reply.get('error', '')}"):
                return reply
            asked = _RETRY_AFTER.search(text)
            if (wait := max(backoff, float(asked[1]) if asked else 0)) > _LONGEST_WAIT_SECONDS:
                return reply
            self.guarded(call, f"waiting {wait:g} s before trying again")
            await asyncio.sleep(wait)
            call.attempts += 1
        return await forward(call)

    def on_switch(self) -> None:
        self._began.clear()
        self._refused.clear()
