"""The store's tables. To change them, add a migration."""

MIGRATIONS = (
    """
    CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    INSERT INTO settings VALUES ('fingerprint_key', randomblob(32));
    CREATE TABLE executions (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        started_at TEXT NOT NULL,
        origin TEXT NOT NULL,
        verdict TEXT NOT NULL,
        plan BLOB NOT NULL,
        result BLOB NOT NULL,
        outline BLOB NOT NULL
    );
    CREATE TABLE exchanges (
        execution INTEGER NOT NULL REFERENCES executions ON DELETE CASCADE,
        position INTEGER NOT NULL,
        round INTEGER NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (execution, position)
    )
    """,
)
