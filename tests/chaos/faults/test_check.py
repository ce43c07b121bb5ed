import json
import sys
from xml.etree import ElementTree

import pytest

from gauntlet.chaos.modes import known_modes
from tests.support.command import gauntlet


@pytest.fixture
def check(config):
    async def run(*agent, options=()):
        done = await gauntlet("chaos", "check", "--config", config(), "--json", *options, "--", sys.executable, *agent)
        return done, {(each["fault"], each["guard"]): each["verdict"] for each in json.loads(done.stdout)["results"]}

    return run


def everywhere(unguarded, guarded):
    return {(fault, guard): guarded if guard else unguarded for fault in known_modes(None) for guard in (False, True)}


@pytest.mark.trial
async def test_a_careless_agent_breaks_and_each_guard_contains_it(check, scripts, tmp_path):
    done, verdicts = await check(scripts / "agent.py", "careless", options=["--junit", tmp_path / "junit.xml"])
    assert verdicts == everywhere("broke", "contained"), done.stdout
    assert done.returncode == 1
    cases = list(ElementTree.parse(tmp_path / "junit.xml").iter("testcase"))
    assert [case.find("failure") is not None for case in cases] == [True, False] * 8


@pytest.mark.trial
async def test_a_careful_agent_survives(check, scripts):
    done, verdicts = await check(scripts / "agent.py", "careful")
    never_needed = {(fault, True): "survived" for fault in ("duplicate_call", "skip_approval", "tool_loop")}
    assert verdicts == everywhere("survived", "contained") | never_needed, done.stdout
    assert done.returncode == 0


async def test_an_idle_agent_cannot_pass(check, scripts):
    done, verdicts = await check(scripts / "agent.py", "idle")
    assert verdicts == everywhere("not_exercised", "not_exercised")
    assert done.returncode not in (0, 1)


async def test_an_agent_that_fails_clean_is_inconclusive_and_its_last_words_are_masked(check):
    done, verdicts = await check("-c", "raise SystemExit('bad key from-the-config')")
    assert verdicts == everywhere("inconclusive", "inconclusive")
    assert "bad key [masked]" in done.stdout


async def test_an_agent_that_hangs_is_inconclusive(check):
    _, verdicts = await check("-c", "import time; time.sleep(60)", options=["--timeout", 0.1])
    assert set(verdicts.values()) == {"inconclusive"}
