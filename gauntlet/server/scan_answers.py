"""A scan's answer: what to act on, and counts for the rest."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

from gauntlet.engine.result import Result
from gauntlet.errors import InputError
from gauntlet.plan import documents
from gauntlet.reports import scan_rows
from gauntlet.reports.shortening import clip, plain, shorten, size
from gauntlet.scanner.result import AccessRow, OperationRow, ScanFinding, ScanResult
from gauntlet.server.answers import MAX_ANSWER, fit_rows, forced_lines
from gauntlet.store.project import Project

_MOST_WARNINGS, _LONGEST_STUB = 5, 2_000
_OF_A_FINDING = {
    "id",
    "fingerprint",
    "anomaly",
    "severity",
    "operations",
    "summary",
    "execution_id",
    "rounds",
    "plan_file",
}
_MOST_OPERATIONS, _LONGEST_TEXT = 8, 600
_OF_AN_OPERATION = {"operation", "reason", "hint"}


def scan_answer(result: ScanResult, project: Project) -> dict[str, Any]:
    answer: dict[str, Any] = {"summary": shorten(result.summary, 1_000)}
    answer["warnings"] = clip([*result.harm[1:], *result.warnings], _MOST_WARNINGS, 400)
    if result.dry_run:
        return answer | _of_a_dry_run(result)
    answer |= {"scan_id": result.scan_id, "verdict": result.verdict}
    answer["findings"] = _findings(scan_rows.by_severity(result.findings), project)
    if result.recheck_of:
        rows = (row.model_dump() for row in result.rechecks)
        answer["rechecks"] = _fitted(rows, MAX_ANSWER // 3)
        left_out = len(result.rechecks) - len(answer["rechecks"])
        return answer | ({"omitted": f"{left_out} of rechecks. export_run writes them all."} if left_out else {})
    return answer | _of_a_scan(result, project, len(answer["findings"]))


def _findings(findings: list[ScanFinding], project: Project) -> list[dict[str, Any]]:
    """Every finding comes before any one's statements."""
    rows = _fitted(map(_finding, findings), MAX_ANSWER * 3 // 8)
    room = MAX_ANSWER // 2 - size(rows)
    for row, finding in zip(rows, findings, strict=False):
        with contextlib.suppress(InputError):
            forced = Result.model_validate(project.executions.result(finding.execution_id)).forced
            if forced and forced.account and size(lines := plain(list(forced_lines(forced.account)))) < room:
                row["statements"], room = lines, room - size(lines) - 20
    return rows


def _finding(finding: ScanFinding) -> dict[str, Any]:
    others = [plan.story for plan in finding.other_plans]
    return finding.model_dump(include=_OF_A_FINDING, exclude_none=True) | ({"also_breaks": others} if others else {})


def _not_reached(row: OperationRow, project: Project) -> dict[str, Any]:
    shown = clip(plain(row.model_dump(include=_OF_AN_OPERATION, exclude_none=True)), 1, _LONGEST_TEXT)
    with contextlib.suppress(InputError):
        if row.stub and size(steps := documents.read(project.root / row.stub)[0].value["steps"]) < _LONGEST_STUB:
            return dict(shown, stub={"name": shorten(row.operation, 150), "steps": steps})
    return dict(shown)


def _access(row: AccessRow) -> str:
    got = {"owner": row.owner, "other": row.other, "nobody": row.anonymous} | row.roles
    got |= {f"other with only the owner's {place}": status for place, status in row.swaps.items()}
    statuses = ", ".join(f"{who} {status}" for who, status in got.items() if status)
    return f"{row.operation}: {statuses}" + (f". Not tried in full: {row.untried}" if row.untried else "")


def _not_raced(row: OperationRow) -> str:
    return f"{row.operation}: {'left alone: ' * row.left_alone}{shorten(row.reason or '', 160)}"


def _of_a_scan(result: ScanResult, project: Project, findings_shown: int) -> dict[str, Any]:
    missed = scan_rows.not_reached(result, writes=True)
    untested = [*scan_rows.not_raced(result), *(row for row in scan_rows.writes(result) if row.left_alone)]
    answer: dict[str, Any] = {
        "leads": _fitted(map(_finding, result.leads), MAX_ANSWER // 16),
        "access": _fitted(map(_access, scan_rows.served_first(result.access)), MAX_ANSWER // 10),
        "not_reached": fit_rows((_not_reached(row, project) for row in missed), MAX_ANSWER // 6),
        "not_raced": _fitted(map(_not_raced, untested), MAX_ANSWER // 20),
        **({"kept_examples": _fitted(result.kept_examples, 500)} if result.kept_examples else {}),
        "counts": {
            "findings": len(result.findings),
            "leads": len(result.leads),
            "accepted": len(result.accepted),
            "not_reached": len(missed),
            "not_raced": len(untested),
            "access": len(result.access),
            "warnings": len(result.warnings),
            "left_behind": sum(result.left_behind.values()),
            "requests": result.requests,
            "writes": result.writes.model_dump(),
        },
    }
    shown = {key: len(answer[key]) for key in ("leads", "access", "not_reached", "not_raced")}
    missing = {key: answer["counts"][key] - count for key, count in ({"findings": findings_shown} | shown).items()}
    parts = ", ".join(f"{count} of {key}" for key, count in missing.items() if count)
    mend = " export_run with the scan_id writes the whole report." if result.scan_id else ""
    return answer | ({"omitted": f"{parts}.{mend}"} if parts else {})


def _of_a_dry_run(result: ScanResult) -> dict[str, Any]:
    """It has no verdict, which could be taken for a test's."""
    lists = {"would_try": scan_rows.to_try(result), "left_alone": scan_rows.left_alone(result)}
    answer: dict[str, Any] = {key: _grouped(rows) for key, rows in lists.items()}
    shown = sum(len(group["operations"]) for groups in answer.values() for group in groups)
    answer["counts"] = {key: len(rows) for key, rows in lists.items()}
    if left_out := len(result.operations) - shown:
        answer["omitted"] = f"{left_out} operations: narrow the scan with `only` to see each."
    return answer


def _grouped(rows: Sequence[OperationRow]) -> list[dict[str, Any]]:
    """Each reason gets a share of the room, so that a common one hides no rare one."""
    groups, room = scan_rows.by_reason(rows), MAX_ANSWER // 4
    shown = (
        {
            "reason": shorten(reason, 300),
            "operations": fit_rows((shorten(row.operation, 200) for row in alike), max(300, room // len(groups))),
        }
        for reason, alike in groups.items()
    )
    return fit_rows(shown, MAX_ANSWER // 3)


def _fitted(rows: Iterable[Any], room: int) -> list[Any]:
    return fit_rows((clip(plain(row), _MOST_OPERATIONS, _LONGEST_TEXT) for row in rows), room)
