"""Assembles the demo service or its fixed twin, and serves it on loopback."""

import importlib
import pkgutil
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Protocol

from aiohttp import web

from gauntlet import demo
from gauntlet.demo.openapi import document
from gauntlet.demo.protocol import DOCUMENT_PATH, buffer_body, errors_as_json, require_user

_HOST = "127.0.0.1"
_BACKLOG = 1024


class Resource(Protocol):
    def routes(self) -> list[web.RouteDef]: ...


def _twins() -> Iterator[tuple[type[Resource], type[Resource]]]:
    """A module of this package adds a resource by setting `TWINS` to its buggy and its fixed class."""
    for found in pkgutil.iter_modules(demo.__path__, f"{demo.__name__}."):
        if twins := getattr(importlib.import_module(found.name), "TWINS", None):
            yield twins


async def _describe(request: web.Request) -> web.Response:
    # A twin has the same interface, and only the buggy class describes it.
    return web.json_response(document([route for buggy, _ in _twins() for route in buggy().routes()]))


def create_app(*, fixed: bool) -> web.Application:
    app = web.Application(middlewares=[errors_as_json, require_user, buffer_body])
    for buggy, twin in _twins():
        resource = twin() if fixed else buggy()
        app.add_routes(resource.routes())
    app.router.add_get(DOCUMENT_PATH, _describe)
    return app


@asynccontextmanager
async def running(*, fixed: bool, port: int = 0) -> AsyncIterator[str]:
    """Serve a new, empty service and yield its base URL. Port 0 takes any free port."""
    runner = web.AppRunner(create_app(fixed=fixed), access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, _HOST, port, backlog=_BACKLOG).start()
        yield f"http://{_HOST}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
