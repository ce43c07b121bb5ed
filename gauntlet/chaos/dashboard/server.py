"""Serves the page, its events and its orders, to this user's browser alone."""

import asyncio
import contextlib
import json
import secrets
from collections import deque
from collections.abc import AsyncIterator
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from gauntlet.chaos.audit import Filter, read_audit
from gauntlet.chaos.dashboard.console import Console, for_the_page
from gauntlet.errors import InputError

_PAGE = Path(__file__).with_name("page")
_SCRIPTS = ("dom.js", "setup.js", "live.js", "gauges.js", "cards.js", "audit.js", "main.js")
_REFRESH_SECONDS = 0.08


class _Dashboard:
    def __init__(self, console: Console, audit_file: Path | None) -> None:
        self._console, self._audit, self._audit_file = console, console.gateway.audit, audit_file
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
        policy = (
            f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; "
            "img-src data:; base-uri 'none'; frame-ancestors 'none'"
        )
        headers = {"Content-Security-Policy": policy, "Referrer-Policy": "same-origin", "Cache-Control": "no-store"}
        return web.Response(text=html, content_type="text/html", headers=headers)

    async def events(self, request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-store"})
        await response.prepare(request)
        unsent, shown = deque(self._audit.recent, self._audit.recent.maxlen), None
        self._audit.listeners.append(unsent.append)
        try:
            with contextlib.suppress(ConnectionError):
                while True:
                    state = self._console.state()
                    if unsent or state != shown:
                        update = {"state": state, "events": [for_the_page(event) for event in unsent]}
                        unsent.clear()
                        shown = state
                        await response.write(f"data: {json.dumps(_finite(update))}\n\n".encode())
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

    async def export(self, request: web.Request) -> web.Response:
        wanted = Filter(kind=request.query.get("kind") or None, mode=request.query.get("mode") or None)
        text = request.query.get("text", "").lower()
        events = read_audit(self._audit_file) if self._audit_file else self._audit.recent
        chosen = [event for event in events if wanted.admits(event) and text in _searchable(event)]
        return web.json_response(chosen, headers={"Content-Disposition": 'attachment; filename="audit.json"'})


@contextlib.asynccontextmanager
async def serving(console: Console, port: int, audit_file: Path | None) -> AsyncIterator[str]:
    """Yields the page's address, with its token."""
    dashboard = _Dashboard(console, audit_file)
    app = web.Application(middlewares=[dashboard.admit])
    app.add_routes([web.get("/", dashboard.page), web.get("/events", dashboard.events)])
    app.add_routes([web.post("/order", dashboard.order), web.get("/audit.json", dashboard.export)])
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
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


def _text(name: str) -> str:
    return (_PAGE / name).read_text(encoding="utf-8")


def _searchable(event: object) -> str:
    return json.dumps(event, ensure_ascii=False, separators=(",", ":")).lower()


def _finite(value: object) -> object:
    """An agent can send NaN, which a browser's JSON.parse refuses."""
    return json.loads(json.dumps(value), parse_constant=str)
