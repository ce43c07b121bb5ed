"""The findings of scans that stand against a run's service."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from gauntlet.runs.clearance import Reason, named
from gauntlet.runs.ledger import Run
from gauntlet.runs.targets import service_at
from gauntlet.scanner.result import ScanFinding, ScanResult
from gauntlet.store.project import Project


@dataclass(frozen=True, slots=True)
class Carried:
    """A scan's finding in a run."""

    scan_id: str
    finding: ScanFinding
    # Why the team accepts it, if it does today.
    accepted: str | None

    @property
    def title(self) -> str:
        return f"{self.finding.anomaly}: {self.finding.operations[0]}"

    def row(self) -> dict[str, Any]:
        shown = self.finding.model_dump(
            include={"fingerprint", "anomaly", "operations", "summary", "execution_id", "plan_file"}
        )
        return {"scan_id": self.scan_id, **shown} | ({"accepted": self.accepted} if self.accepted else {})


def scans_of(project: Project, urls: Collection[str]) -> list[dict[str, Any]]:
    """The stored scans of the service at any of these, oldest first."""
    wanted = set(map(service_at, urls))
    return [each for each in project.scans.oldest_first() if service_at(each["url"]) in wanted]


def take_in(project: Project, run: Run, urls: Collection[str]) -> None:
    """A finding stands until a later scan tries its operation again. In a run the code is one, so there all stand."""
    standing: dict[str, tuple[str, ScanFinding]] = {}
    for scan in map(ScanResult.model_validate, scans_of(project, urls)):
        if scan.started_at < run.started_at:
            standing = {key: each for key, each in standing.items() if not _clears(scan, each[1])}
        for finding in (*scan.findings, *scan.accepted):
            standing[finding.fingerprint] = str(scan.scan_id), finding
    if rows := [(run.id, scan_id, finding.id) for scan_id, finding in standing.values()]:
        with project.database.writing() as connection:
            connection.executemany("INSERT OR IGNORE INTO run_scan_findings VALUES (?, ?, ?)", rows)


def carried_by(project: Project, run: Run) -> list[Carried]:
    with project.database.reading() as connection:
        query = "SELECT scan, finding FROM run_scan_findings WHERE run = ? ORDER BY rowid"
        if not (rows := connection.execute(query, (run.id,)).fetchall()):
            return []
        scans = {each: ScanResult.model_validate(project.scans.get(each)) for each in {scan for scan, _ in rows}}
    from gauntlet.scanner.accepted import load_accepted  # the server must start quickly

    entries = [each for each in load_accepted(project.root) if not each.has_lapsed]
    carried = {}
    for scan_id, finding_id in rows:
        scan = scans[scan_id]
        finding = next(each for each in (*scan.findings, *scan.accepted) if each.id == finding_id)
        one = Carried(scan_id, finding, next((each.reason for each in entries if each.covers(finding)), None))
        carried[finding.fingerprint] = one
    return list(carried.values())


def reason_of(carried: list[Carried]) -> Reason | None:
    """A server error that leaves the state intact is of medium severity, and any other finding is high."""
    if not (standing := [each for each in carried if not each.accepted]):
        return None
    is_mild = all(each.finding.anomaly == "server_error" for each in standing)
    fact = f"a scan has the {named('finding', [each.title for each in standing])}"
    mend = "fix the service, scan again and start a new run, or list each in .gauntlet/accepted.yaml"
    return Reason("conditional" if is_mild else "block", True, fact, mend)


def _clears(scan: ScanResult, finding: ScanFinding) -> bool:
    operation = finding.operations[0]
    if scan.recheck_of:
        return any(each.fingerprint == finding.fingerprint and each.status == "fixed" for each in scan.rechecks)
    if any(operation == each.operations[0] and each.anomaly == finding.anomaly for each in scan.leads):
        return False
    if finding.anomaly.startswith("foreign_"):
        was_tried = any(
            each.operation == operation and each.reached and not each.left_alone for each in scan.operations
        )
        return was_tried and scan.other is not None and operation not in scan.untried_by_strangers
    return any(each.operation == operation and each.raced for each in scan.operations)
