"""The peak memory and CPU time a request of one long stress block, beside a block a tenth as long."""

from collections.abc import Iterator
from functools import partial

from gauntlet.drone import runtime
from loadtests import cost, plans
from loadtests.harness import Limit, Row, Within, in_turns, scaled
from loadtests.nginx import canned
from loadtests.served import serve

# "The same cost", allowing for noise.
SAME = Within(1.15)


def measure() -> Iterator[Row | Limit]:
    short, long = scaled(100_000), scaled(1_000_000)
    with canned() as url:
        found = runtime.run(in_turns({"short": partial(_block, url, short), "long": partial(_block, url, long)}))
    (short_us, _), (long_us, long_mb) = (zip(*each, strict=True) for each in found.values())
    yield Row(f"Stress CPU a request at {long:,}", "µs", long_us, short_us, f"at {short:,}", SAME)
    yield Limit(f"Server's peak memory at {long:,}", "MB", long_mb, 100)


async def _block(url: str, requests: int) -> tuple[float, float]:
    async with serve() as served:
        await served.holds(url, plans.status_load(cost.FEW))
        return await cost.of_gauntlet(served, url, plans.status_load, requests), served.peak_mb()
