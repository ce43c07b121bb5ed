"""`gauntlet chaos run` and `gauntlet chaos ui`."""

import asyncio
import contextlib
import sys
import threading
from pathlib import Path

from rich.console import Console

from gauntlet.chaos import control
from gauntlet.chaos.pipeline.coordinator import DEFAULT_TOPIC, Brief, Ending
from gauntlet.chaos.pipeline.desk import Desk, always
from gauntlet.chaos.pipeline.endpoint import Endpoint, Provider
from gauntlet.chaos.pipeline.stand_in import StandIn
from gauntlet.chaos.pipeline.workspace import Workspace
from gauntlet.chaos.relay.upstream import ClientProfile
from gauntlet.chaos.relay.wire import Json
from gauntlet.chaos.serve import Options, opened, serve_stdio, stop_signal
from gauntlet.cli import output
from gauntlet.drone import runtime
from gauntlet.errors import InputError
from gauntlet.plan.jsonvalue import brief as in_brief
from gauntlet.reports.terminal import safe, safe_lines

_STYLES = {"fault": "yellow", "guard": "cyan", "damage": "bold red"}


def workspace_at(folder: Path) -> Workspace:
    """It is this command's alone until the command ends."""
    workspace = Workspace(folder.absolute())
    workspace.claim()
    return workspace


def brief_for(
    topic: str | None,
    model: str | None,
    provider: Provider | None,
    base_url: str | None,
    key_variable: str | None,
    parameters: list[str] | None,
    single: bool = False,
    pace_s: float = 0,
) -> Brief:
    if not model and (provider or base_url or key_variable or parameters):
        raise InputError("Name the model with --model. Without one, the stand-in runs and needs no endpoint.")
    return Brief(
        Endpoint(model, provider, base_url, key_variable, parameters or ()) if model else StandIn(),
        topic or DEFAULT_TOPIC,
        single,
        pace_s,
    )


def run_once(options: Options, workspace: Workspace, brief: Brief, decision: bool | None) -> int:
    """Exits with 1 if the pipeline failed or did damage. A rejection is no failure."""
    console, before = output.console(), len(workspace.events())
    damage: list[Json] = []

    def narrate(event: Json) -> None:
        _narrate(console, event)
        if event["kind"] == "damage":
            damage.append(event)

    async def ask(question: Json) -> bool:
        console.print(safe(f"{question['tool']} waits for your decision:", "bold"))
        for key, value in question["input"].items():
            console.print(safe_lines(f"{key}: {value}"))
        console.print("Approve? [y/N] ", end="")
        return (await _line_typed()).strip().lower() in ("y", "yes", "approve")

    async def run() -> Ending:
        async with opened(options) as gateway:
            gateway.audit.listeners.append(narrate)
            return await Desk(gateway, workspace).run(brief, ask if decision is None else always(decision))

    ending = runtime.run(run())
    memo = f" The memo is {workspace.memo}" if ending != "failed" else ""
    console.print(
        safe(f"Ending: {ending}. Events booked: {len(workspace.events()) - before}.{memo}", "bold"), soft_wrap=True
    )
    return 1 if ending == "failed" or damage else 0


async def _line_typed() -> str:
    """In a daemon thread, so that Ctrl-C need not wait for Enter. No input is a no."""
    loop = asyncio.get_running_loop()
    line: asyncio.Future[str] = loop.create_future()

    def read() -> None:
        typed = ""
        with contextlib.suppress(OSError), open(0, "rb", buffering=0, closefd=False) as keyboard:
            typed = keyboard.readline().decode(errors="replace")
        loop.call_soon_threadsafe(line.set_result, typed)

    threading.Thread(target=read, daemon=True).start()
    return await line


def _narrate(console: Console, event: Json) -> None:
    match event:
        case {"kind": "pipeline", "state": "started"}:
            console.print(safe(f"Model: {event['model']}"))
        case {"kind": "server", "state": "unavailable"}:
            console.print(safe(f"The server {event['server']} is unavailable: {event['detail']}", "yellow"))
        case {"kind": "agent", "state": "working"}:
            console.print(safe(event["agent"], "bold"))
        case {"kind": "agent"}:
            console.print(
                safe_lines("  " + event["detail"].replace("\n", "\n  "), "red" if event["state"] == "failed" else "")
            )
        case {"kind": "call"}:
            console.print(
                safe(f"  {event['tool']} -> {in_brief(event['output'], 70)}", "dim" if event["ok"] else "red")
            )
        case {"kind": "decision"}:
            console.print(f"  {'Approved' if event['approved'] else 'Rejected'}.")
        case {"kind": kind} if kind in _STYLES and event.get("tool"):
            console.print(safe(f"  {kind} ({event['mode']}): {event['detail']}", _STYLES[kind]))


async def serve_dashboard(options: Options, workspace: Workspace | None, brief: Brief, port: int) -> None:
    """With a workspace it drives the reference pipeline; without one it is a gateway for the user's own agent."""
    from gauntlet.chaos.dashboard.console import Console as DashboardConsole
    from gauntlet.chaos.dashboard.server import serving

    async with (
        opened(options) as gateway,
        serving(DashboardConsole(gateway, workspace, brief), port, options.audit) as address,
        control.listening(gateway, address),
    ):
        # A gateway's standard output is the agent's; `gauntlet chaos switch` shows the address too.
        print(f"Dashboard: {address}", file=sys.stdout if workspace else sys.stderr, flush=True)
        if workspace is None:
            await serve_stdio(gateway)
        else:
            gateway.hub.greet(ClientProfile())
            await stop_signal().wait()
