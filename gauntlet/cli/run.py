"""`gauntlet run`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gauntlet.cli import output
from gauntlet.cli.report import write_results
from gauntlet.drone.budget import Progress
from gauntlet.drone.readiness import wait_until_ready
from gauntlet.engine.result import Result
from gauntlet.errors import InputError
from gauntlet.plan.config import Config
from gauntlet.plan.documents import typed
from gauntlet.plan.fields import NAME
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.loading import Overrides
from gauntlet.plan.program import Program
from gauntlet.reports import terminal
from gauntlet.reports.exports import Format
from gauntlet.store.project import Aim, Project
from gauntlet.trace import credentials


@dataclass(frozen=True, slots=True)
class PlanSelection:
    """Which plans run, and with what changes."""

    paths: list[Path]
    assignments: list[str]
    rounds: int | None
    pattern: str | None
    # Who sends `headers`. None is the user who would own a scan's things.
    user: str | None
    headers: dict[str, str]


def run_plans(
    choice: PlanSelection,
    aim: Aim,
    wait_for: str | None,
    as_json: bool,
    concurrency: int,
    files: dict[Format, Path | None],
) -> int:
    with Project() as project:
        variables = _variables(choice.assignments)
        config = project.config(variables)
        programs = _load(choice, variables, project, config)
        user = choice.user or next(iter(config.headers), "alice")

        async def execute(progress: Progress) -> list[Result] | str:
            urls = [aim.url, *aim.replicas]
            if wait_for is not None and (why_not := await wait_until_ready(urls, wait_for, config)):
                return why_not
            with_headers = aim._replace(user_headers={user: choice.headers} if choice.headers else None)
            return await (await project.aim(with_headers, config, progress)).execute_all(
                programs, concurrency, project.keep
            )

        results = output.with_progress_bar("Running plans", execute)
        if isinstance(results, str):
            output.print_error(results)
            return output.exit_status(["inconclusive"])
        try:
            _show(results, as_json)
        finally:
            for kind, path in files.items():
                if path:
                    write_results(project, results, kind, path)
    return output.exit_status(result.verdict for result in results)


def _variables(assignments: list[str]) -> dict[str, Any]:
    """Typed as an unquoted value in a file is, but an empty one is text."""
    variables = {}
    for each in assignments:
        name, equals, value = each.partition("=")
        if not equals or not re.fullmatch(NAME, name) or len(name) > 80:
            raise InputError("Each --var must be NAME=VALUE, with a name of letters, digits and _.")
        variables[name] = typed(value) if value else ""
    return variables


def _load(choice: PlanSelection, variables: dict[str, Any], project: Project, config: Config) -> list[Program]:
    private = frozenset(
        name for name, value in variables.items() if credentials.in_value(value, lambda _: "", name) != value
    )
    config.credentials.extend(str(variables[name]) for name in private)
    overrides = Overrides(choice.rounds, variables, private) if variables or choice.rounds else None
    programs = [each for plans in project.loader(config, overrides).from_paths(choice.paths) for each in plans]
    if variables:
        text = str(
            [config.model_dump(include={"logins"}), *(each.plan.model_dump(exclude={"vars"}) for each in programs)]
        )
        for name in (name for name in variables if not re.search(rf"[{{.\"']{re.escape(name)}\b", text)):
            output.print_error(f"no plan or login uses --var {name}. Check the spelling.")
    if choice.pattern is None:
        return programs
    pattern = re.compile(".*?".join(map(re.escape, choice.pattern.split("*"))), re.IGNORECASE)
    if chosen := [each for each in programs if pattern.search(each.plan.name)]:
        return chosen
    names = ", ".join(brief(each.plan.name) for each in programs[:10])
    raise InputError(f"No plan has {brief(choice.pattern)} in its name. There are {len(programs)}, such as {names}.")


def _show(results: list[Result], as_json: bool) -> None:
    if as_json:
        output.print_json({"results": [result.model_dump() for result in results]})
        return
    console = output.console()
    for result in results:
        terminal.print_result(console, result)
    terminal.print_totals(console, results)
