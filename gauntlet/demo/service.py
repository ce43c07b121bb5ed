"""Assembles the demo service or its fixed twin, and serves it on loopback."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Protocol

from aiohttp import web

from gauntlet.demo.projects import FixedProjects, Projects
from gauntlet.demo.protocol import buffer_body, errors_as_json, require_user
from gauntlet.demo.tasks import FixedTasks, Tasks
from gauntlet.demo.wallets import FixedWallets, Wallets

_HOST = "127.0.0.1"
_BACKLOG = 1024


class Resource(Protocol):
    def routes(self) -> list[web.RouteDef]: ...


# Each resource beside its fixed twin. To add one, write its module and list the pair here.
_RESOURCES: list[tuple[type[Resource], type[Resource]]] = [
    (Tasks, FixedTasks),
    (Wallets, FixedWallets),
    (Projects, FixedProjects),
]


def create_app(*, fixed: bool) -> web.Application:
    app = web.Application(middlewares=[errors_as_json, require_user, buffer_body])
    for buggy, twin in _RESOURCES:
        resource = twin() if fixed else buggy()
        app.add_routes(resource.routes())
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
