"""The CPU time of an ordinary step, judged and stored, beside bare aiohttp. Both send one request at a time."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from loadtests import cost
from loadtests.harness import Row, Within
from loadtests.nginx import canned

REQUESTS = 5_000
STEPS = 5
SECONDS = 11


def measure() -> Iterator[Row]:
    with canned() as url:
        ours, bare = partial(cost.with_gauntlet, url, _plan), partial(cost.with_aiohttp, url, 1)
        us = cost.compare({"ours": (ours, REQUESTS), "bare": (bare, REQUESTS)}, SECONDS)
    yield Row("Ordinary steps' CPU a request, trace stored", "µs", us["ours"], us["bare"], "bare aiohttp", Within(2))


def _plan(requests: int) -> dict[str, Any]:
    return {
        "name": "steps",
        "rounds": requests // STEPS,
        "steps": [{"user": "alice", "request": {"method": "GET", "path": "/tasks/{$round}"}}] * STEPS,
        "assertions": [{"step_index": index + 1, "expected": 200} for index in range(STEPS)],
    }
