"""Runs the plans of a stored scan's findings again, and says which are fixed."""

import asyncio
import contextlib
from dataclasses import replace

from gauntlet.database.rewinding import Rewinder
from gauntlet.drone.budget import Budget
from gauntlet.engine.conclusion import Execution
from gauntlet.engine.given_headers import given_headers
from gauntlet.engine.replay import Allowance, Replay, outcome_of, plan_replay
from gauntlet.engine.result import Result
from gauntlet.engine.runner import Engine
from gauntlet.engine.summary import count_of
from gauntlet.errors import InputError
from gauntlet.judge.evidence import Case
from gauntlet.judge.idle_lanes import idle_lanes
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.problems import UndeclaredVariable
from gauntlet.plan.program import Program
from gauntlet.plan.steps import Written
from gauntlet.scanner import confirming
from gauntlet.scanner.accepted import Acceptance, sort_out
from gauntlet.scanner.events import Began, Decided, Tell
from gauntlet.scanner.ownership.fixes import unproved_fix
from gauntlet.scanner.result import Recheck, ScanFinding, ScanPlan, ScanResult
from gauntlet.scanner.triage import is_shown_by_a_read
from gauntlet.store.project import Project
from gauntlet.trace.model import Trace

_NOT_ALONE = "One of its races has no plan that was seen to break by itself. Scan its operations again, with --only."
_NOT_RUN = "The recheck ended before its turn. If time was short, give a larger --budget."
_MORE_TIME = "In a recheck, --budget sets the limit on time."
# A fix may only move the window to where no forced order reaches, so some bursts run beside those.
_BURSTS = 16
Outcome = tuple[Replay, str, Execution | None]


