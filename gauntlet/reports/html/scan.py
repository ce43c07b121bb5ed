"""Chooses what a scan's page shows."""

from dataclasses import dataclass
from datetime import date, timedelta

from gauntlet.reports import scan_rows
from gauntlet.reports.html.exhibits import Entry, Exhibit, exhibit_of_a_scan
from gauntlet.reports.html.rendering import render
from gauntlet.scanner.accepted import Acceptance, as_yaml, severity_of
from gauntlet.scanner.result import ScanFinding, ScanPlan, ScanResult
from gauntlet.store.project import Project

_SUGGESTED_GRACE = timedelta(days=90)


@dataclass(frozen=True, slots=True)
class _Item:
    finding: ScanFinding
    entry: Entry
    others: list[tuple[ScanPlan, Exhibit | None]]
    # What would accept it, in accepted.yaml.
    acceptance: str | None


def scan_page(project: Project, result: ScanResult) -> str:
    findings, raced = scan_rows.by_severity(result.findings), scan_rows.raced(result)
    writes = scan_rows.writes(result)
    is_partial = len(raced) < len(writes) or result.only or result.untried_by_strangers or result.has_one_user
    return render(
        "scan.html",
        project.config(),
        word=result.verdict,
        is_partial=result.verdict == "held" and not result.recheck_of and bool(is_partial),
        scan=result,
        findings=[_item(project, each, each.severity, _acceptance(each, result)) for each in findings],
        leads=[_item(project, each, "lead") for each in result.leads],
        accepted=[_item(project, each, "accepted") for each in result.accepted],
        rechecks=[(scan_rows.title_of(row), row) for row in result.rechecks],
        access=scan_rows.served_first(result.access),
        strangers={row.operation: row for row in result.access},
        roles=list(dict.fromkeys(role for row in result.access for role in row.roles)),
        breaches={
            operation: each.anomaly
            for each in (*result.accepted, *result.findings)
            if each.anomaly.startswith("foreign_")
            for operation in each.operations
        },
        recheck=scan_rows.recheck_words(result),
        writes=writes,
        raced=raced,
        not_looked_for=scan_rows.not_looked_for(result),
        writes_not_reached=scan_rows.not_reached(result, writes=True),
        reads_not_reached=scan_rows.not_reached(result, writes=False),
        not_raced=scan_rows.not_raced(result),
        left_alone=scan_rows.by_reason(scan_rows.left_alone(result)),
        writes_left_alone=sum(row.left_alone for row in writes),
    )


def _item(project: Project, finding: ScanFinding, state: str, acceptance: str | None = None) -> _Item:
    exhibit = exhibit_of_a_scan(project, finding, finding)
    others = [
        (plan, exhibit_of_a_scan(project, finding, plan) if plan.stands_alone else None) for plan in finding.other_plans
    ]
    return _Item(
        finding, Entry(finding.id, scan_rows.title_of(finding), state, finding.summary, exhibit), others, acceptance
    )


def _acceptance(finding: ScanFinding, result: ScanResult) -> str:
    until = date.fromisoformat(result.started_at[:10]) + _SUGGESTED_GRACE
    reason, severity = "Say here why this can wait.", severity_of(finding)
    return as_yaml([Acceptance(fingerprint=finding.fingerprint, severity=severity, reason=reason, until=until)])
