"""The slowest answer to other tool calls over stdio, from the start of a flat-out stress call to its result.

A short plan runs first, so the figure leaves out the imports of a server's first execution.
"""

import asyncio
import itertools
import tempfile
from collections.abc import Iterator

from gauntlet.drone import runtime
from loadtests import cost
from loadtests.client import connect, start_run, timed, timed_all
from loadtests.harness import Limit, scaled
from loadtests.nginx import canned

REQUESTS = 100_000
PAUSE_SECONDS = 0.01
TIMEOUT_SECONDS = 60


def measure() -> Iterator[Limit]:
    with canned() as url, tempfile.TemporaryDirectory() as project:
        waits = runtime.run(_ask_during_stress(url, project))
    yield Limit(f"Slowest of {len(waits)} tool calls during a stress block", "ms", max(waits), 100)


async def _ask_during_stress(url: str, project: str) -> list[float]:
    async with asyncio.timeout(TIMEOUT_SECONDS), connect(project) as client:
        ids = await start_run(client, project, url, 1)
        small, _ = await timed(client, "execute_plan", url=url, plan=cost.status_plan(cost.FEW))
        calls = itertools.cycle([("get_weapon", ids), ("read_trace", {"execution_id": small["execution_id"]})])
        plan = cost.status_plan(scaled(REQUESTS))
        stress = asyncio.create_task(timed_all(client, "execute_plan", "verdict", "held", 1, url=url, plan=plan))
        waits = []
        while not stress.done():
            tool, arguments = next(calls)
            waits.append((await timed(client, tool, **arguments))[1])
            await asyncio.sleep(PAUSE_SECONDS)
        await stress
    return waits
