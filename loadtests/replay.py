"""One `replay_findings` call against one `replay_finding` call after another, over stdio to a warm server.

Every finding is confirmed by a stored five-step execution, and every replay must reproduce it. As in `batch`, the
single calls run once, in parts, with a whole batch timed before each part.
"""

import asyncio
import functools
import tempfile
from collections.abc import Iterator
from statistics import median

from gauntlet.drone import runtime
from loadtests.client import connect, start_run, timed_all
from loadtests.harness import HOST, Faster, Row, server

FINDINGS = 200
LATENCY_MS = 20
TURNS = 5
TIMEOUT_SECONDS = 90


def measure() -> Iterator[Row]:
    with server("slow", str(LATENCY_MS)) as port, tempfile.TemporaryDirectory() as project:
        together, in_turn = runtime.run(_compare(f"http://{HOST}:{port}", project))
    name = f"Replay of {FINDINGS} five-step findings, {LATENCY_MS} ms latency"
    yield Row(name, "ms", together, in_turn, "one by one", Faster(20))


async def _compare(url: str, project: str) -> tuple[float, float]:
    together, in_turn = [], 0.0
    async with asyncio.timeout(TIMEOUT_SECONDS), connect(project) as client:
        ids = await start_run(client, project, url, FINDINGS)
        replay = functools.partial(timed_all, client, key="replay", expected="reproduced", url=url)
        for turn in range(TURNS):
            together.append(await replay("replay_findings", count=FINDINGS, run_id=ids["run_id"]))
            for index in range(turn, FINDINGS, TURNS):
                in_turn += await replay("replay_finding", count=1, finding_index=index, **ids)
    return median(together), in_turn
