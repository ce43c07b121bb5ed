"""Runs the user's own tests once through the recorder."""

import asyncio
import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from gauntlet.database.rewinding import Rewinder
from gauntlet.drone.target import Target
from gauntlet.errors import InputError
from gauntlet.plan.jsonvalue import brief
from gauntlet.recorder.entries import RelayedExchange
from gauntlet.recorder.recorder import recording

# A request that takes longer, such as a stream, no longer keeps the next one waiting.
_LONGEST_TURN_SECONDS, _SECONDS_TO_END = 3, 3
_MOST_OUTPUT = 600


class _Turns:
    """Lets one request through at a time, so that tests which run in parallel still give one order."""

    def __init__(self, rewinder: Rewinder | None) -> None:
        self._rewinder, self._lock = rewinder, asyncio.Lock()

    @contextlib.asynccontextmanager
    async def __call__(self, exchange: RelayedExchange) -> AsyncIterator[None]:
        await self._lock.acquire()
        has_ended = False

        def end_its_turn() -> None:
            nonlocal has_ended
            if not has_ended:
                has_ended = True
                self._lock.release()

        timer = asyncio.get_running_loop().call_later(_LONGEST_TURN_SECONDS, end_its_turn)
        try:
            if self._rewinder is None:
                yield
                return
            async with self._rewinder.request():
                exchange.notes["_mark"] = await self._rewinder.mark()
                exchange.on_answer = lambda: self._mark_the_end(exchange)
                yield
        finally:
            timer.cancel()
            end_its_turn()

    async def _mark_the_end(self, exchange: RelayedExchange) -> None:
        """The client must not see the answer yet, since it may then write to the database by itself."""
        assert self._rewinder
        exchange.notes["_markAfter"] = await self._rewinder.mark()


async def record_command(command: Sequence[str], target: Target, file: Path, rewinder: Rewinder | None) -> str | None:
    """Gives a warning if the command fails. Raises InputError if it cannot be run, or sends nothing."""
    async with recording(target, file) as recorder:
        recorder.around = _Turns(rewinder)
        words = [word.replace("{url}", recorder.url) for word in command]
        status, output = await _run(words, {**os.environ, "GAUNTLET_URL": recorder.url})
    if recorder.failure:
        raise recorder.failure
    said = f" Its output ends: {output}" if output else ""
    if recorder.tally.unanswered and not recorder.tally.requests:
        raise InputError(f"{target.origin} does not answer. Start it, or mend --url.")
    if not recorder.tally.requests:
        raise InputError(
            f"{brief(command[0])} exited with {status}, and sent no request through Gauntlet. Have your tests take the "
            f"service's address from $GAUNTLET_URL, or write {{url}} in the command where they take it.{said}"
        )
    return f"{brief(command[0])} exited with {status}, so only what worked in it was used.{said}" if status else None


async def _run(words: list[str], environment: dict[str, str]) -> tuple[int, str]:
    """Gives its status and the end of its output. If it is cancelled, it ends the command's whole process group."""
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                words, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise InputError(f"{brief(words[0])} cannot be run: {getattr(error, 'strerror', error)}.") from None
        try:
            status = await asyncio.to_thread(process.wait)
        except asyncio.CancelledError:
            for number in (signal.SIGTERM, signal.SIGKILL):
                with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, number)
                    await asyncio.to_thread(process.wait, _SECONDS_TO_END)
            raise
        output.seek(max(output.seek(0, os.SEEK_END) - _MOST_OUTPUT, 0))
        return status, " ".join(
            output.read().decode(errors="replace").split()[1 if output.tell() > _MOST_OUTPUT else 0 :]
        )
