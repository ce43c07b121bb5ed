"""Scans in the store, each as the plain form of its result, with its recipes under `handout`."""

from typing import Any

from gauntlet.errors import InputError
from gauntlet.plan import jsonvalue
from gauntlet.store import formats
from gauntlet.store.database import StoreFile, seal

ID_PREFIX = "sc_"


class Scans:
    def __init__(self, database: StoreFile) -> None:
        self._database = database

    def save(self, scan: dict[str, Any]) -> None:
        """Store the executions that it cites first. One that could not be stored is passed over."""
        scan_id = scan["scan_id"]
        findings = (each for kind in ("findings", "leads", "accepted") for each in scan[kind])
        cited = {plan["execution_id"] for each in findings for plan in (each, *each.get("other_plans", ()))}
        with self._database.writing() as connection:
            connection.execute("INSERT INTO scans VALUES (?, ?, ?)", (scan_id, scan["started_at"], seal(scan)))
            connection.executemany(
                "INSERT INTO scan_evidence SELECT ?, number FROM executions WHERE id = ?",
                ((scan_id, each) for each in cited),
            )

    def get(self, scan_id: str) -> dict[str, Any]:
        with self._database.reading() as connection:
            row = connection.execute("SELECT result FROM scans WHERE id = ?", (scan_id,)).fetchone()
        if row is None:
            raise InputError(
                f"There is no scan {jsonvalue.brief(scan_id)}. Use the id that a scan in this project gave, "
                "unless it has been pruned."
            )
        return formats.scan(self._database.unseal(row[0]))

    def oldest_first(self) -> list[dict[str, Any]]:
        with self._database.reading() as connection:
            rows = connection.execute("SELECT result FROM scans ORDER BY started_at").fetchall()
        return [formats.scan(self._database.unseal(result)) for (result,) in rows]
