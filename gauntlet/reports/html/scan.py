"""Chooses what a scan's page shows."""

import contextlib
from dataclasses import dataclass
from datetime import date, timedelta

import yaml

from gauntlet.errors import InputError
from gauntlet.reports import scan_rows
from gauntlet.reports.html.exhibits import Entry, exhibit_of
from gauntlet.reports.html.rendering import render
from gauntlet.scanner.result import AccessRow, ScanFinding, ScanResult
from gauntlet.store.project import Project

_SUGGESTED_GRACE = timedelta(days=90)


@dataclass(frozen=True, slots=True)
class _Item:
    finding: ScanFinding
    entry: Entry
    # What would accept it, in accepted.yaml.
    acceptance: str | None


def scan_page(project: Project, result: ScanResult) -> str:
    return render(
        "scan.html",
        project.config(),
        word=result.verdict,
        scan=result,
        findings=[_item(project, each, "finding", _acceptance(each, result)) for each in result.findings],
        leads=[_item(project, each, "lead") for each in result.leads],
        accepted=[_item(project, each, "accepted") for each in result.accepted],
        access=sorted(result.access, key=_served_a_stranger, reverse=True),
        roles=list(dict.fromkeys(role for row in result.access for role in row.roles)),
        breaches={
            operation: each.anomaly
            for each in (*result.accepted, *result.findings)
            if each.anomaly.startswith("foreign_")
            for operation in each.operations[:1]
        },
        writes_not_reached=scan_rows.not_reached(result, writes=True),
        reads_not_reached=scan_rows.not_reached(result, writes=False),
        not_raced=scan_rows.not_raced(result),
        left_alone=scan_rows.by_reason(scan_rows.left_alone(result)),
    )


def _item(project: Project, finding: ScanFinding, state: str, acceptance: str | None = None) -> _Item:
    exhibit = None
    with contextlib.suppress(InputError):  # an execution that could not be stored must not cost the whole page
        exhibit = exhibit_of(project, finding.execution_id)
    return _Item(finding, Entry(finding.id, scan_rows.title_of(finding), state, finding.summary, exhibit), acceptance)


def _served_a_stranger(row: AccessRow) -> bool:
    return any(status and status.startswith("2") for status in (row.other, row.anonymous, *row.swaps.values()))


def _acceptance(finding: ScanFinding, result: ScanResult) -> str:
    entry = {
        "operations": finding.operations,
        "anomaly": finding.anomaly,
        "reason": "Say here why this can wait.",
        "until": date.fromisoformat(result.started_at[:10]) + _SUGGESTED_GRACE,
    }
    return yaml.safe_dump([entry], sort_keys=False, default_flow_style=None, width=100)
