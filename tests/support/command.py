"""Runs `gauntlet` as a user would."""

import asyncio
import subprocess
import sys


async def gauntlet(*arguments, timeout=120, **options):
    command = [sys.executable, "-m", "gauntlet", *map(str, arguments)]
    done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, timeout=timeout, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done
