"""The suite's own timeout must end a test that hangs, whatever it waits in."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
HANGING = """
import asyncio, time

def test_sleeps():
    time.sleep(600)

async def test_waits():
    await asyncio.Event().wait()

async def test_polls():
    while True:
        await asyncio.sleep(0)
"""


def test_each_hanging_test_fails_and_the_next_one_runs(tmp_path):
    (tmp_path / "test_hanging.py").write_text(HANGING)
    options = ["-p", "tests.conftest", "--asyncio-mode=auto", "--timeout=0.5", "-otimeout_func_only=true", "--tb=line"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "pytest", *options]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=60)
    assert ("3 failed" in done.stdout, "Timeout" in done.stdout) == (True, True), done.stdout
