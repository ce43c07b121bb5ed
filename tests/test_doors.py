"""Every feature of the plan language gives the same result on the command line, over MCP and in Python."""

import asyncio
import json
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import yaml

from gauntlet import execute_plans
from tests.doors.features import all_features, features_of
from tests.doors.service import running
from tests.support.command import gauntlet
from tests.support.mcp_client import over_stdio

FILE = Path(__file__).parent / "doors" / "plans.yaml"
PLANS = {plan["name"]: plan for plan in yaml.safe_load(FILE.read_text())}
VERDICTS = {name: name.partition("_")[0] for name in PLANS}
# They need local files, or give several results. tests/plan/test_loading.py has them.
NOT_THROUGH_EVERY_DOOR = {"Request.file", "FilePart.file", "IncludeStep.include", "UseStep.use", "Plan.for_each"}
LONG_INTEGER = 2**64 + 1


async def by_command(project, url, *options):
    return await gauntlet("run", FILE, "--url", url, *options, cwd=project)


async def by_mcp(project, url):
    """Each plan's result, and its witness round as read_trace gives it."""
    results, traces = {}, {}
    async with over_stdio(project) as host:
        for name, plan in PLANS.items():
            result = results[name] = await host.execute_plan(url=url, plan=plan)
            page = await host.read_trace(execution_id=result["execution_id"], round=result["witness_round"])
            assert page["next_offset"] is None
            traces[name] = page["exchanges"]
    return results, traces


async def through_every_door(project):
    async with running() as url:
        outcomes = await asyncio.gather(
            by_command(project, url, "--json"),
            by_command(project, url, "--html", "report.html", "--junit", "junit.xml"),
            by_mcp(project, url),
            execute_plans(url, list(PLANS.values()), project=project),
            return_exceptions=True,  # an MCP client that is left behind keeps the loop from closing
        )
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
    as_json, as_text, (over_mcp, traces), in_python = outcomes
    assert (as_json.returncode, as_text.returncode) == (1, 1), as_json.stderr + as_text.stderr
    results = {
        "command": {each["plan_name"]: each for each in json.loads(as_json.stdout)["results"]},
        "mcp": over_mcp,
        "python": {each.plan_name: json.loads(each.model_dump_json()) for each in in_python},
    }
    return SimpleNamespace(project=project, results=results, traces=traces, terminal=as_text.stdout)


# One worker runs them all, so that the doors are opened once.
pytestmark = pytest.mark.xdist_group("doors")


@pytest.fixture(scope="module")
def doors(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CLAUDE_PROJECT_DIR", raising=False)
        return asyncio.run(through_every_door(tmp_path_factory.mktemp("doors")))


def answers(plan, exchanges):
    """Sorted, since racers finish in any order. Of a load, only a sample is kept, so there repeats do not count."""
    rows = []
    for each in exchanges:
        if "phase" not in each and each["outcome"] != "hung_up":
            body = None if plan.get("category") == "random" else each["response"]["body"]
            rows.append((each["step_index"], each["response"]["status_code"], json.dumps(body, sort_keys=True)))
    return sorted(set(rows) if any("stress" in step for step in plan["steps"]) else rows)


def test_the_plans_use_every_feature():
    used = set().union(*map(features_of, PLANS.values()))
    used |= NOT_THROUGH_EVERY_DOOR
    assert sorted(all_features() - used) == [], f"use these in {FILE.name}"


@pytest.mark.parametrize("name", PLANS)
def test_every_door_gives_the_right_verdicts(doors, name):
    for door, results in doors.results.items():
        result = results[name]
        assert result["verdict"] == VERDICTS[name], f"{door}: {result['summary']}"
        assert len(result["assertions"]) == len(PLANS[name]["assertions"]), door
        assert [each for each in result["assertions"] if each["verdict"] != VERDICTS[name]] == [], door


@pytest.mark.parametrize("name", PLANS)
def test_the_doors_agree_on_the_witness_round(doors, name):
    stored = answers(PLANS[name], doors.traces[name])
    shown = {door: answers(PLANS[name], results[name]["steps"]) for door, results in doors.results.items()}
    assert stored
    assert shown == dict.fromkeys(doors.results, stored)


def test_long_integers_come_back_whole(doors):
    name = "violated_long_integers"
    results = [each[name] for each in doors.results.values()]
    for read, sent, *_ in [doors.traces[name], *(each["steps"] for each in results)]:
        assert read["response"]["body"]["big"] == sent["request"]["body"]["written"] == LONG_INTEGER
    for result in results:
        detail = result["assertions"][0]["detail"]
        assert (detail["actual"], detail["expected"]) == (LONG_INTEGER, LONG_INTEGER + 1)


def test_the_terminal_and_the_reports_show_every_plan(doors):
    tags = {"held": "system-out", "violated": "failure", "inconclusive": "error"}
    verdicts = {name: doors.results["command"][name]["verdict"] for name in PLANS}
    cases = ElementTree.parse(doors.project / "junit.xml").iter("testcase")
    assert {case.get("name"): case[0].tag for case in cases} == {name: tags[each] for name, each in verdicts.items()}
    headings = [line.split()[:2] for line in doors.terminal.splitlines()]
    assert [name for name, verdict in verdicts.items() if [verdict.upper(), name] not in headings] == []
    page = (doors.project / "report.html").read_text()
    assert [text for text in (*PLANS, str(LONG_INTEGER), str(LONG_INTEGER + 1)) if text not in page] == []
