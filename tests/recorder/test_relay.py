import asyncio
import base64
import contextlib
import gzip
import hashlib
import json
import random
import socket
import ssl
import struct

import aiohttp
import pytest
import trustme
from aiohttp import web
from yarl import URL

from gauntlet.drone.target import find_target
from gauntlet.plan.config import Config
from gauntlet.recorder.recorder import recording
from gauntlet.recorder.tally import MOST_OPERATIONS, TrafficTally
from tests.support import servers

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


@pytest.fixture
def record(stack, tmp_path):
    async def start(url, config=None, **options):
        async def resolve(_):
            return ["127.0.0.1"]

        target = await find_target(url, Config.model_validate(config or {}), resolve)
        return await stack.enter_async_context(recording(target, tmp_path / "out.har", **options))

    return start


@pytest.fixture
def entries(tmp_path):
    async def read(count):
        async with asyncio.timeout(20):
            while len(found := json.loads((tmp_path / "out.har").read_bytes())["log"]["entries"]) < count:
                await asyncio.sleep(0.01)
        assert len(found) == count
        return found

    return read


@pytest.fixture
async def client():
    connector, jar = aiohttp.TCPConnector(limit=0), aiohttp.CookieJar(unsafe=True)
    async with aiohttp.ClientSession(connector=connector, cookie_jar=jar, timeout=aiohttp.ClientTimeout(20)) as session:
        yield session


@contextlib.asynccontextmanager
async def line_to(recorder):
    reader, writer = await asyncio.open_connection("127.0.0.1", URL(recorder.url).port)
    with contextlib.closing(writer):
        async with asyncio.timeout(20):
            yield reader, writer


async def ask(recorder, request):
    async with line_to(recorder) as (reader, writer):
        writer.write(request)
        writer.write_eof()
        return await reader.read()


def canned(answer, heads):
    async def handle(reader, writer):
        while True:
            heads.append(await reader.readuntil(b"\r\n\r\n"))
            writer.write(answer)

    return handle


def host_of(recorder):
    return URL(recorder.url).raw_authority.encode()


@pytest.mark.parametrize(
    ("method", "answer"),
    [
        (b"FROB", b"200 Fine\r\nset-cookie: a=1; Secure\r\nSet-Cookie: b=2\r\nX: \xe9\r\nContent-Length: 2\r\n\r\nok"),
        (b"GET", b"200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nSum: 1\r\n\r\n"),
        (b"GET", b"103 Early Hints\r\n\r\nHTTP/1.1 302 Found\r\nLocation: /b\r\nContent-Length: 0\r\n\r\n"),
        (b"HEAD", b"200 OK\r\nContent-Length: 50\r\nContent-Encoding: gzip\r\n\r\n"),
        (b"DELETE", b"204 No Content\r\n\r\n"),
        (b"GET", b"304 Not Modified\r\nContent-Length: 50\r\n\r\n"),
    ],
)
async def test_both_ends_get_the_very_bytes_that_the_other_sent(serve_raw, record, entries, method, answer):
    heads, answer = [], b"HTTP/1.1 " + answer
    url = await serve_raw(canned(answer, heads))
    recorder = await record(url + "/api")
    request = (
        b"%b //a%%2Fb/../c?x=%%zz&x=+&\xc3\xa9 HTTP/1.1\r\nHost: %b\r\nx-a: 1\r\nX-A: 2\r\nCookie: a=1; a=2\r\n\r\n"
    )
    request %= method, host_of(recorder)
    assert await ask(recorder, request * 2) == answer * 2
    assert heads == [request] * 2
    assert recorder.url.endswith("/api")
    kept = (await entries(2))[0]["request"]
    assert kept["url"] == url + "//a%2Fb/../c?x=%zz&x=+&%C3%A9"
    assert kept["headers"][0] == {"name": "Host", "value": url.removeprefix("http://")}
    assert kept["cookies"] == [{"name": "a", "value": "1"}, {"name": "a", "value": "2"}]


