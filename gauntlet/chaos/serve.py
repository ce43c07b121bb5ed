"""The gateway as an MCP server on this process's standard input and output."""

import asyncio
import contextlib
import os
import signal
import stat
import sys
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gauntlet.chaos import control
from gauntlet.chaos.briefing import Briefing
from gauntlet.chaos.config import GatewayConfig, Strategy
from gauntlet.chaos.gateway import Gateway
from gauntlet.chaos.modes import known_modes
from gauntlet.chaos.relay.front import Front
from gauntlet.chaos.relay.wire import Json, LineProtocol, encode
from gauntlet.errors import InputError

_LAST_REPLIES_SECONDS = 1


@dataclass(frozen=True, slots=True)
class Options:
    config: GatewayConfig
    faults: Sequence[str] = ()
    guards: Sequence[str] = ()
    route: Strategy = "namespace"
    seed: int = 0
    audit: Path | None = None
    briefing: Briefing | None = None


@contextlib.asynccontextmanager
async def opened(options: Options) -> AsyncIterator[Gateway]:
    known_modes([*options.faults, *options.guards])
    gateway = Gateway(options.config, options.route, options.seed, options.audit, options.briefing)
    async with contextlib.aclosing(gateway):
        for name in options.faults:
            gateway.switch("fault", name, True, at_the_start=True)
        for name in options.guards:
            gateway.switch("guard", name, True, at_the_start=True)
        yield gateway


async def serve(options: Options) -> None:
    async with opened(options) as gateway, control.listening(gateway):
        await serve_stdio(gateway)


def stop_signal() -> asyncio.Event:
    stopped = asyncio.Event()
    for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(stop, stopped.set)
    return stopped


async def serve_stdio(gateway: Gateway) -> None:
    """Until the agent closes its end, or a signal says to stop."""
    for descriptor in (0, 1):
        mode = os.fstat(descriptor).st_mode
        if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)):
            raise InputError("The gateway speaks MCP over pipes. Name it as a server in your agent's MCP config.")
    loop, ended = asyncio.get_running_loop(), stop_signal()
    output, _ = await loop.connect_write_pipe(asyncio.Protocol, sys.stdout.buffer)

    def send(message: Json) -> None:
        if not output.is_closing():
            output.write(encode(message))

    def report(event: Json) -> None:
        if event["kind"] == "server" and event["state"] == "unavailable":
            print(f"gauntlet: the server {event['server']!r} is unavailable: {event['detail']!r}", file=sys.stderr)
        elif event["kind"] == "warning":
            print(f"gauntlet: {event['detail']!r}", file=sys.stderr)

    for event in gateway.audit.recent:
        report(event)
    gateway.audit.listeners.append(report)
    front = Front(gateway.hub, gateway, send)
    await loop.connect_read_pipe(lambda: LineProtocol(front.on_line, ended.set), sys.stdin.buffer)
    await ended.wait()
    await front.close(_LAST_REPLIES_SECONDS)
