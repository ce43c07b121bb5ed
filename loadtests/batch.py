"""One `execute_plans` call against one `execute_plan` call after another, over stdio to a warm server.

A pass of single calls is mostly waiting, so it runs once, in parts, with a whole batch timed before each part.
"""

import asyncio
import functools
import tempfile
from collections.abc import Iterator
from statistics import median

from gauntlet.drone import runtime
from loadtests.client import connect, life_cycle, timed_all
from loadtests.harness import HOST, Faster, Row, server

PLANS = 100
LATENCY_MS = 20
TURNS = 5
TIMEOUT_SECONDS = 90


def measure() -> Iterator[Row]:
    with server("slow", str(LATENCY_MS)) as port, tempfile.TemporaryDirectory() as project:
        together, in_turn = runtime.run(_compare(f"http://{HOST}:{port}", project))
    yield Row(f"{PLANS} five-step plans, {LATENCY_MS} ms latency", "ms", together, in_turn, "one by one", Faster(20))


async def _compare(url: str, project: str) -> tuple[float, float]:
    plans = [life_cycle(number, "open") for number in range(PLANS)]
    together, in_turn = [], 0.0
    async with asyncio.timeout(TIMEOUT_SECONDS), connect(project) as client:
        execute = functools.partial(timed_all, client, key="verdict", expected="held", url=url)
        await execute("execute_plan", count=1, plan=plans[0])
        await execute("execute_plans", count=PLANS, plans=plans)
        for turn in range(TURNS):
            together.append(await execute("execute_plans", count=PLANS, plans=plans))
            for plan in plans[turn::TURNS]:
                in_turn += await execute("execute_plan", count=1, plan=plan)
    return median(together), in_turn
