"""Runs two loads over Dask on a network of its own, and prints what happened. Start it in a new network namespace.

The scheduler, two workers and the service each get a namespace, joined to this one by a bridge.
"""

import asyncio
import json
import subprocess
import sys
import time
from pathlib import Path

import distributed
from aiohttp import web

import gauntlet
from tests.support.plans import plan, step

SCHEDULER, WORKERS, SERVICE = "10.77.0.2", ("10.77.0.3", "10.77.0.4"), "10.77.0.5"
LOG = Path("requests.log")


def ip(*commands, inside=None):
    enter = ["nsenter", "--net", f"--target={inside}"] if inside else []
    subprocess.run([*enter, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def start_at(address, *arguments):
    """The program starts once its network is up."""
    script = 'echo; read go; exec "$@" >&2'
    command = ["unshare", "--net", "sh", "-c", script, "-", sys.executable, "-m", *arguments]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    link = f"to{address.rpartition('.')[2]}"
    ip(f"link add {link} type veth peer name eth0 netns {process.pid}", f"link set {link} master bridge0 up")
    ip("link set lo up", f"address add {address}/24 dev eth0", "link set eth0 up", inside=process.pid)
    process.stdin.close()
    return process


def serve():
    async def handle(request):
        print(request.remote, request.method, request.path, file=log)
        return web.json_response({"path": request.path}, status=404 if request.path.endswith("7") else 200)

    with LOG.open("a", buffering=1) as log:
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", handle)
        web.run_app(app, host=SERVICE, port=8000, print=lambda _: print("up", "-", "-", file=log))


def seen(prefix=""):
    lines = [line.split() for line in LOG.read_text().splitlines()] if LOG.exists() else []
    return [line for line in lines if len(line) == 3 and line[2].startswith(prefix)]


async def load(name, **block):
    each = step(path=f"/{name}/{{$iteration}}")
    written = plan({"stress": {"workers": 4, "steps": [each], **block}}, expect=[200, 404])
    result = await gauntlet.execute_plan(
        f"http://{SERVICE}:8000", written | {"cleanup": [step("DELETE", f"/{name}/all")]}
    )
    return {"result": result.model_dump(include={"verdict", "summary", "stress"}), "seen": seen(f"/{name}/")}


async def with_a_worker_killed(worker):
    running = asyncio.ensure_future(load("killed", duration_s=60, rate=200))
    while not running.done() and len({sender for sender, *_ in seen("/killed/")[40:]}) < len(WORKERS):
        await asyncio.sleep(0.05)
    worker.kill()
    outcome = await running
    # The other worker is told to stop, and a lost job would be sent again by now.
    await asyncio.sleep(2)
    before = seen("/killed/")
    await asyncio.sleep(0.5)
    return outcome | {"seen": seen("/killed/"), "has_stopped": seen("/killed/") == before}


def main():
    ip("link set lo up", "link add bridge0 type bridge", "address add 10.77.0.1/24 dev bridge0", "link set bridge0 up")
    address = f"tcp://{SCHEDULER}:8786"
    Path(".gauntlet/config.yaml").write_text(json.dumps({"allow_hosts": [SERVICE], "dask": {"scheduler": address}}))
    start_at(SERVICE, __spec__.name, "serve")
    start_at(SCHEDULER, "distributed.cli.dask_scheduler", f"--host={SCHEDULER}", "--no-dashboard")
    options = ["--nthreads=1", "--no-nanny", "--no-dashboard"]
    workers = [start_at(each, "distributed.cli.dask_worker", address, f"--host={each}", *options) for each in WORKERS]
    with distributed.Client(address, timeout=60) as client:
        client.wait_for_workers(len(WORKERS), timeout=60)
    while not seen():
        time.sleep(0.05)
    whole, killed = asyncio.run(load("whole", iterations=1001)), asyncio.run(with_a_worker_killed(workers[1]))
    print(json.dumps({"whole": whole, "killed": killed}))


if __name__ == "__main__":
    serve() if "serve" in sys.argv else main()
