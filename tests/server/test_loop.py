from importlib import resources

import pytest
import yaml

from gauntlet.server.roles import ATTACKER, HOLDOUT_EVALUATOR, INSPECTOR, ORCHESTRATOR, ROLES
from tests.support.loop import VIOLATED, Loop, finding, playing, write_weapon
from tests.support.mcp_client import over_stdio

DOUBLE_SPEND = yaml.safe_load((resources.files("gauntlet.demo") / "plans" / "double_spend.yaml").read_text())


class Role:
    def __init__(self, host, role):
        self.host, self.role = host, role

    def __getattr__(self, tool):
        assert self.role in ROLES[tool]
        return getattr(self.host, tool)


async def play(host, url):
    (weapon,) = await Role(host, ATTACKER).list_weapons()
    orchestrator = await Loop(Role(host, ORCHESTRATOR), url, weapon_id=weapon["id"]).new_run()
    attacker, inspector, evaluator = (
        Loop(Role(host, role), url, **orchestrator.ids) for role in (ATTACKER, INSPECTOR, HOLDOUT_EVALUATOR)
    )
    await attacker.record(execution_ids=[await attacker.attack(DOUBLE_SPEND)])
    (record,) = await inspector.host.read_iteration_records(**inspector.ids)
    for execution in record["executions"]:
        assert (await inspector.host.read_trace(execution_id=execution["execution_id"]))["exchanges"]
        if execution["verdict"] == "violated":
            assert await inspector.record(finding(execution["execution_id"], issue="Spent twice")) == []
    (_,) = (await evaluator.host.get_weapon(**evaluator.ids))["blockers"]
    assert await evaluator.holdout(0, DOUBLE_SPEND) == []
    final = await orchestrator.final()
    return final["final_recommendation"], final["max_risk_level"], final["all_confirmed_failures"]


async def test_four_roles_block_the_buggy_service_and_pass_its_twin(project, buggy, twin):
    write_weapon(project, "wallet", ["Of simultaneous withdrawals of the whole balance, exactly one succeeds"])
    async with over_stdio(project) as host:
        assert {tool.name for tool in (await host.client.list_tools()).tools} == ROLES.keys()
        assert await play(host, buggy) == ("block", "high", ["Spent twice"])
        assert await play(host, twin) == ("pass", "low", [])


async def pages(tool, **arguments):
    rows = []
    while isinstance(page := await tool(**arguments, offset=len(rows)), dict):
        assert page["next_offset"] == len(rows) + len(page["result"]) > len(rows)
        rows += page["result"]
    return rows + page


@pytest.mark.trial
async def test_a_huge_run_fits_every_answer_and_paging_loses_nothing(project):
    """The client refuses any answer of 40,000 characters."""
    for index in range(40):
        write_weapon(project, f"other_{index}", description="é" * 600)
    async with playing(project, blockers=[f"Read {index} gives " + "é" * 1900 for index in range(8)]) as loop:
        plans = [VIOLATED | {"name": f"{index} " + "n" * 190} for index in range(70)]
        ids = [
            row["execution_id"]
            for row in (await loop.host.execute_plans(url=loop.url, plans=plans, **loop.ids))["results"]
        ]
        targets = [f"GET /{index}/" + "t" * 200 for index in range(25)]
        findings = [finding(each, issue=each * 20, rationale="r" * 4000, next_targets=targets) for each in ids[:30]]
        await loop.record(*findings, execution_ids=ids[:50])
        await loop.hold_all(8)

        parts = await pages(loop.host.read_iteration_records, **loop.ids)
        assert sorted(row["execution_id"] for part in parts for row in part["executions"]) == sorted(ids)
        keys = ("issue", "rationale", "next_targets")
        read = [row for part in parts for row in part["findings"]]
        assert [[row[key] for key in keys] for row in read] == [[each[key] for key in keys] for each in findings]
        holdouts = await pages(loop.host.read_holdout_results, **loop.ids)
        assert [each["blocker_index"] for each in holdouts] == list(range(8))
        assert len({each["id"] for each in await pages(loop.host.list_weapons)}) == 41
        report, final = await loop.report(), await loop.final()
        assert (report["clearance"]["recommendation"], final["final_recommendation"]) == ("block", "block")
        assert "read_iteration_records" in report["omitted"]
        assert "assemble_run_report" in final["omitted"]
        assert "omitted" in await loop.host.get_weapon(**loop.ids)
        assert await loop.host.mutate_plans(**loop.ids, max_variants=200)
