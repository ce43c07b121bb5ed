import pytest

from gauntlet.plan.cel.parsing import parse
from gauntlet.plan.cel.spelling import spell


@pytest.mark.parametrize(
    "text",
    [
        "a - (b - c) - d * (e + f) % 2u",
        "(a || b) && !(c && d) && (e && f) || !!g",
        "(a ? b : c) ? (d ? e : f) : g ? h : i",
        "has(a.`b-c`) && a.`1`.`x/y z.w` == a.b",
        "a < b == (c in [1, -2.5, null, true])",
        '-(1) - -a.b[c + 1].size() + (-a).d + (a + b)["x\\n"]',
        "has(a.b) && a.map(x, x > 1, {x: b'\\xff'}).exists_one(y, size(y) == 1)",
    ],
)
def test_a_tree_is_written_with_the_brackets_that_it_needs(text):
    assert spell(parse(text)) == text
