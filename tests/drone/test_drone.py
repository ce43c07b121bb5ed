import asyncio

import pytest

from gauntlet.drone.barrier import Barrier
from tests.support import servers
from tests.support.plans import plan, step

CLEANUP = [step("DELETE", "/clean")]


async def until(condition):
    async with asyncio.timeout(5):
        while not condition():
            await asyncio.sleep(0.002)


@pytest.mark.parametrize("fields", [{}, {"require": 201}, {"path": "/hang", "timeout_s": 0.05}])
async def test_cleanup_runs_after_every_round(execute, service, sent, fields):
    cleanup = [step(path="/fails", require=204), *CLEANUP]
    await execute(service.url, plan(sent(**fields), cleanup=cleanup, rounds=2))
    assert service.paths.count("/clean") == 2


@pytest.mark.parametrize(("limit", "path"), [("max_seconds: 0.3", "/hang"), ("max_trace_bytes: 1", "/")])
async def test_a_limit_cuts_the_call_short_and_cleanup_still_runs(execute, service, configure, sent, limit, path):
    configure(f"limits: {{{limit}}}")
    result = await execute(service.url, plan(step(), sent(path=path), cleanup=CLEANUP, rounds=5))
    assert (result.verdict, result.cut_short, result.rounds.run) == ("inconclusive", True, 1)
    assert limit.partition(":")[0] in result.summary
    assert service.paths[-1] == "/clean"


async def test_redirects_count_against_the_request_limit(execute, service, configure):
    configure("limits: {max_requests: 3}")
    service.replies["/"] = {"status": 302, "headers": {"Location": "/"}}
    result = await execute(service.url, plan(step(follow_redirects=True)))
    assert (result.cut_short, len(service.requests)) == (True, 3)
    assert (result.verdict, result.steps[0]["outcome"]) == ("inconclusive", "other_error")


async def test_a_silent_service_is_given_up_on(execute):
    with servers.down() as url:
        result = await execute(url, plan(step(), rounds=50))
    assert (result.verdict, result.cut_short, result.rounds.run) == ("inconclusive", True, 3)


async def test_cancellation_during_cleanup_does_not_skip_the_rest(execute, service):
    running = asyncio.create_task(execute(service.url, plan(step(), cleanup=[step(path="/hang"), *CLEANUP])))
    await until(lambda: "/hang" in service.paths)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert service.paths == ["/", "/hang", "/clean"]


@pytest.mark.parametrize("moment", ["ordinary", "staged", "released"])
async def test_cancellation_cleans_up_and_leaves_no_socket_or_task(execute, serve_raw, monkeypatch, moment):
    connected, lines = set(), []

    async def handler(reader, writer):
        connected.add(writer)
        try:
            lines.append((await reader.readline()).split()[1])
            if lines[-1] == b"/clean":
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
            elif moment != "staged":
                await reader.readuntil(b"\r\n\r\n")
            arrived.append(writer)
            await reader.read()
        finally:
            connected.remove(writer)

    if moment == "staged":
        monkeypatch.setattr(Barrier, "_await_staging", lambda _: asyncio.Event().wait())
    stage, width = (step(), 1) if moment == "ordinary" else ({"race": [step(copies=4)]}, 4)
    url, arrived, before = await serve_raw(handler), [], asyncio.all_tasks()
    running = asyncio.create_task(execute(url, plan(stage, cleanup=CLEANUP)))
    await until(lambda: len(arrived) == width)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    await until(lambda: not connected)
    assert lines == [b"/"] * width + [b"/clean"]
    assert asyncio.all_tasks() <= before
