"""One `execute_plans` call against one `execute_plan` call after another, over stdio to a warm server.

A pass of single calls is mostly waiting, so it runs once, in parts, with a whole batch timed before each part.
"""

import asyncio
import sys
import tempfile
from collections.abc import Iterator
from statistics import median
from time import perf_counter
from typing import Any

from mcp import Client, StdioServerParameters

from gauntlet.drone import runtime
from loadtests.harness import HOST, Faster, NotMeasured, Row, server

PLANS = 100
LATENCY_MS = 20
TURNS = 5
TIMEOUT_SECONDS = 90


def measure() -> Iterator[Row]:
    with server("slow", str(LATENCY_MS)) as port, tempfile.TemporaryDirectory() as project:
        together, in_turn = runtime.run(_compare(f"http://{HOST}:{port}", project))
    yield Row(f"{PLANS} five-step plans, {LATENCY_MS} ms latency", "ms", together, in_turn, "one by one", Faster(20))


def _plan(number: int) -> dict[str, Any]:
    def step(method: str, path: str, **body: Any) -> dict[str, Any]:
        return {"user": "alice", "request": {"method": method, "path": path, **body}, "require": 200}

    return {
        "name": f"life_cycle_{number}",
        "steps": [
            step("POST", "/tasks", body={"title": f"task {number} {{$unique}}"}) | {"extract": {"task": "id"}},
            step("GET", "/tasks/{task}"),
            step("PATCH", "/tasks/{task}", body={"title": f"edit {number}"}),
            step("GET", "/tasks/{task}"),
            step("DELETE", "/tasks/{task}"),
        ],
        "assertions": [
            {"kind": "body", "step_index": 4, "path": "state", "expected": "open"},
            {"step_index": 5, "expected": 200},
        ],
    }


async def _compare(url: str, project: str) -> tuple[float, float]:
    plans = [_plan(number) for number in range(PLANS)]
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "gauntlet", "serve"], env={"CLAUDE_PROJECT_DIR": project}
    )
    together, in_turn = [], 0.0
    async with asyncio.timeout(TIMEOUT_SECONDS), Client(command) as client:
        await _timed_ms(client, "execute_plan", url=url, plan=plans[0])
        await _timed_ms(client, "execute_plans", url=url, plans=plans)
        for turn in range(TURNS):
            together.append(await _timed_ms(client, "execute_plans", url=url, plans=plans))
            for plan in plans[turn::TURNS]:
                in_turn += await _timed_ms(client, "execute_plan", url=url, plan=plan)
    return median(together), in_turn


async def _timed_ms(client: Client, tool: str, **arguments: Any) -> float:
    start = perf_counter()
    answer = await client.call_tool(tool, arguments)
    elapsed = perf_counter() - start
    content = answer.structured_content or {}
    if answer.is_error or any(result["verdict"] != "held" for result in content.get("results", [content])):
        raise NotMeasured(f"{tool} did not give `held`: {str(answer.content)[:500]}")
    return elapsed * 1000
