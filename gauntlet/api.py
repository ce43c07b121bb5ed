"""The public Python API."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from gauntlet.engine.result import Result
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
) -> Result:
    """Executes one plan: a mapping, YAML or JSON text, or the `Path` of a file.

    The config is read from `.gauntlet/` in `project` (default: the working directory), and the trace is
    stored there. Raises `InputError` before any request if the plan, the URL or the config is wrong.
    """
    with Project(project) as opened:
        return (await opened.execute(Aim(url, user_headers, replicas), [plan], single=True, local=True))[0]


async def execute_plans(
    url: str,
    plans: Sequence[PlanLike],
    user_headers: Headers | None = None,
    *,
    concurrency: int | None = None,
    project: Folder | None = None,
    replicas: Sequence[str] | None = None,
) -> list[Result]:
    """Executes plans at once, each with its own sessions, and gives their results in the same order.

    A plan with `for_each` gives one for each combination.
    """
    with Project(project) as opened:
        return await opened.execute(Aim(url, user_headers, replicas), plans, concurrency, local=True)
