"""Violations that were not recorded as holdouts. Trying a blocker's plan until it holds must gain nothing."""

from dataclasses import replace

from gauntlet.engine.digest import Digest
from gauntlet.runs.ledger import Dossier, Run
from gauntlet.store.project import Project

_UNCITED = """
    SELECT number, digest FROM executions WHERE started_at >= ?
    AND number NOT IN (SELECT execution FROM attacks) AND number NOT IN (SELECT execution FROM holdouts)
    AND number NOT IN (SELECT execution FROM scan_evidence)
"""


def take_in(project: Project, run: Run, dossiers: list[Dossier]) -> list[Digest]:
    """Of those that nothing cites, one of a holdout's own plan becomes a holdout. Gives the others."""
    origins = {origin for dossier in dossiers for target in dossier.targets for origin in target}
    with project.database.reading() as connection:
        rows = connection.execute(_UNCITED, (run.started_at,)).fetchall()
    digests = ((number, Digest(**project.database.unseal(digest))) for number, digest in rows)
    violated = [(number, each) for number, each in digests if each.verdict == "violated" and each.origin in origins]
    checks = {test: (run.id, each.weapon.id, index) for each in dossiers for test, index in _tests_in(each).items()}
    if taken := [(number, *checks[each.test_hash]) for number, each in violated if each.test_hash in checks]:
        with project.database.writing() as connection:
            connection.executemany("INSERT OR IGNORE INTO holdouts VALUES (?, ?, ?, ?)", taken)
    return [each for _, each in violated if each.test_hash not in checks]


def with_violated_twins(dossier: Dossier, attacks: list[Digest]) -> Dossier:
    """An attack with a holdout's own plan speaks of its blocker too, whatever is said to explain it."""
    tests = _tests_in(dossier)
    twins = {each.test_hash: each for each in attacks if each.verdict == "violated" and each.test_hash in tests}
    return replace(dossier, holdouts=[*dossier.holdouts, *((tests[test], each) for test, each in twins.items())])


def _tests_in(dossier: Dossier) -> dict[str, int]:
    """Each with its blocker's index, where that is not violated already."""
    broken = {index for index, each in dossier.holdouts if each.verdict == "violated"}
    return {each.test_hash: index for index, each in dossier.holdouts if each.test_hash and index not in broken}
