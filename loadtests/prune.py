"""The time of `gauntlet prune`, start-up included, as it deletes all of a small store and of a large one."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

from gauntlet.drone import runtime
from loadtests import plans
from loadtests.harness import ROUNDS, Limit, NotMeasured, scaled
from loadtests.nginx import canned
from loadtests.served import serve

EXECUTIONS = (100, 20_000)
_PLANS_A_CALL = 100


def measure() -> Iterator[Limit]:
    for count in map(scaled, EXECUTIONS):
        with canned() as url, tempfile.TemporaryDirectory() as folder:
            runtime.run(_fill(Path(folder), url, count))
            times = [_prune_a_copy(folder, count) for _ in range(scaled(ROUNDS))]
        yield Limit(f"Pruning {count:,} executions", "ms", times, None)


async def _fill(project: Path, url: str, count: int) -> None:
    async with serve(project) as served:
        for start in range(0, count, _PLANS_A_CALL):
            batch = [plans.life_cycle(number) for number in range(start, min(start + _PLANS_A_CALL, count))]
            await served.expect("held", len(batch), "execute_plans", url=url, plans=batch)


def _prune_a_copy(project: str, count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(project, folder, dirs_exist_ok=True)
        start = perf_counter()
        said = subprocess.check_output([sys.executable, "-m", "gauntlet", "prune", "--days=0"], cwd=folder, text=True)
        if said.split()[-1] != str(count):
            raise NotMeasured(f"it did not prune {count} executions: {said}")
        return (perf_counter() - start) * 1000
