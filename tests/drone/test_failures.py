import asyncio
import socket
import struct

import pytest

from tests.support import servers
from tests.support.plans import plan

OK = b"HTTP/1.1 200 OK\r\n"


@pytest.fixture
def outcome_at(execute, sent):
    """Checks that even a `not` matcher fails to hold there. `body` is what came, if the head did."""

    async def outcome(url, timeout_s=3, body=None):
        response = None if body is None else {"status_code": 200, "body": body}
        result = await execute(url, plan(sent(timeout_s=timeout_s), expect={"not": 500}, rounds=1))
        assert (result.verdict, result.steps[0]["response"]) == ("inconclusive", response)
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

    assert await outcome_at(await serve_raw(handler), timeout_s=0.3, body="half" if start else None) == "timeout"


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
        pytest.param(OK + b"Content-Le", "connection_reset", id="half a head"),
    ],
)
async def test_broken_replies(outcome_at, canned, reply, outcome):
    assert await outcome_at(await canned(reply)) == outcome


@pytest.mark.parametrize(
    ("rest", "outcome", "body"),
    [
        pytest.param(b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\nzz\r\n", "protocol_error", "hi", id="chunk"),
        pytest.param(b"Content-Length: 9\r\n\r\nhalf", "connection_reset", "half", id="half a body"),
    ],
)
async def test_broken_bodies(outcome_at, canned, rest, outcome, body):
    assert await outcome_at(await canned(OK + rest), body=body) == outcome


async def test_a_bad_chunk_after_the_head_is_not_taken_for_a_timeout(outcome_at, serve_raw):
    async def handler(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n")
        await asyncio.sleep(0.02)
        writer.write(b"zz\r\n")
        await reader.read()

    assert await outcome_at(await serve_raw(handler), body="hi") == "protocol_error"


async def test_a_reset_between_chunks(outcome_at, serve_raw):
    async def handler(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n")
        await asyncio.sleep(0.02)
        writer.transport.abort()

    assert await outcome_at(await serve_raw(handler), body="hi") == "connection_reset"


async def test_https_to_a_plain_service(outcome_at, service):
    assert await outcome_at(service.url.replace("http:", "https:")) == "tls_error"
