"""How long the dashboard's audit table takes over a short log and a long one: to open, to search and to export."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import aiohttp

from gauntlet.drone import runtime
from loadtests.harness import SERVERS, Limit, NotMeasured, in_turns, scaled

EVENTS = (1_000, 100_000)
_TASKS = ("opening", "searching", "exporting")


def measure() -> Iterator[Limit]:
    rounds = runtime.run(in_turns({f"{count:,}": partial(_times, count) for count in map(scaled, EVENTS)}))
    for count, times in rounds.items():
        for task, ms in zip(_TASKS, zip(*times, strict=True), strict=True):
            yield Limit(f"The dashboard: {task} a log of {count} calls", "ms", ms, None)


def _call(number: int) -> str:
    text = f"entry {number} of the list"
    event = {"format": 1, "seq": number, "time": "2026-01-01T00:00:00.000+00:00", "kind": "call", "agent": "clerk"}
    call = {"run": "run-1", "tool": "echo", "server": "echo", "writes": True, "input": {"text": text}, "output": text}
    ending = {"ok": True, "executed": True, "duration_ms": 1, "flags": {"faults": [], "guards": []}}
    return json.dumps(event | call | ending) + "\n"


async def _times(count: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        echo = {"command": sys.executable, "args": [str(SERVERS / "echo.py")]}
        Path(folder, "servers.json").write_text(json.dumps({"mcpServers": {"echo": echo}}))
        Path(folder, "audit.jsonl").write_text("".join(map(_call, range(count))))
        command = [
            sys.executable,
            *["-m", "gauntlet", "chaos", "gateway", "--config=servers.json", "--audit=audit.jsonl", "--ui"],
        ]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=folder, env=os.environ | {"GAUNTLET_CHAOS_DIR": folder}, **pipes) as gateway:
            assert gateway.stderr
            if not (address := re.search(r"(http://\S+/)\?(\S+)", gateway.stderr.readline())):
                raise NotMeasured("the dashboard did not start.")
            site, token = address.groups()
            paths = f"rows?{token}", f"rows?{token}&search=entry+0+of", f"audit.json?{token}"
            return [await _fetch(site + path, wanted) for path, wanted in zip(paths, (count - 1, 0, 0), strict=True)]


async def _fetch(url: str, entry: int) -> float:
    start = perf_counter()
    async with aiohttp.request("GET", url) as response:
        if f"entry {entry} of" not in await response.text():
            raise NotMeasured(f"the dashboard's answer lacks call {entry}.")
    return (perf_counter() - start) * 1000
