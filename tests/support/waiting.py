"""Waits that end when the work that they wait for has died."""

import asyncio


async def until(condition, running, seconds=60):
    """Fails if the task `running` ends before `condition()` is true, with the task's own error if it has one."""
    async with asyncio.timeout(seconds):
        while not condition():
            assert not running.done(), f"It ended too soon, with {running.result()!r}"
            await asyncio.sleep(0.001)
