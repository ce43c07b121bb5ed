"""The plans that several benchmarks send."""

from typing import Any

from loadtests.harness import NotMeasured
from loadtests.served import Served

Plan = dict[str, Any]
WORKERS = 32
STEPS = 5
WEAPON = "tasks_close"
_WEAPON_TEXT = """\
title: Tasks can be closed
description: A task follows its owner's edits.
blockers:
  - After a PATCH that closes a task, a GET shows the state closed
"""


def step(method: str, path: str, **body: Any) -> dict[str, Any]:
    return {"user": "alice", "request": {"method": method, "path": path, **body}, "require": 200}


def status_load(requests: int) -> Plan:
    read = {"id": "read", "user": "alice", "request": {"method": "GET", "path": "/tasks/{$iteration}"}}
    return {
        "name": "status",
        "steps": [{"stress": {"workers": WORKERS, "iterations": requests, "steps": [read]}}],
        "assertions": [{"step": "read", "expected": 200}],
    }


def json_load(requests: int) -> Plan:
    create = {"method": "POST", "path": "/tasks", "body": {"title": "task {$iteration}"}}
    steps = [
        {"id": "create", "user": "alice", "request": create, "extract": {"task": "id"}},
        {"id": "read", "user": "alice", "request": {"method": "GET", "path": "/tasks/{task}"}},
    ]
    return {
        "name": "json",
        "steps": [{"stress": {"workers": WORKERS, "iterations": requests // 2, "steps": steps}}],
        "assertions": [
            {"step": "create", "expected": 200},
            {"step": "read", "expected": 200},
            {"kind": "body", "step": "read", "path": "state", "expected": "open"},
        ],
    }


def ordinary_steps(requests: int) -> Plan:
    return {
        "name": "steps",
        "rounds": requests // STEPS,
        "steps": [{"user": "alice", "request": {"method": "GET", "path": "/tasks/{$round}"}}] * STEPS,
        "assertions": [{"step_index": index + 1, "expected": 200} for index in range(STEPS)],
    }


def life_cycle(number: int, state: str = "open") -> Plan:
    """Five steps. The servers' tasks are always open, so any other `state` violates it."""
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


def race_and_list(rows: int) -> Plan:
    """For the `rows` server. The list has that many rows of others, and the round's own."""
    edits = [step("PATCH", "/tasks/{task}", body=edit) for edit in ({"title": "new"}, {"state": "done"})]
    return {
        "name": "serializable",
        "rounds": 20,
        "setup": [step("PUT", f"/rows/{rows}")],
        "steps": [
            step("POST", "/tasks", body={"title": "task {$unique}"}) | {"extract": {"task": "id"}},
            {"race": [{"user": each["user"], "request": each["request"]} for each in edits]},
            step("GET", "/tasks"),
        ],
        "cleanup": [step("DELETE", "/tasks/{task}")],
        "assertions": [{"kind": "serializable"}],
    }


def macros(rows: int) -> Plan:
    """For the `rows` server."""
    expression = "steps.list.body.filter(t, t.owner == 'alice').map(t, t.id).all(id, id > 0)"
    return {
        "name": "macros",
        "setup": [step("PUT", f"/rows/{rows}")],
        "steps": [step("GET", "/tasks") | {"id": "list"}],
        "assertions": [{"kind": "expression", "expr": f"size(steps.list.body) == {rows} && {expression}"}],
    }


def violations(count: int) -> list[Plan]:
    return [life_cycle(number, "closed") for number in range(count)]


async def start_run(served: Served, url: str, plans: list[Plan]) -> dict[str, str]:
    """Starts a run in which each of the plans is violated, and has its finding. Gives the run's ids."""
    (served.project / f"{WEAPON}.yaml").write_text(_WEAPON_TEXT)
    started, _ = await served.timed("start_run", weapons_path=f"{WEAPON}.yaml")
    ids = {"run_id": started["run_id"], "weapon_id": WEAPON}
    executed, _ = await served.timed("execute_plans", url=url, plans=plans, **ids)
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
    recorded, _ = await served.timed("record_iteration", iteration_record=record, **ids)
    if recorded["warnings"]:
        raise NotMeasured(f"not every finding was confirmed: {recorded['warnings'][0]}")
    return ids
