"""Deletes old executions that no run cites."""

from datetime import UTC, datetime, timedelta

from gauntlet.store.database import Database

_UNCITED = """
    FROM executions WHERE started_at < ?
    AND number NOT IN (SELECT execution FROM attacks) AND number NOT IN (SELECT execution FROM holdouts)
"""


def prune(database: Database, older_than_days: float, dry_run: bool = False) -> int:
    """How many went, or would go. SQLite uses their pages again, so the file stops growing."""
    if not database.path.exists():
        return 0
    before = (datetime.now(UTC) - timedelta(days=older_than_days)).isoformat(timespec="microseconds")
    with database.writing() as connection:
        count = connection.execute(f"SELECT count(*) {_UNCITED}", (before,)).fetchone()[0]
        if not dry_run:
            connection.execute(f"DELETE {_UNCITED}", (before,))
    return int(count)
