"""One scan, from its request to its stored result."""

import asyncio
import contextlib
import math
import secrets
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gauntlet.database.rewinding import Rewinder, rewinding
from gauntlet.drone.target import is_loopback
from gauntlet.engine import floor
from gauntlet.engine.guest import visiting
from gauntlet.engine.runner import ANONYMOUS, Engine
from gauntlet.errors import DatabaseError, InputError, StoreError
from gauntlet.plan.config import FOLDER, Config
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.problems import did_you_mean
from gauntlet.plan.steps import Written
from gauntlet.scanner import harmful
from gauntlet.scanner.accepted import load_accepted
from gauntlet.scanner.coverage import Ledger
from gauntlet.scanner.dataflow import Dataflow
from gauntlet.scanner.events import Began, Event, Found, Tell
from gauntlet.scanner.explorer.accounts import ways_in
from gauntlet.scanner.handout import handout_of
from gauntlet.scanner.harm import Policy, matches
from gauntlet.scanner.model import Miss
from gauntlet.scanner.opening import Sources, open_sources, run_the_command
from gauntlet.scanner.permits import Permits
from gauntlet.scanner.request import ScanProgress, ScanRequest
from gauntlet.scanner.result import Exports, ScanResult
from gauntlet.scanner.safety import Gate
from gauntlet.scanner.summing_up import some_of, sum_up
from gauntlet.scanner.survey import Survey
from gauntlet.scanner.triage import Cause
from gauntlet.store.project import Aim, Project
from gauntlet.store.scans import ID_PREFIX

WritePlans = Callable[[Project, ScanResult, Path | None, Callable[[str], Written], Exports], None]
_SECONDS_BETWEEN_UPDATES = 0.25
_NEVER_SERVED = Miss("the recording has no call of it that was served", "a recording in which it succeeds")


