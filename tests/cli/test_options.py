"""The flags that choose and change plans, replay of one execution, and a closed pipe."""

import asyncio
import json
import os
import select
import signal
import subprocess
import sys

import pytest
from aiohttp import web

from gauntlet.drone import readiness
from gauntlet.plan.config import Config
from tests.support import servers
from tests.support.command import gauntlet
from tests.support.plans import plan, step


async def test_var_rounds_and_k(project, serve):
    seen = []

    async def handler(request):
        seen.append(await request.json())
        return web.Response()

    send = step("POST", body=["{size}", "{role}", "{password}"])
    plans = [plan(send, name=name, vars={"size": 1}, for_each={"role": ["a", "b"]}) for name in ("Big cart", "other")]
    (project / "plans.json").write_text(json.dumps(plans))
    variables = [f"--var={each}" for each in ("size=7", "role=b", "password=a=b", "typo=1")]

    done = await gauntlet("run", "plans.json", "--url", await serve(handler), *variables, "--rounds", 2, "-k", "big*rt")

    assert (done.returncode, seen) == (0, [[7, "b", "a=b"]] * 2)
    assert done.stderr == "gauntlet: no plan or login uses --var typo. Check the spelling.\n"
    assert not any(b"a=b" in each.read_bytes() for each in (project / ".gauntlet").glob("store*"))


async def test_a_pattern_that_matches_nothing_is_an_error(project, twin):
    (project / "plan.json").write_text(json.dumps(plan(step())))

    done = await gauntlet("run", "plan.json", "--url", twin, "-k", "nothing")

    assert (done.returncode, "No plan has" in done.stderr) == (2, True)


async def test_waiting_ends_when_the_service_answers_or_the_time_is_up(serve, monkeypatch):
    statuses = [404, 503, 503]

    async def handler(request):
        return web.Response(status=statuses.pop())

    assert (await readiness.wait_until_ready([await serve(handler)], "/health", Config()), statuses) == (None, [])
    monkeypatch.setattr(readiness, "MOST_SECONDS", 0)
    with servers.down() as url:
        assert "refused" in await readiness.wait_until_ready([url], "/health", Config())


@pytest.mark.trial
async def test_an_execution_is_replayed_with_its_hits(execute, buggy, twin):
    create = step("POST", "/wallets", body={"balance": 100}, extract={"wallet": "id"})
    race = {"id": "pay", "race": [step("POST", "/wallets/{wallet}/withdraw", body={"amount": 60}, copies=3)]}
    limit = {"kind": "count", "step": "pay", "where": {"status": 200}, "expected": {"max": 1}}
    first = await execute(buggy, plan(create, race, assertions=[limit]))

    again, mended = [await gauntlet("replay", first.execution_id, "--url", url) for url in (buggy, twin)]

    assert (again.returncode, mended.returncode) == (1, 0)
    assert f"Hits: {first.rounds.violated} of 20 before, 0 of " in mended.stdout


@pytest.mark.trial
async def test_a_closed_pipe_loses_neither_the_files_nor_the_verdict(project, twin):
    (project / "plan.json").write_text(json.dumps(plan(step(path="/tasks"))))
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "gauntlet", "run", "plan.json", "--url", twin, "--junit", "out.xml"]

    done = await asyncio.to_thread(subprocess.run, [*command, "--var", "unused=1"], stdout=writer, stderr=writer)
    closed = await asyncio.to_thread(subprocess.run, ["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *command])

    os.close(writer)
    assert (done.returncode, closed.returncode, (project / "out.xml").exists()) == (0, 0, True)


def test_unbuffered_output_survives_a_pause(project):
    script = "import sys; from gauntlet.cli import main; main.app = lambda: print('x' * 10**6); main.main()"
    environment = os.environ | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, env=environment) as child:
        select.select([child.stdout], [], [], 30)
        child.send_signal(signal.SIGSTOP)
        os.waitpid(child.pid, os.WUNTRACED)
        child.send_signal(signal.SIGCONT)
        assert len(child.stdout.read()) == 10**6 + 1
