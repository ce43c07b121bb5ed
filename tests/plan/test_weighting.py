import pytest

from gauntlet.plan.expressions import compile_expression
from gauntlet.plan.weighting import weighted

GROUPS = [{"status": 200, "user": "alice", "times": 5}, {"status": 409, "user": "bob", "times": 2}]


@pytest.mark.parametrize(
    "text",
    [
        "size(steps.load) == 7",
        "steps['load'].size() == 7",
        "size(steps.load.filter(r, r.status == 500)) == 0",
        "steps.load.filter(r, r.user != ')').filter(r, (r.status == 409)).size() == 2",
        "size(steps.load.filter(r, r.status == 200)) * 2 > size(steps.load)",
        "size(steps.load.filter(a, size(steps.load.filter(b, b.user == a.user)) > 2)) == 5",
        "steps.load.exists(r, r.user == 'bob') && steps.load.all(r, r.status < 500)",
    ],
)
def test_groups_give_the_same_answer_as_the_whole_list(text):
    whole = [group for group in GROUPS for _ in range(group["times"])]
    assert compile_expression(text).evaluate({"load": whole}, {})
    assert compile_expression(weighted(text, "load")).evaluate({"load": GROUPS}, {})


@pytest.mark.parametrize(
    "text",
    [
        "steps.load[0].status == 200",
        "steps.load.exists_one(r, r.status == 409)",
        "steps.load.all(r, r.body.ok)",
        "size(steps.load.map(r, r.status)) == 7",
        "size(steps.load + steps.load) == 14",
    ],
)
def test_what_needs_the_exchanges_is_not_rewritten(text):
    assert weighted(text, "load") is None
