import pytest

from gauntlet.plan.matchers import compile_matcher, compile_status_matcher
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.selectors import MISSING, Nodes, Untyped
from gauntlet.plan.templates import Scope


@pytest.mark.parametrize(
    ("written", "yes", "no"),
    [
        (1, 1.0, True),
        (5, Untyped("5"), "5"),
        (None, None, MISSING),
        ([1, {"min": 5}], 6, 2),
        ({"min": 1, "max": 2}, "1.50", MISSING),
        ({"not": 1}, MISSING, Nodes([2, 1])),
        ({"exists": False}, MISSING, None),
        ({"length": 0}, [], MISSING),
        ({"matches": "^a{n}$"}, "a7", "a77"),
        ({"contains": {"a": 1}}, [{"a": 1, "b": 2}], {"a": 2}),
        ({"contains": "leak"}, {"a": [["a leak"]]}, {"a": "dry"}),
        ({"not": {"contains": "{n}"}}, {"items": [{"id": 77}]}, {"items": [{"id": 7}]}),
        ({"not": {"contains": "7"}}, [{"id": 8}], [{"id": 7}]),
    ],
)
def test_matching(written, yes, no):
    test = compile_matcher(written).test
    assert (test(yes, Scope(n=7)), test(no, Scope(n=7))) == (True, False)


@pytest.mark.parametrize("written", [201, "201", "2xx", [200, 201], {"not": "4xx"}, "{text}", "{number}"])
def test_statuses(written):
    test, scope = compile_status_matcher(written).test, Scope(text="201", number=201)
    assert (test(201, scope), test(404, scope)) == (True, False)


@pytest.mark.parametrize("written", [{"matches": "[a-{v}]"}, {"min": "{v}"}, {"not": {"in": "{v}"}}])
def test_a_variable_that_does_not_fit_decides_nothing(written):
    with pytest.raises(Undecidable):
        compile_matcher(written).test("1", Scope(v="z"))
