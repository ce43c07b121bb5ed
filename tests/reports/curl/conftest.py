import asyncio
import os
import shutil
from dataclasses import dataclass

import pytest
from aiohttp import web

from gauntlet.reports.html.exhibits import exhibit_of
from gauntlet.store.project import Project

CLIENTS_OWN = {"user-agent", "accept-encoding", "host", "connection"}


@dataclass
class Ran:
    status: int
    out: str
    errors: str


@pytest.fixture
def script_of(project, execute):
    """Executes a plan, and gives the script of its report."""

    async def script(url, plan, *arguments, **options):
        result = await execute(url, {"name": "plan", "rounds": 1} | plan, *arguments, **options)
        with Project() as opened:
            return exhibit_of(opened, result.execution_id).curl

    return script


@pytest.fixture
def bash(project):
    if not (shutil.which("curl") and shutil.which("jq")):
        pytest.skip("curl or jq is not on PATH: run .ci/install-browser and .ci/install-servers")

    async def run(script, **environment):
        assert script.replace("\n", "").isprintable()
        pipes = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.PIPE)
        environment |= {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"}
        shell = await asyncio.create_subprocess_exec("bash", "-c", script, env=environment, **pipes)
        out, errors = await shell.communicate()
        assert not (project / "made").exists()
        return Ran(shell.returncode, out.decode(errors="replace"), errors.decode())

    return run


@pytest.fixture
def listen(serve):
    """`url, seen = await listen(answer)`. Without an answer, it gives an empty object."""

    async def start(answer=lambda request: None, **options):
        seen = []

        async def handler(request):
            headers = {name.lower(): ", ".join(request.headers.getall(name)) for name in request.headers}
            headers = {name: value for name, value in headers.items() if name not in CLIENTS_OWN}
            if "cookie" in headers:
                headers["cookie"] = sorted(headers["cookie"].split("; "))
            seen.append((request.method, request.raw_path, headers, await request.read()))
            given = answer(request)
            return given if isinstance(given, web.Response) else web.json_response(given or {})

        return await serve(handler, **options), seen

    return start


@pytest.fixture
def compare(listen, script_of, bash, execute):
    """The script of one service's execution must send to another service what the plan sends there.

    `service(n)` answers for the first with 1, and for the other with 2.
    """

    async def both(plan, service=lambda n: lambda request: None, *, base="", headers=None, **environment):
        first, _ = await listen(service(1))
        script = await script_of(first + base, plan, headers)
        url, wanted = await listen(service(2))
        await execute(url + base, {"name": "plan", "rounds": 1} | plan, headers)
        url, seen = await listen(service(2))
        ran = await bash(script, URL=url, **environment)
        assert wanted
        assert seen == wanted
        assert not any(value in script for value in environment.values())
        return ran

    return both
