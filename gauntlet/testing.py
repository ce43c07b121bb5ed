"""Plans as tests, for pytest or any other runner."""

import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from rich.console import Console

from gauntlet.api import Folder, Headers, PlanLike, execute_plans
from gauntlet.drone import runtime
from gauntlet.engine.result import Result
from gauntlet.reports.terminal import print_result

__all__ = ["assert_held", "assert_holds"]


def assert_holds(
    url: str,
    plan: PlanLike,
    user_headers: Headers | None = None,
    *,
    project: Folder | None = None,
    replicas: Sequence[str] | None = None,
    database: Folder | None = None,
    yes: bool = False,
) -> Result:
    """Executes a plan as `execute_plan` does, and fails with the evidence unless it held. It blocks.

    Of a plan with `for_each`, every combination must hold, and the first one's result is returned.
    """
    __tracebackhide__ = True
    with ThreadPoolExecutor(1) as thread:  # the test's own thread may already have an event loop
        work = execute_plans(
            url, [plan], user_headers, concurrency=1, project=project, replicas=replicas, database=database, yes=yes
        )
        results = thread.submit(runtime.run, work).result()
    for result in results:
        assert_held(result)
    return results[0]


def assert_held(result: Result) -> Result:
    """For async tests: `assert_held(await execute_plan(...))`. Inconclusive fails too."""
    __tracebackhide__ = True
    if result.verdict != "held":
        evidence = io.StringIO()
        print_result(Console(file=evidence, width=120, color_system=None), result)
        raise AssertionError(f"{evidence.getvalue().rstrip()}\nSee it all with: gauntlet report {result.execution_id}")
    return result
