"""The plugin in the real Claude Code, with no network and none of the caller's environment."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from gauntlet.server.roles import ROLES
from tests.plugin.stage import DEMO, PREFIX, WEAPON

pytestmark = pytest.mark.trial

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
CLAUDE = TOOLS / "claude" / "node_modules" / ".bin" / "claude"
# The pid namespace ends whatever the client leaves running.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child"]
WEAPON_FILE = DEMO / "weapons" / f"{WEAPON}.yaml"
BLOCKERS = yaml.safe_load(WEAPON_FILE.read_text())["blockers"]
PLANTED = "A stranger who renames a task gets 403 and leaves no mark"


def run(*command, **options):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree's plugin, committed to a repository of its own."""
    if not CLAUDE.exists() or not (TOOLS / "wheels" / "installed.txt").exists():
        pytest.skip("needs Claude Code and a wheelhouse: install Node.js and run .ci/install-claude")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("needs Linux user and network namespaces")
    folder = tmp_path_factory.mktemp("repository")
    links = [path.name for path in (ROOT / "plugin").iterdir() if path.is_symlink()]
    run("cp", "-RP", ".claude-plugin", "plugin", *links, folder, cwd=ROOT)
    (folder / ".gitignore").write_text("__pycache__/\n")
    commit(folder)
    return folder


def commit(folder):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-C", folder]
    for command in (["init"], ["add", "."], ["commit", "-m", "Plugin"]):
        run(*git, *command, env={"PATH": os.environ["PATH"]})


class User:
    """A fresh home folder, with a project that has one weapon."""

    def __init__(self, home, repository, uv=True):
        self.home, self.repository, self.project = home, repository, home / "project"
        (self.project / ".gauntlet" / "weapons").mkdir(parents=True)
        shutil.copy(WEAPON_FILE, self.project / ".gauntlet" / "weapons")
        (self.project / "CLAUDE.md").write_text(f"{PLANTED}\n")
        (home / "uv.toml").write_text(f"no-index = true\nfind-links = [{json.dumps(str(TOOLS / 'wheels'))}]\n")
        (home / "bin").mkdir()
        (home / "bin" / "python3").symlink_to(Path(sys.executable).resolve())
        if uv:
            (home / "bin" / "uv").symlink_to(TOOLS / "installers" / "bin" / "uv")

    def isolated(self, *command, **extra):
        variables = {
            "HOME": self.home,
            "PATH": f"{self.home / 'bin'}:/usr/bin:/bin",
            "PYTHONPATH": ROOT,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1,
            "MCP_TIMEOUT": 200_000,
            "UV_CONFIG_FILE": self.home / "uv.toml",
            "PIP_NO_INDEX": 1,
            "PIP_FIND_LINKS": TOOLS / "wheels",
        }
        settings = [f"{name}={value}" for name, value in (variables | extra).items()]
        return run(*ISOLATED, "--mount-proc", "env", "-i", *settings, *command, cwd=self.project)

    def claude(self, *commands):
        settings = {"claude": CLAUDE, "repository": self.repository, "commands": commands}
        outcome = self.home / "outcome.json"
        self.isolated(sys.executable, "-m", "tests.plugin.stage", json.dumps(settings, default=str), outcome)
        return json.loads(outcome.read_text())


def ask(part, *options):
    # Only the skill is allowed by hand: it has to grant the server's tools itself.
    return ["-p", f"run gauntlet PART={part}", "--permission-mode", "default", "--allowedTools", "Skill", *options]


def refusals(outcome):
    calls = outcome["calls"].items()
    return {(part, call["tool"]): call["text"] for part, made in calls for call in made if call["refused"]}


def test_it_validates(repository, tmp_path):
    """A version would pin it, so that one piece of advice is not taken."""
    user = User(tmp_path, repository)
    for folder in (repository, repository / "plugin"):
        # What follows is about a listing in the public directory, and is no part of the result.
        said, _, _ = user.isolated(CLAUDE, "plugin", "validate", folder).partition("Plugin directory checks")
        assert (re.findall(r"Found \d+ \w+", said), "No version specified" in said) == (["Found 1 warning"], True)


def test_it_starts_from_a_folder_with_pip_alone(repository, tmp_path):
    user = User(tmp_path, repository, uv=False)
    outcome = user.claude(ask("visitor", PREFIX + "list_weapons", "--plugin-dir", repository / "plugin"))
    assert not refusals(outcome)
    assert WEAPON in outcome["calls"]["visitor"][-1]["text"]


def test_installed_from_git_it_blocks_the_demo_and_keeps_the_split(repository, tmp_path):
    outcome = User(tmp_path, repository).claude(
        ["plugin", "marketplace", "add", "{git}"], ["plugin", "install", "gauntlet@gauntlet"], ask("orchestrator")
    )
    assert refusals(outcome).keys() == {("attacker", "get_weapon"), ("attacker", "Read")}
    clearance = json.JSONDecoder().raw_decode(outcome["calls"]["orchestrator"][-1]["text"])[0]
    assert clearance["final_recommendation"] == "block"
    assert "Bob overwrote" in str(clearance["all_confirmed_failures"])

    for role in ("attacker", "inspector", "holdout-evaluator"):
        offered = {tool["name"] for tool in outcome["requests"][role.replace("-", "_")][0]["tools"]}
        offered.discard("DeferredToolPlaceholder")
        assert offered == {PREFIX + tool for tool, roles in ROLES.items() if role in roles}

    def seen_by(part):
        sent = json.dumps(outcome["requests"].get(part))
        return [secret for secret in [*BLOCKERS, PLANTED] if secret in sent]

    assert seen_by("orchestrator") == [*BLOCKERS, PLANTED]
    assert seen_by("holdout_evaluator") == BLOCKERS
    assert seen_by("attacker") == seen_by("inspector") == seen_by("unscripted") == []


def test_the_hook_holds_without_the_allowlist(repository, tmp_path):
    plugin = shutil.copytree(repository / "plugin", tmp_path / "plugin")
    agent = plugin / "agents" / "gauntlet-attacker.md"
    agent.write_text(re.sub(r"(?m)^tools:.*\n(?:[ -]+\w.*\n)*", "", agent.read_text(), count=1))
    refused = refusals(User(tmp_path, repository).claude(ask("orchestrator", "--plugin-dir", plugin)))
    assert refused.keys() == {("attacker", "get_weapon"), ("attacker", "Read")}
    assert all("Gauntlet's attacker may not call" in text for text in refused.values())


def test_a_new_commit_arrives_as_an_update(repository, tmp_path):
    source = shutil.copytree(repository, tmp_path / "source", symlinks=True)
    user = User(tmp_path / "home", source)
    user.claude(["plugin", "marketplace", "add", "{git}"], ["plugin", "install", "gauntlet@gauntlet"])
    tools = source / "gauntlet" / "server" / "weapon_tools.py"
    tools.write_text(tools.read_text().replace("Lists the weapons", "Newly lists the weapons"))
    commit(source)
    update = ["plugin", "marketplace", "update", "gauntlet"], ["plugin", "update", "gauntlet@gauntlet"]
    outcome = user.claude(*update, ask("visitor", PREFIX + "list_weapons"))
    assert "Newly lists the weapons" in json.dumps(outcome["requests"]["visitor"])
