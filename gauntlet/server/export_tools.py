"""The tool that writes a run's evidence to files."""

from typing import Any

from pydantic import Field

from gauntlet.reports import exports
from gauntlet.server import answers
from gauntlet.server.arguments import OfRun
from gauntlet.server.tool import Context, Tool


class ExportArguments(OfRun):
    format: exports.Format = Field(
        "html", description="html: one page for people. junit: for CI. plans: a regression test for each finding."
    )


def export_run(arguments: ExportArguments, context: Context) -> dict[str, Any]:
    """Writes a run's evidence under .gauntlet/exports/, without credentials, and gives the paths. The html page
    shows the blockers, so keep it from the Attacker and the Inspector. `gauntlet run` takes the plan files."""
    paths = exports.export_run(context.project, arguments.run_id, arguments.format)
    answer = answers.bounded({"paths": [str(path) for path in paths]}, "The rest are in the same folder.")
    return answer if paths else answer | {"note": "The run has no confirmed findings, so there are no plans."}


TOOLS = (Tool(export_run),)
