"""Step, Counted and Unknown: evidence that is lazy, summed up or missing."""

import pytest

from gauntlet.plan.cel import Counted, StepValue, Unknown, compile_expression
from gauntlet.plan.patterns import Undecidable

CUT = object()


def step(status=200, user="alice", body=None, headers=None):
    parts = {"status": status, "user": user, "body": body, "headers": headers or {}}

    def read(part):
        if parts[part] is CUT:
            raise Undecidable("the body was cut")
        return parts[part]

    return StepValue(read)


def evaluate(text, **steps):
    return compile_expression(text).evaluate(steps, {})


def test_a_step_reads_only_what_is_needed_and_only_once():
    asked = []
    exchange = StepValue(lambda part: asked.append(part) or 200)
    text = "has(steps.a.body) && 'user' in steps.a && size(steps.a) == 4 && [steps.a].all(s, s.status == s['status'])"
    assert evaluate(text, a=exchange)
    assert (asked, exchange.parts_read()) == (["status"], {"status": 200})


def test_steps_are_equal_by_status_and_body():
    steps = {"a": step(body=[1]), "b": step(user="bob", body=[1.0], headers={"date": "x"}), "c": step(body=[2])}
    assert evaluate("steps.a == steps.b && steps.a != steps.c && steps.b in [steps.c, steps.a]", **steps)
    assert evaluate("distinct([steps.a, steps.b, steps.c]).map(s, s.body[0]) == [1, 2]", **steps)
    assert evaluate("steps.a == {'status': 200, 'user': 'alice', 'body': [1], 'headers': {}}", **steps)


def test_a_cut_body_matters_only_where_it_is_needed():
    steps = {"a": step(body=CUT), "b": step(409), "c": step()}
    assert evaluate("steps.a != steps.b && (steps.a.body.ok || steps.a.status == 200)", **steps)
    for text in ("steps.a == steps.c", "has(steps.a.body.ok)", "size(distinct([steps.a, steps.c])) == 1"):
        with pytest.raises(Undecidable, match="was cut"):
            evaluate(text, **steps)
    assert steps["a"].parts_read() == {"status": 200}


GROUPS = [(step(200, "alice"), 5), (step(409, "bob"), 2), (step(404, "bob"), 1), (step(500, "eve"), 0)]


@pytest.mark.parametrize(
    "text",
    [
        "size(steps.load) == 8 && steps['load'].size() == 8 && has(steps.load)",
        "size(steps.load.filter(r, r.status == 500)) == 0 && !steps.load.exists(r, r.user == 'eve')",
        "steps.load.filter(r, r.user != ')').filter(r, (r['status'] == 409)).size() == 2",
        "size(steps.load.filter(a, size(steps.load.filter(b, b.user == a.user)) > 3)) == 5",
        "steps.load.exists(r, r.user == 'bob') && steps.load.all(r, has(r.status) && r.status < 500)",
        "steps.load.exists_one(r, r.status == 404) && !steps.load.exists_one(r, r.status == 409)",
        "steps.load.all(r, 'user' in r && [steps.after].all(r, r.body == 'body'))",
    ],
)
def test_counts_give_the_same_answer_as_the_whole_list(text):
    whole = [exchange for exchange, times in GROUPS for _ in range(times)]
    assert compile_expression(text).only_counts("load")
    assert evaluate(text, load=whole, after=step(body="body"))
    assert evaluate(text, load=Counted(GROUPS), after=step(body="body"))


@pytest.mark.parametrize(
    "text",
    [
        "steps.load[0].status == 200",
        "size(steps.load.map(r, r.status)) == 8",
        "size(steps.load + steps.load) == 16",
        "steps.load.filter(r, true) == []",
        "size(distinct(steps.load)) == 3",
        "steps.after in steps.load",
        "steps.load.filter(r, true)",
    ],
)
def test_what_needs_the_list_is_undecidable_from_counts(text):
    assert not compile_expression(text).only_counts("load")
    with pytest.raises(Undecidable, match="only counted"):
        evaluate(text, load=Counted(GROUPS), after=step())


@pytest.mark.parametrize(
    "condition", ["r.body.ok", "r['headers'] == {}", "r == steps.after", "r in [steps.after]", "r[vars.part] == 1"]
)
def test_what_looks_further_into_an_exchange_needs_the_list(condition):
    assert not compile_expression(f"steps.load.filter(r, true).all(r, {condition})").only_counts("load")


def test_the_times_cost_nothing():
    assert evaluate("size(steps.load.filter(r, true)) == 1000000000000", load=Counted([(step(), 10**12)]))


SECRET = step(body={"token": Unknown("it was redacted"), "id": 7})


@pytest.mark.parametrize(
    "text",
    [
        *("T", "T == 'a'", "null != T", "T == T", "T < 'a'", "size(T) == 1", "T.contains('a')", "'a'.matches(T)"),
        *("T + 'a' == 'a'", "'a' in [T]", "7 in [T]", "T in ['a']", "T in {'a': 1}", "{T: 1} == {}", "[T] == ['a']"),
        *("has(T.a)", "type(T) == string", "string(T) == ''", "T.all(x, true)", "max(T) == 1", "sum([T]) == 1"),
        *("size(distinct([T, 'a'])) == 2", "size(distinct([[T], [T]])) == 1", "size(sort([T, 'a'])) == 2"),
    ],
)
def test_what_depends_on_an_unknown_is_undecidable(text):
    with pytest.raises(Undecidable, match=r"^it was redacted$"):
        evaluate(text.replace("T", "steps.a.body.token"), a=SECRET)


@pytest.mark.parametrize(
    "text", ["has(T)", "size([T]) == 1", "[T, 1] != ['a', 2]", "'a' in [T, 'a']", "T == 'a' || steps.a.body.id == 7"]
)
def test_what_does_not_depend_on_an_unknown_is_decided(text):
    assert evaluate(text.replace("T", "steps.a.body.token"), a=SECRET)
