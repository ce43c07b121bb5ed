"""Assembles the demo service or its fixed twin, and serves it on loopback."""

import importlib
import pkgutil
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from sqlite3 import Connection
from tempfile import TemporaryDirectory
from typing import Protocol

from aiohttp import web

from gauntlet import demo
from gauntlet.demo.openapi import document
from gauntlet.demo.protocol import DOCUMENT_PATH, buffer_body, errors_as_json, require_user
from gauntlet.demo.storage import open_database

_HOST = "127.0.0.1"
_BACKLOG = 1024


class Resource(Protocol):
    def __init__(self, database: Connection) -> None: ...
    def routes(self) -> list[web.RouteDef]: ...


def _twins() -> Iterator[tuple[type[Resource], type[Resource]]]:
    """A module of this package adds a resource by setting `TWINS` to its buggy and its fixed class."""
    for found in pkgutil.iter_modules(demo.__path__, f"{demo.__name__}."):
        if twins := getattr(importlib.import_module(found.name), "TWINS", None):
            yield twins


async def _describe(request: web.Request) -> web.Response:
    # A twin has the same interface, and only the buggy class describes it.
    with closing(open_database()) as database:
        return web.json_response(document([route for buggy, _ in _twins() for route in buggy(database).routes()]))


def create_app(database: Connection, *, fixed: bool) -> web.Application:
    app = web.Application(middlewares=[errors_as_json, require_user, buffer_body])
    for buggy, twin in _twins():
        app.add_routes((twin if fixed else buggy)(database).routes())
    app.router.add_get(DOCUMENT_PATH, _describe)
    return app


@asynccontextmanager
async def running(*, fixed: bool, port: int = 0, file: Path | None = None) -> AsyncIterator[str]:
    """Serves a new service on that new SQLite file, or on one of its own, and yields its URL. Port 0 takes any."""
    with TemporaryDirectory() as folder, closing(open_database(file or Path(folder, "demo.db"))) as database:
        runner = web.AppRunner(create_app(database, fixed=fixed), access_log=None)
        await runner.setup()
        try:
            await web.TCPSite(runner, _HOST, port, backlog=_BACKLOG).start()
            yield f"http://{_HOST}:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()
