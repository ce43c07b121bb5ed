"""Repeats a request until its answer fits the step's `until`."""

import asyncio
import math
from collections.abc import Awaitable, Callable

from gauntlet.drone.budget import Budget
from gauntlet.drone.extraction import reading
from gauntlet.drone.halting import RanOut, quoted
from gauntlet.drone.pending import Pending
from gauntlet.plan.program import Call
from gauntlet.plan.templates import Scope
from gauntlet.trace.model import Halt
from gauntlet.trace.response import Response

_LEAST_SECONDS_IN_A_BLANK = 0.5
# A login that has lapsed will not come back by waiting.
_SECONDS_OF_401 = 1


class Polls:
    """Those of one execution's ordinary steps, where each attempt takes the place of the last in the exchange."""

    def __init__(self, budget: Budget, warnings: dict[str, None]) -> None:
        self._budget, self._warnings = budget, warnings
        self.longest: dict[Call, float] = {}
        self.users_with_logins: set[str] = set()

    async def repeat(self, pending: Pending, response: Response, send: Callable[[], Awaitable[Response]]) -> Response:
        """Raises RanOut."""
        call, exchange, loop = pending.call, pending.exchange, asyncio.get_running_loop()
        assert call.until

        async def send_again() -> Response:
            self._budget.spend_request(call.phase)
            if exchange.response and exchange.response.status >= 500:
                self._warnings[f"{call.name} got a 5xx while it polled. Only its last answer is judged."] = None
            pending.outgoing = pending.user.prepare(pending.rendered, exchange.path, pending.outgoing.replica)
            exchange.first_flight, exchange.attempts = exchange.flight, (exchange.attempts or 0) + 1
            exchange.ending, exchange.note, exchange.response, exchange.first_byte_ns = "timeout", None, None, None
            return await send()

        began, seconds, control = loop.time(), call.until.timeout_s, pending.record and pending.record.control
        if control and not control.schedule and call in self.longest:
            # A blank control has no racers, whose work the step may be waiting for.
            seconds = min(seconds, 3 * self.longest[call] + _LEAST_SECONDS_IN_A_BLANK)
        exchange.attempts, exchange.ran_out = 1, True
        seconds_of_401 = _SECONDS_OF_401 if exchange.user in self.users_with_logins else math.inf
        response = await poll(call, pending.scope, response, send_again, seconds, seconds_of_401)
        exchange.ran_out = False
        self.longest[call] = max(self.longest.get(call, 0), loop.time() - began)
        return response


async def poll(
    call: Call,
    scope: Scope,
    response: Response,
    send_again: Callable[[], Awaitable[Response]],
    seconds: float,
    seconds_of_401: float = math.inf,
) -> Response:
    """`response` is the first attempt's, and the last comes when the time is up. Raises RanOut."""
    assert call.until
    until, loop, attempts = call.until, asyncio.get_running_loop(), 1
    began = loop.time()
    while not await reading(response, bool(until.selector and until.selector.reads_body), until.fits, response, scope):
        waited = loop.time() - began
        if waited >= (min(seconds, seconds_of_401) if response.status == 401 else seconds):
            message = (
                f"{call.name} ({call.label}) ran out of time waiting for {until.goal}, after {waited:.1f} s and "
                f"{attempts:,} attempts. The last answer was {quoted(response, until.selector)}"
            )
            raise RanOut(Halt(call.step_index, "precondition", message))
        await asyncio.sleep(min(until.every_s, seconds - waited))
        response, attempts = await send_again(), attempts + 1
    return response
