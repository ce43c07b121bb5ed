"""The CPU time of a request, checked against the server's own count of requests.

Gauntlet's is that of a whole `execute_plan` call to a warm server. A peer runs as a process, once with few requests
and once with many, and the difference leaves out what it costs to start and to stop.
"""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from loadtests.harness import NotMeasured
from loadtests.nginx import counting, find
from loadtests.plans import WORKERS, Plan
from loadtests.served import Served

SENDERS = Path(__file__).parent / "senders"
FEW = 200
TIMEOUT_SECONDS = 120
# Sends so many requests to a URL, and gives its CPU seconds.
Peer = Callable[[str, int], float]


async def of_gauntlet(served: Served, url: str, plan_for: Callable[[int], Plan], requests: int) -> float:
    """In µs."""
    with counting(url, requests):
        return (await served.holds(url, plan_for(requests))).cpu_ms * 1000 / requests


async def of_a_peer(peer: Peer, url: str, requests: int) -> float:
    """In µs."""
    with counting(url, requests + 2 * FEW):
        few, many = peer(url, FEW), peer(url, FEW + requests)
    if many <= few:
        raise NotMeasured("too few requests to tell their cost from the start-up's.")
    return (many - few) / requests * 1e6


def run(command: list[str], also_fine: int = 0) -> tuple[str, float]:
    """The command's output, and its CPU seconds. `also_fine` is an exit status that is no failure."""
    name = Path(command[0]).name
    # A proxy would take the load off loopback.
    env = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
    before = _children_seconds()
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command,
            cwd=folder,
            env=env,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as process,
    ):
        try:
            output, errors = process.communicate(timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            raise NotMeasured(f"{name} took over {TIMEOUT_SECONDS} s.") from None
        finally:
            process.kill()
    if process.returncode not in (0, also_fine):
        raise NotMeasured(f"{name} failed: {(errors or output)[-800:]}")
    return output, _children_seconds() - before


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def require_peers(*programs: str) -> None:
    if missing := [program for program in programs if not find(program)]:
        raise NotMeasured(f"the comparison with {', '.join(missing)} is left out. Run .ci/install-peers.")


def in_python(script: str, *arguments: object) -> tuple[str, float]:
    return run([sys.executable, str(SENDERS / script), *map(str, arguments)])


def with_aiohttp(workers: int, url: str, requests: int) -> float:
    return in_python("with_aiohttp.py", url, workers, requests)[1]


def with_protocol(url: str, requests: int) -> float:
    return in_python("with_protocol.py", url, WORKERS, requests)[1]


def run_k6(script: str, **variables: object) -> float:
    options = [f"--env={name}={value}" for name, value in variables.items()]
    # The empty address turns off k6's control server.
    quietly = ["--no-usage-report", "--quiet", "--address="]
    return run([str(find("k6")), "run", *quietly, *options, str(SENDERS / script)])[1]


def with_k6(work: str, url: str, requests: int) -> float:
    return run_k6("load.js", URL=url, WORK=work, WORKERS=WORKERS, REQUESTS=requests)


def with_locust(url: str, requests: int) -> float:
    options = f"--headless --only-summary --users {WORKERS} --spawn-rate {WORKERS} --requests {requests}".split()
    return run([str(find("locust")), "-f", str(SENDERS / "with_locust.py"), "--host", url, *options])[1]
