"""What the `gauntlet chaos` commands do and print."""

from pathlib import Path

from rich.table import Table
from rich.text import Text

from gauntlet.chaos import control
from gauntlet.chaos.audit import Filter, read_audit
from gauntlet.chaos.config import GatewayConfig, Strategy
from gauntlet.chaos.modes import known_modes
from gauntlet.chaos.relay.wire import Json
from gauntlet.chaos.serve import Options, opened
from gauntlet.cli import output
from gauntlet.drone import runtime
from gauntlet.plan.jsonvalue import brief
from gauntlet.reports.terminal import safe


def show_load(config: GatewayConfig, route: Strategy, as_json: bool) -> int:
    """Exits with 3 if a server is not ready."""

    async def load() -> Json:
        async with opened(Options(config, route=route)) as gateway:
            await gateway.hub.started()
            return gateway.status() | {"warnings": gateway.hub.warnings()}

    status, console = runtime.run(load()), output.console()
    if as_json:
        output.print_json({key: status[key] for key in ("servers", "collisions", "route", "routes", "warnings")})
    else:
        table = Table("server", "state", "protocol", "tools", box=None, pad_edge=False, header_style="dim")
        for server in status["servers"]:
            state = Text(server["state"], "green" if server["state"] == "ready" else "red")
            table.add_row(
                safe(server["name"]),
                state,
                safe(server["protocol"] or ""),
                safe(server["cause"] or ", ".join(server["tools"])),
            )
        console.print(table)
        for name, servers in status["collisions"].items():
            console.print(safe(f"Collision: {name} is offered by {', '.join(servers)}.", "yellow"))
        for warning in status["warnings"]:
            console.print(safe(warning, "yellow"))
        console.print(f"With the route {route}, the agent sees {len(status['routes'])} tools.")
    return 0 if all(server["state"] == "ready" for server in status["servers"]) else 3


def flip(switches: list[tuple[str, str, bool]], pid: int | None, as_json: bool) -> None:
    if switches or pid:
        known_modes([name for _, name, _ in switches])
        statuses = [control.command(pid, {"switches": switches})]
    else:
        statuses = list(control.running().values())
    if as_json:
        output.print_json({"gateways": statuses})
        return
    lines = [] if statuses else ["No gateway is running."]
    for status in statuses:
        lines.append(f"Gateway {status['pid']}: {', '.join(server['name'] for server in status['servers'])}")
        lines += [f"  dashboard: {status['dashboard']}"] if status.get("dashboard") else []
        lines += [f"  {key}: {', '.join(status[key]) or 'none'}" for key in ("faults", "guards")]
        lines += [
            f"  write {each['id']} waits: {each['tool']} {brief(each['input'], 2000)}" for each in status["waiting"]
        ]
    for line in lines:
        output.console().print(safe(line), soft_wrap=True)


def show_audit(file: Path, wanted: Filter, as_json: bool) -> None:
    events = filter(
        wanted.admits, read_audit(file, lambda line: output.print_error(f"{file}:{line}: not a whole record; skipped."))
    )
    if as_json:
        output.print_json(list(events))
        return
    console = output.console()
    for event in events:
        about = [str(event[key]) for key in ("agent", "tool", "mode", "switch", "state", "detail") if event.get(key)]
        about += [
            f"{key}={event[key]}" for key in ("server", "on", "approved") if event["kind"] != "call" and key in event
        ]
        if event["kind"] == "call":
            about += [brief(event.get("input")), "->", brief(event.get("output")), f"{event.get('duration_ms')} ms"]
        style = "red" if event["kind"] == "damage" or event.get("ok") is False else ""
        console.print(
            safe(f"{str(event.get('time'))[11:23]} {event['kind']!s:<8} {' '.join(about)}", style), soft_wrap=True
        )
