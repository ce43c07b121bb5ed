"""The CPU time of a stress request, beside other load tools with as many connections to the same nginx.

The counts differ so that every tool works for a similar time.
"""

from collections.abc import Iterator
from functools import partial

from gauntlet.drone import runtime
from loadtests import cost, plans
from loadtests.harness import Faster, Reference, Row, Within, in_turns, scaled
from loadtests.nginx import canned, find
from loadtests.served import serve

STATUS = "Stress CPU a request: templated path, status judged"
JSON = "Stress CPU a request: JSON body, extraction, body assertion"
PEERS = {
    "k6": (partial(cost.with_k6, "status"), 30_000),
    "k6 json": (partial(cost.with_k6, "json"), 30_000),
    "locust": (cost.with_locust, 15_000),
    "aiohttp": (partial(cost.with_aiohttp, plans.WORKERS), 15_000),
    "protocol": (cost.with_protocol, 150_000),
}


def measure() -> Iterator[Row]:
    missing = [program for program in ("k6", "locust") if not find(program)]
    with canned() as url:
        us = runtime.run(_compare(url, missing))
    for name, ours, peer, label, target in (
        (STATUS, "status", "k6", "k6", Faster(6, "less")),
        (STATUS, "status", "protocol", "bare Protocol", Within(1.25)),
        (STATUS, "status", "locust", "Locust", Faster(4, "less")),
        (STATUS, "status", "aiohttp", "bare aiohttp", Reference()),
        (JSON, "json", "k6 json", "k6", Faster(3.5, "less")),
    ):
        if peer in us:
            yield Row(name, "µs", us[ours], us[peer], label, target, in_every_round=peer == "k6")
    cost.require_peers(*missing)


async def _compare(url: str, missing: list[str]) -> dict[str, list[float]]:
    async with serve() as served:
        await served.holds(url, plans.json_load(cost.FEW))
        ours = partial(cost.of_gauntlet, served, url)
        sides = {
            "status": partial(ours, plans.status_load, scaled(150_000)),
            "json": partial(ours, plans.json_load, 2 * scaled(50_000)),
        }
        for name, (peer, count) in PEERS.items():
            if name.split()[0] not in missing:
                sides[name] = partial(cost.of_a_peer, peer, url, 2 * scaled(count // 2))
        return await in_turns(sides)
