"""What the commands share: consoles, the progress bar, JSON and the exit status."""

import asyncio
import json
import os
import sys
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TextIO, TypeVar, cast

import rich.progress
from rich.console import Console

from gauntlet.drone import runtime
from gauntlet.drone.budget import Progress
from gauntlet.errors import GauntletError
from gauntlet.judge.verdicts import Verdict, worst
from gauntlet.reports.shortening import plain
from gauntlet.reports.terminal import safe_lines

T = TypeVar("T")
_EXIT_STATUS = {"held": 0, "violated": 1, "inconclusive": 3}
_PIPE_WIDTH = 120


class _Output:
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
    found = Console(file=cast(TextIO, _Output(stderr)), highlight=False, markup=False, emoji=False)
    if not found.is_terminal:
        found.width = _PIPE_WIDTH
    return found


def print_error(error: object) -> None:
    console(stderr=True).print(safe_lines(f"gauntlet: {error}", "red"), soft_wrap=True)


def print_json(value: Any) -> None:
    _Output().write(json.dumps(plain(value), indent=2) + "\n")


def exit_status(verdicts: Iterable[Verdict]) -> int:
    return _EXIT_STATUS[worst(verdicts)]


def with_progress_bar(title: str, work: Callable[[Progress], Coroutine[Any, Any, T]]) -> T:
    try:
        return runtime.run(_watched(title, work))
    except KeyboardInterrupt:
        print_error("interrupted. What had run is stored, and marked as cut short if it was.")
        raise


async def _watched(title: str, work: Callable[[Progress], Coroutine[Any, Any, T]]) -> T:
    progress, terminal = Progress(), console(stderr=True)
    columns = rich.progress.TextColumn(title), rich.progress.BarColumn(), rich.progress.TaskProgressColumn()
    # Drawn from the loop: a drawing thread could take the interpreter in the middle of a burst.
    bar = rich.progress.Progress(*columns, console=terminal, transient=True, auto_refresh=False)

    async def draw() -> None:
        row = bar.add_task(title, total=None)
        while True:
            bar.update(row, completed=progress.done, total=progress.total or None, refresh=True)
            await asyncio.sleep(0.1)

    if not terminal.is_terminal:
        return await work(progress)
    with bar:
        drawing = asyncio.ensure_future(draw())
        try:
            return await work(progress)
        finally:
            drawing.cancel()
