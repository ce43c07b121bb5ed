"""The prompts agree with the table of roles, and give no blocker away."""

import json
import re
from pathlib import Path

import pytest
import yaml

from gauntlet.runs.records import IterationRecord
from gauntlet.server.roles import INSPECTOR, ORCHESTRATOR, ROLES
from gauntlet.weapons.loader import load_weapons
from gauntlet.weapons.shield import Shield

ROOT = Path(__file__).parents[2]
SERVERS = ("mcp__plugin_gauntlet_gauntlet", "mcp__gauntlet")
SUBAGENTS = sorted(set().union(*ROLES.values()) - {ORCHESTRATOR})
AGENTS = {role: ROOT / "plugin" / "agents" / f"gauntlet-{role}.md" for role in SUBAGENTS}
SKILLS = {name: ROOT / "plugin" / "skills" / name / "SKILL.md" for name in ("gauntlet", "gauntlet-author")}
PROMPTS = AGENTS | SKILLS
TOOL_VERBS = "|".join(sorted({tool.split("_")[0] for tool in ROLES}))


def parse(path):
    _, front, body = path.read_text(encoding="utf-8").split("---\n", 2)
    return yaml.safe_load(front), body


def column(role):
    return {tool for tool, roles in ROLES.items() if role in roles}


def test_there_is_one_agent_for_each_role():
    assert set(ROOT.glob("plugin/agents/*")) == set(AGENTS.values())


@pytest.mark.parametrize("role", SUBAGENTS)
def test_agent_gets_its_column_and_nothing_else(role):
    front, _ = parse(AGENTS[role])
    assert front.keys() == {"name", "description", "tools", "omitClaudeMd"}
    assert front["name"] == f"gauntlet-{role}"
    assert front["omitClaudeMd"] is True
    expected = [f"{server}__{tool}" for server in SERVERS for tool in column(role)]
    assert sorted(front["tools"].split(", ")) == sorted(expected)


@pytest.mark.parametrize("name", SKILLS)
def test_skill_allows_only_the_server(name):
    front, _ = parse(SKILLS[name])
    assert front["name"] == name
    assert tuple(front["allowed-tools"].split(", ")) == SERVERS


@pytest.mark.parametrize("name", PROMPTS)
def test_prompt_names_only_tools_that_its_role_has(name):
    """Matches by verb, so that a misspelt or removed tool fails too."""
    mentioned = set(re.findall(rf"\b(?:{TOOL_VERBS})_[a-z_]+", parse(PROMPTS[name])[1])) - {"read_for_ms", "scan_id"}
    assert mentioned
    assert mentioned <= column(name if name in AGENTS else ORCHESTRATOR)


def test_orchestrator_dispatches_every_agent():
    assert set(re.findall(r"`gauntlet:gauntlet-([\w-]+)`", parse(SKILLS["gauntlet"])[1])) == set(SUBAGENTS)


@pytest.mark.parametrize("weapons_path", ["builtin", "gauntlet/demo/weapons"])
@pytest.mark.parametrize("name", PROMPTS)
def test_prompt_quotes_no_blocker(name, weapons_path):
    weapons = load_weapons(ROOT, weapons_path).weapons.values()
    shield = Shield(weapons)
    assert shield.finds([weapon.blockers for weapon in weapons])
    assert not shield.finds(PROMPTS[name].read_text(encoding="utf-8"))


def test_inspectors_example_is_a_valid_record():
    (example,) = re.findall(r"```json\n(.*?)```", parse(AGENTS[INSPECTOR])[1], re.DOTALL)
    assert IterationRecord.model_validate(json.loads(example)).findings
