"""What the commands share: consoles, the progress bar, JSON and the exit status."""

import asyncio
import contextlib
import json
import os
import sys
from collections.abc import Callable, Coroutine, Iterable, Iterator
from typing import Any, TextIO, TypeVar, cast

import rich.progress
from rich.console import Console

from gauntlet.drone import runtime
from gauntlet.drone.budget import Progress
from gauntlet.errors import GauntletError
from gauntlet.judge.verdicts import Verdict, worst
from gauntlet.reports.shortening import plain
from gauntlet.reports.terminal import safe, safe_lines

T = TypeVar("T")
_EXIT_STATUS = {"held": 0, "violated": 1, "inconclusive": 3}
_PIPE_WIDTH = 120


class _GuardedStream:
    """Names a failed write. Left to Python, it would exit with 1, which means a violation."""

    def __init__(self, stderr: bool = False) -> None:
        self._file = sys.stderr if stderr else sys.stdout

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def write(self, text: str) -> int:
        try:
            written = self._file.write(text)
            self._file.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._file.fileno())  # or the flush at exit fails too
            if isinstance(error, BrokenPipeError) or self._file is sys.stderr:
                return len(text)  # the reader has all that it wants, and the exit status is still the verdict
            raise GauntletError(f"The output cannot be written: {error.strerror}.") from None
        return written


def console(*, stderr: bool = False) -> Console:
    found = Console(file=cast(TextIO, _GuardedStream(stderr)), highlight=False, markup=False, emoji=False)
    if not found.is_terminal:
        found.width = _PIPE_WIDTH
    return found


def print_error(error: object) -> None:
    console(stderr=True).print(safe_lines(f"gauntlet: {error}", "red"), soft_wrap=True)


def print_json(value: Any) -> None:
    _GuardedStream().write(json.dumps(plain(value), indent=2) + "\n")


def exit_status(verdicts: Iterable[Verdict]) -> int:
    return _EXIT_STATUS[worst(verdicts)]


def with_progress_bar(title: str, work: Callable[[Progress], Coroutine[Any, Any, T]]) -> T:
    try:
        return runtime.run_until_stopped(_watched(title, work))
    except KeyboardInterrupt:
        print_error("interrupted. What had run is stored, and marked as cut short if it was.")
        raise


async def _watched(title: str, work: Callable[[Progress], Coroutine[Any, Any, T]]) -> T:
    progress, terminal = Progress(), console(stderr=True)
    if not terminal.is_terminal:
        return await work(progress)
    with progress_bar(terminal, lambda: (title, progress.done, progress.total)):
        return await work(progress)


@contextlib.contextmanager
def progress_bar(terminal: Console, read: Callable[[], tuple[str, float, float]]) -> Iterator[None]:
    """`read` gives the title, how much is done, and of how much."""
    title = rich.progress.TextColumn("{task.description}", markup=False)
    columns = title, rich.progress.BarColumn(), rich.progress.TaskProgressColumn()
    # Drawn from the loop: a drawing thread could take the interpreter in the middle of a burst.
    with rich.progress.Progress(*columns, console=terminal, transient=True, auto_refresh=False) as bar:
        row = bar.add_task("", total=None)

        def draw() -> None:
            doing, done, total = read()
            bar.update(row, description=safe(doing).plain, completed=done, total=total or None, refresh=True)

        with every(0.1, draw):
            yield


@contextlib.contextmanager
def every(seconds: float, action: Callable[[], None]) -> Iterator[None]:
    """On the running loop, and first at once."""

    async def repeat() -> None:
        while True:
            action()
            await asyncio.sleep(seconds)

    task = asyncio.ensure_future(repeat())
    try:
        yield
    finally:
        task.cancel()
