"""The time from starting a server to its first `tools/list` answer, beside an MCP server with no tools.

The two take turns, and the first turn is dropped, since it fills the bytecode and file caches.
"""

import asyncio
import tempfile
from collections.abc import Iterator
from statistics import median
from time import perf_counter

from gauntlet.drone import runtime
from loadtests.client import connect
from loadtests.harness import Row, Within, scaled

TURNS = 4
TIMEOUT_SECONDS = 60
_GAUNTLET = ("-m", "gauntlet")
_EMPTY = ("-c", "from mcp.server import MCPServer; MCPServer('empty').run()")


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as project:
        turns = [[runtime.run(_start(project, each)) for each in (_GAUNTLET, _EMPTY)] for _ in range(scaled(TURNS) + 1)]
    ours, empty = map(median, zip(*turns[1:], strict=True))
    yield Row("From start to the first tools/list", "ms", ours, empty, "empty server", Within(1.25))


async def _start(project: str, entry: tuple[str, str]) -> float:
    start = perf_counter()
    async with asyncio.timeout(TIMEOUT_SECONDS), connect(project, entry) as client:
        await client.list_tools()
        return (perf_counter() - start) * 1000
