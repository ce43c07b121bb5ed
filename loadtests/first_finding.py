"""The time from starting `gauntlet scan`, with its default budget and only a document, until it prints a finding."""

import asyncio
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from time import perf_counter

from gauntlet.drone import runtime
from loadtests import cost
from loadtests.harness import Limit, NotMeasured, demo, in_turns
from loadtests.served import serve
from tests.scanner.market_trial import log_in, market

MOST_SECONDS = 10


def measure() -> Iterator[Limit]:
    sides = {
        "the demo service": partial(_on_the_demo, with_its_database=False),
        "the demo service, with its database": partial(_on_the_demo, with_its_database=True),
        "the market": _on_the_market,
    }
    commands = {name: partial(asyncio.to_thread, side) for name, side in sides.items()}
    seconds = runtime.run(in_turns({**commands, "the demo service, through MCP": _through_mcp}))
    yield from (Limit(f"A scan's first finding on {name}", "s", each, MOST_SECONDS) for name, each in seconds.items())


def _on_the_demo(with_its_database: bool) -> float:
    with demo() as (url, database), tempfile.TemporaryDirectory() as folder:
        return _seconds(folder, "--url", url, *(["--database", database] if with_its_database else []))


def _on_the_market() -> float:
    with tempfile.TemporaryDirectory() as folder, market(folder, fixed=False) as client:
        header = f"Authorization: {log_in(client, 'alice')['Authorization']}"
        return _seconds(folder, "--url", str(client.base_url), "-H", header)


async def _through_mcp() -> float:
    """Waits for the first progress message that counts a finding."""
    found = asyncio.Event()

    async def watch(progress: float, total: float | None, message: str | None) -> None:
        if re.search(r"findings: [1-9]", message or ""):
            found.set()

    with demo() as (url, _):
        async with serve() as served, asyncio.timeout(cost.TIMEOUT_SECONDS):
            start = perf_counter()
            scan = asyncio.ensure_future(served.client.call_tool("scan", {"url": url}, progress_callback=watch))
            await found.wait()
            seconds = perf_counter() - start
            scan.cancel()
            return seconds


def _seconds(folder: str, *flags: str) -> float:
    command, start = [sys.executable, "-m", "gauntlet", "scan", *flags], perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as scan:
        try:
            assert scan.stderr
            if not any("Found (" in line for line in scan.stderr):
                raise NotMeasured("the scan found nothing.")
            return perf_counter() - start
        finally:
            scan.kill()
