"""Streams that close, sessions that end, and redirects."""

import asyncio
import contextlib
import socket
import subprocess
import sys

import pytest
from aiohttp import web
from mcp import Client, MCPError

from gauntlet.chaos.relay.event_stream import EventStream
from tests.chaos.relay.support import HERE, names, opened_hub
from tests.chaos.relay.test_real_servers import node_server


@pytest.fixture
def restartable():
    """Starts the SDK's server, in place of any that runs, and gives its URL."""
    running, port = [], "0"

    def start():
        nonlocal port
        for each in running:
            each.kill()
            each.wait()
        command = [sys.executable, HERE / "over_http.py", port]
        running.append(stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True)))
        stack.callback(running[-1].kill)
        port = running[-1].stdout.readline().strip()
        return f"http://127.0.0.1:{port}/mcp"

    with contextlib.ExitStack() as stack:
        yield start


@pytest.mark.trial
async def test_a_closed_stream_is_resumed_and_a_lost_session_renewed(restartable, launch, tmp_path):
    async def pay(then):
        return (await client.call_tool("s_pay", {"ledger": str(ledger), "then": then})).structured_content["result"]

    ledger = tmp_path / "ledger"
    async with Client(launch({"s": {"url": restartable() + "/"}}), mode="legacy") as client:
        first = await pay("hang up")
        restartable()
        assert first not in await asyncio.gather(*(pay("stay") for _ in range(3)))
        with pytest.raises(MCPError, match="may have run"):
            await pay("die")
        restartable()
        await pay("stay")
    assert ledger.read_text().split() == ["paid"] * 6


@pytest.mark.trial
async def test_a_modern_servers_subscriptions_are_opened_again(restartable, launch):
    async with (
        Client(launch({"s": {"url": restartable()}})) as client,
        client.listen(resource_subscriptions=["note://cats"]) as events,
    ):
        await names(client)
        restartable()
        updated = asyncio.ensure_future(anext(aiter(events)))
        async with asyncio.timeout(30):
            while not (await asyncio.wait([updated], timeout=0.2))[0]:
                await client.call_tool("s_touch")
        assert updated.result().uri == "note://cats"


