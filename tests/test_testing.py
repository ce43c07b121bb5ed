import asyncio

import pytest

from gauntlet.testing import assert_held, assert_holds
from tests.support import servers
from tests.support.loop import HELD, TOKEN, UNDECIDED, VIOLATED, service


async def test_a_plan_that_holds_gives_its_result(project, serve):
    assert (await asyncio.to_thread(assert_holds, await serve(service), HELD)).verdict == "held"


@pytest.mark.parametrize(
    ("plan", "evidence"), [(VIOLATED, "(?is)violated.*404"), (UNDECIDED, "(?is)inconclusive.*201")]
)
async def test_anything_else_fails_with_the_evidence(plan, evidence, execute, serve):
    result = await execute(await serve(service), plan)
    with pytest.raises(AssertionError, match=evidence) as raised:
        assert_held(result)
    assert f"gauntlet report {result.execution_id}" in str(raised.value)
    assert TOKEN not in str(raised.value)


async def test_it_can_be_called_under_a_running_loop(project):
    with servers.down() as url, pytest.raises(AssertionError, match=r"(?i)inconclusive"):
        assert_holds(url, HELD)
