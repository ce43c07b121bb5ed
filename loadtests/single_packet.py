"""The spread of a burst behind nginx with TLS, by the kernel stamps of the server that nginx passes it to.

The baseline is Gauntlet's own HTTP/1.1 barrier, through the same nginx. The two take turns, and each turn's
first burst is dropped, since it opens nginx's connections to that server.
"""

import sys
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import Any

from gauntlet.drone import runtime
from loadtests.burst import REQUESTS, read_report, send_bursts, spreads_us
from loadtests.harness import Faster, NotMeasured, Row, in_turns, server
from loadtests.nginx import certify, nginx
from loadtests.served import serve

SIZE = 20
TURNS_A_ROUND = 3
SYNCS = ("single_packet", "last_byte")


def measure() -> Iterator[Row]:
    if sys.platform != "linux":
        raise NotMeasured("kernel receive stamps need Linux.")
    with server("stamping") as port:
        for request in REQUESTS:
            ours, barrier = runtime.run(_compare(port, request)).values()
            name = f"Single-packet spread of {SIZE} x {request['method']} behind nginx"
            yield Row(name, "µs", ours, barrier, "last_byte", Faster(1.5, "tighter"))


async def _compare(port: int, request: dict[str, Any]) -> dict[str, list[float]]:
    async def spread_us(sync: str) -> float:
        spreads = []
        for _ in range(TURNS_A_ROUND):
            await send_bursts(served, url, request, SIZE, sync)
            spreads += spreads_us(read_report(port)["stamps_ns"], SIZE)
        return median(spreads)

    async with serve() as served:
        with nginx(port, certify(served.project)) as url:
            return await in_turns({sync: partial(spread_us, sync) for sync in SYNCS})
