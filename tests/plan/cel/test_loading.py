"""What is refused, and what is known, before there is any data."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gauntlet.plan.cel import compile_expression
from gauntlet.plan.cel.limits import MAX_DEPTH


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("steps.a.status ==", r"not CEL \(it ends too soon"),
        ("vars.a and vars.b", r"1:8.*Its operators are &&, \|\| and !"),
        ("vars.a inn [1]", "not CEL"),
        ("vars.a == 'open", "not CEL"),
        (r"vars.a.matches('\d')", "raw string"),
        (r"vars.a == '\ud800'", "no escape"),
        (r"vars.a == b'\u0041'", "bytes have no"),
        ("vars.a < 1e999", "too large"),
        ("vars.a < " + "9" * 10_001, "10,000 digits"),
        ("status == 200", '"status" is not defined'),
        ("vars.a.all(x, true) && x", '"x" is not defined'),
        ("x.all(x, vars.a)", '"x" is not defined'),
        ("size(steps) == 1", "name what is read from `steps`"),
        ("vars[vars.a] == 1", "name what is read from `vars`"),
        ("steps.a.id == 1", 'has no "id"'),
        ("has(steps['a'].id)", 'has no "id"'),
        ("steps.a['id'] == 1", 'has no "id"'),
        ("vars.a.join()", "no function join. Beyond CEL's own: sum, min, max, distinct, sort, split, lower"),
        ("size(vars.a, 1) == 1", r"wrong number of arguments. Write size\(a\)"),
        ("vars.a.split() == []", r"split\(a, b\) or split\(a, b, c\)"),
        ("contains(vars.a, 'b')", r"only a method. Write a.contains\(b\)"),
        ("vars.a.int() == 1", "not a method"),
        ("has(vars.a['b'])", "takes one field"),
        ("vars.a.all(i, v, v)", "takes one name"),
        ("all(vars.a, x, x)", "comes after its list"),
        ("vars.a || bool('maybe')", '"maybe" cannot be read'),
        ("vars.a < timestamp('2026-02-30T00:00:00Z')", "not a timestamp"),
        ("vars.a < duration('1h 30m')", "not a duration"),
        ("vars.a.all(x, x == 1 / (2 - 2))", "divides by zero"),
        ("vars.a.contains(1)", "to an int"),
        ("vars.a.matches('(' + 'a')", "not a regular expression"),
        ("timestamp(vars.a).getHours('Mars/Olympus') == 1", "not a known time zone"),
        ("!" * 5000 + "vars.a", "nested more than"),
        ("[" * 2000 + "vars.a" + "]" * 2000, "nested more than"),
    ],
    ids=lambda value: value[:40],
)
def test_it_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        compile_expression(text)


@pytest.mark.parametrize("wrapping", ["[1].exists_one(x, {})", "[1].all(x, {})", "dyn({})", "(false || {})"])
def test_the_deepest_that_loads_can_be_evaluated(wrapping):
    text = "vars.a"
    for _ in range(MAX_DEPTH - 2):
        text = wrapping.format(text)
    assert compile_expression(text).evaluate({}, {"a": True})


def test_a_long_chain_of_conditions_is_not_deep():
    assert compile_expression(" || ".join(f"vars.a == {n}" for n in range(1000))).evaluate({}, {"a": 999})


def test_macros_over_constants_do_not_run_at_load():
    assert compile_expression("vars.a || " + "[1, 2].all(x, " * 60 + "true" + ")" * 60).evaluate({}, {"a": True})


def test_it_knows_what_it_reads():
    expression = compile_expression(
        "has(steps.b) && steps['a-1'].body.steps.no == vars.x && steps.b.all(vars, vars.status == 'vars.no') && vars.y"
    )
    assert (expression.steps, expression.variables) == (("b", "a-1"), ("x", "y"))


def test_it_knows_the_integers_that_it_compares_with():
    text = "vars.a == 200 || 201u == vars.a || vars.a in [404, 4.0, true] || vars.a != 500 || [7] == vars.a + 8"
    assert compile_expression(text).integers == {200, 201, 404}


TOKENS = ["vars.a", "steps", "x", "1", "-", "'", '"', "\\", "\ud800", "r", "b", "has", ".map", "size", *"()[]{},.?:!/<"]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(TOKENS), max_size=10).map("".join))
def test_any_text_loads_or_is_refused_printably(text):
    try:
        assert compile_expression(text).text == text
    except ValueError as error:
        assert type(error) is ValueError and str(error).encode()


@pytest.mark.parametrize("text", ["'steps.a' == 'vars.b' // steps.c", "[{'a': true}].all(steps, steps.a)"])
def test_what_only_looks_like_a_step_is_not_read(text):
    expression = compile_expression(text)
    assert (expression.steps, expression.variables) == ((), ())
