import yaml

from gauntlet.demo import PLANS

SUSTAINED = PLANS / "views_lost_under_load.yaml"


async def test_sustained_load_loses_views_only_on_the_buggy_service(execute, buggy, twin):
    assert [each.verdict for each in (await execute(buggy, SUSTAINED)).assertions] == ["held", "violated"]
    assert (await execute(twin, SUSTAINED)).verdict == "held"


async def test_a_burst_of_the_same_requests_loses_none(execute, buggy):
    plan = yaml.safe_load(SUSTAINED.read_text()) | {"rounds": 5}
    load = plan["steps"][1].pop("stress")
    plan["steps"][1]["race"] = [load["steps"][0] | {"copies": load["workers"]}]
    result = await execute(buggy, plan)
    assert result.verdict == "held", result.summary
