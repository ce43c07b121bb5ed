"""`gauntlet scan`."""

import asyncio
import contextlib
import shlex
import time
from pathlib import Path

from rich.console import Console

from gauntlet.cli import output
from gauntlet.drone import runtime
from gauntlet.errors import InputError
from gauntlet.reports.exports import Format, check_writable
from gauntlet.reports.scan_files import export_scan, write_plans
from gauntlet.reports.scan_terminal import print_dry_run, print_scan
from gauntlet.reports.terminal import safe
from gauntlet.scanner.events import Event, Found, line_for
from gauntlet.scanner.request import ScanProgress, ScanRequest
from gauntlet.scanner.result import ScanResult
from gauntlet.scanner.scan import ScanJob
from gauntlet.store.project import Project

_INTERRUPTED = 130
_SECONDS_BETWEEN_LINES = 10


def scan_service(request: ScanRequest, as_json: bool, files: dict[Format, Path | None], verbose: bool) -> int:
    wanted = {kind: path for kind, path in files.items() if path}
    if request.dry_run and wanted:
        raise InputError(
            f"A dry run tests nothing, so it has no report. Leave out --{next(iter(wanted))}, or --dry-run."
        )
    for kind, path in wanted.items():
        check_writable(path, kind)
    if request.out:
        check_writable(request.out, "plans")
    with Project() as project:
        scan = ScanJob(project, request, write_plans)
        try:
            result = runtime.run_until_stopped(watched(scan, verbose))
            status = 0 if result.dry_run else output.exit_status([result.gate])
        except KeyboardInterrupt:
            if scan.result is None:
                output.print_error("interrupted before the scan had a result.")
                return _INTERRUPTED
            result, status = scan.result, _INTERRUPTED
        try:
            _show(project, request, result, as_json)
        finally:
            for kind, path in wanted.items():
                export_scan(project, result, kind, path)
    return status


async def watched(scan: ScanJob, verbose: bool = False) -> ScanResult:
    """The scan has a task of its own, so that Ctrl-C is answered before the cleaning up and not after it."""
    terminal = output.console(stderr=True)
    started = time.monotonic()

    def log(event: Event) -> None:
        if verbose or (isinstance(event, Found) and event.severity != "lead"):
            terminal.print(safe(f"{time.monotonic() - started:5.1f} s  {line_for(event)}"), soft_wrap=True)

    scan.listeners.append(log)
    with _shown(terminal, scan):
        work = asyncio.ensure_future(scan.run())
        try:
            return await asyncio.shield(work)
        except asyncio.CancelledError:
            terminal.print("gauntlet: interrupted. Cleaning up, and keeping what was found.", style="yellow")
            work.cancel()
            await work
            raise


def _shown(terminal: Console, scan: ScanJob) -> contextlib.AbstractContextManager[None]:
    if terminal.is_terminal:
        return output.progress_bar(terminal, lambda: (scan.progress.doing, scan.progress.done, scan.progress.total))
    return output.every(_SECONDS_BETWEEN_LINES, lambda: terminal.print(safe(_line(scan.progress)), soft_wrap=True))


def _line(progress: ScanProgress) -> str:
    return f"{progress.doing} ({progress.done:.0f} of {progress.total:g} s)" if progress.done >= 1 else progress.doing


def _show(project: Project, request: ScanRequest, result: ScanResult, as_json: bool) -> None:
    console = output.console()
    if as_json:
        output.print_json(result.model_dump())
    elif result.dry_run:
        print_dry_run(console, result)
    else:
        print_scan(console, result)
        console.print()
        if plan := next((each.plan_file for each in result.findings if each.plan_file), None):
            here, folder = Path.cwd(), (project.root / plan).parent
            run = ["run", str(folder.relative_to(here) if folder.is_relative_to(here) else folder)]
            console.print(safe(f"Run the findings again: {_command(run, request, result)}"), soft_wrap=True)
        if result.scan_id and result.findings:
            recheck = [
                "scan",
                "--recheck",
                result.recheck_of or result.scan_id,
                *["--disposable"] * request.disposable,
                *["--yes"] * request.yes,
            ]
            console.print(safe(f"After a fix: {_command(recheck, request, result)}"), soft_wrap=True)
        if result.scan_id:
            console.print(safe(f"The whole report: gauntlet report {result.scan_id}"), soft_wrap=True)


def _command(start: list[str], request: ScanRequest, result: ScanResult) -> str:
    """Without the headers' values, since terminals are logged."""
    words = ["gauntlet", *start, *(word for url in request.urls or [result.url] for word in ("--url", url))]
    words += ["--database", "..."] if request.database else []
    if request.owner_headers:
        words += ["--as", result.owner, *(word for name in request.owner_headers for word in ("-H", f"{name}: ..."))]
    return shlex.join(words)
