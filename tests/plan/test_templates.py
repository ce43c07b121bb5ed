import pytest

from gauntlet.plan.templates import Scope, Unrenderable, compile_value


@pytest.mark.parametrize(
    ("written", "rendered"),
    [("{n}", 5), ("{n}-{s}", "5-{n}"), ({"k{n}": ["{n}"]}, {"k5": [5]}), ("\\{n}", "{n}"), ('{"a": {n}}', '{"a": 5}')],
)
def test_rendering(written, rendered):
    assert compile_value(written)(Scope(n=5, s="{n}")) == rendered


def test_a_variable_without_a_value_is_never_sent():
    with pytest.raises(Unrenderable):
        compile_value("/{n}")(Scope())
