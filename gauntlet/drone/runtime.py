"""What the drone needs of its process: an event loop and file descriptors."""

import asyncio
import contextlib
import signal
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, TypeVar

from gauntlet.errors import GauntletError

T = TypeVar("T")
_SPARE_DESCRIPTORS = 16


def run(main: Coroutine[Any, Any, T]) -> T:
    """Runs on uvloop, or on plain asyncio where uvloop has no build."""
    if not free_descriptors(1):  # libuv aborts the process when it cannot open its own
        main.close()
        raise GauntletError("There are too few file descriptors to start. Raise the limit: ulimit -n 4096.")
    factory: Callable[[], asyncio.AbstractEventLoop] | None = None
    with contextlib.suppress(ImportError):
        import uvloop

        factory = uvloop.new_event_loop
    with asyncio.Runner(loop_factory=factory) as runner:
        return runner.run(main)


def run_until_stopped(main: Coroutine[Any, Any, T]) -> T:
    """Runs a command's work, and takes SIGTERM as Ctrl-C: it cancels the work, and raises KeyboardInterrupt."""
    was_terminated = False

    def terminate(task: asyncio.Task[Any] | None) -> None:
        nonlocal was_terminated
        # `timeout` sends the signal twice, and the second must not cut the cleanup short.
        if task and not was_terminated:
            was_terminated = True
            task.cancel()

    async def watched() -> T:
        with contextlib.suppress(NotImplementedError):
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminate, asyncio.current_task())
        return await main

    try:
        return run(watched())
    except asyncio.CancelledError:
        if was_terminated:
            raise KeyboardInterrupt from None
        raise
    finally:
        main.close()


def free_descriptors(wanted: int) -> int:
    """How many more sockets can be open, up to `wanted`, after raising the soft limit if that helps."""
    if sys.platform == "win32":
        return wanted
    import resource

    used = _SPARE_DESCRIPTORS
    with contextlib.suppress(OSError):
        used += sum(1 for _ in Path("/dev/fd").iterdir())
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= used + wanted:
        return wanted
    raised = used + wanted if hard == resource.RLIM_INFINITY else min(hard, used + wanted)
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        soft = raised
    return max(0, soft - used)
