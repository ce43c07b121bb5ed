"""Violations that were not recorded as holdouts. Trying a blocker's plan until it holds must gain nothing."""

from dataclasses import replace

from gauntlet.engine.digest import Digest
from gauntlet.runs.ledger import Dossier, Run
from gauntlet.runs.standing import dismissals
from gauntlet.store import formats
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
    digests = ((number, formats.digest(project.database.unseal(digest))) for number, digest in rows)
    violated = [(number, each) for number, each in digests if each.verdict == "violated" and each.origin in origins]
    checks = {test: (run.id, each.weapon.id, index) for each in dossiers for test, index in _tests_in(each).items()}
    if taken := [(number, *checks[each.test_hash]) for number, each in violated if each.test_hash in checks]:
        with project.database.writing() as connection:
            connection.executemany("INSERT OR IGNORE INTO holdouts VALUES (?, ?, ?, ?)", taken)
    return [each for _, each in violated if each.test_hash not in checks]


def with_violated_twins(dossier: Dossier, run: list[Dossier]) -> Dossier:
    """An attack with a holdout's own plan speaks of its blocker too, unless dismissed for other credentials."""
    tests, dismissed = _tests_in(dossier), {one.execution_id for each in run for one in dismissals(each)}
    alike = {(each.test_hash, each.senders) for _, each in dossier.holdouts}
    twins = {
        attack.test_hash: attack
        for each in run
        for attack in each.attacks
        if attack.verdict == "violated"
        and attack.test_hash in tests
        and (attack.id not in dismissed or (attack.test_hash, attack.senders) in alike)
    }
    return replace(dossier, holdouts=[*dossier.holdouts, *((tests[test], each) for test, each in twins.items())])


def _tests_in(dossier: Dossier) -> dict[str, int]:
    """Each with its blocker's index, where that is not violated already."""
    broken = {index for index, each in dossier.holdouts if each.verdict == "violated"}
    return {each.test_hash: index for index, each in dossier.holdouts if index not in broken}
