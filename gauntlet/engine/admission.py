"""Refuses work that must exceed a limit, and paces the work that is let in."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator, Sequence

from gauntlet.drone.runtime import free_descriptors
from gauntlet.errors import InputError
from gauntlet.judge.checks import least_controls
from gauntlet.plan.config import FOLDER, Limits
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.program import Program

_WHERE = f"in {FOLDER}/config.yaml"


class Admission:
    """Lets plans start in the order given, while their requests in flight fit the limit."""

    def __init__(self, capacity: int, most_plans: int) -> None:
        self._capacity = self._free = capacity
        self._plans_free = most_plans
        self._waiting: deque[tuple[int, asyncio.Future[None]]] = deque()

    @contextlib.asynccontextmanager
    async def admit(self, program: Program) -> AsyncIterator[None]:
        weight = min(self._capacity, max(program.peak_connections, len(program.users)))
        if program.logins.users and program.names_401:
            weight = self._capacity  # beside another plan, its 401 might be that plan's logout
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append((weight, turn))
        self._advance()
        await turn
        try:
            yield
        finally:
            self._free += weight
            self._plans_free += 1
            self._advance()

    def _advance(self) -> None:
        while self._waiting and self._plans_free and self._waiting[0][0] <= self._free:
            weight, turn = self._waiting.popleft()
            if not turn.cancelled():
                self._free -= weight
                self._plans_free -= 1
                turn.set_result(None)


def open_gate(programs: Sequence[Program], limits: Limits, concurrency: int | None) -> Admission:
    if concurrency is not None and concurrency < 1:
        raise InputError(f"concurrency is {concurrency}. Use 1 or more, or leave it out to run all plans at once.")
    # Twice the requests in flight, since idle connections stay open between steps.
    descriptors = free_descriptors(2 * max(limits.max_in_flight, *(each.peak_connections for each in programs)))
    for program in programs:
        name, width = f"The plan {brief(program.plan.name)}", program.peak_in_flight
        if width > limits.max_in_flight:
            raise InputError(
                f"{name} has {width:,} requests in flight, and the limit is {limits.max_in_flight:,}. "
                f"Use fewer copies, or raise limits.max_in_flight {_WHERE}."
            )
        if program.peak_connections > descriptors:
            raise InputError(
                f"{name} needs {program.peak_connections:,} connections, and this process has file descriptors for "
                f"{descriptors:,}. Use fewer copies, or raise `ulimit -n`."
            )
        if program.least_seconds > limits.max_seconds:
            raise InputError(
                f"{name} takes at least {program.least_seconds:g} s, and the limit is {limits.max_seconds:g} s. "
                f"Use fewer rounds or shorter pauses, or raise limits.max_seconds {_WHERE}."
            )
    requests = sum(program.requests + least_controls(program) * program.requests_per_round for program in programs)
    if requests > limits.max_requests:
        raise InputError(
            f"This would send {requests:,} requests, and the limit is {limits.max_requests:,}. "
            f"Use fewer rounds or copies, or raise limits.max_requests {_WHERE}."
        )
    return Admission(max(1, min(limits.max_in_flight, descriptors // 2)), concurrency or len(programs))
