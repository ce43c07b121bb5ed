"""Answers every request with a small JSON object, after the milliseconds given as its argument."""

import asyncio
import itertools
import sys
from collections.abc import Awaitable, Callable

from aiohttp import web

from gauntlet.drone import runtime


async def main(latency_ms: float) -> None:
    ids = itertools.count(1)

    async def handle(request: web.BaseRequest) -> web.Response:
        await request.read()
        await asyncio.sleep(latency_ms / 1000)
        return web.json_response({"id": next(ids), "state": "open"})

    await listen(handle)


async def listen(handle: Callable[[web.BaseRequest], Awaitable[web.Response]]) -> None:
    await run_until_stdin_closes(web.ServerRunner(web.Server(handle, access_log=None)))


async def run_until_stdin_closes(runner: web.BaseRunner) -> None:
    """Prints the port first."""
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await runner.cleanup()


if __name__ == "__main__":
    runtime.run(main(float(sys.argv[1])))
