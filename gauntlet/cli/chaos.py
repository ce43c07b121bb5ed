"""`gauntlet chaos ...`. Each command imports what it needs when it runs."""

from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer(help="Run your own MCP agent through failures that are caused on purpose.", no_args_is_help=True)

_CONFIG = typer.Option("--config", metavar="FILE", help='A JSON file with "mcpServers".')
ConfigFile = Annotated[Path, _CONFIG]
Route = Annotated[
    Literal["namespace", "first_match", "priority", "capability"],
    typer.Option(help="How colliding names are resolved."),
]
Faults = Annotated[list[str] | None, typer.Option("--fault", metavar="NAME", help="Turn a fault on. May be repeated.")]
Guards = Annotated[list[str] | None, typer.Option("--guard", metavar="NAME", help="Turn a guard on. May be repeated.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same faults.")]
AuditFile = Annotated[Path | None, typer.Option("--audit", metavar="FILE", help="Append the audit log here.")]
Pid = Annotated[int | None, typer.Option(help="Which gateway, if several are running.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def gateway(
    config: ConfigFile,
    fault: Faults = None,
    guard: Guards = None,
    route: Route = "namespace",
    seed: Seed = 0,
    audit: AuditFile = None,
) -> None:
    """Be one MCP server, over stdio, in place of all the servers in a config."""
    from gauntlet.chaos.config import load_config
    from gauntlet.chaos.serve import Options, serve
    from gauntlet.drone import runtime

    runtime.run(serve(Options(load_config(config), fault or [], guard or [], route, seed, audit)))


@app.command()
def load(config: ConfigFile, route: Route = "namespace", as_json: AsJson = False) -> None:
    """Connect to every server, and list their tools and the names that collide."""
    from gauntlet.cli.chaos_commands import show_load

    raise typer.Exit(show_load(config, route, as_json))


@app.command()
def check(
    config: ConfigFile,
    command: Annotated[list[str], typer.Argument(metavar="-- AGENT COMMAND", help="It reads $GAUNTLET_MCP_CONFIG.")],
    fault: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this fault. May be repeated.")] = None,
    seed: Seed = 0,
    timeout: Annotated[float, typer.Option(min=0.1, help="Seconds for one run of the agent.")] = 120,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run an agent once clean, then under each fault with and without its guard. Exits with 1 if it broke."""
    from gauntlet.cli.chaos_commands import run_check

    raise typer.Exit(run_check(config, command, fault, seed, timeout, junit, as_json))


@app.command()
def switch(
    fault: Faults = None,
    guard: Guards = None,
    off: Annotated[bool, typer.Option("--off", help="Turn them off instead.")] = False,
    pid: Pid = None,
    as_json: AsJson = False,
) -> None:
    """Switch a running gateway's faults and guards. With none named, show every running gateway."""
    from gauntlet.cli.chaos_commands import flip

    flip(
        [("fault", each, not off) for each in fault or ()] + [("guard", each, not off) for each in guard or ()],
        pid,
        as_json,
    )


@app.command()
def approve(
    write: Annotated[int, typer.Argument(help="The number that `gauntlet chaos switch` shows.")],
    reject: Annotated[bool, typer.Option("--reject", help="Refuse it instead.")] = False,
    pid: Pid = None,
) -> None:
    """Decide on a write that the skip_approval guard holds."""
    from gauntlet.chaos import control

    control.command(pid, {"decision": [write, not reject]})
    print(f"Write {write} is {'rejected' if reject else 'approved'}.")


@app.command()
def audit(
    file: Annotated[Path, typer.Argument(help="An audit log.")],
    kind: Annotated[str | None, typer.Option(help="call, fault, guard, damage, switch, decision, server...")] = None,
    tool: Annotated[str | None, typer.Option(help="A tool's name; * stands for anything.")] = None,
    agent: Annotated[str | None, typer.Option(help="An agent's name.")] = None,
    fault: Annotated[str | None, typer.Option(metavar="NAME", help="What this fault or its guard touched.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only calls that failed.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Export as one JSON array.")] = False,
) -> None:
    """Filter and export an audit log."""
    from gauntlet.chaos.audit import Filter
    from gauntlet.cli.chaos_commands import show_audit

    show_audit(file, Filter(kind, tool, agent, fault, failed), as_json)
