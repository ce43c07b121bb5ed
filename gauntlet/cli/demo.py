"""`gauntlet demo`."""

import asyncio
import functools
import tempfile

from rich.rule import Rule

from gauntlet.cli import output
from gauntlet.demo import PLANS
from gauntlet.demo.service import running
from gauntlet.drone import runtime
from gauntlet.drone.budget import Progress
from gauntlet.errors import InputError
from gauntlet.plan.documents import files_in
from gauntlet.probe.result import Result
from gauntlet.reports import terminal
from gauntlet.runs.project import Project


def run_demo() -> int:
    """Exits with 0 only if every bug was found and the twin held."""
    console = output.console()
    as_expected = True
    for fixed, title in ((False, "A task and wallet service with ordinary bugs"), (True, "Its fixed twin")):
        console.print(Rule(title))
        results = output.with_progress_bar("Running plans", functools.partial(_attack, fixed))
        for result in results:
            terminal.print_result(console, result)
        terminal.print_totals(console, results)
        as_expected &= all(result.verdict == ("held" if fixed else "violated") for result in results)
    return 0 if as_expected else 1


async def _attack(fixed: bool, progress: Progress) -> list[Result]:
    with tempfile.TemporaryDirectory() as folder, Project(folder) as project:
        async with running(fixed=fixed) as url:
            return await project.execute(url, files_in(PLANS), concurrency=1, progress=progress)


def serve_demo(fixed: bool, port: int) -> int:
    async def serve() -> None:
        async with running(fixed=fixed, port=port) as url:
            print(f"Serving {url}\nPlans for it are in {PLANS}\nStop it with Ctrl-C.", flush=True)
            await asyncio.Event().wait()

    try:
        runtime.run(serve())
    except OSError as error:
        raise InputError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from None
    return 0