@pytest.mark.trial
async def test_a_typescript_server_that_restarts(launch):
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    # It would listen on every address.
    on_loopback = 'const {Server} = require("net"), {listen} = Server.prototype; Server.prototype.listen = '
    on_loopback += (
        'function (port, then) { return listen.call(this, port, "127.0.0.1", then) }; import(process.argv[1])'
    )
    script = node_server("everything")["command"]

    @contextlib.contextmanager
    def running():
        command = ["env", f"PORT={port}", "node", "-e", on_loopback, script, "streamableHttp"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as server:
            try:
                assert any("listening" in line for line in server.stderr)
                yield
            finally:
                server.kill()

    async with contextlib.AsyncExitStack() as stack:
        with running():
            client = await stack.enter_async_context(
                Client(launch({"s": {"url": f"http://127.0.0.1:{port}/mcp"}}), mode="legacy")
            )
            await names(client)
        with running():
            assert "again" in (await client.call_tool("s_echo", {"message": "again"})).content[0].text


class Sessions:
    """A server that notes what each session is told. `current` is the one that it knows."""

    def __init__(self, has_a_stream):
        self.told, self.current, self.has_a_stream, self.ended = [], None, has_a_stream, asyncio.Event()
        self.is_subscribed = asyncio.Event()

    def restart(self):
        self.current = None
        self.is_subscribed.clear()
        self.ended.set()
        self.ended = asyncio.Event()

    async def handle(self, request):
        asked = await request.json() if request.method == "POST" else {}
        if asked.get("method") == "initialize":
            self.told.append([])
            self.current = str(len(self.told))
        elif request.headers.get("Mcp-Session-Id") != self.current or not (asked or self.has_a_stream):
            return web.Response(status=404)
        if request.method == "GET":
            stream, ended = web.StreamResponse(headers={"Content-Type": "text/event-stream"}), self.ended
            await stream.prepare(request)
            await stream.write(b"retry: 10\n\n")
            self.is_subscribed.set()
            await ended.wait()
            return stream
        self.told[-1].append((asked.get("method"), asked.get("params", {}).get("uri")))
        result = {"protocolVersion": "2025-11-25", "capabilities": {}}
        return web.json_response(
            {"jsonrpc": "2.0", "id": asked.get("id"), "result": result}, headers={"Mcp-Session-Id": self.current}
        )


@pytest.mark.parametrize("has_a_stream", [False, True])
async def test_a_new_session_is_told_what_the_old_one_was(serve, has_a_stream):
    server = Sessions(has_a_stream)
    async with opened_hub({"s": {"url": await serve(server.handle)}}) as hub, asyncio.timeout(30):
        for method, uri in [("subscribe", "a"), ("subscribe", "b"), ("unsubscribe", "a")]:
            await hub.forward("s", f"resources/{method}", {"uri": uri}, False)
        await hub.forward("s", "logging/setLevel", {"level": "debug"}, False)
        for _ in range(2):  # with a stream, no call is needed to notice
            if has_a_stream:
                await server.is_subscribed.wait()
            if len(server.told) == 1:
                server.restart()
        assert "result" in await hub.forward("s", "tools/call", {"name": "pay"}, False)
        _, told = server.told
    greeting = [("initialize", None), ("notifications/initialized", None)]
    assert told[:5] == [*greeting, ("resources/subscribe", "b"), ("logging/setLevel", None), ("tools/call", None)]


@pytest.mark.parametrize(
    ("path", "cause"), [("/old", None), ("/away", "another origin"), ("/loop", "keeps answering HTTP 307")]
)
async def test_only_redirects_within_the_origin_are_followed(serve, path, cause):
    server, other = Sessions(False), Sessions(False)
    targets = {"/old": "new?page=1", "/away": await serve(other.handle), "/loop": "/loop"}

    async def handle(request):
        if request.path in targets:
            return web.Response(status=307, headers={"Location": targets[request.path]})
        return await server.handle(request)

    async with opened_hub({"s": {"url": await serve(handle) + path}}) as hub:
        upstream = hub.upstreams["s"]
        assert cause in upstream.cause if cause else upstream.state == "ready"
    assert other.told == []


async def test_a_server_that_needs_oauth_says_so(serve):
    async def handle(request):
        challenge = f'Bearer resource_metadata="{request.url.origin()}/.well-known/oauth-protected-resource"'
        return web.json_response({"error": "invalid_token"}, status=401, headers={"WWW-Authenticate": challenge})

    async with opened_hub({"s": {"url": await serve(handle)}}) as hub:
        assert "needs an OAuth sign-in" in hub.upstreams["s"].cause


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("size", [1, 1000])
async def test_events_are_the_same_however_they_are_cut(ending, size):
    raw = b": hi\nid: 1\nretry: 250\ndata:\n\ndata: a\ndata:b\nid: 2\n\nid: 3\ndata: cut\n".replace(b"\n", ending)

    async def chunks():
        for start in range(0, len(raw), size):
            yield raw[start : start + size]

    stream = EventStream()
    assert ([each async for each in stream.read(chunks())], stream) == ([b"a\nb"], EventStream("2", 0.25))


def refused(status, message, is_a_reply):
    return lambda request_id: web.json_response(
        {"jsonrpc": "2.0", "id": request_id if is_a_reply else None, "error": {"code": -32000, "message": message}},
        status=status,
    )


@pytest.mark.parametrize(
    ("answer", "is_sent_again", "said"),
    [
        (refused(404, "Session not found", True), True, "does not know the session"),
        (refused(400, "Bad Request: Server not initialized", False), True, "does not know the session"),
        (refused(404, "Order not found", True), False, "Order not found"),
        (refused(400, "Invalid params: invalid session_id", True), False, "session_id"),
        (lambda _: web.Response(status=504), False, "may have run"),
        (lambda _: web.Response(text="<html>"), False, "may have run"),
    ],
)
async def test_only_a_call_that_was_refused_for_its_session_is_sent_again(serve, answer, is_sent_again, said):
    server, cookies = Sessions(False), []

    async def handle(request):
        asked = await request.json() if request.method == "POST" else {}
        if asked.get("method") == "tools/call":
            cookies.append(request.cookies.get("node"))
            return answer(asked["id"])
        (response := await server.handle(request)).set_cookie("node", "7")
        return response

    async with opened_hub({"s": {"url": await serve(handle)}}) as hub:
        assert said in (await hub.forward("s", "tools/call", {"name": "pay"}, False))["error"]["message"]
    assert cookies == ["7"] * (1 + is_sent_again)


async def test_a_subscription_that_a_new_session_refuses_at_first_is_asked_for_again(serve):
    server, tries, is_back = Sessions(False), [], asyncio.Event()

    async def handle(request):
        if request.method == "POST" and (await request.json()).get("method") == "resources/subscribe":
            tries.append(request)
            if len(tries) == 2:
                return web.Response(status=503)
            if len(tries) == 3:
                is_back.set()
        return await server.handle(request)

    async with opened_hub({"s": {"url": await serve(handle)}}) as hub:
        await hub.forward("s", "resources/subscribe", {"uri": "a"}, False)
        server.restart()
        await hub.forward("s", "tools/call", {"name": "pay"}, False)
        await asyncio.wait_for(is_back.wait(), 30)
    assert ("resources/subscribe", "a") in server.told[1]


async def test_a_server_is_trusted_once_its_ca_is_named(serve, project, openssl_context, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = {"s": {"url": await serve(Sessions(False).handle, ssl=openssl_context)}}
    async with opened_hub(servers) as hub:
        assert "SSL_CERT_FILE" in (await hub.forward("s", "tools/list", {}, False))["error"]["message"]
    monkeypatch.setenv("SSL_CERT_FILE", str(project / "ca.pem"))
    async with opened_hub(servers) as hub:
        assert "result" in await hub.forward("s", "tools/list", {}, False)
