"""Runs shards in child processes. Pickles go over their pipes, and a child ends when its parent does."""

import asyncio
import contextlib
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from typing import Any

from gauntlet.drone import runtime
from gauntlet.drone.children import child_command
from gauntlet.engine.stress.shard import Job, Summary, run_job
from gauntlet.errors import GauntletError

_LENGTH_BYTES = 8


async def run_in_processes(
    jobs: Sequence[Job], on_progress: Callable[[float], None], on_start: Callable[[], None], stop: asyncio.Event
) -> list[Summary]:
    shares = [0.0] * len(jobs)

    async def summary_of(index: int, child: asyncio.subprocess.Process) -> Summary:
        while not isinstance(message := await _receive(child), Summary):
            shares[index] = message
            on_progress(sum(shares) / len(shares))
        return message

    async with contextlib.AsyncExitStack() as stack:
        children = [await _spawn(job, stack) for job in jobs]
        for child in children:
            await _receive(child)
        if stop.is_set():
            return []
        on_start()
        for child in children:
            _send(child, "go")
        stack.callback(asyncio.ensure_future(_pass_on(stop, children)).cancel)
        readers = [asyncio.ensure_future(summary_of(*each)) for each in enumerate(children)]
        for reader in readers:
            stack.callback(reader.cancel)
        return await asyncio.gather(*readers)


async def _pass_on(stop: asyncio.Event, children: list[asyncio.subprocess.Process]) -> None:
    await stop.wait()
    for child in children:
        if child.returncode is None:
            _send(child, "stop")


async def _spawn(job: Job, stack: contextlib.AsyncExitStack) -> asyncio.subprocess.Process:
    arguments, options = child_command(__name__)
    try:
        child = await asyncio.create_subprocess_exec(*arguments, **options)
    except OSError as error:
        raise GauntletError(f"A stress process cannot be started: {error.strerror}. Use fewer `processes`.") from None
    stack.push_async_callback(_end, child)
    _send(child, job)
    return child


async def _end(child: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        child.kill()
    if child.stdin:
        child.stdin.close()
    await child.wait()


def _frame(message: object) -> bytes:
    raw = pickle.dumps(message)
    return len(raw).to_bytes(_LENGTH_BYTES) + raw


async def _read(stream: asyncio.StreamReader) -> Any:
    return pickle.loads(await stream.readexactly(int.from_bytes(await stream.readexactly(_LENGTH_BYTES))))


def _send(child: asyncio.subprocess.Process, message: object) -> None:
    assert child.stdin
    child.stdin.write(_frame(message))


async def _receive(child: asyncio.subprocess.Process) -> Any:
    assert child.stdout
    try:
        return await _read(child.stdout)
    except asyncio.IncompleteReadError:
        raise GauntletError(f"a stress process ended without its summary (exit status {await child.wait()})") from None


async def _child() -> None:
    parent = asyncio.StreamReader()
    # Ends at the parent's next word after the start.
    stop: list[asyncio.Task[bytes]] = []
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(parent), sys.stdin)

    def tell(message: object) -> None:
        sys.stdout.buffer.write(_frame(message))  # raises once the parent is gone, which ends the shard
        sys.stdout.buffer.flush()

    async def ready() -> None:
        tell(0.0)
        await _read(parent)
        stop.append(asyncio.ensure_future(parent.read(1)))

    async def report(share_done: float) -> bool:
        tell(share_done)
        return not stop[0].done()

    runtime.free_descriptors((job := await _read(parent)).config["limits"]["max_in_flight"] * 2)
    tell(await run_job(job, report, ready))


if __name__ == "__main__":
    with contextlib.suppress(BrokenPipeError, asyncio.IncompleteReadError):
        runtime.run(_child())
    os._exit(0)  # without a last flush, which would complain of the broken pipe
