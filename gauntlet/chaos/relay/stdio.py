"""A server that runs as a child process. Neither it nor its own children outlive the gateway."""

import asyncio
import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable

from gauntlet.chaos.config import Server, Unavailable
from gauntlet.chaos.relay.wire import Json, LineProtocol, decode, encode

# As long as the SDK gives a server to save its data, before each signal.
_GRACE_SECONDS = 2
# Holds a pipe from the gateway, which closes however the gateway ends, kill -9 included.
_REAPER = f'read _; sleep {_GRACE_SECONDS}; kill -TERM "-$0" 2>/dev/null && sleep 1 && kill -KILL "-$0" 2>/dev/null'


class ChildProcess:
    def __init__(self, server: Server, on_message: Callable[[Json], None], on_end: Callable[[str], None]) -> None:
        self._server, self._on_message, self._on_end = server, on_message, on_end
        self._processes: list[subprocess.Popen[bytes]] = []
        self._pipes: list[asyncio.BaseTransport] = []
        self._input: asyncio.WriteTransport | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._last_complaint = ""
        self._open_outputs = 2

    async def open(self) -> None:
        server, pipe, loop = self._server, subprocess.PIPE, asyncio.get_running_loop()
        try:
            child = subprocess.Popen(
                [server.command or "", *server.args],
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                env=os.environ | server.env,
                cwd=server.cwd,
                start_new_session=True,
            )
            self._processes.append(child)
            reaper = ["/bin/sh", "-c", _REAPER, str(child.pid)]
            quiet = subprocess.DEVNULL
            self._processes.append(
                subprocess.Popen(reaper, stdin=pipe, stdout=quiet, stderr=quiet, start_new_session=True)
            )
        except (OSError, ValueError) as error:
            cause = f"{error.strerror}: {error.filename}" if isinstance(error, OSError) else error
            mend = ". Put its arguments under `args`" if " " in (server.command or "") and not server.args else ""
            raise Unavailable(f"it cannot be started ({cause}){mend}") from None
        self._input, _ = await loop.connect_write_pipe(asyncio.Protocol, child.stdin)
        self._pipes.append(self._input)
        self._pipes.append(
            (await loop.connect_read_pipe(lambda: LineProtocol(self._complaint, self._closed), child.stderr))[0]
        )
        self._pipes.append(
            (await loop.connect_read_pipe(lambda: LineProtocol(self._line, self._closed), child.stdout))[0]
        )
        self._watcher = asyncio.ensure_future(self._watch(child))

    def send(self, message: Json) -> None:
        if self._input and not self._input.is_closing():
            self._input.write(encode(message))

    async def close(self) -> None:
        processes, self._processes = self._processes, []
        if self._watcher:
            self._watcher.cancel()
        if self._input:
            self._input.close()
        for child in processes[:1]:
            for stop in (signal.SIGTERM, signal.SIGKILL):
                await _exit_of(child, _GRACE_SECONDS)
                with contextlib.suppress(OSError):
                    os.killpg(child.pid, stop)
        for process in processes:
            process.kill()
            process.wait()
        for pipe in self._pipes:
            pipe.close()
        for reaper in processes[1:]:
            if reaper.stdin:
                reaper.stdin.close()

    async def _watch(self, child: subprocess.Popen[bytes]) -> None:
        """A grandchild may keep the pipes open, so their end is not the only sign."""
        while child.poll() is None:
            await asyncio.sleep(0.25)
        await asyncio.sleep(0.1)
        self._ended()

    def _line(self, line: bytes) -> None:
        for message in decode(line):
            self._on_message(message)

    def _complaint(self, line: bytes) -> None:
        self._last_complaint = line.decode(errors="replace").strip()[:300]
        with contextlib.suppress(OSError):
            if select.select([], [2], [], 0)[1]:  # a host that never reads our stderr must not stall every server
                os.write(2, line[:4000] + b"\n")

    def _closed(self) -> None:
        self._open_outputs -= 1
        if not self._open_outputs:
            self._ended()

    def _ended(self) -> None:
        if not self._processes:
            return  # closed on purpose
        self._on_end("its process ended" + (f", last saying: {self._last_complaint}" if self._last_complaint else ""))


async def _exit_of(child: subprocess.Popen[bytes], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while child.poll() is None and time.monotonic() < deadline:
        await asyncio.sleep(0.01)
