"""The tool that writes the evidence of a run or a scan to files."""

from typing import Any

from pydantic import Field

from gauntlet.plan.problems import Strict
from gauntlet.reports import exports
from gauntlet.server import answers
from gauntlet.server.tool import Context, Tool
from gauntlet.store import scans


class ExportArguments(Strict):
    run_id: str = Field(description="From start_run, or the scan_id of a scan.")
    format: exports.Format = Field(
        "html",
        description="html: one page for people. junit: for CI. plans: a regression test for each finding. "
        "For a scan also sarif, and markdown for a pull request.",
    )


def export_run(arguments: ExportArguments, context: Context) -> dict[str, Any]:
    """Writes the evidence of a run or a scan under .gauntlet/exports/, without credentials, and gives the paths. A
    run's html page shows the blockers, so keep it from the Attacker and the Inspector. `gauntlet run` takes the plan
    files."""
    project, given_id = context.project, arguments.run_id
    if given_id.startswith(scans.ID_PREFIX):
        from gauntlet.reports.scan_files import export_scan, stored_scan  # the server must start quickly

        paths = export_scan(project, stored_scan(project, given_id), arguments.format)
    else:
        paths = exports.export_run(project, given_id, arguments.format)
    answer = answers.bounded({"paths": [str(path) for path in paths]}, "The rest are in the same folder.")
    return answer if paths else answer | {"note": "It has no confirmed findings, so there are no plans."}


TOOLS = (Tool(export_run),)
