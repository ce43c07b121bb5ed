"""Serves the page, its state and its orders, to this user's browser alone."""

import asyncio
import contextlib
import json
import re
import secrets
from collections import deque
from collections.abc import AsyncIterator
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from gauntlet.chaos.dashboard.console import Console
from gauntlet.chaos.dashboard.history import AuditHistory, history_of
from gauntlet.chaos.dashboard.index import AuditQuery
from gauntlet.chaos.dashboard.text import as_html
from gauntlet.chaos.relay.wire import Json
from gauntlet.errors import GauntletError, InputError

_PAGE = Path(__file__).with_name("page")
_SCRIPTS = ("dom.js", "setup.js", "live.js", "gauges.js", "cards.js", "audit.js", "main.js")
_REFRESH_SECONDS = 0.08
_POLICY = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'"


class _Dashboard:
    def __init__(self, console: Console, history: AuditHistory) -> None:
        self._console, self._audit, self._history = console, console.gateway.audit, history
        self.token = secrets.token_urlsafe(24)
        self.hosts: set[str] = set()

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """The Host stops DNS rebinding, the Origin stops other pages, and the token stops other local users."""
        own_origin = f"http://{request.host}"
        if request.host not in self.hosts or request.headers.get("Origin", own_origin) != own_origin:
            raise web.HTTPForbidden(text="This page answers only itself, on loopback.")
        if not secrets.compare_digest(request.query.get("token", "").encode(errors="replace"), self.token.encode()):
            raise web.HTTPForbidden(text="Open the address that Gauntlet printed, with its token.")
        return await handler(request)

    async def page(self, request: web.Request) -> web.Response:
        nonce = secrets.token_urlsafe(12)
        style, script = _text("style.css"), "\n".join(map(_text, _SCRIPTS))
        html = _text("index.html").replace("<!--style-->", f'<style nonce="{nonce}">{style}</style>')
        html = html.replace("<!--script-->", f'<script type="module" nonce="{nonce}">{script}</script>')
        policy = f"{_POLICY}; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; img-src data:"
        return web.Response(text=html, content_type="text/html", headers={"Content-Security-Policy": policy})

    async def live(self, request: web.Request) -> web.StreamResponse:
        """Sends the parts of the state that changed. A WebSocket takes none of a browser's six connections."""
        socket = web.WebSocketResponse(compress=False)
        await socket.prepare(request)
        closing = asyncio.ensure_future(socket.receive())  # the page sends nothing else
        shown: Json = {}
        try:
            with contextlib.suppress(ConnectionError):
                while not closing.done():
                    state = self._console.state() | self._console.streams() | {"log_size": self._history.size}
                    if changed := {key: part for key, part in state.items() if key not in shown or shown[key] != part}:
                        await socket.send_str(_for_a_browser(changed))
                    shown = state
                    await asyncio.wait([closing], timeout=_REFRESH_SECONDS)
        finally:
            closing.cancel()
        return socket

    async def events(self, request: web.Request) -> web.StreamResponse:
        """For scripts: the state and the events themselves."""
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        unsent, shown = deque(self._audit.recent, self._audit.recent.maxlen), None
        self._audit.listeners.append(unsent.append)
        try:
            with contextlib.suppress(ConnectionError):
                while True:
                    state = self._console.state()
                    if unsent or state != shown:
                        update = {"state": state, "events": [_with_html(event) for event in unsent]}
                        unsent.clear()
                        shown = state
                        await response.write(f"data: {_for_a_browser(update)}\n\n".encode())
                    await asyncio.sleep(_REFRESH_SECONDS)
        finally:
            self._audit.listeners.remove(unsent.append)
        return response

    async def order(self, request: web.Request) -> web.Response:
        try:
            self._console.act(await request.json())
        except (InputError, ValueError) as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        return web.Response(status=204)

    async def rows(self, request: web.Request) -> web.Response:
        before = request.query.get("before", "")
        number = int(before) if re.fullmatch(r"[0-9]{1,18}", before) else None
        try:
            return web.json_response(await self._history.page(_query(request), number))
        except GauntletError as error:
            raise web.HTTPInternalServerError(text=str(error)) from None

    async def export(self, request: web.Request) -> web.StreamResponse:
        try:
            await self._history.catch_up()
        except GauntletError as error:
            raise web.HTTPInternalServerError(text=str(error)) from None
        response = web.StreamResponse(headers={"Content-Disposition": 'attachment; filename="audit.json"'})
        response.content_type, response.charset = "application/json", "utf-8"
        await response.prepare(request)
        with contextlib.suppress(ConnectionError):
            await response.write(b"[")
            separator = ""
            async for events in self._history.batches(_query(request)):
                await response.write((separator + ", ".join(map(json.dumps, events))).encode())
                separator = ", "
            await response.write(b"]")
        return response


@contextlib.asynccontextmanager
async def serving(console: Console, port: int, audit_file: Path | None) -> AsyncIterator[str]:
    """Yields the page's address, with its token."""
    with history_of(console.gateway.audit, audit_file) as history:
        dashboard = _Dashboard(console, history)
        runner = web.AppRunner(_app(dashboard), access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, "127.0.0.1", port).start()
            except OSError as error:
                raise InputError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from None
            port = runner.addresses[0][1]
            dashboard.hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}
            yield f"http://127.0.0.1:{port}/?token={dashboard.token}"
        finally:
            await console.aclose()
            await runner.cleanup()


def _app(dashboard: _Dashboard) -> web.Application:
    app = web.Application(middlewares=[dashboard.admit])
    app.on_response_prepare.append(_protect)
    app.add_routes([web.get("/", dashboard.page), web.post("/order", dashboard.order)])
    app.add_routes([web.get("/live", dashboard.live), web.get("/events", dashboard.events)])
    app.add_routes([web.get("/rows", dashboard.rows), web.get("/audit.json", dashboard.export)])
    return app


async def _protect(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.setdefault("Content-Security-Policy", _POLICY)
    response.headers.update({"Referrer-Policy": "same-origin", "Cache-Control": "no-store"})


def _query(request: web.Request) -> AuditQuery:
    return AuditQuery(**{name: request.query.get(name, "") for name in ("kind", "mode", "search", "text")})


def _text(name: str) -> str:
    return (_PAGE / name).read_text(encoding="utf-8")


def _with_html(event: Json) -> Json:
    return event | {"html": as_html(event.get("detail"))} if event["kind"] == "agent" else event


def _for_a_browser(value: Json) -> str:
    """An agent can send NaN, which a browser's JSON.parse refuses."""
    return json.dumps(json.loads(json.dumps(value), parse_constant=str))
