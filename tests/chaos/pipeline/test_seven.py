import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from gauntlet.chaos.pipeline.workspace import NPM_VERSIONS

pytestmark = pytest.mark.trial

REPOSITORY = Path(__file__).parents[3]
INSTALLED = REPOSITORY / ".tools" / "mcp-servers"
TOKEN = {"GITHUB_PERSONAL_ACCESS_TOKEN": "a-dummy-token"}


@pytest.fixture
def offline(tmp_path):
    """npx finds a package without the network if it runs below the folder in which it is installed."""
    if not shutil.which("npx") or not all((INSTALLED / "node_modules" / name).exists() for name in NPM_VERSIONS):
        pytest.skip("needs Node.js and the servers from .ci/install-mcp-servers")
    with tempfile.TemporaryDirectory(dir=INSTALLED) as folder:
        yield {
            "cwd": folder,
            "TMPDIR": folder,
            "HOME": str(tmp_path),
            "PATH": os.environ["PATH"],
            "npm_config_offline": "true",
            "npm_config_update_notifier": "false",
            "npm_config_cache": str(tmp_path / "npm"),
        }


def load(chaos, **options):
    done = chaos("load", "--seven", "--json", **options)
    servers = json.loads(done.stdout)["servers"]
    assert len(servers) == 7
    assert all(server["tools"] for server in servers if server["state"] == "ready")
    return done.returncode, {server["name"]: server["cause"] for server in servers if server["state"] != "ready"}


def test_all_seven_load(chaos, offline):
    assert load(chaos, **offline, **TOKEN) == (0, {})


def test_one_without_its_key_stops_no_other(chaos, offline):
    status, unavailable = load(chaos, **offline)
    assert (status, list(unavailable)) == (3, ["github"])
    assert "GITHUB_PERSONAL_ACCESS_TOKEN is not set" in unavailable["github"]


def test_without_node_the_bundled_ones_still_load(chaos):
    status, unavailable = load(chaos, **TOKEN)
    assert (status, set(unavailable)) == (3, {"files", "github", "excalidraw"})
    assert all("npx" in cause for cause in unavailable.values())


def test_the_pinned_versions_are_the_ones_installed():
    script = (REPOSITORY / ".ci" / "install-mcp-servers").read_text()
    assert all(f"_VERSION={version}\n" in script for version in NPM_VERSIONS.values())


def test_the_guard_keeps_a_single_agent_within_its_window(chaos, offline):
    both = ["--fault", "context_bomb", "--guard", "context_bomb"]
    done = chaos("run", "--seven", "--single", "--approve", *both, **offline, **TOKEN)
    assert (done.returncode, "Ending: booked" in done.stdout) == (0, True), done.stdout
