"""Single-packet bursts against a server whose every frame the test decides."""

import asyncio
import ssl

import h2.events
import pytest
from aiohttp import web
from h2.errors import ErrorCodes

from gauntlet.drone import client
from loadtests.nginx import certify
from tests.drone.http2_peer import OK, Peer, answer, goaway
from tests.support.plans import plan, step

BIG = step("POST", text="x" * 9_000)


def race(lane, copies=3, sync="single_packet"):
    return plan({"race": [lane | {"copies": copies}], "sync": sync}, rounds=1)


def outcomes(result):
    return [each["outcome"] for each in result.steps]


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


TROUBLE = {
    "reset": (lambda connection, writer, stream_id: connection.reset_stream(stream_id), "connection_reset"),
    "GOAWAY": (lambda connection, writer, stream_id: writer.write(goaway(0)), "connection_reset"),
    "fatal GOAWAY": (lambda connection, writer, stream_id: writer.write(goaway(99, 2)), "connection_reset"),
    "close": (lambda connection, writer, stream_id: writer.transport.abort(), "connection_reset"),
    "hang": (lambda connection, writer, stream_id: None, "timeout"),
    "garbage": (lambda connection, writer, stream_id: writer.write(b"\0\0\1\1\4\0\0\0\1\xff"), "protocol_error"),
    "bad status": (
        lambda connection, writer, stream_id: connection.send_headers(stream_id, [(":status", "fine")]),
        "protocol_error",
    ),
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


def resetting(code):
    return lambda connection, writer, stream_id: connection.reset_stream(stream_id, code)


def leaving(last_stream_id, code):
    return lambda connection, writer, stream_id: writer.write(goaway(last_stream_id, code))


@pytest.fixture
def halts(monkeypatch):
    """The cause of each round's halt."""
    records, begin = {}, client.Client.begin

    def watch(self, call, scope, record):
        records[record.number] = record
        return begin(self, call, scope, record)

    monkeypatch.setattr(client.Client, "begin", watch)
    return lambda: [record.halt and record.halt.cause for record in records.values()]


@pytest.mark.parametrize("lane", [step("POST"), BIG], ids=["released", "staged"])
@pytest.mark.parametrize(
    ("react", "named"),
    [
        (resetting(ErrorCodes.REFUSED_STREAM), "RST_STREAM with REFUSED_STREAM"),
        (resetting(ErrorCodes.HTTP_1_1_REQUIRED), "RST_STREAM with HTTP_1_1_REQUIRED"),
        (leaving(99, ErrorCodes.HTTP_1_1_REQUIRED), "GOAWAY with HTTP_1_1_REQUIRED"),
        (leaving(0, ErrorCodes.NO_ERROR), "GOAWAY with NO_ERROR"),
        (leaving(0, ErrorCodes.ENHANCE_YOUR_CALM), "GOAWAY with ENHANCE_YOUR_CALM"),
    ],
)
async def test_a_refusal_is_named_and_later_rounds_use_the_barrier(execute, start, halts, lane, react, named):
    peer = await start(react, h2.events.RequestReceived)
    result = await execute(peer.url, race(lane) | {"rounds": 3})
    assert halts() == ["not_processed", None, None]
    assert outcomes(result) == ["connection_reset"] * 3
    assert all(named in each["note"] for each in result.steps)
    assert [named in warning for warning in result.warnings if "HTTP/2" in warning] == [True]
    assert (result.races[0].sync, peer.http1_requests) == ("last_byte+single_packet", 6)


@pytest.mark.parametrize(
    ("react", "named"),
    [
        (resetting(ErrorCodes.INTERNAL_ERROR), "RST_STREAM with INTERNAL_ERROR"),
        (resetting(99), "RST_STREAM with code 99"),
        (leaving(99, ErrorCodes.INTERNAL_ERROR), "GOAWAY with INTERNAL_ERROR"),
    ],
)
async def test_another_reset_is_named_and_may_have_been_processed(execute, start, halts, react, named):
    result = await execute((await start(react)).url, race(step()) | {"rounds": 2})
    assert (halts(), result.races[0].sync) == (["no_response"] * 2, "single_packet")
    assert all(named in each["note"] for each in result.steps)


@pytest.mark.parametrize("other_at", [1, 5])
@pytest.mark.parametrize(
    ("other", "cause"), [(answer, "not_processed"), (resetting(ErrorCodes.INTERNAL_ERROR), "no_response")]
)
async def test_a_refusal_does_not_hide_another_loss(execute, start, halts, other, cause, other_at):
    def react(connection, writer, stream_id):
        (other if stream_id == other_at else resetting(ErrorCodes.REFUSED_STREAM))(connection, writer, stream_id)

    await execute((await start(react)).url, race(step()))
    assert halts() == [cause]


@pytest.mark.parametrize(
    ("then", "outcome"),
    [
        (resetting(ErrorCodes.REFUSED_STREAM), "connection_reset"),
        (lambda connection, writer, stream_id: connection.send_data(stream_id, b"", end_stream=True), "protocol_error"),
        (lambda connection, writer, stream_id: None, "timeout"),
    ],
    ids=["reset", "too short", "hang"],
)
async def test_a_head_is_kept_whatever_follows(execute, start, halts, then, outcome):
    def react(connection, writer, stream_id):
        if stream_id == 1:
            connection.send_headers(stream_id, [*OK, ("content-length", "9")])
            connection.send_data(stream_id, b"half")
            then(connection, writer, stream_id)

    first = (await execute((await start(react)).url, race(step(timeout_s=0.3)))).steps[0]
    assert (first["outcome"], first["response"]) == (outcome, {"status_code": 200, "body": "half"})
    assert halts() == ["no_response"]


@pytest.mark.parametrize("tls", ["https"], indirect=True)
@pytest.mark.parametrize(("rounds", "over_http2", "over_http1"), [(1, 2, 0), (2, 2, 2), (5, 6, 4)])
async def test_auto_alternates_in_each_race_over_tls(execute, start, tls, rounds, over_http2, over_http1):
    tls.set_alpn_protocols(["h2", "http/1.1"])
    peer, burst = await start(ssl=tls), {"race": [step(copies=2)]}
    result = await execute(peer.url, plan(burst, burst, rounds=rounds))
    assert (sum(requests for requests, _ in peer.reads), peer.http1_requests) == (2 * over_http2, 2 * over_http1)
    assert {each.sync for each in result.races} == {"last_byte+single_packet" if over_http1 else "single_packet"}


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
