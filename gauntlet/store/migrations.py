"""The store's tables. To change them, add a migration."""

MIGRATIONS = (
    """
    CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    INSERT INTO settings VALUES ('fingerprint_key', randomblob(32));
    CREATE TABLE executions (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        started_at TEXT NOT NULL,
        digest BLOB NOT NULL,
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
    );
    CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        started_at TEXT NOT NULL,
        weapons BLOB NOT NULL
    );
    CREATE TABLE attacks (
        run TEXT NOT NULL REFERENCES runs (id),
        weapon TEXT NOT NULL,
        execution INTEGER NOT NULL REFERENCES executions,
        PRIMARY KEY (run, weapon, execution)
    );
    CREATE INDEX attacks_by_execution ON attacks (execution);
    CREATE TABLE holdouts (
        execution INTEGER PRIMARY KEY REFERENCES executions,
        run TEXT NOT NULL REFERENCES runs (id),
        weapon TEXT NOT NULL,
        blocker INTEGER NOT NULL
    );
    CREATE INDEX holdouts_by_run ON holdouts (run, weapon);
    CREATE TABLE iterations (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        run TEXT NOT NULL REFERENCES runs (id),
        weapon TEXT NOT NULL,
        record BLOB NOT NULL
    );
    CREATE INDEX iterations_by_run ON iterations (run, weapon);
    CREATE TABLE history (
        weapon TEXT NOT NULL,
        run TEXT NOT NULL,
        started_at TEXT NOT NULL,
        issues BLOB NOT NULL,
        PRIMARY KEY (weapon, run)
    )
    """,
    # Format 2 has the same tables. Its traces name their fields, and formats.py reads the older rows.
    "",
    """
    CREATE TABLE scans (id TEXT PRIMARY KEY, started_at TEXT NOT NULL, result BLOB NOT NULL);
    CREATE TABLE scan_evidence (
        scan TEXT NOT NULL REFERENCES scans ON DELETE CASCADE,
        execution INTEGER NOT NULL REFERENCES executions,
        PRIMARY KEY (scan, execution)
    );
    CREATE INDEX scan_evidence_by_execution ON scan_evidence (execution)
    """,
    """
    CREATE TABLE targets (run TEXT PRIMARY KEY REFERENCES runs (id), target BLOB NOT NULL);
    CREATE TABLE exemptions (
        run TEXT NOT NULL REFERENCES runs (id),
        weapon TEXT NOT NULL,
        blocker INTEGER NOT NULL,
        reason BLOB NOT NULL,
        PRIMARY KEY (run, weapon, blocker)
    );
    CREATE TABLE mutants (
        run TEXT NOT NULL REFERENCES runs (id),
        plan_hash TEXT NOT NULL,
        given_at TEXT NOT NULL,
        PRIMARY KEY (run, plan_hash)
    );
    CREATE TABLE run_scan_findings (
        run TEXT NOT NULL REFERENCES runs (id),
        scan TEXT NOT NULL REFERENCES scans,
        finding TEXT NOT NULL,
        PRIMARY KEY (run, scan, finding)
    );
    CREATE TABLE assembled (run TEXT PRIMARY KEY REFERENCES runs (id));
    INSERT INTO assembled SELECT id FROM runs
    """,
    # Format 5 has the same tables. Its traces may have forced orders and row changes, which no older reader knows.
    # Formats 1 to 3 did not record which mutants were given out, so theirs count as given out before they ran.
    """
    INSERT OR REPLACE INTO mutants
    SELECT run, json_extract(fields, '$.plan_hash'), ''
    FROM attacks JOIN (SELECT number, CAST(substr(digest, 9) AS TEXT) AS fields FROM executions) ON number = execution
    WHERE CASE WHEN json_valid(fields)
        THEN json_extract(fields, '$.mutant') AND json_extract(fields, '$.pressure') IS NULL END
    """,
)
