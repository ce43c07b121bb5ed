"""`gauntlet run`."""

from pathlib import Path

from gauntlet.cli import output
from gauntlet.cli.report import write_results
from gauntlet.drone.budget import Progress
from gauntlet.engine.result import Result
from gauntlet.plan.compiler import load_programs
from gauntlet.reports import terminal
from gauntlet.reports.exports import Format
from gauntlet.store.project import Project


def run_plans(paths: list[Path], url: str, as_json: bool, concurrency: int, files: dict[Format, Path | None]) -> int:
    with Project() as project:
        config = project.config()
        programs = [program for path in paths for program in load_programs(path, config)]

        async def execute(progress: Progress) -> list[Result]:
            engine = await project.aim(url, config, None, progress)
            return await engine.execute_all(programs, concurrency, project.keep)

        results = output.with_progress_bar("Running plans", execute)
        _show(results, as_json)
        for kind, path in files.items():
            if path:
                write_results(project, results, kind, path)
    return output.exit_status(result.verdict for result in results)


def _show(results: list[Result], as_json: bool) -> None:
    if as_json:
        output.print_json({"results": [result.model_dump() for result in results]})
        return
    console = output.console()
    for result in results:
        terminal.print_result(console, result)
    terminal.print_totals(console, results)
