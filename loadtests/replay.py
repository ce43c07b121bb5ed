"""One `replay_findings` call against one `replay_finding` call after another, over stdio to a warm server.

Every finding is confirmed by a stored five-step execution, and every replay must reproduce it. Single calls are mostly
waiting, so each round times a fifth of them.
"""

import functools
from collections.abc import Iterator

from gauntlet.drone import runtime
from loadtests.harness import HOST, Faster, Row, in_turns, server
from loadtests.plans import start_run, violations
from loadtests.served import serve

FINDINGS = 200
LATENCY_MS = 20
SAMPLED = 40


def measure() -> Iterator[Row]:
    with server("slow", str(LATENCY_MS)) as port:
        ms = runtime.run(_compare(f"http://{HOST}:{port}"))
    name = f"Replay of {FINDINGS} five-step findings, {LATENCY_MS} ms latency"
    yield Row(name, "ms", ms["together"], ms["in turn"], "one by one", Faster(20))


async def _compare(url: str) -> dict[str, list[float]]:
    async def together() -> float:
        return (await replay(FINDINGS, "replay_findings", run_id=ids["run_id"])).ms

    async def in_turn() -> float:
        calls = [await replay(1, "replay_finding", finding_index=index, **ids) for index in range(SAMPLED)]
        return sum(each.ms for each in calls) * FINDINGS / SAMPLED

    async with serve() as served:
        ids = await start_run(served, url, violations(FINDINGS))
        replay = functools.partial(served.expect, "reproduced", key="replay", url=url)
        return await in_turns({"together": together, "in turn": in_turn})
