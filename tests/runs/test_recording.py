import pytest

from tests.support.loop import BLOCKERS, HELD, TOKEN, VIOLATED, finding, playing, write_weapon
from tests.support.mcp_client import Refused


async def test_an_invented_execution_is_refused(project):
    async with playing(project) as loop:
        for cited in ({}, {"execution_id": "exec_0"}):
            with pytest.raises(Refused, match="no execution"):
                await loop.cite(blocker_index=0, **cited)
        with pytest.raises(Refused, match="no execution"):
            await loop.record(execution_ids=["exec_0"])
        assert "no evidence" in (await loop.record(plans=[HELD]))[0]
        assert await loop.outcome() == "block"


async def test_a_record_with_more_than_an_id_is_told_what_to_send(project):
    async with playing(project) as loop:
        result = {"execution_id": await loop.execute(VIOLATED), "verdict": "held"}
        with pytest.raises(Refused, match=r"execution_results: .* in `execution_ids`"):
            await loop.record(execution_results=[result])
        with pytest.raises(Refused, match=r"execution_result: .* as `execution_id`"):
            await loop.cite(blocker_index=0, execution_result=result)
        with pytest.raises(Refused, match=r"weapon_id: .* argument of the call"):
            await loop.cite(blocker_index=0, weapon_id="ledger")
        for key in ("traces", "replay_bundle", "violated_blocker"):
            with pytest.raises(Refused, match=f"{key}: .* Leave it out"):
                await loop.record(finding() | {key: None})
        assert await loop.host.read_iteration_records(**loop.ids) == []
        assert await loop.host.read_holdout_results(**loop.ids) == []


async def test_a_holdout_may_name_its_blocker_by_its_text(project):
    async with playing(project) as loop:
        await loop.cite(blocker=BLOCKERS[1], execution_id=await loop.execute(VIOLATED))
        (stored,) = await loop.host.read_holdout_results(**loop.ids)
        assert (stored["blocker_index"], stored["verdict"]) == (1, "violated")


async def test_an_execution_older_than_the_run_cannot_be_cited(project):
    async with playing(project) as loop:
        old = await loop.execute()
        loop = await loop.new_run()
        with pytest.raises(Refused, match="older than the run"):
            await loop.record(finding(old))
        with pytest.raises(Refused, match="older than the run"):
            await loop.cite(blocker_index=0, execution_id=old)
        assert await loop.host.read_iteration_records(**loop.ids) == []


async def test_an_execution_serves_one_side_and_one_blocker(project):
    async with playing(project) as loop:
        attack, holdout = await loop.attack(), await loop.execute()
        for _ in range(2):
            await loop.cite(blocker_index=0, execution_id=holdout)
        with pytest.raises(Refused, match="another blocker"):
            await loop.cite(blocker_index=1, execution_id=holdout)
        with pytest.raises(Refused, match="both sides"):
            await loop.cite(blocker_index=1, execution_id=attack)
        with pytest.raises(Refused, match="both sides"):
            await loop.record(execution_ids=[holdout])
        with pytest.raises(Refused, match="is a holdout"):
            await loop.host.read_trace(execution_id=holdout)
        assert len(await loop.host.read_holdout_results(**loop.ids)) == 1


async def test_a_holdout_must_name_one_blocker_of_its_weapon(project):
    wrong = [{}, {"blocker_index": 2}, {"blocker_index": 0, "blocker": BLOCKERS[1]}]
    async with playing(project) as loop:
        for fields in wrong:
            with pytest.raises(Refused, match=r"holdout_result\."):
                await loop.cite(execution_id=await loop.execute(), **fields)


async def test_an_attack_names_its_weapon_where_there_are_several(project):
    write_weapon(project, "other")
    async with playing(project) as loop:
        for plan in (HELD, HELD | {"weapon_id": ""}):
            with pytest.raises(Refused, match="weapon_id"):
                await loop.execute(plan, run_id=loop.run_id)


@pytest.mark.parametrize(
    ("assertion", "warning"),
    [
        ({"kind": "body", "path": "balance", "expected": 6}, None),
        ({"kind": "body", "path": "access_token", "expected": {"exists": False}}, None),
        ({"kind": "expression", "expr": "steps.read.body.balance == 6"}, None),
        ({"kind": "body", "path": "balance", "expected": 5}, "hold on the trace"),
        ({"kind": "body", "path": "access_token", "expected": TOKEN}, "redacted"),
        ({"kind": "body", "path": "$[?length(@) == 23]", "expected": {"exists": True}}, "redacted"),
        ({"kind": "count", "where": {"path": "access_token", "expected": TOKEN}, "expected": 1}, "redacted"),
        ({"kind": "expression", "expr": f"steps.read.body.access_token == '{TOKEN}'"}, "redacted"),
    ],
)
async def test_assertions_that_a_finding_adds_are_judged_on_the_stored_trace(project, assertion, warning):
    async with playing(project) as loop:
        await loop.hold_all()
        attack = await loop.attack(HELD | {"steps": [HELD["steps"][0] | {"id": "read"}]})
        warnings = await loop.record(finding(attack, assertions=[assertion | {"step": "read"}]))
        assert [warning in each for each in warnings] == ([True] if warning else [])
        assert await loop.outcome() == ("conditional" if warning else "block")


async def test_a_record_with_a_bad_assertion_is_not_kept_in_part(project):
    async with playing(project) as loop:
        execution = await loop.execute()
        with pytest.raises(Refused, match=r"findings\[1\]"):
            await loop.record(finding(execution), finding(execution, assertions=[{"step": "none", "expected": 200}]))
        assert await loop.host.read_iteration_records(**loop.ids) == []
