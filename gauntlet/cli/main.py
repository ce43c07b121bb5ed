"""The `gauntlet` command. Each command imports what it needs when it runs, to keep start-up short."""

import gc
import io
import os
import sys
import traceback
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand, TyperGroup

from gauntlet.cli import chaos
from gauntlet.errors import GauntletError, InputError
from gauntlet.scanner.request import DEFAULT_BUDGET, DEFAULT_MIN_COVERAGE, ScanRequest

CANNOT_RUN = 2
_CRASHED = "Gauntlet itself failed, so there is no verdict. Install it again, and report this if it comes back."


class _Commands(TyperGroup):
    """Typer takes any EOFError for a closed prompt: it would hide the cause, and exit with 1."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except EOFError as error:
            raise RuntimeError(f"a file or a stream ended early: {error}") from error


app = typer.Typer(
    cls=_Commands,
    help="Put your own HTTP service under pressure.\n\nExit status: 0 held, 1 violated, 2 bad input, 3 inconclusive.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

app.add_typer(chaos.app, name="chaos")
database_app = typer.Typer(help="See what works with the service's database, and clean up in it.", no_args_is_help=True)
app.add_typer(database_app, name="database")

Urls = Annotated[
    list[str], typer.Option(help="The service's base URL, such as http://127.0.0.1:8000. Repeat it for replicas.")
]
DatabaseUrl = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The service's PostgreSQL or SQLite database. Default: the config's."),
]
RemoteDatabase = Annotated[bool, typer.Option("--yes", help="Allow a database that is not on loopback.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write an HTML report.")]
Headers = Annotated[
    list[str] | None,
    typer.Option("--header", "-H", metavar="'NAME: VALUE'", help="A header for the user --as. May be repeated."),
]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print(f"gauntlet {metadata.version('gauntlet-mcp')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


@app.command()
def serve() -> None:
    """Run the MCP server over stdio."""
    gc.disable()  # imports make no garbage, and looking for some is a tenth of the start-up time
    from gauntlet.drone import runtime
    from gauntlet.server import app as server
    from gauntlet.store.project import Project

    gc.freeze()
    gc.set_threshold(400_000)  # it collects between calls, where a pause delays nothing
    gc.enable()
    # A tool's thread waits this long for the interpreter at each query while a stress block keeps the loop busy.
    sys.setswitchinterval(0.0002)
    with Project() as project:
        runtime.run_until_stopped(server.serve(project))


class _WithACommand(TyperCommand):
    """Keeps what follows `--` apart from stray words."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta["command"] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])


# Typer's own error for a stray word would print it, and it may be the rest of a header that lacks its quotes.
@app.command(
    cls=_WithACommand, context_settings={"allow_extra_args": True}, options_metavar="[OPTIONS] [-- COMMAND...]"
)
def scan(
    context: typer.Context,
    url: Annotated[
        list[str] | None,
        typer.Option(help="The service's base URL. Repeat it for replicas. Required, except with --recheck."),
    ] = None,
    database: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The service's test database, to force races in. Every row is restored."),
    ] = None,
    example: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="A plan without a race, to start from. May be repeated.")
    ] = None,
    openapi: Annotated[
        str | None,
        typer.Option(metavar="FILE_OR_PATH", help="The document, as a file or a path on the service."),
    ] = None,
    har: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Recorded traffic, alone or with --openapi. May be repeated."),
    ] = None,
    har_origin: Annotated[
        str | None, typer.Option(metavar="ORIGIN", help="Which of the recording's origins is the service.")
    ] = None,
    header: Headers = None,
    owner: Annotated[
        str | None,
        typer.Option("--as", metavar="USER", help="Who owns resources. Default: the config's first user, or alice."),
    ] = None,
    other: Annotated[
        str | None, typer.Option(metavar="USER", help="Who tries to get at them. Default: the config's second user.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Test only these operations, as in '* /orders*'. May be repeated."),
    ] = None,
    skip: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Never send these operations, as in '* /admin/*'. May be repeated."),
    ] = None,
    budget: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time for the scan, not counting your tests.")
    ] = DEFAULT_BUDGET,
    min_coverage: Annotated[
        float, typer.Option(metavar="PERCENT", help="The share of the allowed writes that `held` needs.")
    ] = DEFAULT_MIN_COVERAGE,
    disposable: Annotated[
        bool, typer.Option("--disposable", help="Allow the scan to use and change existing data.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what it would try and leave alone.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Where to write the findings' plans. Default: .gauntlet/exports/."),
    ] = None,
    as_json: AsJson = False,
    junit: Junit = None,
    html: Html = None,
    sarif: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write SARIF, for code scanning.")] = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a summary for a pull request.")
    ] = None,
    fail_on: Annotated[
        Literal["high", "medium"], typer.Option(help="The mildest severity for which it exits with 1.")
    ] = "medium",
    recheck: Annotated[
        str | None, typer.Option(metavar="SCAN_ID", help="Run only that scan's findings, and say which are fixed.")
    ] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Log each decision, and why, to standard error.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Agree to write to a host that is not loopback.")] = False,
) -> None:
    """Find race conditions and ownership bugs from your own tests, a recording or an OpenAPI document.

    After --, give the command that runs your tests. It finds the service at $GAUNTLET_URL, or at {url} in the command.
    """
    from gauntlet.cli.headers import parse_headers
    from gauntlet.cli.scan import scan_service

    if context.args:
        raise InputError(
            "scan takes only flags, and a command after --. Give the service as --url, and put each header and "
            "pattern in quotes."
        )
    request = ScanRequest(
        url or (),
        recheck=recheck,
        fail_on=fail_on,
        openapi=openapi,
        har=har or (),
        har_origin=har_origin,
        examples=example or (),
        command=context.meta["command"],
        database=database,
        owner=owner,
        other=other,
        owner_headers=parse_headers(header or []),
        only=only or (),
        skip=skip or (),
        budget=budget,
        min_coverage=min_coverage,
        disposable=disposable,
        dry_run=dry_run,
        out=out,
        yes=yes,
    )
    raise typer.Exit(
        scan_service(request, as_json, {"junit": junit, "html": html, "sarif": sarif, "markdown": markdown}, verbose)
    )


