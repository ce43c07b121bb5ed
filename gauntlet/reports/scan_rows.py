"""How every view of a scan names its findings and sorts its operations."""

from collections.abc import Iterable

from gauntlet.scanner.model import is_a_read
from gauntlet.scanner.result import OperationRow, ScanFinding, ScanResult


def title_of(finding: ScanFinding) -> str:
    """The same from scan to scan, unlike its id."""
    return ": ".join([finding.anomaly, *finding.operations[:1]])


def not_reached(result: ScanResult, *, writes: bool) -> list[OperationRow]:
    """Those with a hint come first, since the user can do something about them."""
    rows = (row for row in result.operations if not row.reached and not row.left_alone)
    return sorted((row for row in rows if _is_write(row) == writes), key=lambda row: not row.hint)


def not_raced(result: ScanResult) -> list[OperationRow]:
    return [row for row in result.operations if row.reached and not row.raced and _is_write(row)]


def left_alone(result: ScanResult) -> list[OperationRow]:
    return [row for row in result.operations if row.left_alone]


def to_try(result: ScanResult) -> list[OperationRow]:
    return [row for row in result.operations if not row.left_alone]


def by_reason(rows: Iterable[OperationRow]) -> dict[str, list[OperationRow]]:
    groups: dict[str, list[OperationRow]] = {}
    for row in rows:
        groups.setdefault(row.reason or "", []).append(row)
    return groups


def _is_write(row: OperationRow) -> bool:
    return not is_a_read(row.operation)
