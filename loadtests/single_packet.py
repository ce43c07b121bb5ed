"""The spread of a burst behind nginx with TLS, by the kernel stamps of the server that nginx passes it to.

The baseline is Gauntlet's own HTTP/1.1 barrier, through the same nginx. The two take turns, and each turn's
first burst is dropped, since it opens nginx's connections to that server.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import gauntlet
from gauntlet.drone import runtime
from loadtests.burst import BURSTS_A_TURN, REQUESTS, read_report, spreads_us
from loadtests.harness import Faster, NotMeasured, Row, server
from loadtests.nginx import certify, nginx

SIZE = 20
TURNS = 12


def measure() -> Iterator[Row]:
    if sys.platform != "linux":
        raise NotMeasured("kernel receive stamps need Linux.")
    with (
        server("stamping") as port,
        tempfile.TemporaryDirectory() as project,
        nginx(port, certify(Path(project))) as url,
    ):
        for request in REQUESTS:
            spreads: dict[str, list[float]] = {"single_packet": [], "last_byte": []}
            for _ in range(TURNS):
                for sync, found in spreads.items():
                    _send(url, project, request, sync)
                    found.extend(spreads_us(read_report(port)["stamps_ns"], SIZE))
            ours, barrier = map(median, spreads.values())
            name = f"Single-packet spread of {SIZE} x {request['method']} behind nginx"
            yield Row(name, "µs", ours, barrier, "last_byte", Faster(1.5))


def _send(url: str, project: str, request: dict[str, Any], sync: str) -> None:
    plan = {
        "name": "burst",
        "rounds": BURSTS_A_TURN,
        "steps": [{"race": [{"user": "alice", "copies": SIZE, "request": request}], "sync": sync}],
        "assertions": [{"step_index": 1, "expected": 204}],
    }
    result = runtime.run(gauntlet.execute_plan(url, plan, project=project))
    if result.verdict == "violated" or [race.sync for race in result.races] != [sync]:
        raise NotMeasured(f"the {sync} bursts did not go as planned. {result.summary}")
