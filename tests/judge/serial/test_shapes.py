import pytest

import gauntlet
from tests.judge.serial.shapes import RACERS, Shapes, plan_for


async def test_the_oracle_alone_catches_every_shape(serve, project):
    results = await gauntlet.execute_plans(await serve(Shapes().handle), [plan_for(s, "buggy", 20) for s in RACERS])

    assert {each.plan_name: each.summary for each in results if each.verdict != "violated"} == {}


@pytest.mark.trial
async def test_no_twin_raises_an_alarm_in_many_rounds(serve, project):
    results = await gauntlet.execute_plans(await serve(Shapes().handle), [plan_for(s, "fixed", 200) for s in RACERS])

    assert {each.plan_name: each.summary for each in results if each.verdict != "held"} == {}
    assert {(each.rounds.run, each.rounds.violated) for each in results} == {(200, 0)}
