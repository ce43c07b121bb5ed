"""Deletes the old scans and executions that nothing cites."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from gauntlet.store.database import StoreFile

_OLD_SCANS = "FROM scans WHERE started_at < :before AND id NOT IN (SELECT scan FROM run_scan_findings)"
_UNCITED = f"""
    FROM executions WHERE started_at < :before
    AND number NOT IN (SELECT execution FROM attacks) AND number NOT IN (SELECT execution FROM holdouts)
    AND number NOT IN (SELECT execution FROM scan_evidence WHERE scan NOT IN (SELECT id {_OLD_SCANS}))
"""


class Pruned(NamedTuple):
    scans: int = 0
    executions: int = 0


def prune(database: StoreFile, older_than_days: float, dry_run: bool = False) -> Pruned:
    """How many went, or would go. SQLite uses their pages again, so the file stops growing."""
    if not database.path.exists():
        return Pruned()
    limit = {"before": (datetime.now(UTC) - timedelta(days=older_than_days)).isoformat(timespec="microseconds")}
    counts = []
    with database.writing() as connection:
        for rows in (_OLD_SCANS, _UNCITED):
            counts.append(connection.execute(f"SELECT count(*) {rows}", limit).fetchone()[0])
            if not dry_run:
                connection.execute(f"DELETE {rows}", limit)
    return Pruned(*counts)
