"""The time and memory of `assemble_run_report`, as one run grows from 1,000 stored executions to 10,000.

The executions are real, and each has a plan of its own. Each report is the first call to a new server process, so
nothing is cached in it, and the peak is that of the whole process.
"""

import asyncio
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from gauntlet.drone import runtime
from loadtests.client import connect, start_run, step, timed, timed_all
from loadtests.harness import HOST, Limit, NotMeasured, Row, Within, server

SMALL, LARGE = 1_000, 10_000
FINDINGS = 100
PLANS_A_CALL = 100
TURNS = 3
TIMEOUT_SECONDS = 120
# The MCP client does not give the id of the process that it starts.
_SERVE_WITH_PID = """
import os, pathlib
pathlib.Path(os.environ["CLAUDE_PROJECT_DIR"], "pid").write_text(str(os.getpid()))
from gauntlet.cli.main import main
main()
"""


def measure() -> Iterator[Row | Limit]:
    if sys.platform != "linux":
        raise NotMeasured("a process's peak memory is read from Linux's /proc.")
    with server("slow", "0") as port, tempfile.TemporaryDirectory() as project:
        (small_ms, _), (large_ms, peak_mb) = runtime.run(_grow(f"http://{HOST}:{port}", project))
    yield Limit(f"Report over {LARGE:,} executions", "ms", large_ms, 2_000)
    yield Limit("Server's peak memory for that report", "MB", peak_mb, 300)
    small_us, large_us = small_ms * 1000 / SMALL, large_ms * 1000 / LARGE
    yield Row(f"Report's cost per execution at {LARGE:,}", "µs", large_us, small_us, f"at {SMALL:,}", Within(1.5))


def _plan(number: int) -> dict[str, Any]:
    return {
        "name": f"read_{number}",
        "steps": [step("GET", f"/tasks/{number}")],
        "assertions": [{"kind": "body", "path": "state", "expected": "open"}],
    }


async def _grow(url: str, project: str) -> list[tuple[float, float]]:
    """For each size, the median time and the highest peak."""
    costs = []
    async with asyncio.timeout(TIMEOUT_SECONDS), connect(project) as client:
        ids = await start_run(client, project, url, FINDINGS)
        for stored, size in ((FINDINGS, SMALL), (SMALL, LARGE)):
            for start in range(stored, size, PLANS_A_CALL):
                plans = [_plan(number) for number in range(start, min(start + PLANS_A_CALL, size))]
                await timed_all(client, "execute_plans", "verdict", "held", len(plans), url=url, plans=plans, **ids)
            turns = [await _report(project, ids, size) for _ in range(TURNS)]
            costs.append((median(ms for ms, _ in turns), max(mb for _, mb in turns)))
    return costs


async def _report(project: str, ids: dict[str, str], size: int) -> tuple[float, float]:
    async with connect(project, ("-c", _SERVE_WITH_PID)) as client:
        answer, elapsed = await timed(client, "assemble_run_report", **ids)
        peak = _peak_mb(project)
    summary = answer["risk_report"]["summary"]
    if not re.match(rf"{size} attacks .* {FINDINGS} confirmed", summary.replace(",", "")):
        raise NotMeasured(f"the report does not cover {size} executions and {FINDINGS} findings: {summary}")
    return elapsed, peak


def _peak_mb(project: str) -> float:
    status = Path("/proc", Path(project, "pid").read_text(), "status").read_text()
    if not (found := re.search(r"VmHWM:\s*(\d+) kB", status)):
        raise NotMeasured("this kernel does not give a process's peak memory.")
    return int(found[1]) * 1024 / 1e6
