"""A server reached over streamable HTTP. A request that may have run is never sent again."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from mcp.shared import inbound
from yarl import URL

from gauntlet.chaos.config import Server, Unavailable
from gauntlet.chaos.relay import wire
from gauntlet.chaos.relay.event_stream import EventStream
from gauntlet.chaos.relay.http_errors import has_lost_the_session, redirection, refusal_in, retry_after
from gauntlet.chaos.relay.wire import Json, Reply, as_object
from gauntlet.cookies import CookieJar
from gauntlet.trust import client_context, explain_distrust

_CONNECT_SECONDS, _GOODBYE_SECONDS, _RENEWAL_SECONDS = 10, 0.5, 30
_MOST_REDIRECTS, _MOST_FAILED_RESUMPTIONS = 5, 3
_SHORTEST_PAUSE_SECONDS, _PAUSES_BETWEEN_ORDERS = 0.05, (0.25, 1, 4, 15)
_SESSION, _VERSION, _EVENTS = "Mcp-Session-Id", "MCP-Protocol-Version", "text/event-stream"
_FAILURES = (aiohttp.ClientError, OSError, ValueError)


class _SessionIsGone(Exception):
    """The server refused a request for that reason, without running it."""


class HttpServer:
    def __init__(self, server: Server, on_message: Callable[[Json], None], schema_of: Callable[[str], Json]) -> None:
        self._server, self._on_message, self._schema_of = server, on_message, schema_of
        self._url = URL()
        self._client: aiohttp.ClientSession | None = None
        self._cookies = CookieJar("")
        # The headers of the session. A new session gets a new dict.
        self._standing: dict[str, str] = {}
        # What a new session must be told again: the greeting, subscriptions and the log level.
        self._hello: Json = {}
        self._orders: dict[str, Json] = {}
        self._tasks: dict[Any, asyncio.Task[None]] = {}
        # While the session is being opened, other messages wait.
        self._opening: asyncio.Task[None] | None = None

    async def open(self) -> None:
        if self._server.type == "sse":
            raise Unavailable("the old SSE transport is not supported; use its streamable HTTP address")
        try:
            self._url = URL(self._server.url or "")
        except ValueError:
            raise Unavailable("its `url` is not an address") from None
        # aiohttp's own `trust_env` would also send the passwords in ~/.netrc.
        is_direct = self._url.scheme != "https" or proxy_bypass(self._url.host_port_subcomponent or "")
        self._client = aiohttp.ClientSession(
            proxy=None if is_direct else getproxies().get("https"),
            headers={"Accept": f"application/json, {_EVENTS}"} | self._server.headers,
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
            connector=aiohttp.TCPConnector(limit=0, ssl=client_context() if self._url.scheme == "https" else True),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        self._cookies = CookieJar(self._url.raw_host or "")

    def send(self, message: Json) -> None:
        method = message.get("method")
        if method == "notifications/cancelled":
            # No reply will end the request's stream. A modern server takes its closing as the cancellation.
            if post := self._tasks.get(message["params"]["requestId"]):
                post.cancel()
            if not self._standing:
                return
        if method == "notifications/initialized":
            self._opening = self._start(object(), self._begin_the_session())
        elif method and "id" in message:
            self._start(message["id"], self._relay(message))
        else:
            self._start(object(), self._tell(message))

    async def close(self) -> None:
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self._client:
            if _SESSION in self._standing:
                with contextlib.suppress(*_FAILURES):
                    async with asyncio.timeout(_GOODBYE_SECONDS):
                        (await self._request("DELETE", self._standing)).release()
            await self._client.close()

    def _start(self, key: object, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._tasks[key] = asyncio.ensure_future(work)
        task.add_done_callback(lambda _: self._tasks.get(key) is task and self._tasks.pop(key))
        return task

    async def _opened(self) -> dict[str, str]:
        if self._opening and not self._opening.done():
            await asyncio.wait([self._opening])
        return self._standing

    async def _tell(self, message: Json) -> None:
        """A notification, or a reply to the server."""
        with contextlib.suppress(*_FAILURES):
            (await self._post(message, self._standing)).release()

    async def _relay(self, request: Json) -> None:
        reply = wire.error(wire.INTERNAL_ERROR, "it does not know the session, even after a try to open a new one")
        for is_the_last_try in (False, True):
            standing = await self._opened()
            try:
                reply = await self._ask(request, standing)
                break
            except _SessionIsGone:
                if not is_the_last_try:
                    self._renew(standing)
        if "result" in reply:
            self._note(request)
        self._on_message({"id": request["id"]} | reply)

    def _note(self, request: Json) -> None:
        method, uri = request["method"], as_object(request.get("params")).get("uri")
        if method == "initialize":
            self._hello = request
        elif method in ("resources/subscribe", "logging/setLevel"):
            self._orders[str(uri)] = request
        elif method == "resources/unsubscribe":
            self._orders.pop(str(uri), None)

    def _renew(self, gone: dict[str, str]) -> None:
        """Once for each session, however many requests meet its end."""

        async def renew() -> None:
            with contextlib.suppress(TimeoutError, _SessionIsGone):
                async with asyncio.timeout(_RENEWAL_SECONDS):
                    if "result" not in await self._ask(self._hello | {"id": "gauntlet-hello"}, {}):
                        return
                    await self._begin_the_session()
                    if failed := await self._repeat_orders(list(self._orders)):
                        self._start(object(), self._insist(failed))
                for method in wire.LIST_CHANGES:  # it may be another version of the server
                    self._on_message({"method": method})

        if self._standing is gone and (self._opening is None or self._opening.done()):
            self._opening = self._start(object(), renew())

    async def _repeat_orders(self, keys: list[str]) -> list[str]:
        """Gives those that failed."""
        failed = []
        for number, key in enumerate(each for each in keys if each in self._orders):
            if "error" in await self._ask(self._orders[key] | {"id": f"gauntlet-order-{number}"}, self._standing):
                failed.append(key)
        return failed

    async def _insist(self, keys: list[str]) -> None:
        """A server that has only just started may not be ready for them."""
        with contextlib.suppress(_SessionIsGone):
            for pause in _PAUSES_BETWEEN_ORDERS:
                await asyncio.sleep(pause if keys else 0)
                keys = await self._repeat_orders(keys)

    async def _begin_the_session(self) -> None:
        await self._tell({"method": "notifications/initialized"})
        if listening := self._tasks.get("listen"):
            listening.cancel()
        self._start("listen", self._listen(self._standing))

    async def _ask(self, request: Json, standing: dict[str, str]) -> Reply:
        """Raises _SessionIsGone."""
        stream, reply, cause = EventStream(), None, "it closed the stream"
        try:
            async with await self._post(request, standing) as response:
                if request["method"] == "initialize" and response.ok:
                    standing = {_SESSION: response.headers[_SESSION]} if _SESSION in response.headers else {}
                if response.content_type == _EVENTS and response.status == 200:
                    reply = await self._read(response, stream, request)
                else:
                    reply = await self._whole_reply(response, request, standing)
        except aiohttp.ClientConnectorCertificateError as error:
            cause = explain_distrust(error.certificate_error, "SSL_CERT_FILE in the gateway's environment")
            return wire.error(wire.INTERNAL_ERROR, f"it cannot be reached: {cause}")
        except aiohttp.ClientConnectorError as error:
            # The error's text may hold a key from the URL.
            return wire.error(wire.INTERNAL_ERROR, f"it cannot be reached ({type(error).__name__})")
        except _FAILURES as error:
            cause = f"the connection failed ({type(error).__name__})"
        if (reply := reply or await self._resume(stream, request, standing)) is None:
            return wire.unanswered(f"{cause} before a reply came, so the call may have run")
        if request["method"] == "initialize" and "result" in reply:
            self._standing = standing | {_VERSION: str(reply["result"].get("protocolVersion"))}
        return reply

    async def _whole_reply(self, response: aiohttp.ClientResponse, request: Json, standing: dict[str, str]) -> Reply:
        body = await response.read()
        if _SESSION in standing and has_lost_the_session(response, body, request["id"]):
            raise _SessionIsGone
        reply = self._deliver(body, request)
        return reply if reply and ("result" in reply or response.status < 300) else refusal_in(response, body)

    async def _resume(self, stream: EventStream, request: Json, standing: dict[str, str]) -> Reply | None:
        """A server may close a stream at any time, once it has given an event an id."""
        failures = 0
        while stream.last_id and failures < _MOST_FAILED_RESUMPTIONS:
            await asyncio.sleep(max(stream.retry_s, _SHORTEST_PAUSE_SECONDS))
            failures += 1
            with contextlib.suppress(*_FAILURES):
                async with await self._get(stream, standing) as response:
                    if response.content_type == _EVENTS and response.status == 200:
                        failures = 0
                        if reply := await self._read(response, stream, request):
                            return reply
                    else:
                        await asyncio.sleep(min(retry_after(response) or 0, _RENEWAL_SECONDS))
        return None

    async def _listen(self, standing: dict[str, str]) -> None:
        """The stream on which a legacy server says what belongs to no request."""
        stream, has_one = EventStream(), False
        while True:
            with contextlib.suppress(*_FAILURES):
                async with await self._get(stream, standing) as response:
                    if response.content_type == _EVENTS and response.status == 200:
                        has_one = True
                        await self._read(response, stream, {})
                    elif not has_one:  # its 404 may only mean that it has no such stream
                        return
                    elif _SESSION in standing and has_lost_the_session(response, await response.read()):
                        self._renew(standing)
                    elif response.status < 500:
                        stream.last_id = ""
            await asyncio.sleep(max(stream.retry_s, _SHORTEST_PAUSE_SECONDS))

    async def _read(self, response: aiohttp.ClientResponse, stream: EventStream, request: Json) -> Reply | None:
        async with contextlib.aclosing(stream.read(response.content.iter_any())) as events:
            async for data in events:
                if reply := self._deliver(data, request):
                    return reply
        return None

    def _deliver(self, raw: bytes, request: Json) -> Reply | None:
        """Gives the request's own reply, and passes all else on."""
        reply = None
        for message in wire.decode(raw):
            if request and "method" not in message and message.get("id") in (request["id"], None):
                reply = wire.reply_in(message)
            else:
                self._on_message(message)
        return reply

    async def _post(self, message: Json, standing: dict[str, str]) -> aiohttp.ClientResponse:
        headers = {"Content-Type": "application/json"} | standing | self._routing_headers(message)
        return await self._request("POST", headers, wire.encode(message))

    async def _get(self, stream: EventStream, standing: dict[str, str]) -> aiohttp.ClientResponse:
        return await self._request("GET", standing | ({"Last-Event-ID": stream.last_id} if stream.last_id else {}))

    async def _request(self, method: str, headers: dict[str, str], data: bytes | None = None) -> aiohttp.ClientResponse:
        """Follows redirects within the origin. Any other would carry the headers elsewhere."""
        assert self._client
        url, hops = self._url, 0
        while True:
            cookies = self._cookies.header(url.raw_path, self._client.headers.get("Cookie", ""))
            sent = headers | ({"Cookie": cookies} if cookies else {})
            response = await self._client.request(method, url, headers=sent, data=data, allow_redirects=False)
            for set_cookie in response.headers.getall("Set-Cookie", ()):
                self._cookies.keep(set_cookie, url.raw_path)
            target = redirection(response)
            if not (target and target.absolute and target.origin() == url.origin()) or hops == _MOST_REDIRECTS:
                return response
            response.release()
            is_only_a_slash = target.path.rstrip("/") == url.path.rstrip("/") and target.query == url.query
            if url is self._url and (response.status in (301, 308) or is_only_a_slash):
                self._url = target
            url, hops = target, hops + 1

    def _routing_headers(self, message: Json) -> dict[str, str]:
        params = as_object(message.get("params"))
        if not (version := as_object(params.get("_meta")).get(wire.VERSION_KEY)):
            return {}
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version, inbound.MCP_METHOD_HEADER: message["method"]}
        key = (
            "taskId" if message["method"].startswith("tasks/") else inbound.NAME_BEARING_METHODS.get(message["method"])
        )
        if isinstance(name := params.get(key or ""), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            if message["method"] == "tools/call":
                mirrored = inbound.x_mcp_header_map(self._schema_of(name))
                headers |= inbound.mcp_param_headers(mirrored, as_object(params.get("arguments")))
        return headers