class Scan:
    def __init__(self, project: Project, request: ScanRequest, write_plans: WritePlans) -> None:
        self._project, self._request, self._write_plans = project, request, write_plans
        self.progress = ScanProgress(total=request.budget)
        self.listeners: list[Tell] = [self._show]
        self.result: ScanResult | None = None
        self._survey: Survey | None = None
        self._started = self._budget_started = time.monotonic()
        self._stage, self._findings = self.progress.doing, 0

    async def run(self) -> ScanResult:
        """Raises InputError and DatabaseError. If it is cancelled, it first cleans up, stores and sets `result`."""
        work, watching = asyncio.ensure_future(self._carry_out()), asyncio.ensure_future(self._watch())
        try:
            return await asyncio.shield(work)
        except asyncio.CancelledError:
            if self._survey:
                self._survey.interrupt()
            else:
                work.cancel()
            await work
            raise
        finally:
            watching.cancel()

    async def _carry_out(self) -> ScanResult:
        request, project, now = self._request, self._project, datetime.now(UTC).isoformat(timespec="microseconds")
        config, accepted = _with_budget(project.config(), request.budget), load_accepted(project.root)
        if not 0 <= request.min_coverage <= 100:
            raise InputError(f"The least coverage is {request.min_coverage:g}. Give a percentage from 0 to 100.")
        owner, other = _users(request, config)
        aim = Aim(request.urls[0], _headers(request, owner), list(request.urls[1:]), request.database, request.yes)
        engine = await project.aim(aim, config)
        if not request.dry_run:
            _check_consent(engine, request)
        sources = await open_sources(request, engine, owner, other, project.root)
        may_rewind = request.database is not None or bool(config.database and config.database.exclusive)
        if request.dry_run:
            result, gate, ledger = self._open_the_books(sources, now, may_rewind)
            ledger.foresee(result, may_rewind or gate.disposable)
            result.dry_run, result.seconds, self.result = True, self._seconds, result
            result.warnings += [*sources.warnings, *(sources.document.warnings if sources.document else ())]
            return result
        async with self._with_the_database(sources, may_rewind) as rewinder:
            if request.command:
                await run_the_command(request, sources, rewinder, self._tell)
                # The user's own tests take none of the budget.
                self._budget_started = time.monotonic()
                engine.budget.deadline = asyncio.get_running_loop().time() + request.budget
            result, gate, ledger = self._open_the_books(sources, now, rewinder is not None)
            self.listeners.append(ledger.hear)
            survey = self._survey = Survey(sources.engine, gate, ledger, rewinder, self._tell)
            try:
                await survey.run(sources, project.root)
            finally:
                try:
                    await survey.finish()
                finally:
                    result.warnings += harmful.remember(project.root, gate)
        result.harm = list(gate.harm.values())
        result.requests = engine.budget.limits.max_requests - engine.budget.requests_left
        result.warnings += [*sources.warnings, *(sources.document.warnings if sources.document else ())]
        if survey.explorer and survey.explorer.owner != sources.owner:
            result.owner, result.other = survey.explorer.owner, "a new account"
        sum_up(survey, ledger, accepted, result, request.min_coverage)
        result.scan_id, result.seconds = ID_PREFIX + secrets.token_hex(8), self._seconds
        exports = survey.explorer.exports() if survey.explorer else Exports()
        await asyncio.to_thread(self._store, result, survey.confirmer.causes, handout_of(survey.tracks), exports)
        self.result = result
        return result

    @contextlib.asynccontextmanager
    async def _with_the_database(self, sources: Sources, may_rewind: bool) -> AsyncIterator[Rewinder | None]:
        """A database that cannot be rewound still forces orders."""
        engine, strays = sources.engine, self._project.root / FOLDER / "exports" / f"rows-{int(time.time())}.jsonl"
        if engine.invitation is None:
            yield None
            return
        self._tell(Began("Opening the database"))
        async with floor.taken(engine.budget, alone=True), visiting(engine.invitation) as guest:
            rewinder = None
            async with contextlib.AsyncExitStack() as stack:
                try:
                    if may_rewind:
                        await asyncio.to_thread(strays.parent.mkdir, parents=True, exist_ok=True)
                        rewinder = await stack.enter_async_context(rewinding(guest.database, strays))
                except DatabaseError as error:
                    sources.warnings.append(f"{error} The scan forced orders, and got its state by replay.")
                sources.engine = replace(engine, guest=replace(guest, is_recording=rewinder is not None))
                yield rewinder
        sources.warnings += guest.warnings
        if rewinder and rewinder.has_saved_strays:
            sources.warnings.append(f"Rows that no request had written were rewound too. They are saved in {strays}.")

    def _open_the_books(self, sources: Sources, now: str, rewinds: bool) -> tuple[ScanResult, Gate, Ledger]:
        """Raises InputError."""
        request, engine = self._request, sources.engine
        result = ScanResult(
            scan_id=None,
            verdict="inconclusive",
            summary="",
            url=engine.target.origin + engine.target.base_path,
            owner=sources.owner,
            other=sources.other,
            started_at=now,
            seconds=0,
        )
        document, policy = sources.document, Policy(request.only, request.skip)
        gate = Gate(
            document.described if document else (),
            policy,
            sources.given,
            disposable=request.disposable or engine.config.scan.disposable,
            rewinds=rewinds,
            signs_up=bool(document and ways_in(document.routes, policy)[0]),
        )
        harmful.recall(self._project.root, gate)
        recorded: dict[str, Miss | None] = {}
        for walkthrough in sources.walkthroughs:
            permits = Permits(gate, Dataflow(walkthrough))
            for step in sorted(walkthrough.steps, key=lambda step: step.answer.is_a_refusal):
                if step.answer.is_a_refusal:
                    recorded.setdefault(step.operation, _NEVER_SERVED)
                elif recorded.get(step.operation, _NEVER_SERVED):
                    recorded[step.operation] = permits.reason_not_to_race(step)
        result.warnings = _check_patterns(request, gate, list(recorded))
        return result, gate, Ledger(gate, recorded)

    @property
    def _seconds(self) -> float:
        return round(time.monotonic() - self._started, 1)

    def _tell(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def _show(self, event: Event) -> None:
        self._stage = event.stage if isinstance(event, Began) else self._stage
        self._findings += isinstance(event, Found) and event.severity != "lead"

    async def _watch(self) -> None:
        while True:
            schedule = self._survey.schedule if self._survey and self._stage == "Racing" else None
            detail = f": {schedule.done} of {schedule.wanted}, findings: {self._findings}" if schedule else ""
            spent = time.monotonic() - self._budget_started if self._survey else 0
            self.progress.doing, self.progress.done = self._stage + detail, min(spent, self._request.budget)
            await asyncio.sleep(_SECONDS_BETWEEN_UPDATES)

    def _store(self, result: ScanResult, causes: list[Cause], handout: dict[str, Any], exports: Exports) -> None:
        """Gives whatever cannot be stored a warning, since the scan cannot be taken back."""
        project, lost = self._project, []
        for cause in causes:
            try:
                project.executions.save(cause.evidence)
            except StoreError as error:
                lost.append((cause.culprit, error))
        if lost:
            result.warnings.append(
                f"The evidence for {some_of([name for name, _ in lost])} was not stored. {lost[0][1]}"
            )
        plans = {cause.evidence.result.execution_id: cause.evidence.program.written for cause in causes}
        self._write_plans(project, result, self._request.out, plans.__getitem__, exports)
        try:
            project.scans.save(result.model_dump() | {"handout": handout})
        except StoreError as error:
            result.scan_id = None
            result.warnings.append(f"This scan was not stored. {error}")


def _with_budget(config: Config, seconds: float) -> Config:
    if not 0 < seconds < math.inf:
        raise InputError(f"The budget is {seconds:g}. Give a number of seconds above 0.")
    return config.model_copy(update={"limits": config.limits.model_copy(update={"max_seconds": seconds})})


def _users(request: ScanRequest, config: Config) -> tuple[str, str | None]:
    """With no credentials at all, each is sent as X-User, so any two names will do."""
    known = [each for each in dict.fromkeys([*config.headers, *request.user_headers]) if each != ANONYMOUS]
    owner = request.owner or next((each for each in known if each != request.other), "alice")
    has_credentials = bool(known or request.owner_headers)
    others = known if has_credentials else ["bob", "alice"]
    other = request.other or next((each for each in others if each != owner), None)
    if owner == other or ANONYMOUS in (owner, other):
        raise InputError(f"The owner and the other user must be two users, and neither may be {ANONYMOUS}.")
    for user in filter(None, (None if request.owner_headers else owner, other)) if has_credentials else ():
        if user not in known:
            hint = did_you_mean(user, known) if known else ""
            raise InputError(
                f"There is no user {brief(user)} under `users` or `logins` in {FOLDER}/config.yaml. {hint}"
            )
    return owner, other


def _headers(request: ScanRequest, owner: str) -> dict[str, dict[str, str]]:
    given = {user: dict(each) for user, each in request.user_headers.items()}
    return given | ({owner: given.get(owner, {}) | dict(request.owner_headers)} if request.owner_headers else {})


def _check_consent(engine: Engine, request: ScanRequest) -> None:
    for each in engine.target.replicas if not request.yes else ():
        if not (each.addresses and all(map(is_loopback, each.addresses))):
            mend = "add --yes" if request.local else "run `gauntlet scan --yes` in a terminal"
            raise InputError(
                f"{each.origin} is not loopback, and a scan creates, changes and deletes things. "
                f"Look at a dry run first. If it is a test system of yours, {mend}."
            )


def _check_patterns(request: ScanRequest, gate: Gate, recorded: list[str]) -> list[str]:
    """Gives warnings."""
    operations = [*gate.routes, *recorded]
    for pattern in request.only:
        if not any(matches(pattern, operation) for operation in operations):
            raise InputError(f"--only {brief(pattern)} fits no operation. {did_you_mean(pattern, operations[:1000])}")
    names = [*operations, *(route.with_its_base for route in gate.routes.values())]
    unused = (pattern for pattern in request.skip if not any(map(Policy(skip=[pattern]).skips, names)))
    return [f"--skip {brief(pattern)} fits no operation." for pattern in unused]
