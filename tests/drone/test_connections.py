"""Which requests get a new connection, and how those are closed."""

import asyncio
import itertools
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from yarl import URL

from gauntlet.drone import barrier
from gauntlet.drone.senders import DirectLine
from tests.support.plans import plan, step

every_http1_sync = pytest.mark.parametrize("sync", ["auto", "last_byte", "none"])
on_linux = pytest.mark.skipif(not hasattr(socket, "TCP_LINGER2"), reason="it reads Linux's table of sockets")
TIME_WAIT = "06"


class Keeper:
    """Answers with the status that the path names, and never closes first."""

    def __init__(self):
        self.connections, self.endings = [], []

    async def handle(self, reader, writer):
        self.connections.append(heads := [])
        try:
            while True:
                heads.append(head := await reader.readuntil(b"\r\n\r\n"))
                writer.write(b"HTTP/1.1 %b -\r\nLocation: /500\r\nContent-Length: 2\r\n\r\nhi" % head.split()[1][1:])
        except (asyncio.IncompleteReadError, OSError) as error:
            self.endings.append(type(error))

    @property
    def paths(self):
        return [[head.split()[1].decode() for head in heads] for heads in self.connections]

    async def all_closed(self):
        async with asyncio.timeout(10):
            while len(self.endings) < len(self.connections):
                await asyncio.sleep(0.002)

    def sockets_in_time_wait(self):
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        return {row[1] for row in rows if row[2].endswith(f":{URL(self.url).port:04X}") and row[3] == TIME_WAIT}


@pytest.fixture
async def keeper(serve_raw):
    server = Keeper()
    server.url = await serve_raw(server.handle)
    return server


def flood(path):
    return plan({"stress": {"workers": 2, "iterations": 40, "steps": [step(path=path)]}})


@every_http1_sync
async def test_each_racer_has_a_connection_to_itself_in_every_round(execute, keeper, sync):
    followed = {"steps": [step(path="/201"), step(path="/200")]}
    lanes = [step(path="/201", copies=2), followed, step(path="/201", delay_ms=60)]
    await execute(keeper.url, plan(step(path="/200"), {"race": lanes, "sync": sync}, rounds=3))
    assert [paths for paths in keeper.paths if "/201" in paths] == [["/201"]] * 12
    assert not any(b"connection:" in head.lower() for heads in keeper.connections for head in heads)


@on_linux
@pytest.mark.parametrize("has_linger2", [True, False], ids=["linux", "elsewhere"])
@pytest.mark.parametrize(
    "written",
    [
        plan(step(path="/200"), {"race": [step(path="/200", copies=4)]}, rounds=10),
        plan(step(path="/500"), rounds=10),
        flood("/500"),
    ],
    ids=["race", "5xx", "5xx under load"],
)
async def test_closed_connections_hold_no_ports(execute, keeper, monkeypatch, written, has_linger2):
    if not has_linger2:
        monkeypatch.setattr("gauntlet.drone.closing._TCP_LINGER2", None)
    before = keeper.sockets_in_time_wait()
    await execute(keeper.url, written)
    await keeper.all_closed()
    assert len(keeper.connections) >= 10
    assert keeper.sockets_in_time_wait() <= before


@pytest.mark.parametrize("has_linger2", [True, False], ids=["linux", "elsewhere"])
async def test_a_body_that_is_read_after_the_answer_arrives_whole(execute, monkeypatch, has_linger2):
    if not has_linger2:
        monkeypatch.setattr("gauntlet.drone.closing._TCP_LINGER2", None)

    def accept_and_answer():
        connection = listener.accept()[0]
        reader = connection.makefile("rb")
        while reader.readline().strip():
            pass
        connection.sendall(b"HTTP/1.1 202 -\r\nContent-Length: 0\r\n\r\n")
        return connection, reader

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(10)
        url, written = f"http://127.0.0.1:{listener.getsockname()[1]}", step("POST", text="x" * 30_000, copies=2)
        _, *lines = await asyncio.gather(
            execute(url, plan({"race": [written]}, rounds=1)), *(asyncio.to_thread(accept_and_answer) for _ in range(2))
        )
    for connection, reader in lines:
        with connection, reader:
            assert len(reader.read()) == 30_000


async def test_no_connection_is_closed_while_a_racer_is_still_due(execute, keeper, monkeypatch):
    events, hang_up, release = [], DirectLine.hang_up, barrier._release_together
    monkeypatch.setattr(DirectLine, "hang_up", lambda *given: (events.append("close"), hang_up(*given)))
    monkeypatch.setattr(barrier, "_release_together", lambda seats: (events.append("release"), release(seats)))
    await execute(keeper.url, plan({"race": [step(path="/200"), step(path="/200", delay_ms=40)]}, rounds=1))
    assert events == ["release", "release", "close", "close"]


@every_http1_sync
async def test_a_server_that_serves_one_connection_at_a_time_answers_everyone(execute, sync):
    errors = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

    class Server(HTTPServer):
        def handle_error(self, *_):
            errors.append("a traceback in the server's log")

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        burst = {"race": [step(copies=2), step(user="bob")], "sync": sync}
        written = plan(step(user="carol"), burst, step(user="carol"), rounds=3)
        result = await execute(f"http://127.0.0.1:{server.server_port}", written)
        await asyncio.to_thread(server.shutdown)
    assert [(each.statuses, each.count) for each in result.races[0].outcomes] == [({"200": 3}, 3)]
    assert not errors or not hasattr(socket, "TCP_LINGER2")


async def test_racers_connect_in_turn_once_some_were_late(execute, keeper, monkeypatch):
    paced, start, await_staging = [], barrier.Barrier.__init__, barrier.Barrier._await_staging

    def watch(self, seats, cap, **options):
        paced.append(options["paced"])
        start(self, seats, cap, **options)

    monkeypatch.setattr(barrier.Barrier, "__init__", watch)
    monkeypatch.setattr(
        barrier.Barrier, "_await_staging", lambda self: asyncio.sleep(0) if len(paced) == 2 else await_staging(self)
    )
    await execute(keeper.url, plan({"race": [step(path="/200", copies=3)]}, rounds=4))
    assert paced == [False, False, True, True]


@pytest.mark.parametrize(
    "written",
    [
        plan(step(path="/200"), step(path="/500"), step(path="/503"), step(path="/200")),
        plan(step(path="/302", follow_redirects=True), step(path="/200")),
        plan({"race": [{"steps": [step(path="/200"), step(path="/500"), step(path="/200")], "copies": 8}]}, rounds=3),
        flood("/500"),
    ],
    ids=["steps", "redirect", "lanes", "stress"],
)
async def test_no_request_follows_a_5xx_on_its_connection(execute, keeper, written):
    await execute(keeper.url, written)
    assert any("/500" in paths for paths in keeper.paths)
    assert not [pair for paths in keeper.paths for pair in itertools.pairwise(paths) if pair[0].startswith("/5")]


async def test_a_4xx_keeps_its_connection(execute, keeper):
    await execute(keeper.url, plan(step(path="/499"), step(path="/200")))
    assert keeper.paths == [["/499", "/200"]]
