"""The slowest answer to other tool calls over stdio, from the start of a heavy call to its result.

Each kind of work runs once before, so the figures leave out the imports of a server's first execution.
"""

import asyncio
import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

from gauntlet.drone import runtime
from loadtests import batch, cost, judging, plans, steps
from loadtests.harness import HOST, Limit, in_turns, scaled, server
from loadtests.nginx import canned
from loadtests.served import serve

PAUSE_SECONDS = 0.01


def measure() -> Iterator[Limit]:
    with canned() as url, server("rows") as port:
        slowest = runtime.run(_ask_meanwhile(url, f"http://{HOST}:{port}"))
    return (
        Limit(f"Slowest other tool call during {name}", "ms", waits, 100, in_every_round=True)
        for name, waits in slowest.items()
    )


async def _ask_meanwhile(url: str, rows_url: str) -> dict[str, list[float]]:
    async def slowest(work: Any) -> float:
        working, waits = asyncio.ensure_future(work()), [0.0]
        while not working.done():
            tool, arguments = next(calls)
            waits.append((await served.timed(tool, **arguments))[1])
            await asyncio.sleep(PAUSE_SECONDS)
        await working
        return max(waits)

    async with serve() as served:
        ids = await plans.start_run(served, url, plans.violations(1))
        small = (await served.holds(url, plans.status_load(cost.FEW))).answer
        calls = itertools.cycle([("get_weapon", ids), ("read_trace", {"execution_id": small["execution_id"]})])
        holds = served.holds
        works = {
            "a stress block": partial(holds, url, plans.status_load(scaled(100_000))),
            "a stress block with JSON": partial(holds, url, plans.json_load(2 * scaled(30_000))),
            "ordinary steps": partial(holds, url, plans.ordinary_steps(steps.REQUESTS)),
            "a batch": partial(served.expect, "held", batch.PLANS, "execute_plans", url=url, plans=batch.BATCH),
            "serializable on 1 MB": partial(holds, rows_url, plans.race_and_list(scaled(judging.READS[1]))),
            "an expression's macros": partial(holds, rows_url, plans.macros(judging.MACRO_ROWS[1])),
        }
        for work in works.values():
            await slowest(work)
        return await in_turns({name: partial(slowest, work) for name, work in works.items()})
