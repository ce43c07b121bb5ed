"""The time from starting a server to its first `tools/list` answer, beside an MCP server with no tools.

The two take turns, and the first turn is dropped, since it fills the bytecode and file caches.
"""

import asyncio
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from time import perf_counter

from mcp import Client, StdioServerParameters

from gauntlet.drone import runtime
from loadtests.harness import Row, Within, in_turns

TIMEOUT_SECONDS = 60
_ENTRIES = {
    "ours": ["-m", "gauntlet", "serve"],
    "empty": ["-c", "from mcp.server import MCPServer; MCPServer('empty').run()"],
}


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as project:
        starts = {name: partial(_start, project, entry) for name, entry in _ENTRIES.items()}
        for start in starts.values():
            runtime.run(start())
        ms = runtime.run(in_turns(starts))
    yield Row("From start to the first tools/list", "ms", ms["ours"], ms["empty"], "empty server", Within(1.25))


async def _start(project: str, entry: list[str]) -> float:
    start, command = perf_counter(), StdioServerParameters(command=sys.executable, args=entry, cwd=project)
    async with asyncio.timeout(TIMEOUT_SECONDS), Client(command) as client:
        await client.list_tools()
        return (perf_counter() - start) * 1000
