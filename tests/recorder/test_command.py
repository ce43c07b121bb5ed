import asyncio
import contextlib
import json
import resource
import shlex
import signal
import stat
import sys
from asyncio.subprocess import PIPE

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from tests.support import servers
from tests.support.command import gauntlet


async def handle(request):
    answer = web.StreamResponse()
    await answer.prepare(request)
    await answer.write(b"x" * 1000)
    if request.path == "/endless":
        await asyncio.Event().wait()
    return answer


@contextlib.asynccontextmanager
async def started(*arguments, **options):
    # Under a limit on a file's size, Python would cache half a module, which no later process can import.
    command = sys.executable, "-B", "-m", "gauntlet", "record", *arguments
    process = await asyncio.create_subprocess_exec(*command, stdout=PIPE, stderr=PIPE, **options)
    try:
        async with asyncio.timeout(60), aiohttp.ClientSession() as client:
            line = (await process.stdout.readline()).decode()
            assert line.startswith("Listening on http://127.0.0.1:")
            yield process, client, line.split()[-1]
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


@pytest.mark.trial
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
async def test_the_file_is_whole_however_it_is_stopped(project, serve, stop):
    url, out = await serve(handle), project / "my [b]tests.har"
    out.write_text("old")
    async with started("--url", url, "--out", out.name, "--overwrite") as (process, client, front):
        assert json.loads(out.read_text())["log"]["entries"] == []
        for path in ("/tasks/1", "/tasks/2"):
            await (await client.get(front + path)).read()
        async with client.get(front + "/endless") as endless:
            await endless.content.readexactly(1000)
            process.send_signal(stop)
            printed, errors = (each.decode() for each in await process.communicate())
    first, *lines, last = out.read_text().splitlines()
    assert first.startswith('{"log":{"version":"1.2","creator":{"name":"gauntlet",')
    assert (first[-11:], [line[0] for line in lines[:2]], last) == ('"entries":[', ["{", ","], "]}}")
    assert len(json.loads(out.read_text())["log"]["entries"]) == len(lines) == (2 if stop == signal.SIGKILL else 3)
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    if stop != signal.SIGKILL:
        assert (process.returncode, errors) == (0, "")
        assert "3 requests to about 2 operations" in printed
        assert "credentials" in printed
        assert shlex.split(printed.splitlines()[-1]) == ["Next:", "gauntlet", "scan", "--url", url, "--har", out.name]


@pytest.mark.trial
async def test_a_failed_start_leaves_the_old_file(project, serve):
    url, out = await serve(handle), project / "old.har"
    out.write_text("old")
    with servers.down() as free:
        pass
    for arguments, message in [
        (["--url", url], "add --overwrite"),
        (["--url", url, "--overwrite", "--port", URL(url).port], "cannot be used"),
        (["--url", free, "--overwrite", "--port", URL(free).port], "the service's own"),
        (["--url", url.replace("127.0.0.1", "0.0.0.0"), "--overwrite"], "not a loopback address"),
    ]:
        done = await gauntlet("record", "--out", out, *arguments)
        assert (done.returncode, done.stdout, out.read_text()) == (2, "", "old")
        assert message in done.stderr


async def test_a_file_that_cannot_grow_stops_it_and_stays_valid(project, serve):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    async with started("--url", await serve(handle), "--out", "a.har", preexec_fn=limit) as (process, client, front):
        for _ in range(2):
            await (await client.get(front)).read()
        _, errors = await process.communicate()
    assert process.returncode == 2
    assert errors.startswith(b"gauntlet: a.har cannot be written: File too large.")
    assert len(json.loads((project / "a.har").read_text())["log"]["entries"]) == 1
