"""Replays a run's findings, at once and on fresh state. A replay is stored, but is no evidence in the run."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from gauntlet.drone.budget import Progress
from gauntlet.engine.conclusion import Execution
from gauntlet.engine.digest import Digest
from gauntlet.engine.replay import Allowance, Replay, outcome_of, plan_replay
from gauntlet.engine.result import Result
from gauntlet.errors import InputError
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.config import Config
from gauntlet.plan.problems import UndeclaredVariable
from gauntlet.plan.program import Program
from gauntlet.runs.ledger import Ledger
from gauntlet.runs.own_assertions import MIXED_UP, OwnAssertions, is_mixed_up
from gauntlet.runs.records import Finding, RecordedFinding
from gauntlet.store.project import Aim, Project


@dataclass(slots=True)
class Replayed:
    # None for an execution that is replayed by itself.
    weapon_id: str | None
    finding: RecordedFinding
    # If it is not known which of the assertions that broke are its own: their places in the plan.
    in_doubt: list[int] = field(default_factory=list)
    replay: Replay = "inconclusive"
    note: str | None = None
    result: Result | None = None
    rounds_before: int = 0

    @property
    def summary(self) -> str:
        return " ".join(filter(None, [self.note, self.result.summary if self.result else None]))

    def row(self) -> dict[str, Any]:
        return {
            "weapon_id": self.weapon_id,
            "finding_index": self.finding.index,
            "issue": self.finding.finding.issue,
            "replay": self.replay,
            "rounds": self.result.rounds.run if self.result else 0,
            "hits": self.result.rounds.violated if self.result else 0,
            "rounds_before": self.rounds_before,
            "hits_before": self.finding.hits,
            "verdict": self.result.verdict if self.result else "inconclusive",
            "execution_id": self.result and self.result.execution_id,
            "summary": self.summary,
        }


def findings_of(project: Project, run_id: str, weapon_ids: list[str] | None = None) -> list[Replayed]:
    run = Ledger(project).run(run_id)
    replayed = []
    for weapon in run.choose(weapon_ids):
        for each in (findings := Ledger(project).findings(run, weapon)):
            in_doubt = OwnAssertions(project, each.finding).of_the_plan if is_mixed_up(project, each, findings) else []
            replayed.append(Replayed(weapon.id, each, in_doubt))
    return replayed


def of_an_execution(project: Project, execution_id: str) -> Replayed:
    digest = project.executions.digest(execution_id)
    finding = Finding.model_construct(
        issue=digest.plan_name, severity="low", confidence=1, rationale="", execution_id=execution_id
    )
    return Replayed(None, RecordedFinding(0, finding, digest.rounds_violated))


def one_finding(project: Project, run_id: str, weapon_id: str, index: int) -> Replayed:
    findings = findings_of(project, run_id, [weapon_id])
    if index >= len(findings):
        raise InputError(f"finding_index is {index}, but {weapon_id} has {len(findings)} findings, counted from 0.")
    return findings[index]


async def replay(
    project: Project,
    findings: list[Replayed],
    aim: Aim,
    concurrency: int | None = None,
    progress: Progress | None = None,
) -> list[Replayed]:
    """Fills in each finding's outcome."""
    config = project.config()
    engine = await project.aim(aim, config, progress)
    planned = await asyncio.to_thread(plan_all, project, findings, config, concurrency, bool(engine.invitation))
    by_program = {id(program): (each, original) for each, program, original in planned}

    async def keep(execution: Execution) -> None:
        each, original = by_program[id(execution.program)]
        each.replay, doubt = outcome_of(execution, original)
        if each.replay == "reproduced" and any(execution.result.assertions[index].passed for index in each.in_doubt):
            each.replay, doubt = "inconclusive", f"Only some of what broke still does. The finding {MIXED_UP}"
        each.note = doubt or (each.note if each.replay == "not_reproduced" else None)
        each.result = execution.result
        await project.keep(execution)

    if planned:
        await engine.execute_all([program for _, program, _ in planned], concurrency, keep)
    return findings


def plan_all(
    project: Project, findings: list[Replayed], config: Config, concurrency: int | None, can_force: bool
) -> list[tuple[Replayed, Program, Digest]]:
    count = max(1, len(findings))
    at_once = 1 if can_force else min(count, concurrency or count)
    allowance = Allowance(config.limits.max_requests // count, config.limits.max_seconds * at_once / count)
    planned = []
    for each in findings:
        finding = each.finding.finding
        try:
            program = compile_plan(OwnAssertions(project, finding).plan, config, what="The finding's plan")
        except InputError as error:
            each.note = " ".join(str(error).split())
            if isinstance(error, UndeclaredVariable):
                each.note += " A secret from --var is not stored: give it under `vars` in the config."
            continue
        original = project.executions.digest(finding.execution_id or "")
        program, each.note = plan_replay(program, original, each.finding.hits, allowance, can_force)
        each.rounds_before = original.rounds_run
        if not each.finding.confirmed:
            each.note = "The finding was never confirmed, so its plan showed no violation before either."
            each.note = each.note if each.weapon_id else "The execution showed no violation before either."
        planned.append((each, program, original))
    return planned
