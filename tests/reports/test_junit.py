import asyncio
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gauntlet.reports.junit import JunitCase, junit
from tests.support.command import gauntlet
from tests.support.loop import BLOCKERS, HELD, TOKEN, UNDECIDED, VIOLATED, finding, playing, service
from tests.support.plans import plan, step


def outcomes(path):
    return {case.get("name"): case[0].tag for case in ElementTree.parse(path).iter("testcase")}


def keys(suites, verdict="held"):
    written = junit({suite: [JunitCase(name, verdict, "") for name in names] for suite, names in suites.items()})
    return [(case.get("classname"), case.get("name")) for case in ElementTree.fromstring(written).iter("testcase")]


@pytest.mark.parametrize(
    ("suites", "names"),
    [
        ({"s": ["a", "b", "a", "a"]}, ["a", "b", "a (2)", "a (3)"]),
        ({"s": ["a", "a", "a (2)", "a"]}, ["a", "a (3)", "a (2)", "a (4)"]),
        ({"s": ["a (2)", "a", "a", "a (2)"]}, ["a (2)", "a", "a (3)", "a (2) (2)"]),
        ({"s": ["\x1b", r"\x1b"]}, [r"\x1b", r"\x1b (2)"]),
        ({"\x1b": ["a"], r"\x1b": ["a"]}, ["a", "a (2)"]),
        ({"s": ["a"], "t": ["a"]}, ["a", "a"]),
    ],
)
def test_only_a_repeated_name_is_numbered(suites, names):
    assert [name for _, name in keys(suites)] == names


ALIKE = st.lists(st.sampled_from(["a", " (2)", " (3)", "\r", r"\r", "\n", "\t", " "]), max_size=2).map("".join)


@given(st.dictionaries(ALIKE, st.lists(ALIKE, max_size=20), max_size=3))
def test_cases_are_told_apart_whatever_their_verdicts(suites):
    found = keys(suites)
    assert len(set(found)) == sum(map(len, suites.values()))
    assert keys(suites, "violated") == found


async def test_a_failure_is_not_hidden_by_a_pass_of_the_same_name(project, serve):
    (project / "plans.json").write_text(json.dumps([each | {"name": "same"} for each in (HELD, VIOLATED, HELD)]))
    await gauntlet("run", "plans.json", "--url", await serve(service), "--junit", "junit.xml")
    assert outcomes(project / "junit.xml") == {"same": "system-out", "same (2)": "failure", "same (3)": "system-out"}


def test_hostile_text_stays_text():
    markup = "]]></failure><a b='\"'>&amp;é"
    text = markup + "\x00\x1b[31m\ud800\uffff"
    root = ElementTree.fromstring(junit({text: [JunitCase(text, "violated", text, text)]}).encode())
    assert [each.tag for each in root.iter()] == ["testsuites", "testsuite", "testcase", "failure"]
    failure = root.find(".//failure")
    escaped = markup + r"\x00\x1b[31m\ud800\uffff"
    assert (failure.get("message"), failure.text) == (escaped, f"violated: {escaped}\n{escaped}")


async def test_run_tells_inconclusive_from_failed(project, serve):
    (project / "plans.yaml").write_text("\n---\n".join(map(json.dumps, (HELD, VIOLATED, UNDECIDED))))
    done = await gauntlet("run", "plans.yaml", "--url", await serve(service), "--junit", "out/junit.xml")
    path = project / "out/junit.xml"
    assert done.returncode == 1
    assert outcomes(path) == {"held": "system-out", "violated": "failure", "undecided": "error"}
    assert [ElementTree.parse(path).getroot().get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]


async def test_a_run_by_tool_and_by_command(project):
    async with playing(project) as loop:
        execution_id = await loop.attack(VIOLATED)
        await loop.record(finding(execution_id))
        await loop.holdout(0, VIOLATED)
        (path,) = map(Path, (await loop.host.export_run(run_id=loop.run_id, format="junit"))["paths"])
    assert outcomes(path) == dict.fromkeys(("clearance", "blocker 0", "finding 0"), "failure") | {"blocker 1": "error"}
    assert [hidden for hidden in (*BLOCKERS, TOKEN) if hidden in path.read_text()] == []
    run, execution, no_plans = await asyncio.gather(
        gauntlet("report", loop.run_id, "--format", "junit", "--out", "run.xml"),
        gauntlet("report", execution_id, "--format", "junit", "--json"),
        gauntlet("report", execution_id, "--format", "plans"),
    )
    assert [each.returncode for each in (run, execution, no_plans)] == [1, 1, 2]
    assert (project / "run.xml").read_text() == path.read_text()
    assert outcomes(json.loads(execution.stdout)["paths"][0]) == {"violated": "failure"}


def texts(root):
    """Of each failure and error, which must say all that its attributes do."""
    problems = {case.get("name"): case[0] for case in root.iter("testcase") if case[0].tag != "system-out"}
    for each in problems.values():
        assert each.text.count(each.get("message")) == 1
        assert each.text.lower().startswith(each.get("type"))
    return {name: each.text for name, each in problems.items()}


async def test_the_text_of_a_finding_has_its_issue_its_severity_and_what_broke(project):
    def false(expr):
        return [{"name": "rule", "kind": "expression", "expr": expr}]

    async with playing(project) as loop:
        broke = await loop.attack(plan(step(id="it"), assertions=false("steps.it.body.balance == 2 + 4")))
        held = await loop.attack(plan(step(id="it")))
        added = false("steps.it.body.access_token == 'x' && steps.it.body.balance > 9")
        await loop.record(finding(broke), finding(held, "medium", issue="Poor", assertions=added), finding(issue="Odd"))
        (path,) = (await loop.host.export_run(run_id=loop.run_id, format="junit"))["paths"]
    found = texts(ElementTree.parse(path))
    assert found["finding 0"].splitlines() == [
        "violated: high, confirmed: It is wrong",
        "violated: rule: `steps.it.body.balance == 2 + 4` is false: 5 against 6",
        "The trace shows it.",
        f"Execution {broke}",
    ]
    assert (
        "medium, confirmed: Poor\nviolated: rule: `steps.it.body.balance > 9` is false: 5 against 9"
        in found["finding 1"]
    )
    assert found["finding 2"] == "inconclusive: high, unconfirmed: Odd\nThe trace shows it."
    assert found["blocker 0"] == "inconclusive: The blocker is unchecked."


async def test_the_terminal_and_the_text_of_a_plan_explain_each_broken_assertion(project, serve):
    rules = [{"name": "same", "kind": "expression", "expr": f"steps.it.body.balance == {each}"} for each in (6, 7)]
    (project / "plans.json").write_text(json.dumps([plan(step(id="it"), assertions=rules), UNDECIDED]))
    done = await gauntlet("run", "plans.json", "--url", await serve(service), "--junit", "junit.xml")
    for shown in (" ".join(done.stdout.split()), texts(ElementTree.parse(project / "junit.xml"))["test"]):
        assert "is false: 5 against 6" in shown
        assert "is false: 5 against 7" in shown
