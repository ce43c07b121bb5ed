"""Starts a module of Gauntlet as a child process."""

import os
import sys
from pathlib import Path
from subprocess import PIPE
from typing import Any


def child_command(module: str) -> tuple[list[str], dict[str, Any]]:
    """The arguments, and the options for Popen or for asyncio."""
    # -P keeps the user's project off the path; a session of its own keeps Ctrl-C for the parent to handle.
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[2])]))
    options = {"stdin": PIPE, "stdout": PIPE, "env": os.environ | {"PYTHONPATH": path}, "start_new_session": True}
    return [sys.executable, "-P", "-m", module], options
