"""The public Python API."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from gauntlet.engine.result import Result
from gauntlet.store.project import Project

PlanLike = Mapping[str, Any] | str | os.PathLike[str]
Headers = Mapping[str, Mapping[str, str]]
Folder = str | os.PathLike[str]


async def execute_plan(
    url: str, plan: PlanLike, user_headers: Headers | None = None, *, project: Folder | None = None
) -> Result:
    """Executes one plan: a mapping, YAML or JSON text, or the `Path` of a file.

    The config is read from `.gauntlet/` in `project` (default: the working directory), and the trace is
    stored there. Raises `InputError` before any request if the plan, the URL or the config is wrong.
    """
    return (await execute_plans(url, [plan], user_headers, project=project))[0]


async def execute_plans(
    url: str,
    plans: Sequence[PlanLike],
    user_headers: Headers | None = None,
    *,
    concurrency: int | None = None,
    project: Folder | None = None,
) -> list[Result]:
    """Executes plans at once, each with its own sessions, and gives their results in the same order."""
    with Project(project) as opened:
        return await opened.execute(url, plans, user_headers, concurrency)
