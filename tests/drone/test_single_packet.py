"""Single-packet bursts against a server whose every frame the test decides."""

import asyncio
import gzip
import ssl
import zlib

import h2.config
import h2.connection
import h2.events
import pytest
from aiohttp import web

from loadtests.nginx import certify
from tests.support.plans import plan, step

OK = [(":status", "200")]
BIG = step("POST", text="x" * 9_000)


def race(lane, copies=3, sync="single_packet"):
    return plan({"race": [lane | {"copies": copies}], "sync": sync}, rounds=1)


def outcomes(result):
    return [each["outcome"] for each in result.steps]


def goaway(last_stream_id, error=0):
    """As bytes, since h2 sends nothing more after its own."""
    return b"\0\0\x08\x07\0\0\0\0\0" + last_stream_id.to_bytes(4) + error.to_bytes(4)


def answer(connection, writer, stream_id):
    connection.send_headers(stream_id, OK, end_stream=True)


class Peer:
    """Calls `react(connection, writer, stream_id)` on each event of the kind `on`."""

    def __init__(self, react, on):
        self.react, self.on, self.reads = react, on, []
        self.left = asyncio.Event()

    async def handle(self, reader, writer):
        connection = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        connection.initiate_connection()
        writer.write(connection.data_to_send())
        try:
            while data := await reader.read(1 << 20):
                events = [event for event in connection.receive_data(data) if isinstance(event, self.on)]
                if events:
                    self.reads.append((len(events), len(data)))
                for event in events:
                    self.react(connection, writer, getattr(event, "stream_id", 0))
                if writer.is_closing():
                    return
                writer.write(connection.data_to_send())
        finally:
            self.left.set()


@pytest.fixture
async def start(serve_raw):
    peers = []

    async def one(react=answer, on=h2.events.StreamEnded, **options):
        peers.append(peer := Peer(react, on))
        peer.url = await serve_raw(peer.handle, **options)
        return peer

    yield one
    async with asyncio.timeout(10):
        for peer in peers:
            await peer.left.wait()  # or Gauntlet has left its socket open


@pytest.fixture(params=["http", "https"])
def tls(request, project):
    if request.param == "http":
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certify(project))
    context.set_alpn_protocols(["h2"])
    return context


@pytest.mark.parametrize(
    "lane",
    [step("DELETE", headers={"Authorization": "t" * 900}), step("PUT", body={"a": 1}), step("PUT", text="x" * 2_000)],
    ids=["no body", "body", "staged"],
)
async def test_all_final_frames_come_in_one_small_read(execute, start, tls, lane):
    peer = await start(ssl=tls)
    result = await execute(peer.url, race(lane, 20))
    assert (result.verdict, result.races[0].sync) == ("held", "single_packet")
    [(requests, size)] = peer.reads
    assert requests == 20
    assert size < 1_400


@pytest.mark.parametrize("sync", ["auto", "single_packet"])
async def test_a_service_without_http2_gets_the_barrier(execute, serve, tls, sync):
    async def handler(request):
        return web.Response()

    if tls:
        tls.set_alpn_protocols(["http/1.1"])
    result = await execute(await serve(handler, ssl=tls), race(step(), sync=sync))
    assert (outcomes(result), result.races[0].sync) == (["ok"] * 3, "last_byte")
    assert any("not single_packet" in warning for warning in result.warnings) == (sync == "single_packet")


def replying(content, encoding):
    def react(connection, writer, stream_id):
        connection.send_headers(stream_id, [(":status", "103")])
        connection.send_headers(stream_id, [*OK, ("content-encoding", encoding)])
        connection.send_data(stream_id, content, end_stream=True)

    return react


@pytest.mark.parametrize("size", [100, 1_000_000], ids=["whole", "cut"])
@pytest.mark.parametrize(
    ("encoding", "pack"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data, wbits=-15)),
        ("identity", lambda data: data[:5_000]),
    ],
    ids=["gzip", "deflate", "bare deflate", "identity"],
)
async def test_bodies_are_inflated_up_to_the_cap(execute, configure, start, encoding, pack, size):
    configure("limits: {max_body_bytes: 200}")
    result = await execute((await start(replying(pack(b"x" * size), encoding))).url, race(step()))
    assert [each["response"]["body"] for each in result.steps] == ["x" * min(size, 200)] * 3


TROUBLE = {
    "reset": (lambda connection, writer, stream_id: connection.reset_stream(stream_id), "connection_reset"),
    "GOAWAY": (lambda connection, writer, stream_id: writer.write(goaway(0)), "connection_reset"),
    "fatal GOAWAY": (lambda connection, writer, stream_id: writer.write(goaway(99, 2)), "connection_reset"),
    "close": (lambda connection, writer, stream_id: writer.transport.abort(), "connection_reset"),
    "hang": (lambda connection, writer, stream_id: None, "timeout"),
    "half an answer": (lambda connection, writer, stream_id: connection.send_headers(stream_id, OK), "timeout"),
    "garbage": (lambda connection, writer, stream_id: writer.write(b"\0\0\1\1\4\0\0\0\1\xff"), "protocol_error"),
    "bad status": (
        lambda connection, writer, stream_id: connection.send_headers(stream_id, [(":status", "fine")]),
        "protocol_error",
    ),
    "bad gzip": (replying(b"not gzip", "gzip"), "protocol_error"),
}


@pytest.mark.parametrize("trouble", TROUBLE)
@pytest.mark.parametrize("on", [h2.events.StreamEnded, h2.events.RequestReceived], ids=["released", "staged"])
async def test_trouble_is_named_and_never_holds(execute, start, caplog, trouble, on):
    react, outcome = TROUBLE[trouble]
    lane = step("POST", text="x" * 9_000, timeout_s=0.05 if outcome == "timeout" else 10)
    result = await execute((await start(react, on)).url, race(lane))
    assert result.verdict != "held"
    assert outcomes(result) == [outcome] * 3
    assert not caplog.records


async def test_streams_taken_before_a_goaway_are_still_answered(execute, start):
    def react(connection, writer, stream_id):
        writer.write(goaway(3))
        if stream_id <= 3:
            answer(connection, writer, stream_id)

    result = await execute((await start(react)).url, race(step()))
    assert (result.verdict, outcomes(result)) == ("inconclusive", ["ok", "ok", "connection_reset"])


async def test_a_window_that_shrinks_after_staging_fails_the_requests(execute, start):
    def shrink(connection, writer, stream_id):
        writer.write(b"\0\0\6\4\0\0\0\0\0" + b"\0\4" + bytes(4))

    result = await execute((await start(shrink, h2.events.RequestReceived)).url, race(BIG))
    assert (result.verdict, outcomes(result)) == ("inconclusive", ["connection_reset"] * 3)


async def test_an_answer_to_a_staged_request_does_not_count_as_racing(execute, start):
    result = await execute((await start(on=h2.events.RequestReceived)).url, race(BIG))
    assert result.verdict != "held"
    assert all("did not race" in each["note"] for each in result.steps)


@pytest.mark.parametrize("on", [h2.events.PingReceived, h2.events.RequestReceived, h2.events.StreamEnded])
async def test_cancelling_closes_the_connection(execute, start, tls, caplog, on):
    peer = await start(lambda *_: running.cancel(), on, ssl=tls)
    running = asyncio.create_task(execute(peer.url, race(BIG)))
    with pytest.raises(asyncio.CancelledError):
        await running
    assert not caplog.records
