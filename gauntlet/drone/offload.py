"""Runs heavy work, such as judging, in a child process, where it cannot delay a request.

A thread would not do: it shares the interpreter's lock with the event loop, which then waits its turn for every
response, and it cannot be stopped. A child costs a few tenths of a second to start, so one is kept for the next job,
and work that is small is tried in place first, for a moment.
"""

import asyncio
import atexit
import contextlib
import gc
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from gauntlet.drone.children import child_command
from gauntlet.plan import effort

T = TypeVar("T")
# Jobs that never end by themselves must not keep the others waiting, so this is more than most machines' share.
_MOST_CHILDREN = 6
# After a longer job a new start costs little beside it, and the child may hold much memory.
_LONGEST_JOB_TO_KEEP_SECONDS = 2
_NICENESS = 5

_threads = ThreadPoolExecutor(_MOST_CHILDREN, thread_name_prefix="gauntlet-offload")
_idle: "queue.SimpleQueue[subprocess.Popen[bytes]]" = queue.SimpleQueue()


class Overdue(BaseException):
    """Work that was tried in place has had its moment. It is no Exception, so that nothing on its way handles it."""


class Moment:
    """An allowance for plan/effort.py that raises Overdue. Without seconds, it bounds nothing until it is started."""

    def __init__(self, seconds: float = float("inf")) -> None:
        self.start(seconds)

    def start(self, seconds: float) -> None:
        self._end = time.perf_counter() + seconds

    def stop(self) -> None:
        self._end = float("inf")

    def __call__(self) -> float:
        if (left := self._end - time.perf_counter()) <= 0:
            raise Overdue
        return left


async def briefly(seconds: float, function: Callable[..., T], *arguments: Any) -> T:
    """In place, if it takes no longer than that."""
    with contextlib.suppress(Overdue), effort.within(Moment(seconds)):
        return function(*arguments)
    return await in_child(function, *arguments)


async def in_child(function: Callable[..., T], *arguments: Any) -> T:
    """The function, its arguments and its result are pickled. Cancelling kills the child."""
    job = _Job(function, arguments)
    try:
        result: T = await asyncio.get_running_loop().run_in_executor(_threads, job.run)
    except asyncio.CancelledError:
        job.cancel()
        raise
    return result


class _Job:
    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._function, self._arguments = function, arguments
        self._child: subprocess.Popen[bytes] | None = None
        self._cancelled = False
        self._lock = threading.Lock()

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            if self._child:
                self._child.kill()

    def run(self) -> Any:
        try:
            failure, result = self._ask_a_child()
        except (OSError, EOFError, pickle.UnpicklingError):
            # The requests cannot be taken back, so they are judged even where no child can run.
            return None if self._cancelled else self._function(*self._arguments)
        if failure:
            raise failure
        return result

    def _ask_a_child(self) -> Any:
        child, reusable = _take_child(), False
        assert child.stdin and child.stdout
        try:
            with self._lock:
                if self._cancelled:
                    raise EOFError
                self._child = child
            pickle.dump((self._function, self._arguments), child.stdin)
            child.stdin.flush()
            answer, seconds = pickle.load(child.stdout)
            reusable = seconds < _LONGEST_JOB_TO_KEEP_SECONDS
            return answer
        finally:
            with self._lock:
                self._child = None
            if reusable and not self._cancelled and _idle.qsize() < (os.cpu_count() or 1):
                _idle.put(child)
            else:
                _end(child)


def _take_child() -> "subprocess.Popen[bytes]":
    with contextlib.suppress(queue.Empty):
        while (child := _idle.get_nowait()).poll() is not None:
            _end(child)
        return child
    arguments, options = child_command(__name__)
    # It may outlive the call, and must not keep the project's folder in use.
    return subprocess.Popen(arguments, cwd=Path(sys.executable).anchor, **options)


def _end(child: "subprocess.Popen[bytes]") -> None:
    child.kill()
    with contextlib.suppress(OSError), child:
        pass


@atexit.register
def _end_the_idle() -> None:
    while not _idle.empty():
        _end(_idle.get())


def _serve() -> None:
    jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def receive() -> None:
        """In a thread, so that a parent that was killed is noticed in the middle of a job."""
        try:
            while True:
                jobs.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    if sys.platform != "win32":
        os.nice(_NICENESS)  # the service under test may be on this machine
    gc.set_threshold(100_000)  # a trace is many objects and no garbage
    threading.Thread(target=receive, daemon=True).start()
    while True:
        function, arguments = jobs.get()
        # Its start does not count, or on a slow machine no child would ever be kept.
        started = time.process_time()
        try:
            answer: tuple[Exception | None, Any] = None, function(*arguments)
        except Exception as failure:
            answer = failure, None
        pickle.dump((answer, time.process_time() - started), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    with contextlib.suppress(BrokenPipeError):
        _serve()
    os._exit(0)
