"""Every sender makes the same of a body, whether it is compressed, broken or endless."""

import asyncio
import gzip
import random
import zlib
from time import perf_counter_ns

import h2.events
import pytest

from gauntlet.drone.failures import Unfinished, classify
from gauntlet.drone.stress_sender import StressSender
from gauntlet.drone.target import find_target
from gauntlet.drone.user import User
from gauntlet.plan.config import Config
from gauntlet.plan.request import Rendered
from tests.drone.http2_peer import Peer
from tests.support.plans import plan, step

TEXT = b"a secret, " * 10
CAP = 200
PACKED = gzip.compress(TEXT)


@pytest.fixture(params=["session", "last_byte", "none", "single_packet"])
def sender(request):
    return request.param


@pytest.fixture
def fetch(execute, configure, serve_raw, sender):
    """Runs a request against a server that gives these headers and this content, and then any `later` steps."""

    async def run(headers, content, ends=True, later=(), expect=200, **fields):
        def over_http2(connection, writer, stream_id):
            connection.send_headers(stream_id, [(":status", "103")])
            connection.send_headers(stream_id, [(":status", "200"), *headers])
            connection.send_data(stream_id, content, end_stream=ends)

        async def over_http1(reader, writer):
            if b"/later" in await reader.readuntil(b"\r\n\r\n"):
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
                return
            lines = "".join(f"{name}: {value}\r\n" for name, value in headers)
            writer.write(f"HTTP/1.1 200 OK\r\n{lines}\r\n".encode() + content)
            if not ends:
                await reader.read()

        configure(f"limits: {{max_body_bytes: {CAP}}}")
        url = await serve_raw(
            Peer(over_http2, h2.events.StreamEnded).handle if sender == "single_packet" else over_http1
        )
        first = step(**fields) if sender == "session" else {"race": [step(**fields, copies=2)], "sync": sender}
        return await execute(url, plan(first, *later, assertions=[{"step_index": 1, "expected": expect}], rounds=1))

    return run


def encoded_as(*values):
    return [("content-encoding", value) for value in values]


def gzip_times(count, data):
    return gzip_times(count - 1, gzip.compress(data)) if count else data


PACKINGS = {
    "gzip": (["GZip"], gzip.compress),
    "x-gzip": (["x-gzip"], gzip.compress),
    "deflate": (["deflate"], zlib.compress),
    "bare deflate": (["Deflate"], lambda data: zlib.compress(data, wbits=-15)),
    "identity": (["identity"], lambda data: data[:5_000]),
    "stacked": (["deflate , identity,gzip"], lambda data: gzip.compress(zlib.compress(data))),
    "repeated": (["gzip", "deflate"], lambda data: zlib.compress(gzip.compress(data))),
    "members": (["gzip"], lambda data: gzip.compress(data[:7]) + gzip.compress(data[7:]) + bytes(3)),
}


@pytest.mark.parametrize("size", [CAP, 1_000_000], ids=["whole", "cut"])
@pytest.mark.parametrize("packing", PACKINGS)
async def test_a_body_is_decoded_up_to_the_cap(fetch, packing, size):
    values, pack = PACKINGS[packing]
    first = (await fetch(encoded_as(*values), pack(b"x" * size))).steps[0]
    assert (first["response"]["body"], first.get("body_cut", False)) == ("x" * CAP, size > CAP)
    assert "body_unread" not in first


async def test_a_body_that_grows_when_compressed_is_not_cut(fetch):
    first = (await fetch(encoded_as("gzip"), gzip.compress(random.Random(0).randbytes(CAP)))).steps[0]
    assert (first["response_size_bytes"], first.get("body_cut", False)) == (CAP, False)


async def test_a_bomb_in_an_inner_layer_is_cut(fetch):
    first = (await fetch(encoded_as("gzip, gzip"), gzip.compress(gzip.compress(b"") * 100_000))).steps[0]
    assert first["body_cut"]


