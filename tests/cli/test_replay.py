import asyncio
import json

import pytest

from tests.runs.test_replaying import arm, demo_plan, find, start
from tests.support import servers
from tests.support.command import gauntlet
from tests.support.mcp_client import in_memory


@pytest.mark.trial
async def test_the_exit_status_is_the_outcome(project, buggy, twin):
    arm(project)
    async with in_memory(project) as host:
        run_id = (await find(host, buggy, demo_plan("non_owner_write"), issue="Bob can write"))["run_id"]
        empty_id = (await start(host))["run_id"]
    with servers.down() as down:
        remains, fixed, unreachable, unknown, empty = await asyncio.gather(
            gauntlet("replay", run_id, "--url", buggy),
            gauntlet("replay", run_id, "--url", twin, "--json", "--weapon", "guard", "--concurrency", 1),
            gauntlet("replay", run_id, "--url", down),
            gauntlet("replay", "run_nope", "--url", twin),
            gauntlet("replay", empty_id, "--url", twin),
        )
    assert [each.returncode for each in (remains, fixed, unreachable, unknown, empty)] == [1, 0, 3, 2, 3]
    assert "Bob can write" in remains.stdout
    assert [row["replay"] for row in json.loads(fixed.stdout)["results"]] == ["not_reproduced"]
    assert run_id in unknown.stderr
    assert "no findings" in empty.stdout
