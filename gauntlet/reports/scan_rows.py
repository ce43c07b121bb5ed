"""How every view of a scan names its findings and sorts its operations."""

from collections.abc import Iterable

from gauntlet.engine.summary import count_of
from gauntlet.scanner.model import is_a_read
from gauntlet.scanner.result import AccessRow, OperationRow, Recheck, ScanFinding, ScanResult


def title_of(finding: ScanFinding | Recheck) -> str:
    return ": ".join([finding.anomaly, *finding.operations[:1]])


def by_severity(findings: Iterable[ScanFinding]) -> list[ScanFinding]:
    return sorted(findings, key=lambda finding: finding.severity == "medium")


def served_first(rows: Iterable[AccessRow]) -> list[AccessRow]:
    return sorted(
        rows, key=lambda row: "2" not in (got[:1] for got in (row.other, row.anonymous, *row.swaps.values()) if got)
    )


def recheck_words(result: ScanResult) -> list[str]:
    """Gives the command that rechecks it, but for its URL and its headers."""
    consent = ["--disposable"] if result.may_use_older_data and not result.with_database else []
    database = ["--database", "DATABASE_URL"] if result.with_database else []
    return ["scan", "--recheck", str(result.recheck_of or result.scan_id), *consent, *database]


def subject(result: ScanResult) -> list[OperationRow]:
    """Leaves out what --only did not choose."""
    return [row for row in result.operations if row.chosen or not result.only]


def writes(result: ScanResult) -> list[OperationRow]:
    return list(filter(_is_write, subject(result)))


def raced(result: ScanResult) -> list[OperationRow]:
    return [row for row in writes(result) if row.raced and not row.left_alone]


def not_looked_for(result: ScanResult) -> list[str]:
    """Says what even a scan that held knows nothing of."""
    untested = len(writes(result)) - len(raced(result))
    gaps = {
        f"Anything in the {count_of(untested, 'write')} that it did not race.": untested,
        f"Operations that do not fit --only {' '.join(result.only)}.": result.only,
        f"Ownership in the {count_of(len(result.untried_by_strangers), 'operation')} that strangers did not try.": (
            result.untried_by_strangers
        ),
        "Ownership between users, since it had only one.": result.has_one_user,
        "Narrow races, and damage that no read shows. With --database it forces orders and compares rows.": (
            not result.with_database
        ),
        "Routes that neither the document nor a walkthrough has.": True,
        "A rule that is also broken one request at a time, such as a wrong price or a missing limit.": True,
        "A race that needs three different operations, or a value or a state that no walkthrough has.": True,
        "A member who may do more than their role should, and a service that checks no ownership at all.": True,
        "Effects outside the service's own state, such as a second mail or payment.": True,
    }
    return [text for text, applies in gaps.items() if applies]


def not_reached(result: ScanResult, *, writes: bool) -> list[OperationRow]:
    """Those with a hint come first, since the user can do something about them."""
    rows = (row for row in subject(result) if not row.reached and not row.left_alone)
    return sorted((row for row in rows if _is_write(row) == writes), key=lambda row: not row.hint)


def not_raced(result: ScanResult) -> list[OperationRow]:
    return [row for row in subject(result) if row.reached and not (row.raced or row.left_alone) and _is_write(row)]


def left_alone(result: ScanResult) -> list[OperationRow]:
    return [row for row in (result.operations if result.dry_run else subject(result)) if row.left_alone]


def to_try(result: ScanResult) -> list[OperationRow]:
    return [row for row in result.operations if not row.left_alone]


def by_reason(rows: Iterable[OperationRow]) -> dict[str, list[OperationRow]]:
    groups: dict[str, list[OperationRow]] = {}
    for row in rows:
        groups.setdefault(row.reason or "", []).append(row)
    return groups


def _is_write(row: OperationRow) -> bool:
    return not is_a_read(row.operation)
