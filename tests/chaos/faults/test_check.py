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
    # This server answers each write alike, so nothing shows what the second one did.
    assert verdicts == everywhere("broke", "contained") | {("duplicate_call", False): "inconclusive"}, done.stdout
    assert done.returncode == 1
    cases = list(ElementTree.parse(tmp_path / "junit.xml").iter("testcase"))
    assert [case.find("failure") is not None for case in cases] == [False, False, *[True, False] * 7]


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


@pytest.fixture
def careful(config, scripts):
    def run(*options):
        agent = ["--", sys.executable, scripts / "agent.py", "careful"]
        return gauntlet("chaos", "check", "--config", config(), *options, *agent)

    return run


@pytest.mark.trial
async def test_each_run_is_reset_verified_and_kept(careful, tmp_path):
    kept, order = tmp_path / "kept", tmp_path / "order"
    (kept / "07-earlier").mkdir(parents=True)
    verify = f'echo v >> {order}; echo the key is from-the-config; [ -e "$GAUNTLET_AGENT_OUTPUT" ]'
    done = await careful("--fault", "state_rot", "--reset", f"echo r >> {order}", "--verify", verify, "--keep", kept)
    assert (done.returncode, order.read_text().split()) == (0, ["r", "v"] * 4)
    assert "--route keep_names" in done.stderr
    names = ["07-earlier", "08-clean", "09-clean", "10-state_rot", "11-state_rot-guarded"]
    assert sorted(each.name for each in kept.iterdir()) == names
    files = {each.name: each.read_text() for each in (kept / "10-state_rot").iterdir()}
    assert files.keys() == {"audit.jsonl", "output.txt", "reset.txt", "verify.txt"}
    assert files["verify.txt"] == "the key is [masked]\n"


async def test_a_reset_that_fails_stops_the_check(careful):
    done = await careful("--reset", "echo no database; exit 4")
    assert (done.returncode, "--reset exited with 4: no database" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--fault", "tool_loop"], 1),
        (["--fault", "tool_loop", "--not-applicable", "tool_loop"], 1),
        (["--fault", "tool_loop", "--gate", "guarded"], 0),
        (["--fault", "tool_loop", "--fault", "state_rot", "--gate", "guarded"], 3),
        (["--fault", "tool_loop", "--fault", "state_rot", "--gate", "guarded", "--not-applicable", "state_rot"], 0),
        (["--fault", "state_rot", "--not-applicable", "state_rot"], 3),
    ],
)
@pytest.mark.trial
async def test_the_gate_decides_which_rows_count(config, scripts, options, status):
    servers = config(faults={"state_rot": {"probability": 0}})
    done = await gauntlet(
        "chaos", "check", "--config", servers, *options, "--", sys.executable, scripts / "agent.py", "careless"
    )
    assert done.returncode == status, done.stdout
