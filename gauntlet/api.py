"""The public Python API."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gauntlet.engine.result import Result
from gauntlet.scanner.request import DEFAULT_BUDGET, DEFAULT_MIN_COVERAGE, FailOn, ScanRequest
from gauntlet.scanner.result import ScanResult
from gauntlet.store.project import Aim, Project

PlanLike = Mapping[str, Any] | str | os.PathLike[str]
Headers = Mapping[str, Mapping[str, str]]
Folder = str | os.PathLike[str]


async def execute_plan(
    url: str,
    plan: PlanLike,
    user_headers: Headers | None = None,
    *,
    project: Folder | None = None,
    replicas: Sequence[str] | None = None,
    database: Folder | None = None,
    yes: bool = False,
) -> Result:
    """Executes one plan: a mapping, YAML or JSON text, or the `Path` of a file.

    The config is read from `.gauntlet/` in `project` (default: the working directory), and the trace is
    stored there. Raises `InputError` before any request if the plan, the URL or the config is wrong.
    With the URL of the service's `database`, a race's orders are forced; `yes` allows one that is not on loopback.
    """
    with Project(project) as opened:
        return (await opened.execute(Aim(url, user_headers, replicas, database, yes), [plan], single=True, local=True))[
            0
        ]


async def execute_plans(
    url: str,
    plans: Sequence[PlanLike],
    user_headers: Headers | None = None,
    *,
    concurrency: int | None = None,
    project: Folder | None = None,
    replicas: Sequence[str] | None = None,
    database: Folder | None = None,
    yes: bool = False,
) -> list[Result]:
    """Executes plans at once, each with its own sessions, and gives their results in the same order.

    A plan with `for_each` gives one for each combination.
    """
    with Project(project) as opened:
        return await opened.execute(Aim(url, user_headers, replicas, database, yes), plans, concurrency, local=True)


async def scan(
    url: str,
    *,
    command: Sequence[str | os.PathLike[str]] = (),
    database: str | os.PathLike[str] | None = None,
    examples: Folder | Sequence[Folder] = (),
    openapi: str | os.PathLike[str] | None = None,
    har: Folder | Sequence[Folder] = (),
    har_origin: str | None = None,
    headers: Mapping[str, str] | None = None,
    user_headers: Headers | None = None,
    owner: str | None = None,
    other: str | None = None,
    only: Sequence[str] = (),
    skip: Sequence[str] = (),
    budget: float = DEFAULT_BUDGET,
    min_coverage: float = DEFAULT_MIN_COVERAGE,
    disposable: bool = False,
    dry_run: bool = False,
    out: Folder | None = None,
    yes: bool = False,
    project: Folder | None = None,
    replicas: Sequence[str] | None = None,
    fail_on: FailOn = "medium",
    recheck: str | None = None,
) -> ScanResult:
    """Finds races and ownership bugs from your tests, a recording or an OpenAPI document, as `gauntlet scan` does.

    `command` is a list of words, and is run with no shell. `headers` are the owner's. The scan is stored, and each
    finding's plan is written to `out`. Raises `InputError` if an argument, the config or the document is wrong. If it
    is cancelled, it first cleans up and stores what it has.
    """
    # Slow to import, and a program that only executes plans needs none of it.
    from gauntlet.reports.exports import check_writable
    from gauntlet.reports.scan_files import write_plans
    from gauntlet.scanner.scan import ScanJob

    request = ScanRequest(
        [url, *_listed(replicas)],
        openapi=None if openapi is None else os.fspath(openapi),
        har=_paths(har),
        examples=_paths(examples),
        command=_paths(command),
        database=None if database is None else os.fspath(database),
        har_origin=har_origin,
        owner=owner,
        other=other,
        owner_headers=headers or {},
        user_headers=user_headers or {},
        only=_listed(only),
        skip=_listed(skip),
        budget=budget,
        min_coverage=min_coverage,
        disposable=disposable,
        dry_run=dry_run,
        out=None if out is None else Path(out),
        yes=yes,
        fail_on=fail_on,
        recheck=recheck,
    )
    if request.out:
        check_writable(request.out, "plans")
    with Project(project) as opened:
        return await ScanJob(opened, request, write_plans).run()


def _paths(given: Folder | Sequence[Folder]) -> list[str]:
    return [os.fspath(path) for path in ([given] if isinstance(given, str | os.PathLike) else given)]


def _listed(texts: Sequence[str] | None) -> list[str]:
    """A lone pattern, taken letter by letter, would have a `*` that matches everything."""
    return [texts] if isinstance(texts, str) else list(texts or ())
