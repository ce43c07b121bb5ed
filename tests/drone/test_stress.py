import asyncio
import itertools
import socket
import struct
from collections import Counter

import pytest
from aiohttp import web

import gauntlet
from gauntlet.errors import InputError
from tests.support import servers
from tests.support.mcp_client import in_memory
from tests.support.plans import plan, step
from tests.support.waiting import until


def stress(*steps, **pace):
    return {"id": "load", "stress": {"steps": list(steps or [step()]), **pace}}


async def fine(request):
    return web.json_response({})


async def slow(request):
    await asyncio.sleep(0.05)
    return web.json_response({})


async def test_the_closed_model_has_as_many_in_flight_as_workers(execute, serve):
    together, connections = asyncio.Barrier(4), set()

    async def handler(request):
        connections.add(request.transport)
        if int(request.path[1:]) < 4:
            await together.wait()
        return web.Response()

    result = await execute(await serve(handler), plan(stress(step(path="/{$iteration}"), workers=4, iterations=101)))
    assert (result.verdict, result.stress[0].statuses, len(connections)) == ("held", {"200": 101}, 4)


@pytest.mark.parametrize("pace", [{"duration_s": 0.1}, {"rate": 500, "iterations": 40}, {"rate": 1, "duration_s": 1}])
async def test_the_report_counts_what_the_service_saw(execute, serve, pace):
    seen = []

    async def handler(request):
        seen.append(request.path)
        return web.Response()

    result = await execute(await serve(handler), plan(stress(**pace)))
    assert result.verdict == "held", result.summary
    assert result.stress[0].requests == len(seen) == pace.get("iterations", len(seen))


async def test_each_iteration_has_its_own_variables_and_each_step_its_user(execute, serve):
    names, users = {}, Counter()

    async def handler(request):
        users[request.method, request.headers["X-User"]] += 1
        if request.method == "POST":
            names[key := str(len(names))] = (await request.json())["name"]
            return web.json_response({"id": key})
        return web.json_response({"name": names[request.path[1:]]})

    make = step("POST", body={"name": "{$unique}"}, extract={"thing": "id"})
    block = stress(make, step(path="/{thing}", user="bob", id="read"), iterations=100)
    same = {"kind": "body", "step": "read", "path": "name", "expected": "{$unique}"}
    result = await execute(await serve(handler), plan(block, assertions=[same], rounds=2))
    assert result.verdict == "held", result.summary
    assert len(set(names.values())) == 200
    assert users == {("POST", "alice"): 200, ("GET", "bob"): 200}


@pytest.mark.parametrize("before", [[], [{"wait_ms": 1}]])
async def test_latency_includes_the_wait_for_a_worker(execute, serve, before):
    bound = {"kind": "latency", "percentile": 100, "expected": {"max": 250}}
    block = stress(*before, step(), workers=1, rate=1000, iterations=8)
    result = await execute(await serve(slow), plan(block, assertions=[bound]))
    assert result.verdict == "violated"
    assert result.stress[0].late_arrivals >= 7
    assert any("late" in warning for warning in result.warnings)


async def test_a_load_that_was_not_reached_does_not_hold(execute, serve):
    result = await execute(await serve(slow), plan(stress(workers=1, rate=1000, duration_s=0.1)))
    assert result.verdict == "inconclusive"
    assert "Add workers" in result.summary
    assert result.stress[0].iterations + result.stress[0].missed_arrivals == 100


@pytest.mark.parametrize(("status", "verdict"), [(200, "inconclusive"), (500, "violated")])
async def test_the_load_stops_when_the_service_falls_over(execute, serve, status, verdict):
    numbers = itertools.count()

    async def handler(request):
        if next(numbers) >= 30:
            request.transport.abort()
        return web.Response(status=status)

    result = await execute(await serve(handler), plan(stress(iterations=100_000)))
    assert result.verdict == verdict
    assert result.stress[0].requests < 200


async def test_a_service_that_is_down_proves_nothing(execute):
    with servers.down() as url:
        result = await execute(url, plan(stress(duration_s=60)))
    assert result.verdict == "inconclusive"
    assert "stopped answering" in result.summary


@pytest.mark.parametrize("steps", [[step(require=201)], [step(extract={"thing": "id"}), step(path="/{thing}")]])
async def test_abandoned_iterations_prove_nothing(execute, serve, steps):
    result = await execute(await serve(fine), plan(stress(*steps, iterations=20)))
    assert (result.verdict, result.stress[0].abandoned_iterations) == ("inconclusive", 20)


@pytest.mark.parametrize(("expect", "verdict"), [(200, "inconclusive"), (201, "violated")])
async def test_a_limit_ends_the_load_and_keeps_what_it_showed(execute, serve, configure, expect, verdict):
    configure("limits: {max_requests: 50}")
    result = await execute(await serve(fine), plan(stress(duration_s=60), expect=expect))
    assert (result.verdict, result.cut_short, result.stress[0].requests) == (verdict, True, 50)


async def test_progress_is_sent_and_cancelling_closes_the_connection(project, serve_raw):
    progressed, closed = asyncio.Event(), asyncio.Event()

    async def answer(reader, writer):
        try:
            while await reader.readuntil(b"\r\n\r\n"):
                writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        finally:
            closed.set()

    async def on_progress(done, total, message):
        if 0 < done < total:
            progressed.set()

    arguments = {"url": await serve_raw(answer), "plan": plan(stress(workers=1, duration_s=200))}
    async with in_memory(project) as host, asyncio.timeout(30):
        call = asyncio.ensure_future(host.client.call_tool("execute_plan", arguments, progress_callback=on_progress))
        await progressed.wait()
        call.cancel()
        await closed.wait()


