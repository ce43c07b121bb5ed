"""Takes in the roles' records. Each is checked against the store, and kept whole or not at all."""

from typing import Any, NamedTuple

from gauntlet.errors import InputError
from gauntlet.runs.ledger import Ledger, Run
from gauntlet.runs.own_assertions import MIXED_UP, OwnAssertions, is_mixed_up
from gauntlet.runs.records import Finding, HoldoutResult, IterationRecord
from gauntlet.runs.standing import blocker_states, misfits, verdict_of
from gauntlet.store.database import seal
from gauntlet.store.project import Project
from gauntlet.weapons.model import Weapon
from gauntlet.weapons.shield import Shield

LEAK = (
    "This call has a blocker's wording in it, and the attacking side must not know the blockers. Nothing was "
    "recorded. Describe what the trace shows, in your own words."
)


def record_iteration(project: Project, run_id: str, weapon_id: str, record: IterationRecord) -> list[str]:
    """Gives warnings."""
    run = Ledger(project).run(run_id)
    weapon, shield = run.weapon(weapon_id), Shield(run.weapons.values())
    if shield.finds(record.model_dump()):
        raise InputError(LEAK)
    cited = record.execution_ids + [each.execution_id for each in record.findings if each.execution_id]
    cited = list(dict.fromkeys(cited + [each.execution_id for each in record.dismissed]))
    warnings = [] if cited else ["The record cites no execution, so it is no evidence of an attack."]
    for execution_id in cited:
        _check_attack(project, run, execution_id)
    dismissed = [each.model_dump() for each in record.dismissed]
    for each in record.dismissed:
        if (verdict := project.executions.digest(each.execution_id).verdict) != "violated":
            raise InputError(f"{each.execution_id} is {verdict}, and only a violation can be dismissed. Leave it out.")
    findings = [
        {
            "finding": finding.model_dump(exclude_defaults=True),
            **_evidence(project, finding, f"findings[{index}]", warnings),
        }
        for index, finding in enumerate(record.findings)
    ]
    plans = _valid_plans(project, record.plans, warnings)
    kept = {"execution_ids": cited, "findings": findings, "plans": plans, "dismissed": dismissed}
    sealed = seal({"spec": record.spec.model_dump(), **kept})
    with project.database.writing() as connection:
        for execution_id in cited:
            _check_attack(project, run, execution_id)  # again, now that no other process can claim it
            row = run.id, weapon.id, project.executions.number(execution_id)
            connection.execute("INSERT OR IGNORE INTO attacks VALUES (?, ?, ?)", row)
        connection.execute("INSERT INTO iterations VALUES (NULL, ?, ?, ?)", (run.id, weapon.id, sealed))
    recorded = Ledger(project).findings(run, weapon) if dismissed or findings else []
    found = {each.finding.execution_id for each in recorded}
    mixed = [
        each.index for each in recorded if each.finding in record.findings and is_mixed_up(project, each, recorded)
    ]
    warnings += [f"Finding {index} {MIXED_UP}" for index in mixed]
    return warnings + [
        f"A finding cites {each.execution_id}, and a dismissal does not take that back."
        for each in record.dismissed
        if each.execution_id in found
    ]


class Receipt(NamedTuple):
    counts: bool
    warnings: list[str]


