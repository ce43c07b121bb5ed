"""The launcher, with stand-ins for uv and the server. test_client.py runs it with the real ones."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "plugin" / "scripts"
UV = """
import os, pathlib, shutil, sys, time, venv
home = pathlib.Path(os.environ["HOME"])
print("installer chatter")
if sys.argv[1] == "venv":
    venv.create(sys.argv[-1], symlinks=True)
elif sys.argv[1] == "pip":
    with (home / "installs").open("a") as installs:
        print(os.getpgrp(), file=installs)
    while (home / "hold").exists():
        time.sleep(0.02)
    if (home / "fail").exists():
        sys.exit("the index is down")
    [site] = pathlib.Path(sys.argv[4]).parents[1].glob("lib/*/site-packages")
    shutil.copytree("gauntlet", site / "gauntlet")
"""


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


class Machine:
    def __init__(self, home):
        self.home, self.plugin, self.bin = home, home / "the plugin", home / "bin"
        shutil.copytree(SCRIPTS, self.plugin / "scripts")
        for name in ["pyproject.toml", "README.md", "constraints.txt"]:
            write(self.plugin / name)
        for name in ["__init__.py", "cli/main.py", "server/app.py"]:
            write(self.plugin / "gauntlet" / name)
        self.release("one")
        write(self.bin / "uv", f"#!{sys.executable}\n{UV}")
        (self.bin / "python3").symlink_to(sys.executable)
        (self.bin / "dirname").symlink_to(shutil.which("dirname"))
        (home / "project").mkdir()

    def release(self, version):
        write(self.plugin / "gauntlet" / "__main__.py", f"import sys; print({version!r}, flush=True); sys.stdin.read()")

    def start(self):
        data = self.home / "the data"
        return subprocess.Popen(
            ["/bin/sh", self.plugin / "scripts" / "launch.sh"],
            env={"HOME": self.home, "PATH": self.bin, "CLAUDE_PLUGIN_DATA": data, "PYTHONPATH": self.home / "project"},
            cwd=self.home / "project",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def run(self):
        return self.start().communicate(timeout=60)

    def start_held(self):
        write(self.home / "hold")
        process = self.start()
        while not self.installs():
            assert process.poll() is None
            time.sleep(0.02)
        return process

    def let_go(self):
        (self.home / "hold").unlink(missing_ok=True)

    def installs(self):
        """The process group of each install so far."""
        path = self.home / "installs"
        return [int(group) for group in path.read_text().split()] if path.exists() else []

    def environments(self):
        return list(self.home.glob("the data/environments/*/venv"))

    def age_python(self):
        (self.bin / "python3").unlink()
        write(self.bin / "python3", '#!/bin/sh\n[ "$1" = -V ] && echo Python 3.9.6')


@pytest.fixture
def machine(tmp_path):
    made = Machine(tmp_path)
    yield made
    made.let_go()


def test_it_builds_once_and_leaves_stdout_to_the_server(machine):
    assert machine.run()[0] == "one\n"
    assert machine.run() == ("one\n", "")
    assert len(machine.installs()) == 1


def test_an_update_rebuilds_and_removes_only_what_is_not_running(machine):
    old = machine.start()
    assert old.stdout.readline() == "one\n"
    machine.release("two")
    assert machine.run()[0] == "two\n"
    assert len(machine.environments()) == 2
    old.communicate()
    machine.release("three")
    assert machine.run()[0] == "three\n"
    assert len(machine.environments()) == 1


def test_two_starts_share_one_build(machine):
    first, second = machine.start_held(), machine.start()
    assert "installing" in second.stderr.readline()
    machine.let_go()
    assert first.communicate()[0] == second.communicate()[0] == "one\n"
    assert len(machine.installs()) == 1


@pytest.mark.parametrize(("builder_too", "installs"), [(False, 1), (True, 2)])
def test_a_killed_start_is_made_good_by_the_next(machine, builder_too, installs):
    first = machine.start_held()
    os.killpg(first.pid, signal.SIGKILL)
    first.communicate(timeout=60)
    if builder_too:
        os.killpg(machine.installs()[0], signal.SIGKILL)
    machine.let_go()
    assert machine.run()[0] == "one\n"
    assert len(machine.installs()) == installs


def test_a_failed_install_is_explained_and_tried_again(machine):
    write(machine.home / "fail")
    out, said = machine.run()
    assert not out and "the index is down" in said
    (machine.home / "fail").unlink()
    assert machine.run()[0] == "one\n"


def test_it_rebuilds_when_its_python_has_gone(machine):
    machine.run()
    (machine.environments()[0] / "bin" / "python").unlink()
    assert machine.run()[0] == "one\n"


def test_an_old_python_is_named_and_a_newer_one_found(machine):
    machine.age_python()
    out, said = machine.run()
    assert not out and "needs Python 3.11 or later, but python3 is Python 3.9.6" in said
    (machine.bin / "python3.12").symlink_to(sys.executable)
    assert machine.run()[0] == "one\n"


def test_nothing_is_imported_from_the_project(machine):
    for name in ["gauntlet/__init__.py", "sitecustomize.py", "shlex.py", "venv.py"]:
        write(machine.home / "project" / name, "raise SystemExit('imported from the project')")
    assert machine.run()[0] == "one\n"
