"""A `gauntlet serve` process, and timed calls to its tools over stdio."""

import sys
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

from mcp import Client, StdioServerParameters

from loadtests.harness import NotMeasured

WEAPON = "tasks_close"
_WEAPON_TEXT = """\
title: Tasks can be closed
description: A task follows its owner's edits.
blockers:
  - After a PATCH that closes a task, a GET shows the state closed
"""


def connect(project: str, entry: Sequence[str] = ("-m", "gauntlet")) -> Client:
    return Client(
        StdioServerParameters(command=sys.executable, args=[*entry, "serve"], env={"CLAUDE_PROJECT_DIR": project})
    )


async def timed(client: Client, tool: str, **arguments: Any) -> tuple[dict[str, Any], float]:
    """The answer, and the milliseconds that it took."""
    start = perf_counter()
    answer = await client.call_tool(tool, arguments)
    elapsed = perf_counter() - start
    if answer.is_error:
        raise NotMeasured(f"{tool} failed: {str(answer.content)[:500]}")
    return answer.structured_content or {}, elapsed * 1000


async def timed_all(client: Client, tool: str, key: str, expected: str, count: int, **arguments: Any) -> float:
    """The milliseconds of a call that must give `count` results, each with `expected` under `key`."""
    answer, elapsed = await timed(client, tool, **arguments)
    if [row[key] for row in answer.get("results", [answer])] != [expected] * count:
        raise NotMeasured(f"{tool} did not give {count} x `{expected}`: {str(answer)[:500]}")
    return elapsed


def step(method: str, path: str, **body: Any) -> dict[str, Any]:
    return {"user": "alice", "request": {"method": method, "path": path, **body}, "require": 200}


def life_cycle(number: int, state: str) -> dict[str, Any]:
    """A five-step plan. The slow server's tasks are always open, so any other `state` violates it."""
    return {
        "name": f"life_cycle_{number}",
        "steps": [
            step("POST", "/tasks", body={"title": f"task {number} {{$unique}}"}) | {"extract": {"task": "id"}},
            step("GET", "/tasks/{task}"),
            step("PATCH", "/tasks/{task}", body={"state": state}),
            step("GET", "/tasks/{task}"),
            step("DELETE", "/tasks/{task}"),
        ],
        "assertions": [
            {"kind": "body", "step_index": 4, "path": "state", "expected": state},
            {"step_index": 5, "expected": 200},
        ],
    }


async def start_run(client: Client, project: str, url: str, findings: int) -> dict[str, str]:
    """Starts a run in which that many executions are violated, each with its finding. Gives the run's ids."""
    Path(project, f"{WEAPON}.yaml").write_text(_WEAPON_TEXT)
    started, _ = await timed(client, "start_run", weapons_path=f"{WEAPON}.yaml")
    ids = {"run_id": started["run_id"], "weapon_id": WEAPON}
    plans = [life_cycle(number, "closed") for number in range(findings)]
    executed, _ = await timed(client, "execute_plans", url=url, plans=plans, **ids)
    record = {
        "spec": {"index": 0, "name": "baseline", "goal": "Close tasks"},
        "findings": [
            {
                "issue": f"{row['plan_name']} lost its edit",
                "severity": "high",
                "confidence": 1,
                "rationale": "The task is still open.",
                "execution_id": row["execution_id"],
            }
            for row in executed["results"]
        ],
    }
    recorded, _ = await timed(client, "record_iteration", iteration_record=record, **ids)
    if recorded["warnings"]:
        raise NotMeasured(f"not every finding was confirmed: {recorded['warnings'][0]}")
    return ids
