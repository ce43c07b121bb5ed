"""The demo's plans and holdouts decide alike on a machine of any speed."""

import asyncio
import time

import pytest
import yaml

from gauntlet import execute_plans
from gauntlet.demo import HOLDOUTS, PLANS

ATTACKS = sorted(PLANS.glob("*.yaml"))
ALL = [*ATTACKS, *sorted(HOLDOUTS.rglob("*.yaml"))]


@pytest.fixture
async def starved():
    """Each turn of the event loop outlasts a round trip to the service's storage, as on a busy machine."""

    async def stall():
        while True:
            time.sleep(0.002)
            await asyncio.sleep(0)

    task = asyncio.create_task(stall())
    yield
    task.cancel()
    await asyncio.wait([task])


def test_no_plan_measures_the_machine():
    plans = [yaml.safe_load(file.read_text()) for file in ALL]
    timed = [plan["name"] for plan in plans for step in plan["steps"] if "duration_s" in step.get("stress", {})]
    bounded = [plan["name"] for plan in plans for each in plan["assertions"] if each.get("kind") == "latency"]
    assert (timed, bounded) == ([], [])


@pytest.mark.trial
async def test_every_attack_finds_its_bug_when_starved(project, buggy, starved):
    results = await execute_plans(buggy, ATTACKS)
    assert [each.summary for each in results if each.verdict != "violated"] == []


@pytest.mark.trial
async def test_every_round_is_evidence_for_the_twin_when_starved(project, twin, starved):
    results = await execute_plans(twin, ALL)
    assert [each.summary for each in results if each.verdict != "held" or each.rounds.held < each.rounds.run] == []
    for file, result in zip(ALL, results, strict=True):
        for index, step in enumerate(yaml.safe_load(file.read_text())["steps"], 1):
            if step.keys() & {"race", "stress"}:
                answers = [each["response"] for each in result.steps if each["step_index"] == index]
                assert min(each["status_code"] for each in answers) < 300, f"nobody was served in {file}"
