"""Work is counted in calls of effort.check(), not timed."""

import itertools

import pytest

from gauntlet.plan import effort
from gauntlet.plan.cel import compile_expression
from gauntlet.plan.patterns import Undecidable


class Cancelled(BaseException):
    pass


def doubled(start, doubling, times):
    return f"[{start}]" + f".map(x, {doubling})" * times


@pytest.mark.parametrize("stop", [Undecidable, Cancelled])
@pytest.mark.parametrize(
    "text",
    [
        "vars.pair.all(x, " * 50 + "true" + ")" * 50 + " || true",
        "vars.rows.exists(x, x.absent)",
        f"{doubled('vars.pair', '[x, x]', 50)}.all(x, x == x)",
        f"size(distinct({doubled('vars.pair', '[x, x]', 50)} + [1])) == 2",
        "[1].exists(x, [] in vars.rows)",
        "size(sort(vars.rows)) > 0",
        "sum(vars.rows) > 0",
    ],
    ids=lambda text: text[:30],
)
def test_long_work_ends_at_the_first_refusal(text, stop):
    expression, checks = compile_expression(text), itertools.count(1)

    def allowance():
        if next(checks) > 500:
            raise stop("out of time")
        return 1.0

    with effort.within(allowance), pytest.raises(stop, match="out of time"):
        expression.evaluate({}, {"pair": [1, 2], "rows": list(range(100_000))})
    assert next(checks) == 502


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (doubled("vars.text", "x + x", 60), "50,000,000 characters"),
        (doubled("vars.rows", "x + x", 60), "2,000,000 list members"),
        ("vars.rows.map(x, vars.rows + vars.rows)", "list members"),
        (doubled("size(vars.rows)", "x * x", 60), "10,000 digits"),
    ],
    ids=["text", "list", "many lists", "integer"],
)
def test_growth_is_bounded(text, cause):
    with pytest.raises(Undecidable, match=cause):
        compile_expression(f"size({text}) > 0").evaluate({}, {"text": "ab", "rows": [0] * 2000})


@pytest.mark.parametrize(
    "text", ["vars.rows.all(x, size(vars.rows + vars.rows) > 0)", "sum(vars.rows.map(x, size(vars.rows + [1]))) > 0"]
)
def test_what_is_no_longer_held_does_not_count(text):
    assert compile_expression(text).evaluate({}, {"rows": [0] * 2000})


def test_work_on_rows_is_linear():
    rows = [{"id": n * 7919 % 10_000} for n in range(10_000)]
    text = "sort(distinct(vars.rows + vars.rows).filter(r, r.id >= 0).map(r, r.id)) == vars.ids"
    checks = itertools.count()
    with effort.within(lambda: next(checks)):
        assert compile_expression(text).evaluate({}, {"rows": rows, "ids": list(range(10_000))})
    assert next(checks) < 10 * len(rows)
