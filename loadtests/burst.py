"""The time from a burst's first arrival to its last, by the server's kernel stamps.

The baseline is the limit for HTTP/1.1: raw sockets that replay Gauntlet's own bytes, hold back the same tail
and pause as long. Both open new connections for each burst. The two take turns, and each turn's first burst is
dropped as a warm-up.
"""

import contextlib
import http.client
import json
import socket
import sys
import time
from collections.abc import Iterator
from statistics import median
from typing import Any

import psutil

from gauntlet.drone import runtime
from gauntlet.drone.barrier import SETTLE_SECONDS
from loadtests.harness import HOST, ROUNDS, NotMeasured, Row, Within, server
from loadtests.served import Served, serve

TARGETS = {20: Within(1.2), 100: Within(1.4)}
REQUESTS: tuple[dict[str, Any], ...] = (
    {"method": "PATCH", "path": "/tasks/1", "body": {"title": "new title"}},
    {"method": "DELETE", "path": "/tasks/1"},
)
TURNS_A_ROUND = 6
BURSTS_A_TURN = 8
TIMEOUT_SECONDS = 5


def measure() -> Iterator[Row]:
    if sys.platform != "linux":
        raise NotMeasured("kernel receive stamps need Linux.")
    with server("stamping") as port:
        yield from runtime.run(_compare_all(port))


async def _compare_all(port: int) -> list[Row]:
    (stamping,) = psutil.Process().children()
    async with serve() as served:
        with _apart(stamping, [psutil.Process(), served.process]):
            return [await _compare(port, served, request, size) for size in TARGETS for request in REQUESTS]


@contextlib.contextmanager
def _apart(receiver: psutil.Process, senders: list[psutil.Process]) -> Iterator[None]:
    """On a core that it shared with the server, either sender would be put off in mid-burst."""
    cores = psutil.Process().cpu_affinity() or []
    receiver.cpu_affinity(cores[-1:])
    for each in senders:
        each.cpu_affinity(cores[:1])
    try:
        yield
    finally:
        psutil.Process().cpu_affinity(cores)


async def _compare(port: int, served: Served, request: dict[str, Any], size: int) -> Row:
    async def one_round() -> tuple[float, float]:
        ours: list[float] = []
        raw: list[float] = []
        for _ in range(TURNS_A_ROUND):
            await send_bursts(served, f"http://{HOST}:{port}", request, size, "last_byte")
            report = read_report(port)
            ours += spreads_us(report["stamps_ns"], size)
            for _ in range(BURSTS_A_TURN):
                _send_raw(port, report["request"].encode(), size)
            raw += spreads_us(read_report(port)["stamps_ns"], size)
        return median(ours), median(raw)

    ours, raw = zip(*[await one_round() for _ in range(ROUNDS)], strict=True)
    return Row(f"Spread of {size} x {request['method']}", "µs", ours, raw, "raw sockets", TARGETS[size])


async def send_bursts(served: Served, url: str, request: dict[str, Any], size: int, sync: str) -> None:
    plan = {
        "name": "burst",
        "rounds": BURSTS_A_TURN,
        "steps": [{"race": [{"user": "alice", "copies": size, "request": request}], "sync": sync}],
        "assertions": [{"step_index": 1, "expected": 204}],
    }
    result, _ = await served.timed("execute_plan", url=url, plan=plan)
    if result["verdict"] == "violated" or [race["sync"] for race in result["races"]] != [sync]:
        raise NotMeasured(f"the {sync} bursts did not go as planned. {result['summary']}")


def _send_raw(port: int, request: bytes, size: int) -> None:
    cut = request.index(b"\r\n\r\n") + 3
    staged, tail = request[:cut], request[cut:]
    with contextlib.ExitStack() as opened:
        lines = [opened.enter_context(socket.create_connection((HOST, port), TIMEOUT_SECONDS)) for _ in range(size)]
        for line in lines:
            line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            line.sendall(staged)
            # With a timeout, Python polls before each send, which would slow the baseline.
            line.setblocking(False)
        sends = [line.send for line in lines]
        time.sleep(SETTLE_SECONDS)
        for send in sends:
            send(tail)
        for line in lines:
            line.settimeout(TIMEOUT_SECONDS)
            line.recv(4096)
            # As Gauntlet does, so that no TIME_WAIT sockets pile up.
            line.setsockopt(socket.IPPROTO_TCP, socket.TCP_LINGER2, -1)


def read_report(port: int) -> Any:
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=TIMEOUT_SECONDS)) as connection:
        connection.request("GET", "/report")
        return json.load(connection.getresponse())


def spreads_us(stamps_ns: list[int], size: int) -> list[float]:
    if len(stamps_ns) != size * BURSTS_A_TURN:
        raise NotMeasured(f"{len(stamps_ns)} of {size * BURSTS_A_TURN} requests arrived.")
    if not all(stamps_ns[size:]):
        raise NotMeasured("this kernel gives no receive stamps.")
    warm_bursts = [stamps_ns[start : start + size] for start in range(size, len(stamps_ns), size)]
    return [(max(burst) - min(burst)) / 1000 for burst in warm_bursts]
