"""The time and memory of `assemble_run_report`, as one run grows from 1,000 stored executions to 10,000.

The executions are real, and each has a plan of its own. Each report is the first call to a new server process, so
nothing is cached in it, and the peak is that of the whole process.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gauntlet.drone import runtime
from loadtests.harness import HOST, ROUNDS, Figures, Limit, NotMeasured, Row, Within, server
from loadtests.plans import start_run, step, violations
from loadtests.served import serve

SMALL, LARGE = 1_000, 10_000
FINDINGS = 100
PLANS_A_CALL = 100


def measure() -> Iterator[Row | Limit]:
    with server("slow", "0") as port:
        (small_ms, _), (large_ms, peak_mb) = runtime.run(_grow(f"http://{HOST}:{port}"))
    yield Limit(f"Report over {LARGE:,} executions", "ms", large_ms, 2_000)
    yield Limit("Server's peak memory for that report", "MB", peak_mb, 300)
    small_us, large_us = [ms * 1000 / SMALL for ms in small_ms], [ms * 1000 / LARGE for ms in large_ms]
    yield Row(f"Report's cost per execution at {LARGE:,}", "µs", large_us, small_us, f"at {SMALL:,}", Within(1.5))


def _plan(number: int) -> dict[str, Any]:
    return {
        "name": f"read_{number}",
        "steps": [step("GET", f"/tasks/{number}")],
        "assertions": [{"kind": "body", "path": "state", "expected": "open"}],
    }


async def _grow(url: str) -> list[tuple[Figures, Figures]]:
    """For each size, the times and the peaks."""
    costs: list[tuple[Figures, Figures]] = []
    async with serve() as served:
        ids = await start_run(served, url, violations(FINDINGS))
        for stored, size in ((FINDINGS, SMALL), (SMALL, LARGE)):
            for start in range(stored, size, PLANS_A_CALL):
                plans = [_plan(number) for number in range(start, min(start + PLANS_A_CALL, size))]
                await served.expect("held", len(plans), "execute_plans", url=url, plans=plans, **ids)
            turns = [await _report(served.project, ids, size) for _ in range(ROUNDS)]
            costs.append(([ms for ms, _ in turns], [mb for _, mb in turns]))
    return costs


async def _report(project: Path, ids: dict[str, str], size: int) -> tuple[float, float]:
    async with serve(project) as served:
        answer, elapsed = await served.timed("assemble_run_report", **ids)
        peak = served.peak_mb()
    summary = answer["risk_report"]["summary"]
    if not re.match(rf"{size} attacks .* {FINDINGS} confirmed", summary.replace(",", "")):
        raise NotMeasured(f"the report does not cover {size} executions and {FINDINGS} findings: {summary}")
    return elapsed, peak