@pytest.mark.parametrize(
    ("written", "mend"),
    [
        (plan(stress()), "exactly one of"),
        (plan(stress(iterations=1, duration_s=1)), "exactly one of"),
        (plan(stress(iterations=1) | {"workers": 2}), "inside `stress`"),
        (plan(stress({"wait_ms": 1}, iterations=1)), "at least one request"),
        (plan(step(), setup=[stress(iterations=1)]), "stands in `steps`"),
        (plan(stress(step(session_headers={"A": "b"}), iterations=1)), "Log in under"),
        (plan(stress(step(extract={"own": "id"}), iterations=1), step(path="/{own}")), "own"),
        (plan(stress(duration_s=301)), "max_seconds"),
        (plan(stress(workers=1001, duration_s=1)), "max_in_flight"),
        (plan(stress(rate=100_000, duration_s=11)), "max_requests"),
    ],
)
async def test_a_bad_block_is_refused_with_a_mend(execute, written, mend):
    with servers.down() as url, pytest.raises(InputError, match=mend):
        await execute(url, written)


@pytest.mark.parametrize("sent", [step(), {"race": [step(copies=2)]}, {"stress": {"steps": [step()], "iterations": 2}}])
async def test_a_reset_does_not_end_a_body_without_a_length(execute, serve_raw, sent):
    async def handler(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\nhalf")
        await asyncio.sleep(0.05)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        writer.transport.abort()

    absent = {"kind": "body", "step_index": 1, "expected": {"not": {"contains": "secret"}}}
    result = await execute(await serve_raw(handler), plan(sent, assertions=[absent]))
    assert result.verdict == "inconclusive", result.summary


async def test_a_secret_from_earlier_in_the_iteration_is_redacted(execute, serve):
    async def handle(request):
        token = f"token-of-iteration-{request.query['n']}-only"
        if request.path == "/login":
            return web.json_response({"token": token})
        return web.json_response({"said": token}, status=500 if request.query["n"] == "150" else 200)

    steps = [step(path=path, query={"n": "{$iteration}"}) for path in ("/login", "/use")]
    result = await execute(await serve(handle), plan({"stress": {"steps": steps, "iterations": 200}}))
    assert (result.verdict, "token-of-iteration" in result.model_dump_json()) == ("violated", False)


async def test_a_cancelled_batch_cleans_up_all_that_it_made(project, serve):
    made, removed, cleaning = set(), set(), asyncio.Event()

    async def handle(request):
        (removed if request.method == "DELETE" else made).add(request.path)
        if removed:
            cleaning.set()
        return web.Response(headers={"Connection": "close"})

    written = plan(step("POST", "/{$unique}"), cleanup=[step("DELETE", "/{$unique}")])
    running = asyncio.ensure_future(gauntlet.execute_plans(await serve(handle), [written] * 60, project=project))
    await until(cleaning.is_set, running)
    running.cancel()
    await asyncio.wait([running])
    assert made <= removed


async def test_an_answer_after_blank_lines_is_not_lost(execute, serve_raw):
    heads = [b"\r\n\r\nHTTP/1.1 404 No\r\n"]

    async def handler(reader, writer):
        while await reader.readuntil(b"\r\n\r\n"):
            writer.write((heads.pop() if heads else b"HTTP/1.1 204 Done\r\n") + b"Content-Length: 0\r\n\r\n")

    result = await execute(await serve_raw(handler), plan({"stress": {"steps": [step()], "iterations": 9}}, expect=204))
    assert result.verdict == "violated", result.summary


@pytest.mark.parametrize("status", [401, 404])
async def test_a_load_cannot_hold_while_a_replica_gets_nothing_or_knows_nothing(execute, serve, status):
    async def works(request):
        await asyncio.sleep(0.002)
        return web.Response()

    async def knows_nothing(request):
        return web.Response(status=status)

    first, second, third, strange = [await serve(each) for each in (works, works, works, knows_nothing)]

    async def run(workers, last):
        load = {"stress": {"steps": [step()], "iterations": 60, "workers": workers}}
        return await execute(first, plan(load, expect=[200, status]), replicas=[second, last])

    assert (await run(3, third)).verdict == "held"
    assert f"the replica {third} answered no request" in (unused := await run(2, third)).summary
    assert f"the replica {strange} answered only {status}" in (unknown := await run(3, strange)).summary
    assert unused.verdict == unknown.verdict == "inconclusive"


async def test_each_request_of_a_load_has_its_own_path_and_the_cookies_of_its_time(execute, serve):
    seen = []

    async def handler(request):
        seen.append((request.path_qs, request.headers.get("Cookie"), await request.text()))
        answer = web.json_response({"number": f"{len(seen):03}"}, status=409 if len(seen) == 4 else 200)
        if len(seen) == 6:
            answer.set_cookie("id", "1")
        return answer

    sent = step("POST", "/é/{$iteration}?by={$user}", body={"a": 1})
    checks = [{"expected": 200}, {"kind": "distinct", "path": "number"}]
    written = plan({"stress": {"steps": [sent], "iterations": 9, "workers": 1}}, assertions=checks)
    result = await execute(await serve(handler) + "/api", written)
    assert seen == [(f"/api/%C3%A9/{n}?by=alice", "id=1" if n > 5 else None, '{"a":1}') for n in range(9)]
    assert [each.verdict for each in result.assertions] == ["violated", "held"]
    refused = [each["request"]["path"] for each in result.steps if each["response"]["status_code"] == 409]
    assert refused == ["/api/%C3%A9/3?by=alice"]
