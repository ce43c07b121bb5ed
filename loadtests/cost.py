"""The CPU time of a request, taken in the same way for every tool.

A tool runs as a process, once with few requests and once with many. The difference in its user and system time, over
the difference in requests, leaves out what it costs to start and to stop.
"""

import json
import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from loadtests.harness import NotMeasured, scaled
from loadtests.nginx import find

SENDERS = Path(__file__).parent / "senders"
WORKERS = 32
FEW = 200
ROUNDS = 3
TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Run:
    requests: int
    cpu_seconds: float
    peak_mb: float | None = None


Sender = Callable[[int], Run]


def run(command: list[str], interrupt_after: float | None = None) -> tuple[str, float]:
    """The command's output, and its CPU seconds."""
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
            if interrupt_after:
                time.sleep(interrupt_after)
                process.send_signal(signal.SIGINT)
            output, errors = process.communicate(timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            raise NotMeasured(f"{name} took over {TIMEOUT_SECONDS} s.") from None
        finally:
            process.kill()
    if process.returncode:
        raise NotMeasured(f"{name} failed: {(errors or output)[-800:]}")
    return output, _children_seconds() - before


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def marginal_us(few: Run, many: Run) -> float:
    if many.requests <= few.requests or many.cpu_seconds <= few.cpu_seconds:
        raise NotMeasured("too few requests to tell their cost from the start-up's.")
    return (many.cpu_seconds - few.cpu_seconds) / (many.requests - few.requests) * 1e6


def compare(senders: Mapping[str, tuple[Sender, int]], seconds: float) -> dict[str, float]:
    """Each sender's median µs a request, at its own count. A round that would end after `seconds` is left out."""
    costs: dict[str, list[float]] = {name: [] for name in senders}
    start = time.monotonic()
    for done in range(1, ROUNDS + 1):
        for name in list(senders)[:: 1 if done % 2 else -1]:
            send, count = senders[name]
            costs[name].append(marginal_us(send(FEW), send(FEW + scaled(count))))
        if done < ROUNDS and (time.monotonic() - start) * (done + 1) / done > seconds:
            print(f"There was time for only {done} of {ROUNDS} rounds.", file=sys.stderr)
            break
    return {name: median(found) for name, found in costs.items()}


def require_peers(*programs: str) -> None:
    if missing := [program for program in programs if not find(program)]:
        raise NotMeasured(f"the comparison with {', '.join(missing)} is left out. Run .ci/install-peers.")


def status_plan(requests: int) -> dict[str, Any]:
    read = {"id": "read", "user": "alice", "request": {"method": "GET", "path": "/tasks/{$iteration}"}}
    return {
        "name": "status",
        "steps": [{"stress": {"workers": WORKERS, "iterations": requests, "steps": [read]}}],
        "assertions": [{"step": "read", "expected": 200}],
    }


def with_gauntlet(url: str, plan_for: Callable[[int], dict[str, Any]], requests: int) -> Run:
    output, cpu = run([sys.executable, str(SENDERS / "with_gauntlet.py"), url, json.dumps(plan_for(requests))])
    report = json.loads(output)
    if report["stress_requests"] not in (None, requests):
        raise NotMeasured(f"Gauntlet sent {report['stress_requests']:,} of {requests:,} requests.")
    return Run(requests, cpu, report["peak_mb"])


def with_aiohttp(url: str, workers: int, requests: int) -> Run:
    return Run(requests, run([sys.executable, str(SENDERS / "with_aiohttp.py"), url, str(workers), str(requests)])[1])


def run_k6(script: str, **variables: object) -> float:
    options = [f"--env={name}={value}" for name, value in variables.items()]
    # The empty address turns off k6's control server.
    return run([str(find("k6")), "run", "--no-usage-report", "--quiet", "--address=", *options, str(SENDERS / script)])[
        1
    ]


def with_k6(url: str, work: str, requests: int) -> Run:
    return Run(requests, run_k6("load.js", URL=url, WORK=work, WORKERS=WORKERS, REQUESTS=requests))


def with_locust(url: str, requests: int) -> Run:
    options = f"--headless --only-summary --users {WORKERS} --spawn-rate {WORKERS} --requests {requests}".split()
    return Run(requests, run([str(find("locust")), "-f", str(SENDERS / "with_locust.py"), "--host", url, *options])[1])


def with_wrk(url: str, requests: int) -> Run:
    # wrk takes no count and only whole seconds, so it is interrupted, and says how many it sent.
    command = [str(find("wrk")), "-t1", f"-c{WORKERS}", "-d5s", f"{url}/tasks/1"]
    output, cpu = run(command, interrupt_after=0.15 + requests / 100_000)
    if not (sent := re.search(r"(\d+) requests in", output)) or "Non-2xx" in output:
        raise NotMeasured(f"wrk did not go as planned: {output}")
    return Run(int(sent[1]), cpu)
