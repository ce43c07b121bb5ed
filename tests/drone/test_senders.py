import gzip
import json
import tracemalloc
from unittest.mock import Mock

import aiohttp
import pytest
from aiohttp import web
from aioresponses import aioresponses

from tests.support import servers
from tests.support.plans import plan, step


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE"])
async def test_a_request_is_not_sent_again_after_a_disconnect(execute, serve_raw, sent, method):
    seen = []

    async def handler(reader, writer):
        while (path := (await reader.readuntil(b"\r\n\r\n")).split()[1]) != b"/drop":
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        seen.append(path)

    result = await execute(await serve_raw(handler), plan(step(), sent(method, "/drop"), rounds=1))
    assert (result.steps[1]["outcome"], seen) == ("connection_reset", [b"/drop"])


@pytest.mark.parametrize(
    ("path", "on_the_wire"),
    [("/a/../b", "/a/../b"), ("/%2e%2e/%2F", "/%2e%2e/%2F"), ("/a b/é#c", "/a%20b/%C3%A9%23c"), ("/a//b", "/a//b")],
)
async def test_the_path_goes_out_as_written_after_the_base(send, service, path, on_the_wire):
    await send(service.url + "/api/", path=path)
    assert "/api" + on_the_wire in service.paths


@pytest.mark.parametrize(
    ("fields", "media_type", "content"),
    [
        ({}, None, b""),
        ({"body": {}}, "application/json", b"{}"),
        ({"form": {"a": ["1", "x y"]}}, "application/x-www-form-urlencoded", b"a=1&a=x+y"),
        ({"text": "é"}, "text/plain; charset=utf-8", "é".encode()),
        ({"text": "<a/>", "headers": {"content-type": "text/xml"}}, "text/xml", b"<a/>"),
        ({"text": "a", "headers": {"Content-Type": None}}, None, b"a"),
    ],
)
async def test_bodies(send, service, fields, media_type, content):
    await send(service.url, "PUT", **fields)
    assert (service.requests[0].headers.get("Content-Type"), service.bodies) == (media_type, [content])


async def test_multipart_and_query(send, serve):
    async def handler(request):
        if not (form := await request.post()):
            return web.Response()
        with form["file"].file as file:
            upload = [form["file"].filename, file.read().decode()]
        return web.json_response([request.query.getall("q"), form["note"], upload])

    parts = {"note": "hi", "file": {"filename": "a.txt", "content": "x\r\ny"}}
    exchange = await send(await serve(handler), "POST", "/?q=0", query={"q": ["a&b", "é"]}, multipart=parts)
    assert exchange["response"]["body"] == [["0", "a&b", "é"], "hi", ["a.txt", "x\r\ny"]]


@pytest.mark.parametrize("method", ["GET", "HEAD", "OPTIONS", "DELETE", "PROPFIND"])
@pytest.mark.parametrize("fields", [{}, {"text": ""}, {"body": [1], "headers": {"Host": "a.test", "X-Name": "é"}}])
async def test_both_senders_send_the_same(execute, service, method, fields):
    request = step(method, **fields)
    await execute(service.url, plan(request, {"race": [request, request]}, rounds=1))
    assert sorted(service.requests[0].raw_headers) == sorted(service.requests[1].raw_headers)
    assert service.bodies[0] == service.bodies[1]


@pytest.mark.parametrize(
    ("method", "reply", "status", "body"),
    [
        ("GET", b"HTTP/1.0 200 OK\r\n\r\nhi", 200, "hi"),
        ("GET", b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 201 OK\r\nContent-Length: 2\r\n\r\nhi", 201, "hi"),
        ("GET", b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n", 200, "hi"),
        ("GET", b"HTTP/1.1 200 OK\r\nX-Name: \xff\r\nSet-Cookie: \xff=\xfe; Max-Age=x\r\n\r\nhi", 200, "hi"),
        ("GET", b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n", 101, None),
        ("HEAD", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", 200, None),
    ],
    ids=["until close", "interim", "chunked", "not utf-8", "upgrade", "head"],
)
async def test_unusual_replies(send, canned, method, reply, status, body):
    exchange = await send(await canned(reply), method)
    assert (exchange["response"]["status_code"], exchange["response"]["body"] or None) == (status, body)
    assert json.dumps(exchange)


async def test_repeated_and_large_headers_are_kept(send, canned):
    pairs = [["Link", "a"], ["Link", "b"], ["X-Big", "x" * 20_000], *([f"X-{n}", "1"] for n in range(200))]
    head = "".join(f"{name}: {value}\r\n" for name, value in pairs)
    exchange = await send(await canned(f"HTTP/1.1 200 OK\r\n{head}\r\n".encode()))
    assert exchange["response_headers"] == pairs


@pytest.mark.parametrize(
    ("text", "value"), [(str(2**70 + 1), 2**70 + 1), ("Infinity", float("inf")), (r'"\ud800"', "\ud800")], ids=ascii
)
async def test_json_that_orjson_misreads(send, service, text, value):
    service.replies["/"] = {"text": f'{{"a": {text}}}', "content_type": "application/json"}
    assert (await send(service.url))["response"]["body"] == {"a": value}


@pytest.fixture(scope="module")
def bomb():
    return gzip.compress(b"a" * 50_000_000)


async def test_a_gzip_bomb_is_cut_without_being_inflated(send, service, configure, bomb):
    configure("limits: {max_body_bytes: 100000}")
    service.replies["/"] = {"body": bomb, "headers": {"Content-Encoding": "gzip"}}
    await send(service.url, path="/imports")
    tracemalloc.start()
    try:
        exchange = await send(service.url)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (exchange["body_cut"], exchange["response_size_bytes"]) == (True, 100_000)
    assert peak < 20_000_000


class Reply(aiohttp.ClientResponse):
    """aioresponses does not pass the stream_writer that aiohttp 3.14 requires."""

    def __init__(self, *args, **options):
        super().__init__(*args, **{"stream_writer": Mock(output_size=0), **options})


@pytest.mark.parametrize(
    ("reply", "verdict", "outcome"),
    [
        ({"payload": {"id": 1}}, "held", "ok"),
        ({"status": 503, "body": "busy"}, "violated", "ok"),
        ({"exception": TimeoutError()}, "inconclusive", "timeout"),
        ({"exception": OSError(24, "Too many open files")}, "inconclusive", "other_error"),
    ],
)
async def test_canned_replies(execute, monkeypatch, reply, verdict, outcome):
    monkeypatch.setattr("aioresponses.core.ClientResponse", Reply)
    with servers.down() as url, aioresponses() as mocked:
        mocked.get(url + "/", **reply)
        result = await execute(url, plan(step()))
    assert (result.verdict, result.steps[0]["outcome"]) == (verdict, outcome)
