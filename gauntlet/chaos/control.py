"""The private channel on which a running gateway is switched: a Unix socket in a folder of this user's alone."""

import asyncio
import contextlib
import json
import os
import socket
import stat
from collections.abc import AsyncIterator
from pathlib import Path

from gauntlet.chaos.gateway import Gateway
from gauntlet.chaos.relay.wire import Json
from gauntlet.errors import GauntletError, InputError

_ANSWER_SECONDS = 5


def _folder() -> Path:
    # Not TMPDIR: an MCP host starts the gateway with another environment than the user's shell has.
    folder = Path(os.environ.get("GAUNTLET_CHAOS_DIR") or f"/tmp/gauntlet-chaos-{os.getuid()}")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise InputError(f"{folder} must be a folder of yours with mode 0700. Remove it, or set GAUNTLET_CHAOS_DIR.")
    return folder


def obey(gateway: Gateway, order: Json) -> Json:
    """`switches` is a list of [fault or guard, name, on]; `decision` is [a waiting write's id, approved]."""
    for which, name, on in order.get("switches", ()):
        gateway.switch("guard" if which == "guard" else "fault", name, bool(on))
    if "decision" in order:
        gateway.approvals.decide(*order["decision"])
    return {"pid": os.getpid()} | gateway.status()


@contextlib.asynccontextmanager
async def listening(gateway: Gateway, dashboard: str | None = None) -> AsyncIterator[None]:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError):
            try:
                reply = obey(gateway, json.loads(await asyncio.wait_for(reader.readline(), _ANSWER_SECONDS)))
            except (GauntletError, ValueError, TypeError, AttributeError) as error:
                reply = {"error": str(error)}
            writer.write(json.dumps(reply | {"dashboard": dashboard}).encode() + b"\n")
            await writer.drain()

    try:
        path = _folder() / f"{os.getpid()}.sock"
        path.unlink(missing_ok=True)
        server = await asyncio.start_unix_server(answer, str(path))
    except OSError as error:
        raise InputError(f"The gateway's control socket cannot be made: {error}. Set GAUNTLET_CHAOS_DIR.") from None
    try:
        yield
    finally:
        server.close()
        path.unlink(missing_ok=True)


def running() -> dict[int, Json]:
    """Each live gateway's status, by process id."""
    found = {}
    for path in sorted(_folder().glob("[0-9]*.sock")):
        try:
            found[int(path.stem)] = _send(path, {})
        except ConnectionRefusedError:
            path.unlink(missing_ok=True)  # its gateway was killed
        except (OSError, ValueError):
            continue
    return found


def command(pid: int | None, order: Json) -> Json:
    pids = list(running())
    if pid is None and len(pids) == 1:
        pid = pids[0]
    if pid not in pids:
        raise InputError(
            f"Choose a gateway with --pid: {', '.join(map(str, pids))}." if pids else "No gateway is running."
        )
    try:
        reply = _send(_folder() / f"{pid}.sock", order)
    except (OSError, ValueError):
        raise GauntletError(f"The gateway {pid} did not answer.") from None
    if "error" in reply:
        raise InputError(reply["error"])
    return reply


def _send(path: Path, order: Json) -> Json:
    with socket.socket(socket.AF_UNIX) as line:
        line.settimeout(_ANSWER_SECONDS)
        line.connect(str(path))
        line.sendall(json.dumps(order).encode() + b"\n")
        with line.makefile("rb") as replies:
            return dict(json.loads(replies.readline()))
