"""What one call may still spend. Plans that run together share it."""

import asyncio
from dataclasses import dataclass

from gauntlet.drone.backoff import Backoff
from gauntlet.drone.turnstile import Turnstile
from gauntlet.plan.config import Limits
from gauntlet.plan.program import Phase

_SECONDS_BETWEEN_CHECKS = 0.1


class OutOfBudget(Exception):
    """A limit was reached, so the execution is cut short."""


@dataclass(slots=True)
class Progress:
    """Read by whoever shows progress, at their own pace."""

    done: float = 0
    total: float = 0


class Budget:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.deadline = asyncio.get_running_loop().time() + limits.max_seconds
        self.requests_left = limits.max_requests
        self.trace_bytes_left = limits.max_trace_bytes
        # Only where many plans run together.
        self.turnstile: Turnstile | None = None
        # Only a scan has one. A written plan may be there to test the rate limit.
        self.backoff: Backoff | None = None
        self._why_stopped: str | None = None

    def stop(self, reason: str) -> None:
        """Nothing more is sent, but what is in flight is still answered."""
        self._why_stopped = reason

    async def rest(self) -> None:
        """Waits for as long as the service has asked, unless the call is stopped meanwhile. Raises OutOfBudget."""
        while self.backoff and (seconds := self.backoff.seconds_left) > 0 and not self._why_stopped:
            if asyncio.get_running_loop().time() + seconds > self.deadline:
                raise OutOfBudget(f"the service asked for a pause of {seconds:.0f} s (Retry-After)")
            await asyncio.sleep(min(seconds, _SECONDS_BETWEEN_CHECKS))

    def explain(self, out_of: str) -> str:
        return (
            self._why_stopped
            or {
                "time": f"the call reached its limit of {self.limits.max_seconds:g} s (limits.max_seconds)",
                "requests": f"the call reached {self.limits.max_requests:,} requests (limits.max_requests)",
                "memory": f"the trace reached {self.limits.max_trace_bytes:,} bytes (limits.max_trace_bytes)",
            }[out_of]
        )

    def spend_request(self, phase: Phase) -> None:
        """A full trace does not stop cleanup, which would leave state behind."""
        if self.requests_left <= 0 or self._why_stopped:
            raise OutOfBudget(self.explain("requests"))
        if self.trace_bytes_left <= 0 and phase != "cleanup":
            raise OutOfBudget(self.explain("memory"))
        self.requests_left -= 1
