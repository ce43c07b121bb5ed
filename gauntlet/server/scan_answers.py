"""A scan's answer: what to act on, and counts for the rest."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from gauntlet.reports import scan_rows
from gauntlet.reports.shortening import clip, plain, shorten
from gauntlet.scanner.result import OperationRow, ScanResult
from gauntlet.server.answers import MAX_ANSWER, fit_rows

_MOST_NOT_REACHED, _MOST_WARNINGS = 8, 5
_MOST_OPERATIONS, _LONGEST_TEXT = 8, 600
_OF_AN_OPERATION = {"operation", "reason", "hint"}


def scan_answer(result: ScanResult) -> dict[str, Any]:
    answer: dict[str, Any] = {"summary": shorten(result.summary, 1_000)}
    answer["warnings"] = clip([*result.harm[1:], *result.warnings], _MOST_WARNINGS, 400)
    return answer | (_of_a_dry_run(result) if result.dry_run else _of_a_scan(result))


def _of_a_scan(result: ScanResult) -> dict[str, Any]:
    missed = scan_rows.not_reached(result, writes=True)
    answer: dict[str, Any] = {
        "scan_id": result.scan_id,
        "verdict": result.verdict,
        "findings": _rows(result.findings, MAX_ANSWER // 2),
        "leads": _rows(result.leads, MAX_ANSWER // 8),
        "not_reached": _rows(missed[:_MOST_NOT_REACHED], MAX_ANSWER // 8, _OF_AN_OPERATION),
        "counts": {
            "findings": len(result.findings),
            "leads": len(result.leads),
            "accepted": len(result.accepted),
            "not_reached": len(missed),
            "warnings": len(result.warnings),
            "left_behind": sum(result.left_behind.values()),
            "requests": result.requests,
            "writes": result.writes.model_dump(),
        },
    }
    return answer | _omitted(answer, "export_run with the scan_id writes the whole report." if result.scan_id else "")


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


def _rows(rows: Sequence[BaseModel], room: int, keys: set[str] | None = None) -> list[dict[str, Any]]:
    whole = (plain(row.model_dump(include=keys, exclude_none=True)) for row in rows)
    return fit_rows((clip(row, _MOST_OPERATIONS, _LONGEST_TEXT) for row in whole), room)


def _omitted(answer: dict[str, Any], mend: str) -> dict[str, str]:
    missing = {key: answer["counts"][key] - len(answer[key]) for key in ("findings", "leads", "not_reached")}
    parts = [f"{count} of {key}" for key, count in missing.items() if count]
    return {"omitted": f"{', '.join(parts)}. {mend}"} if parts else {}
