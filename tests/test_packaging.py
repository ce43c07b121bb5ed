"""What is installed must be all that the checkout runs on."""

import ast
import asyncio
import json
import os
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
UV, WHEELS = ROOT / ".tools" / "installers" / "bin" / "uv", ROOT / ".tools" / "wheels"


def build_a_wheel(folder):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=ROOT, check=True, timeout=120)
    return next(folder.glob("*.whl"))


def test_a_wheel_holds_every_file_of_the_package(tmp_path):
    with zipfile.ZipFile(build_a_wheel(tmp_path)) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = (path.relative_to(ROOT) for path in (ROOT / "gauntlet").rglob("*") if path.is_file())
    expected = {path.as_posix() for path in files if not any(part.startswith((".", "__pyc")) for part in path.parts)}
    assert "gauntlet/weapons/catalogue/lost_update.yaml" in expected
    assert packed == expected


def commit_a_copy(folder):
    """Of the files as they are now, whether or not this is a git checkout."""
    folder.mkdir()
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", f"--git-dir={folder}/.git"]
    files = ["pyproject.toml", "README.md", "gauntlet"]
    for command in (
        ["init", "--quiet"],
        [f"--work-tree={ROOT}", "add", *files],
        [f"--work-tree={ROOT}", "commit", "-qm", "Copy"],
    ):
        subprocess.run([*git, *command], cwd=ROOT, check=True)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [build_a_wheel, commit_a_copy], ids=["wheel", "git"])
@pytest.mark.trial
async def test_an_install_outside_the_checkout_runs_the_demo_a_scan_and_a_check(project, tmp_path, buggy, source):
    if not UV.exists():
        pytest.skip("needs uv and a wheelhouse: run .ci/install-claude")
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}

    def run(*command):
        options = {"env": environment, "capture_output": True, "text": True, "timeout": 300}
        return asyncio.to_thread(subprocess.run, list(map(str, command)), **options)

    python, gauntlet = (tmp_path / "venv" / "bin" / name for name in ("python", "gauntlet"))
    await run(UV, "venv", "--python", sys.executable, tmp_path / "venv")
    wanted = source(tmp_path / "source")
    done = await run(UV, "pip", "install", "--python", python, "--no-index", "--find-links", WHEELS, wanted)
    assert done.returncode == 0, done.stderr

    done = await run(gauntlet, "demo")
    assert done.returncode == 0, done.stdout + done.stderr
    done = await run(gauntlet, "scan", "--url", buggy, "--only", "*/wallets*", "--budget", "40", "--json", "--yes")
    assert ["POST /wallets/{id}/withdraw"] in [each["operations"] for each in json.loads(done.stdout)["findings"]]
    done = await run(gauntlet, "chaos", "check", "--fault", "duplicate_call", "--json")
    assert [each["verdict"] for each in json.loads(done.stdout)["results"]] == ["broke", "contained"]


def test_each_class_has_a_name_of_its_own():
    """The demo service is a program apart, whose classes are named after its own resources."""
    files = (each for each in (ROOT / "gauntlet").rglob("*.py") if each.parent.name != "demo")
    nodes = (node for file in files for node in ast.parse(file.read_text(encoding="utf-8")).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
