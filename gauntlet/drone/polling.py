"""Repeats a request until its answer fits the step's `until`."""

import asyncio
from collections.abc import Awaitable, Callable

from gauntlet.drone.extraction import reading
from gauntlet.drone.halting import RanOut, quoted
from gauntlet.plan.program import Call
from gauntlet.plan.templates import Scope
from gauntlet.trace.model import Halt
from gauntlet.trace.response import Response


async def poll(
    call: Call,
    scope: Scope,
    response: Response,
    send_again: Callable[[], Awaitable[Response]],
    seconds: float,
    ends_on_401: bool = False,
) -> Response:
    """`response` is the first attempt's, and the last comes when the time is up. Raises RanOut."""
    assert call.until
    until, loop, attempts = call.until, asyncio.get_running_loop(), 1
    began = loop.time()
    while not await reading(response, bool(until.selector and until.selector.reads_body), until.fits, response, scope):
        waited = loop.time() - began
        if waited >= seconds or (ends_on_401 and response.status == 401):
            message = (
                f"{call.name} ({call.label}) ran out of time waiting for {until.goal}, after {waited:.1f} s and "
                f"{attempts:,} attempts. The last answer was {quoted(response, until.selector)}"
            )
            raise RanOut(Halt(call.step_index, "precondition", message))
        await asyncio.sleep(min(until.every_s, seconds - waited))
        response, attempts = await send_again(), attempts + 1
    return response
