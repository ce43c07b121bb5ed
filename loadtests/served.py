"""A `gauntlet serve` process as a user runs it, and what a call costs it and its child processes."""

import contextlib
import re
import sys
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import psutil
from mcp import Client, StdioServerParameters

from loadtests.harness import NotMeasured

ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Call:
    answer: dict[str, Any]
    ms: float
    cpu_ms: float


@dataclass(frozen=True)
class Served:
    client: Client
    project: Path
    process: psutil.Process

    async def timed(self, tool: str, **arguments: Any) -> tuple[dict[str, Any], float]:
        """The answer, and the milliseconds that it took."""
        start = perf_counter()
        answer = await self.client.call_tool(tool, arguments)
        elapsed = perf_counter() - start
        if answer.is_error:
            raise NotMeasured(f"{tool} failed: {str(answer.content)[:500]}")
        return answer.structured_content or {}, elapsed * 1000

    async def call(self, tool: str, **arguments: Any) -> Call:
        before = self._cpu_seconds()
        answer, elapsed = await self.timed(tool, **arguments)
        return Call(answer, elapsed, (self._cpu_seconds() - before) * 1000)

    async def expect(self, expected: str, count: int, tool: str, key: str = "verdict", **arguments: Any) -> Call:
        """A call that must give `count` results, each with `expected` under `key`."""
        call = await self.call(tool, **arguments)
        answer = call.answer
        found = [row[key] for row in answer.get("results", [answer])]
        if answer.get("verdicts") != {expected: count} and found != [expected] * count:
            raise NotMeasured(f"{tool} did not give {count} x `{expected}`: {str(answer)[:500]}")
        return call

    async def holds(self, url: str, plan: dict[str, Any]) -> Call:
        return await self.expect("held", 1, "execute_plan", url=url, plan=plan)

    def peak_mb(self) -> float:
        """The peaks of the server and of its living children, added up."""
        if sys.platform != "linux":
            raise NotMeasured("a process's peak memory is read from Linux's /proc.")
        texts = [Path(f"/proc/{each.pid}/status").read_text() for each in self._family()]
        return sum(int(kb) for text in texts for kb in re.findall(r"VmHWM:\s*(\d+)", text)) * 1024 / 1e6

    def _family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def _cpu_seconds(self) -> float:
        """A child that has ended counts in its parent's figures."""
        return sum(sum(each.cpu_times()[:4]) for each in self._family())


@contextlib.asynccontextmanager
async def serve(project: Path | None = None) -> AsyncIterator[Served]:
    with tempfile.TemporaryDirectory() as folder:
        project, others = project or Path(folder), psutil.Process().children()
        command = StdioServerParameters(
            command=sys.executable,
            args=["-m", "gauntlet", "serve"],
            cwd=ROOT,
            env={"CLAUDE_PROJECT_DIR": str(project)},
        )
        async with Client(command) as client:
            (process,) = (each for each in psutil.Process().children() if each not in others)
            yield Served(client, project, process)
