"""`gauntlet report`."""

from pathlib import Path

from gauntlet.cli import output
from gauntlet.engine.result import Result
from gauntlet.errors import InputError
from gauntlet.reports import exports, terminal
from gauntlet.reports.junit import case_of, junit
from gauntlet.reports.scan_files import export_scan, stored_scan
from gauntlet.reports.scan_terminal import print_scan
from gauntlet.runs.assembly import assess
from gauntlet.runs.clearance import DEFAULT_THRESHOLD
from gauntlet.runs.ledger import Ledger
from gauntlet.store import scans
from gauntlet.store.project import Project


def write_report(given_id: str, kind: exports.Format, to: Path | None, as_json: bool) -> int:
    """The exit status is the run's clearance, or the verdict of the scan or execution."""
    with Project() as project:
        if given_id.startswith("ex_"):
            result = Result.model_validate(project.executions.result(given_id))
            paths = [write_results(project, [result], kind, to or exports.default_path(project, given_id, kind))]
            shown, verdict = result.model_dump(exclude={"steps"}), result.verdict
        elif given_id.startswith(scans.ID_PREFIX):
            scan = stored_scan(project, given_id)
            paths = export_scan(project, scan, kind, to)
            shown, verdict = scan.model_dump(), scan.gate
        else:
            run = Ledger(project).run(given_id)
            paths = exports.export_run(project, run.id, kind, to)
            shown = assess(project, run, DEFAULT_THRESHOLD).final()
            verdict = terminal.CLEARANCE_VERDICTS[shown["final_recommendation"]]
    if as_json:
        output.print_json(shown | {"paths": [str(path) for path in paths]})
        return output.exit_status([verdict])
    console = output.console()
    if "final_recommendation" in shown:
        terminal.print_clearance(console, shown)
    if "scan_id" in shown:
        print_scan(console, scan)
    else:
        console.print(terminal.safe(shown.get("rationale") or shown["summary"]))
    for path in paths:
        console.print(terminal.safe(f"Wrote {path}"), soft_wrap=True)
    return output.exit_status([verdict])


def write_results(project: Project, results: list[Result], kind: exports.Format, path: Path) -> Path:
    exports.refuse_a_scans_format(kind)
    if kind == "plans":
        raise InputError("Plans are exported from findings. Give the id of a run or a scan, or another format.")
    if kind == "junit":
        return exports.write(path, junit({"plans": [case_of(result) for result in results]}))
    from gauntlet.reports.html import executions_page

    return exports.write(path, executions_page(project, [result.execution_id for result in results]))
