import pytest

from tests.runs.test_replaying import arm, demo_plan, find, record, start
from tests.support.mcp_client import Refused, in_memory

OVERWRITE = demo_plan("non_owner_write")


@pytest.fixture(autouse=True)
def weapon(project):
    arm(project)


async def test_a_failure_counts_once_a_run_and_stops_recurring_after_clean_runs(project, buggy):
    async with in_memory(project) as host:
        run_ids = []
        for issue in "Bob can write", "bob can  write.":
            assert await host.recurring_failures(weapon_id="guard") == []
            run = await find(host, buggy, OVERWRITE, OVERWRITE, issue=issue)
            await record(host, run, {"issue": "Never confirmed"})
            await host.assemble_run_report(**run)
            await host.assemble_run_report(**run)
            await host.assemble_final_clearance(run_id=run["run_id"])
            run_ids.append(run["run_id"])
        recurring = [{"issue": "Bob can write", "occurrences": 2, "run_ids": run_ids}]
        for clean_runs in range(7):
            assert await host.recurring_failures(weapon_id="guard") == (recurring if clean_runs < 4 else [])
            await host.assemble_run_report(**await start(host))
        await host.assemble_run_report(**run)
        assert await host.recurring_failures(weapon_id="guard") == []
        assert await host.recurring_failures(weapon_id="guard", lookback=9) == recurring


async def test_findings_path_keeps_a_history_of_its_own(project, buggy):
    async with in_memory(project) as host:
        for _ in range(2):
            await host.assemble_run_report(**await find(host, buggy, OVERWRITE), findings_path="kept/here")
        (found,) = await host.recurring_failures(weapon_id="guard", findings_path="kept/here")
        assert found["occurrences"] == 2
        assert await host.recurring_failures(weapon_id="guard") == []


async def test_asking_creates_nothing_and_a_wrong_name_is_an_error(project):
    (project / "empty").mkdir()
    async with in_memory(project) as host:
        assert await host.recurring_failures(weapon_id="guard", findings_path="empty") == []
        with pytest.raises(Refused, match="no folder"):
            await host.recurring_failures(weapon_id="guard", findings_path="missing")
        with pytest.raises(Refused, match="gaurd"):
            await host.recurring_failures(weapon_id="gaurd")
    assert list((project / "empty").iterdir()) == []
