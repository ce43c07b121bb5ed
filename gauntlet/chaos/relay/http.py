"""A server reached over streamable HTTP."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Coroutine
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
from mcp.shared import inbound

from gauntlet.chaos.config import Server, Unavailable
from gauntlet.chaos.relay import wire
from gauntlet.chaos.relay.wire import Json, Reply, as_object

_CONNECT_SECONDS, _GOODBYE_SECONDS, _RECONNECT_SECONDS = 10, 0.5, 1
_LONGEST_RETRY_AFTER_SECONDS = 86_400


class HttpServer:
    def __init__(self, server: Server, on_message: Callable[[Json], None], schema_of: Callable[[str], Json]) -> None:
        self._server, self._url, self._on_message, self._schema_of = server, server.url or "", on_message, schema_of
        self._session: aiohttp.ClientSession | None = None
        self._standing: dict[str, str] = {}
        self._posts: dict[Any, asyncio.Task[None]] = {}
        self._initialized: asyncio.Task[None] | None = None

    async def open(self) -> None:
        if self._server.type == "sse":
            raise Unavailable("the old SSE transport is not supported; use its streamable HTTP address")
        self._session = aiohttp.ClientSession(
            headers={"Accept": "application/json, text/event-stream"} | self._server.headers,
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
            connector=aiohttp.TCPConnector(limit=0),
        )

    def send(self, message: Json) -> None:
        method = message.get("method")
        if method == "notifications/cancelled":
            # No reply will end the request's stream. A modern server takes its closing as the cancellation.
            if post := self._posts.get(message["params"]["requestId"]):
                post.cancel()
            if not self._standing:
                return
        post = self._start(
            message["id"] if method and "id" in message else object(), self._post(message, self._initialized)
        )
        if method == "notifications/initialized":
            self._initialized = post
            self._start(object(), self._listen(post))

    async def close(self) -> None:
        posts = list(self._posts.values())
        for post in posts:
            post.cancel()
        await asyncio.gather(*posts, return_exceptions=True)
        if session := self._session:
            self._session = None
            if "Mcp-Session-Id" in self._standing:
                with contextlib.suppress(aiohttp.ClientError, OSError):
                    async with asyncio.timeout(_GOODBYE_SECONDS):
                        (await session.delete(self._url, headers=self._standing, allow_redirects=False)).release()
            await session.close()

    def _start(self, key: object, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._posts[key] = asyncio.ensure_future(work)
        task.add_done_callback(lambda _: self._posts.pop(key, None))
        return task

    async def _post(self, message: Json, after: asyncio.Task[None] | None) -> None:
        if after and not after.done():
            await asyncio.wait([after])
        try:
            async with await self._request(message) as response:
                if (
                    session_id := response.headers.get("Mcp-Session-Id")
                    if message.get("method") == "initialize"
                    else None
                ):
                    self._standing["Mcp-Session-Id"] = session_id
                if response.status == 429 and "method" in message and "id" in message:
                    self._on_message({"id": message["id"]} | await _rate_limit(response))
                await self._read(response, message)
                cause = f"it answered HTTP {response.status} without a reply"
        except (aiohttp.ClientError, OSError, ValueError) as error:
            cause = f"it cannot be reached ({type(error).__name__})"  # the error's text may hold a key from the URL
        if "method" in message and "id" in message:
            self._on_message({"id": message["id"]} | wire.error(wire.INTERNAL_ERROR, cause))  # ignored if answered

    async def _request(self, message: Json) -> aiohttp.ClientResponse:
        assert self._session
        headers = {"Content-Type": "application/json"} | self._standing | self._routing_headers(message)
        response = await self._session.post(
            self._url, data=wire.encode(message), headers=headers, allow_redirects=False
        )
        # The one redirect that servers commonly make. Any other could carry the headers elsewhere.
        if response.status in (307, 308) and not self._url.endswith("/") and "?" not in self._url:
            response.release()
            self._url += "/"
            return await self._request(message)
        return response

    def _routing_headers(self, message: Json) -> dict[str, str]:
        params = as_object(message.get("params"))
        if not (version := as_object(params.get("_meta")).get(wire.VERSION_KEY)):
            return {}
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version, inbound.MCP_METHOD_HEADER: message["method"]}
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(message["method"], "")), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            if message["method"] == "tools/call":
                mirrored = inbound.x_mcp_header_map(self._schema_of(name))
                headers |= inbound.mcp_param_headers(mirrored, as_object(params.get("arguments")))
        return headers

    async def _listen(self, after: asyncio.Task[None]) -> None:
        """The stream on which a legacy server says what belongs to no request."""
        await asyncio.wait([after])
        while self._session:
            with contextlib.suppress(aiohttp.ClientError, OSError):
                async with self._session.get(self._url, headers=self._standing, allow_redirects=False) as response:
                    if response.content_type != "text/event-stream":
                        return
                    await self._read(response, {})
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def _read(self, response: aiohttp.ClientResponse, request: Json) -> None:
        if response.content_type != "text/event-stream":
            self._deliver(await response.read(), request)
            return
        data: list[bytes] = []
        partial = b""
        async for chunk in response.content.iter_any():
            *lines, partial = (partial + chunk).split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    data.append(line[5:].strip())
                elif not line.strip() and data:
                    self._deliver(b"\n".join(data), request)
                    data.clear()

    def _deliver(self, raw: bytes, request: Json) -> None:
        for message in wire.decode(raw):
            if "error" in message and "method" in request and "id" in request:
                message["id"] = request["id"]  # a refusal at the HTTP level names no request
            if request.get("method") == "initialize" and "result" in message:
                self._standing["MCP-Protocol-Version"] = str(as_object(message["result"]).get("protocolVersion"))
            self._on_message(message)


async def _rate_limit(response: aiohttp.ClientResponse) -> Reply:
    """The wait is in the message too, since that is all that a model gets to see."""
    own = next((as_object(each.get("error")) for each in wire.decode(await response.read())), {})
    text = " ".join(filter(None, ["HTTP 429 Too Many Requests.", str(own.get("message", ""))]))
    details: Json = as_object(own.get("data")) | {"status": 429}
    asked = response.headers.get("Retry-After", "").strip()
    with contextlib.suppress(ValueError, TypeError):
        seconds = float(asked) if asked[:1].isdigit() else parsedate_to_datetime(asked).timestamp() - time.time()
        details["retry_after"] = round(max(0, min(seconds, _LONGEST_RETRY_AFTER_SECONDS)), 1)
        text += f" Retry after {details['retry_after']:g} seconds."
    return wire.error(own.get("code", wire.INTERNAL_ERROR), text, details)
