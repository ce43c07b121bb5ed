import copy

import pytest

from gauntlet.plan.config import Config
from gauntlet.plan.mutation import mutate
from tests.runs.test_replaying import arm, demo_plan, find
from tests.support.mcp_client import in_memory
from tests.support.plans import plan, step


def changes(mutants):
    return {mutant["name"].partition(":")[2]: mutant for mutant in mutants}


def test_each_kind_changes_what_it_says_and_leaves_the_creation_alone():
    parent = demo_plan("non_owner_write")
    untouched = copy.deepcopy(parent)
    create, overwrite, after = parent["steps"]
    found = changes(mutate([parent], Config(), 5))
    assert [lane["request"] for lane in found["raced_step_2"]["steps"][1]["race"]] == [overwrite["request"]] * 2
    assert found["without_title_0"]["steps"][1]["request"]["body"] == {"notes": "from bob"}
    assert found["rotated_users"]["steps"][1]["user"] == "alice"
    assert found["negated_0"]["assertions"][0]["expected"] == {"not": [403, 404]}
    assert found["reversed"]["steps"] == [create, after, overwrite]
    assert all(each["steps"][0] == create and each["mutant_of"] == parent["name"] for each in found.values())
    assert parent == untouched


def test_an_assertion_follows_its_step_when_steps_are_reversed():
    found = changes(mutate([plan(step(path="/a"), step(path="/b"))], Config(), 20))
    assert found["reversed"]["assertions"] == [{"step_index": 1, "expected": 200}]


def test_no_mutant_equals_its_parent_or_is_mutated_again():
    mutants = mutate([plan(step()), plan(step())], Config(), 20)
    assert [each["name"] for each in mutants] == ["test:negated_0"]
    assert mutate(mutants, Config(), 20) == []


@pytest.mark.parametrize("name", ["non_owner_write", "double_patch", "double_spend", "write_undoes_revoke"])
async def test_mutants_are_the_same_each_time_and_run(project, buggy, name):
    arm(project)
    async with in_memory(project) as host:
        run = await find(host, buggy, demo_plan(name))
        mutants = await host.mutate_plans(**run, max_variants=50)
        assert len(mutants) > 2
        assert await host.mutate_plans(**run, max_variants=2) == mutants[:2]
        rows = (await host.execute_plans(url=buggy, plans=[each | {"rounds": 2} for each in mutants], **run))["results"]
        assert [row for row in rows if row["verdict"] == "inconclusive"] == []
        assert await host.mutate_plans(**run, max_variants=50) == mutants


def test_a_let_and_a_poll_stay_before_the_steps_that_need_them():
    preparing = [{"let": {"mac": {"expr": "sha256('a')"}}}, step(path="/job", until={"status": 200})]
    parent = plan(*preparing, step("POST", user="u{$copy}", body={"mac": "{mac}"}, when="has(vars.mac)"), step())

    found = changes(mutate([parent], Config(), 9))

    assert {"raced_step_3", "reversed", "rotated_users"} <= found.keys()
    assert all(each["steps"][:2] == preparing for each in found.values())
