import asyncio
import socket
import struct

import pytest

from tests.support import servers
from tests.support.plans import plan

OK = b"HTTP/1.1 200 OK\r\n"


@pytest.fixture
def outcome_at(execute, sent):
    """Checks that even a `not` matcher fails to hold there."""

    async def outcome(url, timeout_s=3):
        result = await execute(url, plan(sent(timeout_s=timeout_s), expect={"not": 500}, rounds=1))
        assert (result.verdict, result.steps[0]["response"]) == ("inconclusive", None)
        return result.steps[0]["outcome"]

    return outcome


async def test_down(outcome_at):
    with servers.down() as url:
        assert await outcome_at(url) == "connection_refused"


@pytest.mark.parametrize("start", [b"", OK + b"Content-Length: 9\r\n\r\nhalf"], ids=["head", "body"])
async def test_hanging(outcome_at, serve_raw, start):
    async def handler(reader, writer):
        if b"/partner" not in await reader.readuntil(b"\r\n\r\n"):
            writer.write(start)
            await reader.read()

    assert await outcome_at(await serve_raw(handler), timeout_s=0.05) == "timeout"


@pytest.mark.parametrize("after", [b"", b"\r\n\r\n"], ids=["at once", "after the request"])
async def test_reset(outcome_at, serve_raw, after):
    async def handler(reader, writer):
        if after:
            await reader.readuntil(after)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        writer.transport.abort()

    assert await outcome_at(await serve_raw(handler)) == "connection_reset"


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        pytest.param(b"\x00\xffnonsense\r\n\r\n", "protocol_error", id="garbage"),
        pytest.param(OK + b"X: " + b"x" * 300_000 + b"\r\n\r\n", "protocol_error", id="oversized header"),
        pytest.param(OK + b"Content-Encoding: gzip\r\nContent-Length: 4\r\n\r\nnope", "protocol_error", id="gzip"),
        pytest.param(OK + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", "protocol_error", id="chunk"),
        pytest.param(OK + b"Content-Length: 9\r\n\r\nhalf", "connection_reset", id="half a body"),
        pytest.param(OK + b"Content-Le", "connection_reset", id="half a head"),
    ],
)
async def test_broken_replies(outcome_at, canned, reply, outcome):
    assert await outcome_at(await canned(reply)) == outcome


async def test_a_bad_chunk_after_the_head_is_not_taken_for_a_timeout(outcome_at, serve_raw):
    async def handler(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n")
        await asyncio.sleep(0.02)
        writer.write(b"zz\r\n")
        await reader.read()

    assert await outcome_at(await serve_raw(handler)) == "protocol_error"


async def test_a_reset_between_chunks(outcome_at, serve_raw):
    async def handler(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n")
        await asyncio.sleep(0.02)
        writer.transport.abort()

    assert await outcome_at(await serve_raw(handler)) == "connection_reset"


async def test_https_to_a_plain_service(outcome_at, service):
    assert await outcome_at(service.url.replace("http:", "https:")) == "tls_error"
