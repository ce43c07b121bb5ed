"""The CPU time of a stress request, beside other load tools with as many connections to the same nginx.

The counts differ so that every tool works for a similar time. wrk sends one fixed path and judges nothing.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from loadtests import cost
from loadtests.harness import Faster, Reference, Row
from loadtests.nginx import canned, find

SECONDS = 38
STATUS = "Stress CPU a request: templated path, status judged"
JSON = "Stress CPU a request: JSON body, extraction, body assertion"


def measure() -> Iterator[Row]:
    with canned() as url:
        senders = {
            "status": (partial(cost.with_gauntlet, url, cost.status_plan), 30_000),
            "k6": (partial(cost.with_k6, url, "status"), 8_000),
            "locust": (partial(cost.with_locust, url), 6_000),
            "aiohttp": (partial(cost.with_aiohttp, url, cost.WORKERS), 5_000),
            "wrk": (partial(cost.with_wrk, url), 20_000),
            "json": (partial(cost.with_gauntlet, url, _json_plan), 20_000),
            "k6 json": (partial(cost.with_k6, url, "json"), 6_000),
        }
        missing = [program for program in ("k6", "locust", "wrk") if not find(program)]
        us = cost.compare({name: each for name, each in senders.items() if name.split()[0] not in missing}, SECONDS)
    for name, ours, peer, label, target in (
        (STATUS, "status", "k6", "k6", Faster(2)),
        (STATUS, "status", "locust", "Locust", Faster(4)),
        (STATUS, "status", "aiohttp", "bare aiohttp", Reference()),
        (STATUS, "status", "wrk", "wrk", Reference()),
        (JSON, "json", "k6 json", "k6", Faster(1.5)),
    ):
        if peer in us:
            yield Row(name, "µs", us[ours], us[peer], label, target)
    cost.require_peers(*missing)


def _json_plan(requests: int) -> dict[str, Any]:
    create = {"method": "POST", "path": "/tasks", "body": {"title": "task {$iteration}"}}
    steps = [
        {"id": "create", "user": "alice", "request": create, "extract": {"task": "id"}},
        {"id": "read", "user": "alice", "request": {"method": "GET", "path": "/tasks/{task}"}},
    ]
    return {
        "name": "json",
        "steps": [{"stress": {"workers": cost.WORKERS, "iterations": requests // 2, "steps": steps}}],
        "assertions": [
            {"step": "create", "expected": 200},
            {"step": "read", "expected": 200},
            {"kind": "body", "step": "read", "path": "state", "expected": "open"},
        ],
    }
