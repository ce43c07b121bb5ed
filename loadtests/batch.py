"""One `execute_plans` call: its CPU beside the first release's, and with latency its time beside bare aiohttp's."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from gauntlet.drone import runtime
from loadtests import cost, plans
from loadtests.harness import HOST, Row, Within, in_turns, server
from loadtests.nginx import canned, counting
from loadtests.served import RELEASE, Call, Served, first_release, serve

PLANS = 300
LATENCY_MS = 20
CALLS = 3
BATCH = [plans.life_cycle(number) for number in range(PLANS)]


def measure() -> Iterator[Row]:
    with server("slow", str(LATENCY_MS)) as port:
        ms = runtime.run(_times(f"http://{HOST}:{port}"))
    yield Row(
        f"{PLANS} five-step plans, {LATENCY_MS} ms latency", "ms", ms["ours"], ms["bare"], "bare aiohttp", Within(1.5)
    )
    with canned() as url, first_release() as released:
        ms = runtime.run(_cpu_times(url, released))
    yield Row(f"{PLANS} five-step plans: CPU", "ms", ms["ours"], ms["released"], RELEASE, Within(0.67))


async def _execute(served: Served, url: str) -> Call:
    return await served.expect("held", PLANS, "execute_plans", url=url, plans=BATCH)


async def _times(url: str) -> dict[str, list[float]]:
    async def ours() -> float:
        return (await _execute(served, url)).ms

    async def bare() -> float:
        return float(cost.in_python("life_cycles.py", url, PLANS)[0])

    async with serve() as served:
        await ours()
        return await in_turns({"ours": ours, "bare": bare})


async def _cpu_times(url: str, released: Path) -> dict[str, list[float]]:
    async def cpu_ms(served: Served) -> float:
        with counting(url, CALLS * PLANS * plans.STEPS):
            return sum([(await _execute(served, url)).cpu_ms for _ in range(CALLS)]) / CALLS

    async with serve() as ours, serve(sources=released) as theirs:
        await _execute(ours, url)
        await _execute(theirs, url)
        return await in_turns({"ours": partial(cpu_ms, ours), "released": partial(cpu_ms, theirs)})
