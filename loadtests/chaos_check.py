"""The time of a whole `gauntlet chaos check`, for an agent that makes a few writes and for one that makes many."""

import json
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import perf_counter

from gauntlet.drone import runtime
from loadtests import cost
from loadtests.harness import SERVERS, Limit, NotMeasured, in_turns, scaled

CALLS = (5, 1_000)
# The agent gives up at a lost reply, which the check cannot rule on.
_INCONCLUSIVE = 3


def measure() -> Iterator[Limit]:
    with tempfile.TemporaryDirectory() as folder:
        echo = {"command": sys.executable, "args": [str(SERVERS / "echo.py")]}
        (config := Path(folder, "servers.json")).write_text(json.dumps({"mcpServers": {"echo": echo}}))
        seconds = runtime.run(in_turns({f"{count:,}": partial(_check, config, count) for count in map(scaled, CALLS)}))
    yield from (
        Limit(f"Checking an agent that makes {count} calls", "s", each, None) for count, each in seconds.items()
    )


async def _check(config: Path, calls: int) -> float:
    check = [sys.executable, "-m", "gauntlet", "chaos", "check", f"--config={config}", "--route=keep_names", "--json"]
    start = perf_counter()
    output, _ = cost.run(
        [*check, "--", sys.executable, str(cost.SENDERS / "agent.py"), str(calls)], also_fine=_INCONCLUSIVE
    )
    if not any(row["verdict"] == "contained" for row in json.loads(output)["results"]):
        raise NotMeasured(f"no guard contained a fault: {output[:500]}")
    return perf_counter() - start
