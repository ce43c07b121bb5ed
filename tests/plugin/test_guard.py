import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gauntlet.server.roles import ATTACKER, HOLDOUT_EVALUATOR, INSPECTOR, ROLES

PLUGIN = Path(__file__).parents[2] / "plugin"
ALLOWED = "mcp__gauntlet__execute_plan"
SUBAGENTS = [ATTACKER, INSPECTOR, HOLDOUT_EVALUATOR]


def guard(agent, tool, plugin=PLUGIN, python=sys.executable, cwd=None, **fields):
    event = {"tool_name": tool, **fields} | ({"agent_type": agent} if agent else {})
    done = subprocess.run(
        ["sh", plugin / "scripts" / "guard.sh"],
        input=json.dumps(event, ensure_ascii=False).encode(),
        env={"PATH": "/usr/bin:/bin", "GAUNTLET_PYTHON": python, "PYTHONPATH": "."},
        cwd=cwd,
        capture_output=True,
    )
    assert not done.stdout
    assert bool(done.stderr) == bool(done.returncode)
    return done.returncode


@pytest.mark.parametrize("role", SUBAGENTS)
@pytest.mark.parametrize(
    ("scope", "prefix"), [("gauntlet:", "mcp__plugin_gauntlet_gauntlet__"), ("", "mcp__gauntlet__")]
)
@pytest.mark.trial
def test_a_role_gets_exactly_its_column(role, scope, prefix):
    statuses = {tool: guard(f"{scope}gauntlet-{role}", prefix + tool) for tool in ROLES}
    assert statuses == {tool: 0 if role in roles else 2 for tool, roles in ROLES.items()}


@pytest.mark.parametrize("role", SUBAGENTS)
def test_a_role_gets_nothing_else(role):
    for tool in ["Read", "Bash", "execute_plan", "mcp__other__execute_plan", "mcp__gauntlet__unknown", None]:
        assert guard(f"gauntlet:gauntlet-{role}", tool) == 2


@pytest.mark.parametrize("role", SUBAGENTS)
def test_a_role_may_hand_back_its_report(role):
    assert guard(f"gauntlet:gauntlet-{role}", "SubagentHandback") == 0
    assert guard(f"gauntlet:gauntlet-{role}", "mcp__other__SubagentHandback") == 2


@pytest.mark.parametrize("agent", [None, "Explore", "other:gauntlet-attacker", "gauntlet-attacker-2"])
def test_other_agents_are_never_blocked(agent):
    assert guard(agent, "Read", tool_input={"agent_type": "gauntlet-attacker"}) == 0
    assert guard(agent, "Write", python="missing", tool_input={"text": '"agent_type": "gauntlet-attacker"'}) == 0


def test_it_fails_closed(tmp_path):
    shutil.copytree(PLUGIN / "scripts", tmp_path / "scripts")
    assert guard("gauntlet-attacker", ALLOWED, plugin=tmp_path) == 2
    assert guard("gauntlet-attacker", ALLOWED, python="missing") == 2


def test_neither_the_project_nor_a_large_input_disturbs_it(tmp_path):
    (tmp_path / "json.py").write_text("raise SystemExit(1)")
    assert guard("gauntlet-attacker", ALLOWED, cwd=tmp_path, tool_input={"text": "é%s\\n" * 200_000}) == 0
