"""The CPU time of an ordinary step, judged and stored, beside bare aiohttp. Both send one request at a time."""

from collections.abc import Iterator
from functools import partial

from gauntlet.drone import runtime
from loadtests import cost, plans
from loadtests.harness import Row, Within, in_turns, scaled
from loadtests.nginx import canned
from loadtests.served import serve

REQUESTS = 5_000
CALLS = 3


def measure() -> Iterator[Row]:
    with canned() as url:
        us = runtime.run(_compare(url, plans.STEPS * scaled(REQUESTS // plans.STEPS)))
    yield Row("Ordinary steps' CPU a request, trace stored", "µs", us["ours"], us["bare"], "bare aiohttp", Within(1.2))


async def _compare(url: str, requests: int) -> dict[str, list[float]]:
    async def ours() -> float:
        return sum([await cost.of_gauntlet(served, url, plans.ordinary_steps, requests) for _ in range(CALLS)]) / CALLS

    async with serve() as served:
        await served.holds(url, plans.ordinary_steps(cost.FEW))
        bare = partial(cost.of_a_peer, partial(cost.with_aiohttp, 1), url, CALLS * requests)
        return await in_turns({"ours": ours, "bare": bare})
