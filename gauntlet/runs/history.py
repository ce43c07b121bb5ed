"""Confirmed findings across runs. A clean run has a row too, so that a mended failure stops recurring."""

import contextlib
from collections.abc import Iterator
from typing import Any

from gauntlet.errors import InputError
from gauntlet.plan.jsonvalue import brief
from gauntlet.runs.ledger import Dossier, Ledger, Run
from gauntlet.store.database import StoreFile, seal
from gauntlet.store.migrations import MIGRATIONS
from gauntlet.store.project import STORE_NAME, Project


def remember(project: Project, run: Run, dossier: Dossier, findings_path: str | None) -> None:
    if dossier.attacks and all(each.verdict == "inconclusive" for each in dossier.attacks):
        return  # with the service down, a run is not a clean one
    issues = seal([each.finding.issue for each in dossier.findings if each.confirmed])
    with _history(project, findings_path) as database, database.writing() as connection:
        row = dossier.weapon.id, run.id, run.started_at, issues
        connection.execute("INSERT OR REPLACE INTO history VALUES (?, ?, ?, ?)", row)


def recurring(project: Project, weapon_id: str, lookback: int, findings_path: str | None) -> list[dict[str, Any]]:
    if findings_path and not (project.root / findings_path).is_dir():
        raise InputError(f"There is no folder {brief(findings_path, 300)}. Use the one given to assemble_run_report.")
    runs = _latest(project, weapon_id, lookback, findings_path)
    if not runs and not Ledger(project).has_used(weapon_id):
        project.weapons().get(weapon_id)
    seen: dict[str, tuple[str, dict[str, None]]] = {}
    for run_id, issues in runs:
        for issue in issues:
            seen.setdefault(" ".join(issue.casefold().split()).rstrip("."), (issue, {}))[1][run_id] = None
    found = sorted((each for each in seen.values() if len(each[1]) > 1), key=lambda each: -len(each[1]))
    return [{"issue": issue, "occurrences": len(run_ids), "run_ids": list(run_ids)} for issue, run_ids in found]


def _latest(project: Project, weapon_id: str, lookback: int, findings_path: str | None) -> list[tuple[str, list[str]]]:
    """Each run's id and issues, oldest first."""
    query = "SELECT run, issues FROM history WHERE weapon = ? ORDER BY started_at DESC LIMIT ?"
    with _history(project, findings_path) as database:
        if not database.path.exists():  # opening it would create it
            return []
        with database.reading() as connection:
            rows = connection.execute(query, (weapon_id, lookback)).fetchall()
        return [(run_id, database.unseal(issues)) for run_id, issues in reversed(rows)]


@contextlib.contextmanager
def _history(project: Project, findings_path: str | None) -> Iterator[StoreFile]:
    if not findings_path:
        yield project.database
        return
    with contextlib.closing(StoreFile(project.root / findings_path / STORE_NAME, MIGRATIONS)) as database:
        yield database
