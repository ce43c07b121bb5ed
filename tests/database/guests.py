"""Attaches to a database as the engine does. As a program, it stops at a stage and waits to be killed."""

import asyncio
import contextlib
import subprocess
import sys
from pathlib import Path

from gauntlet.database.rewinding import rewinding
from gauntlet.engine.guest import invitation_to, visiting
from gauntlet.plan.config import Config

STAGES = ("attached", "recording", "holding", "rewinding")


@contextlib.asynccontextmanager
async def attached(url, background=()):
    config = Config(database={"url": str(url), "background": list(background)})
    async with visiting(invitation_to(None, config, Path(), False)) as guest:
        yield guest.database


@contextlib.asynccontextmanager
async def recording(url):
    async with attached(url) as database, database.recording():
        yield database


@contextlib.asynccontextmanager
async def rewinder(url, folder, background=()):
    async with attached(url, background) as database, rewinding(database, folder / "strays.jsonl") as found:
        yield found


@contextlib.contextmanager
def stopped_at(stage, url):
    command = [sys.executable, "-m", "tests.database.guests", stage, str(url)]
    with subprocess.Popen(
        command, cwd=Path(__file__).parents[2], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as guest:
        try:
            assert guest.stdout.readline() == b"there\n"
            yield guest
        finally:
            guest.kill()


async def _stop_at(stage, url):
    async with contextlib.AsyncExitStack() as stack:
        database = await stack.enter_async_context(attached(url))
        if stage != "attached":
            await stack.enter_async_context(database.recording())
            mark = await database.mark()
        if stage == "holding":
            await stack.enter_async_context(database.hold(1))
        print("there", flush=True)
        await asyncio.to_thread(sys.stdin.readline)
        print("rewinding", flush=True)
        await database.rewind(mark)
        await asyncio.to_thread(sys.stdin.readline)


if __name__ == "__main__":
    asyncio.run(_stop_at(*sys.argv[1:]))
