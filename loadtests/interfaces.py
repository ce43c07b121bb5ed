"""The same work through the command line, a warm MCP server and a Python program. A process's start-up counts."""

import json
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import perf_counter

from gauntlet.drone import runtime
from loadtests import cost, plans
from loadtests.harness import Limit, demo, in_turns, scaled
from loadtests.nginx import canned, counting
from loadtests.served import serve

BATCHES = (1, 1_000)
SECONDS_TO_SCAN = 8
_GAUNTLET = [sys.executable, "-m", "gauntlet"]
_INCONCLUSIVE = 3


def measure() -> Iterator[Limit]:
    for count in map(scaled, BATCHES):
        with canned() as url, tempfile.TemporaryDirectory() as folder:
            times = runtime.run(_batch(url, count, Path(folder, "plans.json")))
        yield from (Limit(f"Five-step plans through {name}: {count:,}", "ms", ms, None) for name, ms in times.items())
    costs = runtime.run(_scans())
    yield from (Limit(f"A scan's CPU a request through {name}", "µs", us, None) for name, us in costs.items())


async def _batch(url: str, count: int, file: Path) -> dict[str, list[float]]:
    batch = [plans.life_cycle(number) for number in range(count)]
    file.write_text(json.dumps(batch))

    async def timed(command: list[str]) -> float:
        with counting(url, count * plans.STEPS):
            start = perf_counter()
            cost.run(command)
            return (perf_counter() - start) * 1000

    async def by_mcp() -> float:
        return (await served.expect("held", count, "execute_plans", url=url, plans=batch)).ms

    async with serve() as served:
        await by_mcp()
        by_command = partial(timed, [*_GAUNTLET, "run", str(file), f"--url={url}", f"--concurrency={count}"])
        by_python = partial(timed, [sys.executable, str(cost.SENDERS / "through_python.py"), "plans", url, str(file)])
        return await in_turns({"the command line": by_command, "MCP": by_mcp, "Python": by_python})


async def _scans() -> dict[str, list[float]]:
    """Each scans a new fixed twin of the demo service, for so short a time that it may be inconclusive."""

    async def by_command() -> float:
        with demo("--fixed") as (url, _):
            command = [*_GAUNTLET, "scan", f"--url={url}", f"--budget={SECONDS_TO_SCAN}", "--json"]
            return _for_a_request(*cost.run(command, also_fine=_INCONCLUSIVE))

    async def by_python() -> float:
        with demo("--fixed") as (url, _):
            return _for_a_request(*cost.in_python("through_python.py", "scan", url, SECONDS_TO_SCAN))

    async def by_mcp() -> float:
        with demo("--fixed") as (url, _):
            async with serve() as served:
                await served.holds(
                    url, {"name": "warm", "steps": [plans.step("GET", "/tasks")], "assertions": [{"expected": 200}]}
                )
                call = await served.call("scan", url=url, budget=SECONDS_TO_SCAN)
        return call.cpu_ms * 1000 / int(call.answer["counts"]["requests"])

    return await in_turns({"the command line": by_command, "MCP": by_mcp, "Python": by_python})


def _for_a_request(result: str, cpu_seconds: float) -> float:
    return cpu_seconds * 1e6 / int(json.loads(result)["requests"])
