"""The demo service, with every request delayed by the milliseconds given as its argument."""

import asyncio
import sys
from contextlib import closing

from aiohttp import web
from aiohttp.typedefs import Handler

from gauntlet.demo.service import create_app
from gauntlet.demo.storage import open_database
from gauntlet.drone import runtime
from loadtests.servers.slow import run_until_stdin_closes


async def main(latency_ms: float) -> None:
    @web.middleware
    async def delay(request: web.Request, handler: Handler) -> web.StreamResponse:
        await asyncio.sleep(latency_ms / 1000)
        return await handler(request)

    with closing(open_database()) as database:
        app = create_app(database, fixed=False)
        app.middlewares.insert(0, delay)
        await run_until_stdin_closes(web.AppRunner(app, access_log=None))


if __name__ == "__main__":
    runtime.run(main(float(sys.argv[1])))
