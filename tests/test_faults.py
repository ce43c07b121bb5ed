"""Faults of the machine, met by the real command: a clear message, nothing left behind, nothing lost."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web

from gauntlet.store.project import Project
from tests.support.mcp_client import over_stdio
from tests.support.plans import plan, step

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc, /dev/full and Linux's limits")
READ_ONLY = ("unshare", "--map-root-user", "--mount", "sh", "-ec", 'mount -o bind,ro . .; cd "$PWD"; exec "$@"', "-")
HANGS = plan(step(path="/hang"))
SPREAD = plan({"stress": {"workers": 2, "processes": 2, "duration_s": 100, "steps": [step(path="/hang")]}})


def under(limit):
    return "sh", "-ec", f'{limit}; exec "$@"', "-"


class Service:
    def __init__(self):
        self.requests = self.waiting = 0

    async def handle(self, request):
        self.requests += 1
        if request.path == "/hang":
            self.waiting += 1
            try:
                await asyncio.Future()
            finally:
                self.waiting -= 1
        return web.Response(text=os.urandom(20_000 if request.path == "/large" else 1).hex())

    async def until_waiting(self, count):
        async with asyncio.timeout(60):
            while self.waiting != count:
                await asyncio.sleep(0.01)


@pytest.fixture
async def service(serve, project, execute):
    """Comes with a stored execution, which must outlive the fault."""
    made = Service()
    made.url = await serve(made.handle)
    earlier = await execute(made.url, plan(step()))
    made.requests = 0
    yield made
    with Project(project) as opened:
        assert opened.executions.result(earlier.execution_id)["verdict"] == "held"
    assert (await execute(made.url, plan(step()))).verdict == "held"
    assert not processes_in(project)


def processes_in(folder):
    found = set()
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):
            if link.readlink() == folder.resolve():
                found.add(int(link.parent.name))
    return found - {os.getpid()}


@contextlib.asynccontextmanager
async def started(*arguments, wrapper=()):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*wrapper, sys.executable, "-B", "-m", "gauntlet", *arguments]
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


async def ending(process):
    said = "".join(await asyncio.to_thread(process.communicate, timeout=60))
    assert "Traceback" not in said, said
    return process.returncode, " ".join(said.split())


async def command(*arguments, wrapper):
    async with started(*arguments, wrapper=wrapper) as process:
        return await ending(process)


def run(service, *plans):
    Path("plans.json").write_text(json.dumps(plans))
    return "run", "plans.json", "--url", service.url


async def test_a_full_disk_is_met_before_any_request(service):
    status, said = await command(*run(service, plan(step())), wrapper=under("ulimit -f 0"))
    assert (status, service.requests) == (2, 0)
    assert "disk" in said


async def test_a_disk_that_fills_still_gives_the_verdict(service):
    large = plan(step(path="/large"), rounds=40)
    status, said = await command(*run(service, large), wrapper=under("ulimit -f 128"))
    assert status == 0
    assert "was not stored" in said


@pytest.mark.parametrize("options", [(), ("--json",)])
async def test_output_to_a_full_disk_is_not_taken_for_a_violation(service, options):
    status, said = await command(*run(service, plan(step())), *options, wrapper=under("exec >/dev/full"))
    assert status == 2
    assert "No space left" in said


async def test_init_on_a_full_disk_leaves_no_half_file(project):
    status, said = await command("init", wrapper=under("ulimit -f 0"))
    assert status == 2
    assert "cannot be written" in said
    assert not list(project.rglob("*.yaml"))


@pytest.mark.parametrize("error", ["EOFError", "KeyError"])
def test_a_damaged_install_is_named_and_not_taken_for_a_violation(project, error):
    (project / "rich").mkdir()
    (project / "rich" / "__init__.py").write_text(f"raise {error}(chr(27) + '[2J cut short')")
    done = subprocess.run([sys.executable, "-m", "gauntlet", "init"], capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert "cut short" in done.stderr
    assert "Gauntlet itself failed" in done.stderr
    assert "\x1b" not in done.stderr


async def test_a_read_only_project(service):
    if not shutil.which("unshare") or subprocess.run([*READ_ONLY, "true"], capture_output=True).returncode:
        pytest.skip("a read-only mount needs a mount namespace, which this system does not allow")
    status, said = await command(*run(service, plan(step())), wrapper=READ_ONLY)
    assert (status, service.requests) == (2, 0)
    assert "writable" in said


@pytest.mark.parametrize("limit", [8, 48])
async def test_too_few_descriptors(service, limit):
    wide = plan({"race": [step()] * 50})
    status, said = await command(*run(service, wide), wrapper=under(f"ulimit -n {limit}"))
    assert (status, service.requests) == (2, 0), said
    assert "ulimit -n" in said


@pytest.mark.trial
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(("slow", "connections", "stored"), [(HANGS, 1, 3), (SPREAD, 2, 2)], ids=["alone", "spread"])
async def test_ctrl_c_keeps_what_had_run(project, service, slow, connections, stored, stop):
    async with started(*run(service, plan(step()), slow)) as process:
        await service.until_waiting(connections)
        process.send_signal(stop)
        status, said = await ending(process)
    assert status == 130
    assert "interrupted" in said
    await service.until_waiting(0)
    with Project(project) as opened, opened.database.reading() as connection:
        assert connection.execute("SELECT count(*) FROM executions").fetchone() == (stored,)


@pytest.mark.trial
async def test_ctrl_c_ends_a_server_whose_input_is_still_open(service):
    async with started("serve") as process:

        def send(method, params, **fields):
            message = {"jsonrpc": "2.0", "method": method, "params": params, **fields}
            print(json.dumps(message), file=process.stdin, flush=True)

        client = {"name": "test", "version": "1"}
        send("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}, id=1)
        await asyncio.to_thread(process.stdout.readline)
        send("notifications/initialized", {})
        send("tools/call", {"name": "execute_plan", "arguments": {"url": service.url, "plan": SPREAD}}, id=2)
        await service.until_waiting(2)
        process.send_signal(signal.SIGINT)
        await asyncio.to_thread(process.wait, 60)
        status, said = await ending(process)
    assert status == 130
    assert "interrupted" in said
    await service.until_waiting(0)


async def test_a_cancelled_call_ends_its_processes_and_the_server_goes_on(project, service):
    async with over_stdio(project) as host:
        call = asyncio.ensure_future(host.execute_plan(url=service.url, plan=SPREAD))
        await service.until_waiting(2)
        call.cancel()
        await asyncio.wait([call])
        await service.until_waiting(0)
        assert (await host.execute_plan(url=service.url, plan=plan(step())))["verdict"] == "held"
        assert len(processes_in(project)) == 1