async def test_bodies_pass_whole_and_are_recorded_decoded_or_left_out(serve, record, entries, client):
    async def echo(request):
        body = await request.content.read()
        if request.path == "/gzip":
            return web.Response(body=gzip.compress(body), headers={"Content-Encoding": "gzip"})
        return web.Response(body=body)

    async def chunks(body):
        yield body[:1]
        yield body[1:]

    recorder, large = await record(await serve(echo)), random.Random(1).randbytes(20_000_000)
    for path, body in [("/gzip", "é\n".encode()), ("/", b"\xff\0"), ("/", large), ("/gzip", bytes(2_000_000))]:
        async with client.post(recorder.url + path, data=chunks(body)) as answer:
            assert hashlib.sha256(await answer.read()).digest() == hashlib.sha256(body).digest()
    text, binary, big, bomb = [(each["request"]["postData"], each["response"]["content"]) for each in await entries(4)]
    assert [each["text"] for each in text] == ["é\n"] * 2
    assert [(each["encoding"], base64.b64decode(each["text"])) for each in binary] == [("base64", b"\xff\0")] * 2
    assert all("text" not in each and "over 1 MB" in each["comment"] for each in big + bomb)
    assert big[1]["size"] == len(large)


@pytest.mark.parametrize(
    ("sent", "forwarded"),
    [
        (b"Accept-Encoding: br, gzip;q=0.5, zstd, *\r\n", b"Accept-Encoding: gzip;q=0.5\r\n"),
        (b"Accept-Encoding: br\r\n", b"Accept-Encoding: identity\r\n"),
        (b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n", b""),
    ],
)
async def test_what_could_not_be_recorded_is_not_offered(serve_raw, record, sent, forwarded):
    heads = []
    recorder = await record(await serve_raw(canned(OK, heads)))
    start = b"GET / HTTP/1.1\r\nHost: %b\r\n" % host_of(recorder)
    await ask(recorder, start + sent + b"\r\n")
    assert heads == [start + forwarded + b"\r\n"]


async def test_the_service_itself_says_continue(serve_raw, record, entries):
    async def handle(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 100 Go on\r\n\r\n")
        await reader.readexactly(4)
        writer.write(OK)

    async with line_to(await record(await serve_raw(handle))) as (reader, writer):
        writer.write(b"PUT / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n")
        assert await reader.readuntil(b"\r\n\r\n") == b"HTTP/1.1 100 Go on\r\n\r\n"
        writer.write(b"body")
        assert await reader.readexactly(len(OK)) == OK
    assert (await entries(1))[0]["request"]["postData"]["text"] == "body"


async def test_a_refusal_in_the_middle_of_an_upload_reaches_the_client(record):
    refusal = b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"

    def refuse():
        with listener.accept()[0] as connection:
            connection.recv(500_000, socket.MSG_WAITALL)
            connection.sendall(refusal)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        recorder = await record(f"http://127.0.0.1:{listener.getsockname()[1]}")
        upload = b"PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 8000000\r\n\r\n" + bytes(8_000_000)
        for _ in range(30):
            _, answer = await asyncio.gather(asyncio.to_thread(refuse), ask(recorder, upload))
            assert answer == refusal


async def test_requests_are_all_in_flight_at_once(serve, record, entries, client):
    barrier = asyncio.Barrier(150)

    async def handle(_):
        await barrier.wait()
        return web.Response()

    async def status():
        async with client.get(recorder.url) as answer:
            return answer.status

    recorder = await record(await serve(handle))
    assert await asyncio.gather(*(status() for _ in range(150))) == [200] * 150
    await entries(150)


async def test_an_endless_stream_arrives_as_sent_and_is_recorded_when_the_client_leaves(serve, record, entries, client):
    async def handle(request):
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(request)
        await stream.write(b"data: 1\n\n")
        await asyncio.Event().wait()

    async with client.get((await record(await serve(handle))).url) as answer:
        assert await answer.content.readuntil(b"\n\n") == b"data: 1\n\n"
    content = (await entries(1))[0]["response"]["content"]
    assert (content["text"], content["comment"]) == ("data: 1\n\n", "The body was cut short.")


async def test_a_websocket_is_tunnelled_and_not_recorded(serve, record, entries, client):
    async def handle(request):
        await (peer := web.WebSocketResponse()).prepare(request)
        await peer.send_str("hello")
        async for message in peer:
            await peer.send_bytes(message.data)
        return peer

    recorder = await record(await serve(handle))
    async with client.ws_connect(recorder.url) as peer:
        assert await peer.receive_str() == "hello"
        await peer.send_bytes(bytes(2_000_000))
        assert await peer.receive_bytes() == bytes(2_000_000)
    assert (peer.close_code, recorder.tally.tunnels) == (1000, 1)
    await entries(0)


async def test_a_service_that_closes_after_each_answer_still_gives_a_kept_connection(serve_raw, record):
    async def handle(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.0 200 OK\r\n\r\nok")

    answers = await ask(await record(await serve_raw(handle)), b"GET / HTTP/1.1\r\nHost: a\r\n\r\n" * 2)
    assert answers.count(b"2\r\nok\r\n0\r\n\r\n") == 2


@pytest.mark.parametrize(
    ("sent", "end"), [(b"", b"no valid answer.\n"), (b"\x1b[2J\r\n\r\n", b"no valid answer.\n"), (OK[:-1], OK[:-1])]
)
async def test_a_broken_answer_is_not_retried_or_mended(serve_raw, record, sent, end):
    heads = []

    async def handle(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(sent)

    assert (await ask(await record(await serve_raw(handle)), b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")).endswith(end)
    assert len(heads) == 1


async def test_a_service_that_is_down_gives_502(record, entries, client):
    with servers.down() as url:
        async with client.post((await record(url)).url, data=bytes(1_000_000)) as answer:
            assert answer.status == 502
            assert f"The service at {url} cannot be reached" in await answer.text()
    await entries(0)


async def test_nothing_but_the_service_is_contacted(serve_raw, record):
    heads, strays = [], []
    other = (await serve_raw(canned(OK, strays))).removeprefix("http://").encode()
    recorder = await record(await serve_raw(canned(OK, heads)))
    for start, status in [
        (b"GET http://%b/" % other, b"421"),
        (b"CONNECT %b" % other, b"405"),
        (b"GET @%b/" % other, b"421"),
        (b"not HTTP at all", b"400"),
        (b"GET /tenant", b"200"),
        (b"GET http://%b?a" % host_of(recorder), b"200"),
    ]:
        assert (await ask(recorder, b"%b HTTP/1.1\r\nHost: %b\r\n\r\n" % (start, other))).split()[1] == status
    assert [head.split()[1::3] for head in heads] == [[b"/tenant", other], [b"/?a", host_of(recorder)]]
    assert strays == []


@pytest.mark.parametrize(
    ("scheme", "name", "own_host"),
    [
        ("http", "127.0.0.1", False),
        ("http", "localhost", False),
        ("http", "127.0.0.1", True),
        ("https", "a.test", False),
    ],
)
async def test_a_login_with_host_and_csrf_checks_passes(
    serve, record, entries, client, tmp_path, scheme, name, own_host
):
    async def handle(request):
        here = f"{request.scheme}://{request.host}"
        if request.url.host != name or (own_host and here != url):
            return web.Response(status=400)
        if request.method == "GET":
            return web.json_response({"cookies": dict(request.cookies), "self": here})
        if (request.headers["Origin"], request.headers["Referer"]) != (here, here + "/form"):
            return web.Response(status=403)
        links = {"Location": here + "/home", "Link": f"<{url}/2>; rel=next, <{url}0/>; rel=other"}
        answer = web.Response(status=303, headers=links | {"Access-Control-Allow-Origin": here})
        answer.set_cookie("id", "1", domain=name, secure=request.secure, samesite="None")
        return answer

    context, config = None, {}
    if scheme == "https":
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(name).configure_cert(context)
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        config = {"tls": {"ca_file": str(tmp_path / "ca.pem")}}
    url = (await serve(handle, ssl=context)).replace("127.0.0.1", name)
    front = (await record(url, config, own_host=own_host)).url
    async with client.post(front, headers={"Origin": front, "Referer": front + "/form"}) as answer:
        assert await answer.json() == {"cookies": {"id": "1"}, "self": url if own_host or context else front}
        assert answer.history[0].headers["Link"] == f"<{front}/2>; rel=next, <{url}0/>; rel=other"
        assert answer.history[0].headers["Access-Control-Allow-Origin"] == front
    login, _ = await entries(2)
    assert login["response"]["redirectURL"] == url + "/home"
    assert front not in json.dumps(login)


def test_operations_are_counted_with_ids_folded_and_within_a_bound():
    tally = TrafficTally()
    for path in (b"/v1/tasks/1", b"/v1/tasks/9f3c-11?a=b", b"/v2/tasks/1", b"/v1/tasks/mine"):
        tally.count(b"GET", path)
    assert (tally.requests, tally.operations) == (4, 3)
    for number in range(2 * MOST_OPERATIONS):
        tally.count(b"M%d" % number, b"/")
    assert tally.operations == MOST_OPERATIONS