def record_holdout(project: Project, run_id: str, weapon_id: str, holdout: HoldoutResult) -> Receipt:
    run = Ledger(project).run(run_id)
    weapon = run.weapon(weapon_id)
    blocker = _blocker_index(holdout, weapon.blockers)
    if holdout.not_applicable:
        if holdout.execution_id:
            raise InputError("holdout_result has both not_applicable and an execution. Give one of them.")
        return _exempt(project, run, weapon, blocker, holdout.not_applicable)
    if not (execution_id := holdout.execution_id):
        raise InputError(
            "holdout_result has no execution_id. Only what execute_plan ran is evidence: cite the id it gave."
        )
    with project.database.writing() as connection:
        _check_age(project, run, execution_id)
        if project.executions.is_attack(execution_id):
            raise InputError(
                f"{execution_id} is attack evidence, and one execution cannot serve both sides. Execute your own "
                "plan, without run_id, and record that."
            )
        row = project.executions.number(execution_id), run.id, weapon.id, blocker
        if connection.execute("SELECT * FROM holdouts WHERE execution = ?", row[:1]).fetchone() not in (None, row):
            raise InputError(f"{execution_id} already checks another blocker. Execute a plan for this one.")
        connection.execute("INSERT OR IGNORE INTO holdouts VALUES (?, ?, ?, ?)", row)
    digest = project.executions.digest(execution_id)
    if lacks := misfits(weapon, blocker, digest):
        return Receipt(False, [f"This holdout does not count: {each}, and record that execution." for each in lacks])
    if verdict_of(digest) == "inconclusive":
        cause = "no request in it succeeded" if digest.verdict == "held" else "the execution is"
        return Receipt(True, [f"The blocker is inconclusive in this run, since {cause}. Of several, the worst counts."])
    return Receipt(True, ["No racer was served, so the race may have tested nothing."] if digest.idle_races else [])


def _exempt(project: Project, run: Run, weapon: Weapon, blocker: int, reason: str) -> Receipt:
    with project.database.writing() as connection:
        row = run.id, weapon.id, blocker, seal(reason)
        connection.execute("INSERT OR IGNORE INTO exemptions VALUES (?, ?, ?, ?)", row)
        states = blocker_states(Ledger(project).dossier(run, weapon))
    if states[blocker] != "not_applicable":
        return Receipt(False, [f"This does not count: a holdout has checked the blocker, and it is {states[blocker]}."])
    is_empty = set(states) == {"not_applicable"}
    return Receipt(True, ["No blocker of this weapon applies, so it cannot pass."] if is_empty else [])


def _check_age(project: Project, run: Run, execution_id: str) -> None:
    if project.executions.started_at(execution_id) < run.started_at:
        raise InputError(f"{execution_id} is older than the run, and may be of older code. Execute the plan again.")


def _check_attack(project: Project, run: Run, execution_id: str) -> None:
    _check_age(project, run, execution_id)
    if project.executions.is_holdout(execution_id):
        raise InputError(f"{execution_id} is a holdout, and one execution cannot serve both sides. Cite your own.")


def _evidence(project: Project, finding: Finding, name: str, warnings: list[str]) -> dict[str, Any]:
    if finding.execution_id is None:
        warnings.append(f"{name} is unconfirmed: it cites no execution.")
        return {"hits": 0}
    own, verdict = OwnAssertions(project, finding, name), project.executions.digest(finding.execution_id).verdict
    cause = f"the execution is {verdict}. Add `assertions` that its trace breaks"
    cause = "the assertions in `broke` did not break" if finding.broke else cause
    if finding.assertions:
        judgement = own.judged[1]
        cause = "its assertions hold on the trace" if judgement.verdict == "held" else judgement.doubt or cause
    if not own.hits:
        warnings.append(f"{name} is unconfirmed: {cause[:400]}.")
    return {"hits": own.hits, "route": own.route()}


def _valid_plans(project: Project, plans: list[dict[str, Any]], warnings: list[str]) -> list[dict[str, Any]]:
    valid, loader = [], project.loader(project.config(), local=False)
    for index, plan in enumerate(plans):
        try:
            valid += [each.plan.as_written() for each in loader.from_value(plan, what=f"plans[{index}]")]
        except InputError as error:
            warnings.append(f"Left out: {error}")
    return valid


def _blocker_index(holdout: HoldoutResult, blockers: list[str]) -> int:
    text = holdout.blocker and holdout.blocker.strip()
    index = holdout.blocker_index
    if index is None and text in blockers:
        return blockers.index(str(text))
    if index is None or index >= len(blockers):
        raise InputError(f"holdout_result.blocker_index must be from 0 to {len(blockers) - 1}; got {index}.")
    if text in blockers and text != blockers[index]:
        raise InputError(f"holdout_result.blocker is blocker {blockers.index(str(text))}, not {index}. Count from 0.")
    return index
