import pytest
from hypothesis import given
from hypothesis import strategies as st

from gauntlet.errors import InputError
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.config import Config
from tests.support.plans import load_programs, plan, step


def asserting(**assertion):
    return plan(step(id="a", extract={"x": "id"}), vars={"k": 1}, assertions=[assertion])


def race(**fields):
    return {"race": [step(copies=2, **fields)]}


@pytest.mark.parametrize(
    ("written", "parts"),
    [
        (plan(step(), round=2), ["round: unknown key", '"rounds"']),
        (plan(step(), rounds=10**400), ["rounds", "less than"]),
        (plan(step(path="http://localhost/")), ["steps[0].request.path", "http://localhost/", "start with /"]),
        (plan(step(path="/{tsk}"), vars={"task": 1}), ["{tsk}", '"task"']),
        (plan(step(body={}, text="x")), ["request.text", "Keep one"]),
        (plan(step(headers={"A": "b\r\nC: d"})), ["headers.A", "line break"]),
        (plan(step(id="a"), step(id="a")), ["steps[1].id", "Rename"]),
        (plan({"race": [step()]}), ["steps[0].race", "copies: 2"]),
        (plan({"race": [step(extract={"x": "id"}), step(path="/{x}")]}), ["race[1]", "another lane"]),
        (plan(step(), expect="ok"), ["assertions[0].expected", '"ok"', "2xx"]),
        (plan(step(), expect={"not": [{"mni": 400}]}), ['"mni"', '"min"']),
        (asserting(step="b", expected=200), ["assertions[0].step", '"b"']),
        (asserting(kind="body", expected={"contains": {}}), ["match anything"]),
        (asserting(kind="body", path="$[?@.id=='{x}']", expected={"exists": False}), ["path", "{x}", "contains"]),
        (asserting(kind="body", path="members.{x}", expected={"exists": False}), ["path", "{x}"]),
        (asserting(kind="distinct", path="id"), ["Name a race"]),
        (asserting(kind="expression", expr="vars.k == 1"), ["only constants"]),
        (asserting(kind="expression", expr="steps.a.body.id != '{x}'"), ["vars.x"]),
        (asserting(kind="expression", expr="steps.a.status =="), ["expr", "not CEL"]),
        (asserting(kind="expression", expr="steps.a[0].status == 200"), ["expr", "not a list"]),
        (plan(race(id="a"), assertions=[{"kind": "expression", "expr": "steps.a.status == 200"}]), ["is a list"]),
        (plan(step(body=float("nan"))), ["JSON values"]),
        (plan(step(text="x" * (1 << 20))), ["max_plan_bytes"]),
        ('{"name": "\ud800"}', ["name"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_bad_plan_is_refused_with_its_field_and_mend(written, parts):
    with pytest.raises(InputError) as refused:
        compile_plan(written, Config())
    assert [part for part in parts if part.encode() not in str(refused.value).encode()] == []


@pytest.mark.parametrize(
    ("written", "rounds"),
    [
        (plan(step(path="/{$unique}")), 1),
        (plan(race()), 1),
        (plan(race(path="/{$unique}")), 20),
        (plan(race(body={"id": "{$uuid}"})), 20),
        (plan(race(path="/\\{$unique}")), 1),
        (plan(step(extract={"x": "id"}), race(path="/{x}")), 20),
        (plan(race(path="/{x}"), setup=[step(extract={"x": "id"})]), 1),
        (plan(race(), cleanup=[step()]), 20),
        (plan(race(), rounds=3), 3),
    ],
)
def test_default_rounds(written, rounds):
    assert compile_plan(written, Config()).rounds == rounds


def test_a_refusal_from_a_file_has_the_line(tmp_path):
    (tmp_path / "p.yaml").write_text("- name: a\n  steps:\n    - user: u\n      request: {method: GET, path: x}\n")
    with pytest.raises(InputError, match=r"p\.yaml:4: steps\[0\]\.request\.path"):
        load_programs(tmp_path, Config())


WORDS = st.sampled_from(["not", "in", "min", "contains", "matches", "length", "{x}", "$[", "regex:(", "2xx", "\ud800"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)


@given(JSON)
def test_any_json_anywhere_gives_a_program_or_a_refusal(value):
    plans = [value, plan(value), plan(step(), expect=value), plan(step(), vars=value), plan({"race": value})]
    plans += [plan(step(**{key: value})) for key in ("path", "body", "query", "multipart", "extract", "require")]
    plans += [asserting(kind="body", expected=value), asserting(kind="body", path=value, expected=1)]
    for written in [*plans, asserting(kind="expression", expr=value)]:
        try:
            assert compile_plan(written, Config()).plan.as_written()["name"] == "test"
        except InputError as error:
            assert str(error).encode()


@pytest.mark.parametrize(
    ("assertion", "said"),
    [
        ({"kind": "bdy", "expected": 1}, r'kind: there is no kind "bdy". Did you mean "body"'),
        ({"kind": "body", "expectd": 1}, r'expectd: unknown key. Did you mean "expected"'),
        ({"kind": "latency", "expected": {"max": 1}}, "percentile: is missing, and kind latency needs it"),
        ({"kind": "latency", "expected": {"max": 1}, "percentile": 101}, r"assertions\[0\].percentile: .* 100"),
        ({"expected": 200, "path": "id"}, "path: kind status_code does not take it.*body or distinct"),
        ({"kind": "expression", "expr": "bool('maybe') && steps.a.status == 200"}, "expr: .*maybe"),
        ({"kind": "expression", "expr": "timestamp(steps.a.body.at).getHours('Mars/Base') == 1"}, "expr: .*Mars"),
    ],
)
def test_an_assertion_is_checked_as_its_kind(assertion, said):
    with pytest.raises(InputError, match=said):
        compile_plan(asserting(**assertion), Config())


def test_null_for_another_kinds_key_means_that_it_is_not_given():
    written = asserting(expected=200, path=None, where=None, expr=None, name=None)
    assert compile_plan(written, Config()).plan.as_written()["assertions"] == [{"expected": 200}]