@pytest.mark.parametrize(
    ("value", "content", "reason"),
    [
        ("br", TEXT, "its Content-Encoding is br"),
        ("zstd, gzip", PACKED, "its Content-Encoding is zstd"),
        ("token=1", TEXT, "its Content-Encoding is unknown"),
        ("gzip", TEXT, "its gzip data is not valid"),
        ("gzip", PACKED + TEXT, "its gzip data is not valid"),
        ("gzip", PACKED[:-3], "its gzip data ends too soon"),
        ("deflate", zlib.compress(TEXT)[:-3], "its deflate data ends too soon"),
        ("gzip," * 6, gzip_times(6, b"a"), "it is compressed more than 5 times over"),
    ],
    ids=["br", "zstd", "odd name", "invalid", "trailing", "short gzip", "short deflate", "too many"],
)
async def test_a_body_that_is_not_decoded_keeps_only_its_size(fetch, value, content, reason):
    result = await fetch(encoded_as(value), content, expect=403)
    first = result.steps[0]
    assert (result.verdict, first["outcome"], first["body_unread"]) == (
        "violated",
        "ok",
        f"the body was not decoded: {reason}",
    )
    assert (first["response"]["body"], first["response_size_bytes"]) == ("", len(content))


@pytest.mark.parametrize("value", ["gzip", "br"])
@pytest.mark.parametrize("method", ["GET", "HEAD"])
async def test_an_empty_body_needs_no_decoding(fetch, method, value):
    first = (await fetch(encoded_as(value), b"", method=method)).steps[0]
    assert (first["outcome"], first["response"]["body"], first.get("body_unread")) == ("ok", "", None)


@pytest.mark.trial
@pytest.mark.parametrize(("values", "content"), [([], TEXT), (["gzip"], PACKED[:-8])], ids=["plain", "gzip"])
async def test_a_stream_is_an_answer_and_the_round_goes_on(fetch, values, content):
    headers = [*encoded_as(*values), ("set-cookie", "a=1"), ("x-id", "7")]
    later, extract = [step(path="/later/{id}")], {"id": "header:x-id"}
    result = await fetch(headers, content, False, later, 403, timeout_s=0.3, require=200, extract=extract)
    first, last = result.steps[0], result.steps[-1]
    assert (result.verdict, first["outcome"], first["response"]["body"]) == ("violated", "timeout", TEXT.decode())
    assert first["body_unread"] == "the body did not end within timeout_s"
    assert first["sent_ns"] < first["first_byte_ns"] < first["finished_ns"]
    assert (last["request"]["path"], "Cookie" in last["request"]["headers"]) == ("/later/7", True)
    assert sum("did not end" in warning for warning in result.warnings) == 1


async def test_a_body_short_of_its_length_halts_the_round(fetch):
    result = await fetch([("content-length", "101")], TEXT, False, [step(path="/later")], timeout_s=0.3)
    assert (result.verdict, result.steps[0]["response"]["body"]) == ("inconclusive", TEXT.decode())
    assert result.steps[-1]["request"]["path"] == "/"


async def chatter(reader, writer):
    """Redirects to a stream that never pauses."""
    while (path := (await reader.readuntil(b"\r\n\r\n")).split()[1]) == b"/moved":
        writer.write(b"HTTP/1.1 302 -\r\nLocation: /\r\nContent-Length: 0\r\n\r\n")
    if path == b"/partner":
        return
    writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
    while not writer.is_closing():
        writer.write(b"1\r\nx\r\n")
        await asyncio.sleep(0)


@pytest.mark.parametrize("path", ["/", "/moved"])
async def test_a_stream_that_never_pauses_ends_at_the_timeout(send, serve_raw, path):
    exchange = await send(await serve_raw(chatter), path=path, timeout_s=0.3, follow_redirects=True)
    assert (exchange["outcome"], exchange["response"]["status_code"]) == ("timeout", 200)


@pytest.mark.parametrize(
    ("reply", "ending", "is_stream"),
    [
        (None, "timeout", True),
        (b"Content-Length: 9\r\n\r\nx", "timeout", False),
        (b"Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\nzz\r\n", "protocol_error", False),
    ],
    ids=["stream", "short", "bad chunk"],
)
async def test_the_stress_sender_gives_what_had_come(serve_raw, reply, ending, is_stream):
    async def stalls(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n" + reply)
        await reader.read()

    target = await find_target(await serve_raw(stalls if reply else chatter), Config())
    user, sender = User(target, {}), StressSender(10**9)
    async with user.session:
        sending = asyncio.ensure_future(sender.send(user, user.prepare(Rendered("GET", "/", [], None), "/"), 0.3))
        while not (await asyncio.wait([sending], timeout=0.01))[0]:
            sender.enforce_deadline(perf_counter_ns())
    with pytest.raises(Unfinished) as caught:
        sending.result()
    response, _ = caught.value.answer
    assert (classify(caught.value)[0], caught.value.is_stream) == (ending, is_stream)
    assert (response.status, response.content[:1], bool(response.unread)) == (200, b"x", True)
