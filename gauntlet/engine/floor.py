"""Gives one call the service to itself, since another's writes would be held and compared in the place of its own."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from weakref import WeakKeyDictionary

from gauntlet.drone.budget import Budget


class _Floor:
    def __init__(self) -> None:
        self.turn, self.sharers = asyncio.Lock(), 0
        self.is_free = asyncio.Event()
        self.is_free.set()


_floors: WeakKeyDictionary[asyncio.AbstractEventLoop, _Floor] = WeakKeyDictionary()


@contextlib.asynccontextmanager
async def taken(budget: Budget, *, alone: bool) -> AsyncIterator[None]:
    """Calls get it in the order in which they ask. The wait does not count against the budget."""
    loop = asyncio.get_running_loop()
    floor, seconds_left = _floors.get(loop) or _floors.setdefault(loop, _Floor()), budget.deadline - loop.time()
    must_wait = floor.turn.locked() or (alone and floor.sharers > 0)
    async with floor.turn:
        if alone:
            await floor.is_free.wait()
        if must_wait:
            budget.deadline = max(budget.deadline, loop.time() + seconds_left)
        if alone:
            yield
            return
        floor.sharers += 1
        floor.is_free.clear()
    try:
        yield
    finally:
        floor.sharers -= 1
        if not floor.sharers:
            floor.is_free.set()
