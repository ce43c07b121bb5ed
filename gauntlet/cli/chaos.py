"""`gauntlet chaos ...`. Each command imports what it needs when it runs."""

from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer(help="Run your own MCP agent through failures that are caused on purpose.", no_args_is_help=True)

_CONFIG = typer.Option("--config", metavar="FILE", help='A JSON file with "mcpServers".')
ConfigFile = Annotated[Path, _CONFIG]
OptionalConfig = Annotated[Path | None, _CONFIG]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The dashboard's port; 0 takes a free one.")]
Topic = Annotated[str | None, typer.Option(help="What to research.")]
_WORKSPACE = Path(".gauntlet/chaos")
WorkspaceFolder = Annotated[Path, typer.Option("--workspace", help="Where the bundled servers keep their files.")]
Seven = Annotated[bool, typer.Option("--seven", help="Also run three servers from npm, which makes seven.")]
ModelName = Annotated[str | None, typer.Option("--model", help="A real model. Default: a rule-based stand-in.")]
Provider = Annotated[
    Literal["openai", "groq", "openrouter", "ollama", "lmstudio"] | None,
    typer.Option(help="Who serves the model. Default: openai."),
]
BaseUrl = Annotated[str | None, typer.Option(help="Any other OpenAI-compatible endpoint.")]
KeyVariable = Annotated[str | None, typer.Option("--api-key-env", help="The environment variable with the key.")]
Parameters = Annotated[
    list[str] | None,
    typer.Option("--param", metavar="NAME=VALUE", help="A field for each request to the model. May be repeated."),
]
Route = Annotated[
    Literal["namespace", "keep_names", "first_match", "priority", "capability"],
    typer.Option(help="How the servers' tools are named."),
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
    ui: Annotated[bool, typer.Option("--ui", help="Serve the dashboard too; its address goes to stderr.")] = False,
    port: Port = 0,
    briefing: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    """Be one MCP server, over stdio, in place of all the servers in a config."""
    from gauntlet.chaos.briefing import take_briefing
    from gauntlet.chaos.config_file import load_config
    from gauntlet.chaos.serve import Options, serve
    from gauntlet.drone import runtime

    options = Options(
        load_config(config), fault or [], guard or [], route, seed, audit, take_briefing(briefing) if briefing else None
    )
    if not ui:
        return runtime.run(serve(options))
    from gauntlet.chaos.pipeline.coordinator import Brief
    from gauntlet.cli.chaos_pipeline import serve_dashboard

    return runtime.run(serve_dashboard(options, None, Brief(), port))


@app.command()
def run(
    approve: Annotated[
        bool | None, typer.Option("--approve/--reject", help="Decide on the memo without being asked.")
    ] = None,
    single: Annotated[bool, typer.Option("--single", help="Use one agent in place of three.")] = False,
    topic: Topic = None,
    fault: Faults = None,
    guard: Guards = None,
    route: Route = "namespace",
    seed: Seed = 0,
    audit: AuditFile = None,
    workspace: WorkspaceFolder = _WORKSPACE,
    seven: Seven = False,
    model: ModelName = None,
    provider: Provider = None,
    base_url: BaseUrl = None,
    key_variable: KeyVariable = None,
    parameters: Parameters = None,
) -> None:
    """Run the reference pipeline: research, a memo, your decision, and one calendar event."""
    from gauntlet.chaos.serve import Options
    from gauntlet.cli import chaos_pipeline as pipeline

    brief, place = (
        pipeline.brief_for(topic, model, provider, base_url, key_variable, parameters, single),
        pipeline.workspace_at(workspace),
    )
    options = Options(place.config(seven), fault or [], guard or [], route, seed, audit)
    raise typer.Exit(pipeline.run_once(options, place, brief, approve))


@app.command()
def ui(
    port: Port = 0,
    pace: Annotated[
        float, typer.Option(min=0, max=60, help="Seconds before each turn, so that a room can follow.")
    ] = 0.6,
    topic: Topic = None,
    seed: Seed = 0,
    audit: AuditFile = None,
    workspace: WorkspaceFolder = _WORKSPACE,
    seven: Seven = False,
    model: ModelName = None,
    provider: Provider = None,
    base_url: BaseUrl = None,
    key_variable: KeyVariable = None,
    parameters: Parameters = None,
) -> None:
    """Serve the live dashboard, with the reference pipeline behind it."""
    from gauntlet.chaos.serve import Options
    from gauntlet.cli import chaos_pipeline as pipeline
    from gauntlet.drone import runtime

    brief, place = (
        pipeline.brief_for(topic, model, provider, base_url, key_variable, parameters, pace_s=pace),
        pipeline.workspace_at(workspace),
    )
    runtime.run(pipeline.serve_dashboard(Options(place.config(seven), seed=seed, audit=audit), place, brief, port))


@app.command()
def load(
    config: OptionalConfig = None, route: Route = "namespace", seven: Seven = False, as_json: AsJson = False
) -> None:
    """Connect to every server, and list their tools and the names that collide. Default: the bundled servers."""
    import tempfile

    from gauntlet.chaos.config_file import load_config
    from gauntlet.chaos.pipeline.workspace import Workspace
    from gauntlet.cli.chaos_commands import show_load

    if config and seven:
        raise typer.BadParameter("give --config or --seven, not both.")
    with tempfile.TemporaryDirectory() as folder:
        raise typer.Exit(
            show_load(load_config(config) if config else Workspace(Path(folder)).config(seven), route, as_json)
        )


@app.command()
def check(
    config: OptionalConfig = None,
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- AGENT COMMAND", help="Your agent. Default: the reference pipeline."),
    ] = None,
    fault: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this fault. May be repeated.")] = None,
    seed: Seed = 0,
    timeout: Annotated[float, typer.Option(min=0.1, help="Seconds for one run of the agent.")] = 120,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    as_json: AsJson = False,
    route: Route = "namespace",
    reset: Annotated[str | None, typer.Option(metavar="CMD", help="A shell command to run before each run.")] = None,
    verify: Annotated[
        str | None, typer.Option(metavar="CMD", help="A shell command that exits with 0 if a run left the right state.")
    ] = None,
    keep: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep each run's audit log and output here.")] = None,
    guards_alone: Annotated[
        bool, typer.Option("--guards-alone", help="Also run each guard with no fault, to show that it does no harm.")
    ] = False,
    gate: Annotated[Literal["all", "guarded"], typer.Option(help="Which rows decide the exit status.")] = "all",
    not_applicable: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A fault that need not fire. May be repeated.")
    ] = None,
) -> None:
    """Run an agent clean, then under each fault without and with its guard. Exits with 1 if it broke."""
    from gauntlet.chaos.check.agent import Setup
    from gauntlet.chaos.check.keeping import Keeper
    from gauntlet.chaos.config_file import load_config
    from gauntlet.chaos.modes import known_modes
    from gauntlet.cli.chaos_check import ExitPolicy, open_matrix, show_check

    faults, counted = known_modes(fault), ExitPolicy(gate == "guarded", known_modes(not_applicable or []))
    servers = load_config(config) if config else None
    matrix = open_matrix(servers, command, Setup(Keeper(keep), route, seed, timeout, reset, verify))
    raise typer.Exit(show_check(matrix, faults, guards_alone, counted, junit, as_json))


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
    kind: Annotated[str | None, typer.Option(help="Only events of this kind, such as call or damage.")] = None,
    tool: Annotated[str | None, typer.Option(help="Only this tool; * stands for anything.")] = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent.")] = None,
    fault: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only what this fault or its guard touched.")
    ] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only calls that failed.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Export as one JSON array.")] = False,
) -> None:
    """Filter and export an audit log."""
    from gauntlet.chaos.audit import Filter
    from gauntlet.cli.chaos_commands import show_audit

    show_audit(file, Filter(kind, tool, agent, fault, failed), as_json)
