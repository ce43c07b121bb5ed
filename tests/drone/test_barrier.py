import asyncio
import socket
import ssl
import threading

import pytest
import trustme
from aiohttp import web

from gauntlet.drone.barrier import Barrier
from tests.support.plans import plan, step

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
with_and_without_a_body = pytest.mark.parametrize(
    "lane", [step("PATCH", body={"a": 1}), step("DELETE")], ids=["body", "no body"]
)


def race(lane, copies, rounds=1, **options):
    return plan({"race": [lane | {"copies": copies}], **options}, rounds=rounds)


def meeting(size):
    """Answers only once `size` requests are inside it, which requests sent in turn never are."""
    everyone = asyncio.Barrier(size)

    async def handler(request):
        await request.read()
        await everyone.wait()
        return web.Response()

    return handler


@pytest.fixture(params=["http", "https"])
def tls(request, project, configure):
    if request.param == "http":
        return None
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(project / "ca.pem")
    configure("tls: {ca_file: ca.pem}")
    return context


@with_and_without_a_body
async def test_all_racers_are_inside_the_server_at_once(execute, serve, tls, lane):
    result = await execute(await serve(meeting(8), ssl=tls), race(lane, 8, rounds=3))
    assert result.verdict == "held"
    assert (result.races[0].sync, result.races[0].rounds_overlapped) == ("last_byte", 3)


@pytest.mark.parametrize(("sync", "used"), [("auto", "last_byte"), ("none", "none")])
async def test_a_race_is_wider_than_aiohttps_pool(execute, serve, sync, used):
    result = await execute(await serve(meeting(120)), race(step(), 120, sync=sync))
    assert (result.verdict, result.races[0].sync) == ("held", used)


@with_and_without_a_body
async def test_no_handler_starts_before_release(execute, record, tls, lane, monkeypatch):
    service, started_early = await record(ssl=tls), []
    await_staging = Barrier._await_staging

    async def linger(barrier):
        await await_staging(barrier)
        await asyncio.sleep(0.03)
        started_early.append(len(service.requests))

    monkeypatch.setattr(Barrier, "_await_staging", linger)
    await execute(service.url, race(lane, 5))
    assert (started_early, len(service.requests)) == ([0], 5)


async def test_an_early_answer_did_not_race_and_its_connection_is_not_reused(execute, serve_raw):
    connections = []

    async def impatient(reader, writer):
        connections.append(writer)
        await reader.readline()
        writer.write(OK)
        await reader.read()

    result = await execute(await serve_raw(impatient), race(step("POST", body={}), 3, rounds=2))
    assert (result.verdict, result.races[0].rounds_overlapped) == ("inconclusive", 0)
    assert all("did not race" in each["note"] for each in result.steps)
    assert len(connections) == 6


async def test_a_connection_closed_at_staging_is_replaced(execute, serve_raw, monkeypatch):
    monkeypatch.setattr("gauntlet.drone.barrier.SETTLE_SECONDS", 0.05)
    connections, handled = [], []

    async def drops_the_first(reader, writer):
        connections.append(writer)
        await reader.read(1)
        if writer is not connections[0]:
            handled.append(await reader.readuntil(b"\r\n\r\n"))
            writer.write(OK)

    result = await execute(await serve_raw(drops_the_first), race(step("DELETE"), 2))
    assert (result.verdict, len(connections), len(handled)) == ("held", 3, 2)


async def test_a_one_worker_server_with_a_small_backlog_answers_everyone(execute):
    def work(listener):
        for _ in range(5):
            with listener.accept()[0] as connection, connection.makefile("rb") as lines:
                while lines.readline().strip():
                    pass
                connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0), backlog=2) as listener:
        listener.settimeout(10)
        worker = threading.Thread(target=work, args=[listener])
        worker.start()
        result = await execute(f"http://127.0.0.1:{listener.getsockname()[1]}", race(step("POST"), 5))
        await asyncio.to_thread(worker.join)
    assert [outcome.statuses for outcome in result.races[0].outcomes] == [{"200": 5}]
