"""The time of one `execute_plans` call to a service with latency, beside bare aiohttp's."""

from collections.abc import Iterator

from gauntlet.drone import runtime
from loadtests import cost, plans
from loadtests.harness import HOST, Row, Within, in_turns, server
from loadtests.served import Call, Served, serve

PLANS = 300
LATENCY_MS = 20
BATCH = [plans.life_cycle(number) for number in range(PLANS)]


def measure() -> Iterator[Row]:
    with server("slow", str(LATENCY_MS)) as port:
        ms = runtime.run(_times(f"http://{HOST}:{port}"))
    yield Row(
        f"{PLANS} five-step plans, {LATENCY_MS} ms latency", "ms", ms["ours"], ms["bare"], "bare aiohttp", Within(1.5)
    )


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
