"""Which of a weapon's executions count, and as what."""

from typing import Literal

from gauntlet.engine.digest import Digest
from gauntlet.engine.pressure import LEAST_LOAD
from gauntlet.judge.verdicts import Verdict, worst
from gauntlet.runs.ledger import Dossier
from gauntlet.runs.records import Dismissal
from gauntlet.weapons.model import Weapon
from gauntlet.weapons.needs import Need

BlockerState = Verdict | Literal["unchecked", "not_applicable"]
_LACKS: dict[Need, str] = {
    "race": "the blocker is about simultaneous requests, but the plan lacks a race that tests it. Put a `race` in "
    "`steps`, at or before a step that is asserted. In each race, lanes must overlap, and not only get 401 or 404",
    "two_users": "the blocker is about more than one user, but only one identity took part. Add another user, with "
    "credentials of their own, who gets some answer other than 401",
    "load": f"the blocker is about load, but no load of {LEAST_LOAD} requests a round reached a route at or before a "
    "step that is asserted. Add a `stress` step with several workers",
}


def verdict_of(execution: Digest) -> Verdict:
    return "inconclusive" if execution.verdict == "held" and _proves_nothing(execution) else execution.verdict


def _proves_nothing(execution: Digest) -> bool:
    """A race with a stale token keeps any limit, and a gateway with nothing behind it refuses anyone."""
    only_errors = all(errors == answers for answers, errors, *_ in execution.routes.values())
    return only_errors or (bool(execution.idle_races) and not execution.any_success)


def misfits(weapon: Weapon, index: int, holdout: Digest) -> list[str]:
    """Why the holdout does not count for that blocker."""
    if holdout.verdict == "violated":
        return []
    return [_LACKS[need] for need in weapon.needs(index) if need not in holdout.pressure]


def blocker_states(dossier: Dossier) -> list[BlockerState]:
    """A holdout that counts outweighs the word that its blocker does not apply."""
    verdicts: list[list[Verdict]] = [[] for _ in dossier.weapon.blockers]
    for index, holdout in dossier.holdouts:
        if not misfits(dossier.weapon, index, holdout):
            verdicts[index].append(verdict_of(holdout))
    return [
        worst(each) if each else "not_applicable" if index in dossier.exemptions else "unchecked"
        for index, each in enumerate(verdicts)
    ]


def unexplained(dossier: Dossier) -> list[Digest]:
    """Violated attacks with no finding and no dismissal. Each explains its plan's others with those credentials."""
    explained = _violated_plans(dossier, _cited(dossier) | {each.execution_id for each in dossier.dismissed})
    return [
        each
        for each in dossier.attacks
        if each.verdict == "violated" and each.id not in dossier.mutants and _attempt(each) not in explained
    ]


def dismissals(dossier: Dossier) -> list[Dismissal]:
    """Without those that a finding contradicts."""
    cited = _cited(dossier)
    return list({each.execution_id: each for each in dossier.dismissed if each.execution_id not in cited}.values())


def decisive_attacks(dossier: Dossier) -> list[Digest]:
    """A plan that was wrong decided nothing."""
    wrong = _violated_plans(dossier, {each.execution_id for each in dismissals(dossier)})
    return [
        each
        for each in dossier.attacks
        if verdict_of(each) != "inconclusive" and not (each.mutant or _attempt(each) in wrong)
    ]


def _cited(dossier: Dossier) -> set[str]:
    return {each.finding.execution_id for each in dossier.findings if each.finding.execution_id}


def _violated_plans(dossier: Dossier, execution_ids: set[str]) -> set[tuple[str, str]]:
    return {_attempt(each) for each in dossier.attacks if each.id in execution_ids and each.verdict == "violated"}


def _attempt(execution: Digest) -> tuple[str, str]:
    return execution.plan_hash, execution.senders
