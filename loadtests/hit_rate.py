"""How often a burst gets two requests into a check-then-act window, by the server's own count.

The tools take turns, and each turn's first burst is dropped, since it opens the connections. Gauntlet and curl
open new ones for each burst. A sleep is inexact, so each row gives the median window that the server really held.
"""

import asyncio
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import aiohttp

import gauntlet
from gauntlet.drone import runtime
from loadtests import cost
from loadtests.burst import read_report
from loadtests.harness import HOST, SERVERS, NotMeasured, Share, scaled, serving
from loadtests.nginx import find

WINDOW_US = 200
SIZES = (2, 20)
TURNS = 4
BURSTS_A_TURN = 25
PAUSE_SECONDS = 0.002
TIMEOUT_SECONDS = 10


def measure() -> Iterator[Share]:
    if sys.platform != "linux" or not (compiler := find("cc")):
        raise NotMeasured("the server needs Linux and a C compiler.")
    with tempfile.TemporaryDirectory() as folder:
        program = str(Path(folder, "window"))
        cost.run([compiler, "-O2", "-pthread", "-o", program, str(SERVERS / "window.c")])
        with serving("window", [program, str(WINDOW_US)]) as port:
            for racers in SIZES:
                yield _compare(port, racers)
    cost.require_peers("curl", "k6")


def _compare(port: int, racers: int) -> Share:
    senders = {"Gauntlet": _with_gauntlet, "asyncio.gather": _with_gather}
    senders |= {name: send for name, send in (("curl", _with_curl), ("k6", _with_k6)) if find(name)}
    hits: dict[str, list[bool]] = {name: [] for name in senders}
    windows_ns = []
    bursts = scaled(BURSTS_A_TURN) + 1
    for _ in range(TURNS):
        for name, send in senders.items():
            send(f"http://{HOST}:{port}", racers, bursts)
            slots = read_report(port)
            if [arrivals for arrivals, _, _ in slots] != [racers] * bursts:
                raise NotMeasured(f"{name} did not send {bursts} bursts of {racers}.")
            hits[name] += [winners > 1 for _, winners, _ in slots[1:]]
            windows_ns += [window for _, _, window in slots[1:]]
    rates = {name: 100 * sum(found) / len(found) for name, found in hits.items()}
    name = f"Hit rate of {racers} racers, {WINDOW_US} µs window ({median(windows_ns) / 1000:.0f} µs as held)"
    return Share(name, rates.pop("Gauntlet"), rates, 95)


def _with_gauntlet(url: str, racers: int, bursts: int) -> None:
    lane = {"user": "alice", "copies": racers, "request": {"method": "POST", "path": "/claim/{$round}"}}
    plan = {
        "name": "claim",
        "rounds": bursts,
        "steps": [{"race": [lane]}],
        "assertions": [{"step_index": 1, "expected": [200, 409]}],
    }
    with tempfile.TemporaryDirectory() as project:
        runtime.run(gauntlet.execute_plan(url, plan, project=project))


def _with_gather(url: str, racers: int, bursts: int) -> None:
    async def claim(session: aiohttp.ClientSession, slot: int) -> None:
        async with session.post(f"{url}/claim/{slot}") as response:
            await response.read()

    async def send() -> None:
        async with asyncio.timeout(TIMEOUT_SECONDS), aiohttp.ClientSession() as session:
            for slot in range(bursts):
                await asyncio.gather(*(claim(session, slot) for _ in range(racers)))
                await asyncio.sleep(PAUSE_SECONDS)

    runtime.run(send())


def _with_curl(url: str, racers: int, bursts: int) -> None:
    command = [str(find("curl")), "--disable", "-sS", "--parallel", "--parallel-immediate", "--request", "POST"]
    for slot in range(bursts):
        cost.run(command + [f"{url}/claim/{slot}"] * racers)


def _with_k6(url: str, racers: int, bursts: int) -> None:
    cost.run_k6("batch.js", URL=url, RACERS=racers, BURSTS=bursts, PAUSE=PAUSE_SECONDS)