class Rechecker:
    def __init__(self, project: Project, earlier: ScanResult, canaries: dict[str, Written], tell: Tell) -> None:
        """`canaries` has, by user, a plan that holds while their credentials are good."""
        self._project, self._earlier, self._canaries, self._tell = project, earlier, canaries, tell
        self._outcomes: dict[str, Outcome] = {}
        self._budget: Budget | None = None
        self._was_interrupted = False

    @property
    def executions(self) -> list[Execution]:
        return [execution for _, _, execution in self._outcomes.values() if execution]

    def check(self, may_change_older_rows: bool) -> None:
        """Raises InputError."""
        if not self._findings:
            raise InputError(f"The scan {self._earlier.scan_id} has no findings, so there is nothing to recheck.")
        if self._earlier.may_use_older_data and not may_change_older_rows:
            raise InputError(
                f"The scan {self._earlier.scan_id} could use older data, so its plans may change some. Give the same "
                "--database, which puts every row back, or --disposable."
            )

    def interrupt(self) -> None:
        self._was_interrupted = True
        if self._budget:
            self._budget.stop("it was interrupted")

    async def run(self, engine: Engine, rewinder: Rewinder | None) -> None:
        # The quickest go first, so that a long plan cannot use up the time of all the others.
        plans = sorted((plan for finding in self._findings for plan in finding.plans), key=self._seconds_for)
        self._budget, now = engine.budget, asyncio.get_running_loop().time
        for number, plan in enumerate(plans, 1):
            if self._was_interrupted or (seconds := engine.budget.deadline - now()) <= 0:
                return
            self._tell(Began(f"Rechecking: {number} of {len(plans)}"))
            async with rewinder.request() if rewinder else contextlib.nullcontext():
                outcome = await self._run(engine, plan, Allowance(engine.budget.requests_left, seconds))
            self._outcomes[plan.execution_id] = outcome
            self._tell(Decided(f"{plan.story}: {outcome[0]}. {outcome[1]}"))
            if rewinder:
                await rewinder.go(rewinder.start)

    @property
    def _findings(self) -> list[ScanFinding]:
        return [one for one in (*self._earlier.findings, *self._earlier.accepted) if one.severity != "lead"]

    def _seconds_for(self, plan: ScanPlan) -> float:
        try:
            original = self._project.executions.digest(plan.execution_id)
        except InputError:
            return 0  # it cannot run, and its turn says why
        return original.seconds * (plan.rounds or original.rounds_run) / max(original.rounds_run, 1)

    async def _run(self, engine: Engine, plan: ScanPlan, allowance: Allowance) -> Outcome:
        store = self._project.executions
        if not plan.stands_alone:
            return "inconclusive", _NOT_ALONE, None
        try:
            written, original = plan.adapted(store.plan(plan.execution_id)), store.digest(plan.execution_id)
            program = compile_plan(written, engine.config, what="Its plan")
            given = given_headers(before := store.trace(plan.execution_id), program.plan)
        except InputError as error:
            mend = " Give it under `vars` in the config." if isinstance(error, UndeclaredVariable) else ""
            return "inconclusive", " ".join(str(error).split()) + mend, None
        # A user who signs up in the plan had no headers, and so lacks none now.
        needed = [user for user in original.users_with_headers if given.get(user)]
        if lacking := [user for user in needed if user not in engine.headers]:
            mend = "Put them under `users` in the config, or give one user's with --as and -H."
            return "inconclusive", f"It was found with headers for {', '.join(lacking)}. {mend}", None
        bare: dict[str, dict[str, str]] = {user: {} for user in original.users_with_headers}
        if engine.guest and original.forced_hits:
            program = replace(program, rounds=min(program.rounds, _BURSTS))
        else:
            program = replace(program, last_look_s=confirming.SECONDS_TO_SETTLE)
        program, shortfall = plan_replay(program, original, original.rounds_violated, allowance, bool(engine.guest))
        traces: list[Trace] = []
        execution = await replace(engine, headers=bare | dict(engine.headers)).execute(program, watch=traces.append)
        replay, doubt = outcome_of(execution, original)
        if replay != "reproduced" and (crash := _crash_in(execution)):
            replay, doubt = "inconclusive", crash
        if replay == "not_reproduced":
            doubt = (
                shortfall
                or _idle_racer(program, before, traces[0])
                or unproved_fix(program, before, traces[0])
                or await self._other_reason(engine, execution, needed)
            )
            replay = "inconclusive" if doubt else replay
        said = doubt or execution.result.summary
        return replay, f"{said} {_MORE_TIME}" if execution.result.cut_short else said, execution

    async def _other_reason(self, engine: Engine, held: Execution, users: list[str]) -> str | None:
        """A stranger is also refused once their token has expired."""
        answers = held.conclusion.answers
        for user in users:
            results = {result for sender, _, result in answers if sender == user}
            if not any(result.startswith("2") for result in results) and not await self._is_known(
                engine, user, results
            ):
                return (
                    f"The service no longer seems to know {user}, so a refusal shows no fix. Renew their credentials."
                )
        return None

    async def _is_known(self, engine: Engine, user: str, results: set[str]) -> bool:
        with contextlib.suppress(InputError, KeyError):
            return (await engine.execute(compile_plan(self._canaries[user], engine.config))).result.verdict == "held"
        return "401" not in results

    def sum_up(self, accepted: list[Acceptance], result: ScanResult) -> None:
        remaining: list[ScanFinding] = []
        for finding in self._findings:
            outcomes = [self._outcomes.get(one.execution_id, ("inconclusive", _NOT_RUN, None)) for one in finding.plans]
            broken = [
                (plan, execution.result)
                for plan, (replay, _, execution) in zip(finding.plans, outcomes, strict=True)
                if replay == "reproduced" and execution
            ]
            doubts = [said for replay, said, _ in outcomes if replay == "inconclusive"]
            row = finding.model_dump(include={"fingerprint", "anomaly", "operations"})
            count = f"{len(broken)} of its {count_of(len(outcomes), 'plan')}"
            if broken:
                remaining.append(_narrowed(finding, broken))
                said = f"{count} broke again. {broken[0][1].summary}"
                result.rechecks.append(Recheck(**row, status="still_there", summary=said))
            elif doubts:
                result.rechecks.append(Recheck(**row, status="inconclusive", summary=doubts[0]))
            else:
                result.rechecks.append(Recheck(**row, status="fixed", summary=f"{count} broke. {outcomes[0][1]}"))
        sort_out(remaining, accepted, result)
        statuses = [row.status for row in result.rechecks]
        current = [entry for entry in accepted if not entry.has_lapsed]
        known = {one.fingerprint for one in self._findings if any(entry.covers(one) for entry in current)}
        is_in_doubt = any(row.status == "inconclusive" and row.fingerprint not in known for row in result.rechecks)
        result.decide(is_in_doubt=is_in_doubt)
        result.summary = (
            f"Of the {count_of(len(statuses), 'finding')} of {self._earlier.scan_id}: {statuses.count('fixed')} fixed, "
            f"{statuses.count('still_there')} still there, and {statuses.count('inconclusive')} inconclusive. "
            "A recheck runs nothing else, so only a new scan clears the service."
        )


def _crash_in(execution: Execution) -> str | None:
    crashed = min((answer for answer in execution.conclusion.answers if answer[2].startswith("5")), default=None)
    return crashed and f"The {crashed[1]} of {crashed[0]} now gets a {crashed[2]}, which shows no fix. Mend that first."


def _idle_racer(program: Program, before: Trace, now: Trace) -> str | None:
    """A lane that was served in the finding and now never is may have been part of it, even if others still race."""
    known = {lane.leader for lane in idle_lanes(Case(program, before))}
    lane = next((lane for lane in idle_lanes(Case(program, now)) if lane.leader not in known), None)
    return f"{lane.in_words}, unlike in the finding, so the race tested nothing. Scan again." if lane else None


def _narrowed(finding: ScanFinding, broken: list[tuple[ScanPlan, Result]]) -> ScanFinding:
    """Gives it with only the plans that broke again. It may by now do worse than it did."""
    first, *others = (
        ScanPlan(story=plan.story, rounds=plan.rounds, execution_id=now.execution_id) for plan, now in broken
    )
    kept = finding.model_dump(include={"id", "fingerprint", "anomaly", "severity", "operations", "mend"})
    for result in (result for _, result in broken if result.serial and "wrong_state" in result.serial.anomalies):
        is_read = is_shown_by_a_read(result.assertions[0].detail.differences or [])
        kept |= {"anomaly": "wrong_state", "severity": "high"} if is_read else {}
    summary = f"{first.story or 'Its plan was run again'}, and that still breaks. {finding.mend or ''}".strip()
    return ScanFinding(**kept, **first.model_dump(), summary=summary, other_plans=others)