@app.command()
def accept(
    fingerprints: Annotated[
        list[str], typer.Argument(metavar="FINGERPRINT...", help="A finding's fingerprint, as a scan prints it.")
    ],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why it can wait.")],
    until: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="The last day on which it counts.")] = None,
) -> None:
    """List a scan's finding in .gauntlet/accepted.yaml. It is then still shown, and fails nothing."""
    from gauntlet.cli.accept import accept_findings

    accept_findings(fingerprints, reason, until)


@app.command()
def record(
    url: Annotated[str, typer.Option(help="The service's base URL, such as http://127.0.0.1:8000.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The HAR file to write.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="Where to listen; 0 takes a free port.")] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
    own_host: Annotated[
        bool, typer.Option("--own-host", help="Always send the service's own Host, for one that checks its port.")
    ] = False,
) -> None:
    """Forward your own tests' requests to a service, and write them to a HAR file for a scan."""
    from gauntlet.cli.record import record_traffic

    record_traffic(url, out, port, overwrite, own_host)


@app.command()
def run(
    paths: Annotated[list[Path], typer.Argument(metavar="FILE_OR_FOLDER...", help="Plans, in YAML or JSON.")],
    url: Urls,
    as_json: AsJson = False,
    concurrency: Annotated[int, typer.Option(min=1, help="How many plans run at once.")] = 1,
    junit: Junit = None,
    html: Html = None,
    var: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Override a plan's or the config's variable. May be repeated."),
    ] = None,
    rounds: Annotated[int | None, typer.Option(min=1, max=10**9, help="Run each plan this many rounds.")] = None,
    pattern: Annotated[
        str | None, typer.Option("-k", metavar="PATTERN", help="Only plans with this in their name. * is any text.")
    ] = None,
    wait_for: Annotated[
        str | None, typer.Option(metavar="PATH", help="First wait up to 60 s for the service to answer there.")
    ] = None,
    header: Headers = None,
    user: Annotated[
        str | None,
        typer.Option("--as", metavar="USER", help="Who sends -H. Default: the config's first user, or alice."),
    ] = None,
    database: DatabaseUrl = None,
    yes: RemoteDatabase = False,
) -> None:
    """Execute saved plans against a running service. With its database, force the bad orders of their races."""
    from gauntlet.cli.headers import parse_headers
    from gauntlet.cli.run import PlanSelection, run_plans
    from gauntlet.store.project import Aim

    if user is not None and not header:
        raise InputError("--as goes with -H: it says whose headers those are. A plan names its own users.")
    choice = PlanSelection(paths, var or [], rounds, pattern, user, parse_headers(header or []))
    aim = Aim(url[0], None, url[1:], database, yes)
    raise typer.Exit(run_plans(choice, aim, wait_for, as_json, concurrency, {"junit": junit, "html": html}))


@app.command()
def init(
    weapon: Annotated[list[str] | None, typer.Option(help="A weapon from the catalogue. May be repeated.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Take the whole catalogue.")] = False,
    only_list: Annotated[bool, typer.Option("--list", help="Show the catalogue and write nothing.")] = False,
) -> None:
    """Write .gauntlet/ with a config and some weapons. Overwrites nothing."""
    from gauntlet.cli.init import init_project

    init_project(weapon, everything, only_list)


@app.command()
def replay(
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID", help="A run's id, or an execution's.")],
    url: Urls,
    weapon: Annotated[list[str] | None, typer.Option(help="Only this weapon's findings. May be repeated.")] = None,
    concurrency: Annotated[int | None, typer.Option(min=1, help="How many run at once. Default: all.")] = None,
    as_json: AsJson = False,
    database: DatabaseUrl = None,
    yes: RemoteDatabase = False,
) -> None:
    """Replay a run's findings, or one execution, on fresh state. Exits with 1 if any is reproduced."""
    from gauntlet.cli.replay import replay_run
    from gauntlet.store.project import Aim

    raise typer.Exit(replay_run(run_id, Aim(url[0], None, url[1:], database, yes), weapon, concurrency, as_json))


@app.command()
def report(
    run_id: Annotated[str, typer.Argument(metavar="ID", help="The id of a run, a scan or an execution.")],
    kind: Annotated[
        Literal["html", "junit", "plans", "sarif", "markdown"],
        typer.Option("--format", help="What to write. Only a scan has sarif and markdown."),
    ] = "html",
    out: Annotated[
        Path | None, typer.Option(help="The file, or for plans the folder. Default: .gauntlet/exports/.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print the outcome of a run, a scan or an execution, and write its evidence. Exits as that outcome does."""
    from gauntlet.cli.report import write_report

    raise typer.Exit(write_report(run_id, kind, out, as_json))


@app.command()
def prune(
    days: Annotated[float, typer.Option(min=0, max=36_500, help="Keep what is younger than this.")] = 30,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
) -> None:
    """Delete old scans, and old executions that no run or scan cites."""
    from gauntlet.store import pruning
    from gauntlet.store.project import Project

    with Project() as project:
        pruned = pruning.prune(project.database, days, dry_run)
    fate = "that would be pruned" if dry_run else "pruned"
    print(f"Executions {fate}: {pruned.executions}")
    if pruned.scans:
        print(f"Scans {fate}: {pruned.scans}")


@database_app.command("check")
def check_database(database: DatabaseUrl = None, yes: RemoteDatabase = False) -> None:
    """Say what works with this database, and what an earlier run has left in it. Changes nothing."""
    from gauntlet.cli.database import check

    check(database, yes)


@database_app.command("clean")
def clean_database(database: DatabaseUrl = None, yes: RemoteDatabase = False) -> None:
    """Remove what an earlier run has left in this database. Touches no row."""
    from gauntlet.cli.database import clean

    clean(database, yes)


@app.command()
def schema(kind: Annotated[Literal["plan", "weapon", "config"], typer.Argument(help="Which kind of file.")]) -> None:
    """Print a JSON Schema, for editors."""
    from gauntlet.cli.output import print_json
    from gauntlet.reports.schemas import schema_of

    print_json(schema_of(kind))


@app.command()
def demo(
    serve: Annotated[bool, typer.Option("--serve", help="Only run the service, to try your own plans on.")] = False,
    fixed: Annotated[bool, typer.Option("--fixed", help="With --serve: run the fixed twin.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="With --serve: the port; 0 takes a free one.")] = 8000,
) -> None:
    """Find the bugs in a bundled service, then show that its fixed twin has none."""
    from gauntlet.cli.demo import run_demo, serve_demo

    if fixed and not serve:
        raise InputError("--fixed goes with --serve. The demo itself runs both the service and its twin.")
    raise typer.Exit(serve_demo(fixed, port) if serve else run_demo())


def main() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # a socket would get its descriptor, on which libuv aborts
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    if isinstance(raw := getattr(sys.stdout, "buffer", None), io.RawIOBase):
        # Under PYTHONUNBUFFERED, what a signal keeps from being written to a pipe would be dropped.
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), sys.stdout.encoding, line_buffering=True)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    # Traces are many objects and little garbage. The default looks for it far too often.
    gc.set_threshold(50_000)
    try:
        app()
    except GauntletError as error:
        from gauntlet.cli.output import print_error

        print_error(error)
        sys.exit(CANNOT_RUN)
    except Exception:
        # Python would exit with 1, which means a violation. The install may be damaged, so nothing more is imported.
        said = f"{traceback.format_exc()}gauntlet: {_CRASHED}"
        print("".join(each for each in said if each.isprintable() or each == "\n"), file=sys.stderr)
        sys.exit(CANNOT_RUN)
