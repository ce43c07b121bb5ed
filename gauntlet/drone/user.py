"""One user of the service: an aiohttp session, cookies and headers."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib import metadata

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from gauntlet.cookies import CookieJar
from gauntlet.drone.connections import NO_TIMEOUT, Connector, open_session
from gauntlet.drone.target import Target
from gauntlet.drone.wire import Outgoing, as_lines
from gauntlet.plan.request import Pairs, Rendered
from gauntlet.trace.response import Response

_AGENT = f"gauntlet/{metadata.version('gauntlet-mcp')}"
_USUAL = [("Accept", "*/*"), ("Accept-Encoding", "gzip, deflate"), ("User-Agent", _AGENT)]
_USUAL_NAMES = frozenset(["host", *(name.lower() for name, _ in _USUAL)])
_SET_COOKIE_LENGTH = len("set-cookie")
_MOST_HEADER_SETS = 64


@dataclass(frozen=True, slots=True)
class Identity:
    """What another process needs to be the same user."""

    headers: list[tuple[str, str]]
    # Each Set-Cookie header, with the path that answered with it.
    set_cookies: list[tuple[str, str]]


class User:
    def __init__(
        self, target: Target, headers: Mapping[str, str], on_out_of_step: Callable[[], None] = lambda: None
    ) -> None:
        self._headers: dict[str, tuple[str, str]] = {}
        self._merged: dict[object, tuple[Pairs, Pairs, str]] = {}
        # It counts each change to the headers and cookies.
        self.changes = 0
        self.set_headers(headers.items())
        self._replicas = target.replicas
        # It stands beside the session, so that every sender puts the same Cookie header on the wire.
        self._jar = CookieJar(target.url.raw_host or "")
        self._connector = Connector(target, on_out_of_step)
        self._connection_keys: dict[int, aiohttp.ClientRequest] = {}
        self.session = open_session(self._connector)

    def set_headers(self, headers: Iterable[tuple[str, str | None]]) -> None:
        self.changes += 1
        self._merged.clear()
        self._headers.update({name.lower(): (name, value) for name, value in headers if value is not None})

    @property
    def has_cookies(self) -> bool:
        return bool(self._jar)

    def header(self, name: str) -> str | None:
        return self._headers.get(name.lower(), (name, None))[1]

    def url(self, path: str, replica: int = 0) -> URL:
        return URL(self._replicas[replica].origin + path, encoded=True)

    def prepare(self, request: Rendered, path: str, replica: int = 0) -> Outgoing:
        if path[-1] == "?" and path.count("?") == 1:
            path = path[:-1]  # aiohttp drops an empty query, so every sender does
        body = request.body
        cookies = self._jar.header(path, self.header("cookie") or "") if self._jar else ""
        key = body and body[2], cookies, replica, tuple(request.headers)
        if (merged := self._merged.get(key)) is None:
            if len(self._merged) > _MOST_HEADER_SETS:
                self._merged.clear()
            merged = self._merged[key] = self._merge_headers(request, cookies, replica)
        return Outgoing(request.method, path, merged[0], merged[1], body and body[1], merged[2], replica)

    def _merge_headers(self, request: Rendered, cookies: str, replica: int) -> tuple[Pairs, Pairs, str]:
        headers = dict(self._headers)
        usual = [("Host", self._replicas[replica].url.host_port_subcomponent or ""), *_USUAL]
        if request.body:
            headers.setdefault("content-type", ("Content-Type", request.body[2]))
        if cookies:
            headers["cookie"] = "Cookie", cookies
        for name, value in request.headers:
            if value is None:
                headers.pop(name.lower(), None)
                usual = [pair for pair in usual if pair[0].lower() != name.lower() or pair[0] == "Host"]
            else:
                headers[name.lower()] = name, value
        if not _USUAL_NAMES.isdisjoint(headers):
            usual = [pair for pair in usual if pair[0].lower() not in headers]
        chosen = list(headers.values())
        return usual, chosen, as_lines(usual + chosen)

    def identity(self) -> Identity:
        return Identity(list(self._headers.values()), self._jar.sources())

    def assume(self, identity: Identity) -> None:
        self.set_headers(identity.headers)
        for set_cookie, path in identity.set_cookies:
            self._jar.keep(set_cookie, path)

    def take_cookies(self, response: Response, path: str) -> None:
        for name, value in response.headers:
            if len(name) == _SET_COOKIE_LENGTH and name.lower() == "set-cookie":
                self.changes += 1
                self._jar.keep(value, path)

    async def connect(self, replica: int = 0) -> Connection:
        """A new connection. The idle ones are closed first, since a server may serve only one at a time."""
        self.close_idle_connections()
        if replica not in self._connection_keys:
            url, loop = self._replicas[replica].url, asyncio.get_running_loop()
            self._connection_keys[replica] = aiohttp.ClientRequest("GET", url, loop=loop)
        return await self._connector.connect(self._connection_keys[replica], [], NO_TIMEOUT)

    def close_idle_connections(self) -> None:
        self._connector.close_idle()

    def stop_reusing_connections(self) -> None:
        self._connector.stop_reusing()

    async def close(self) -> None:
        await self.session.close()
