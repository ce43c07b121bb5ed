"""One scan, from its request to its stored result."""

import asyncio
import contextlib
import math
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

from gauntlet.database.rewinding import Rewinder, rewinding
from gauntlet.drone.target import is_loopback
from gauntlet.engine import floor
from gauntlet.engine.conclusion import Execution
from gauntlet.engine.guest import visiting
from gauntlet.engine.runner import ANONYMOUS, Engine
from gauntlet.errors import DatabaseError, InputError, StoreError
from gauntlet.plan.config import FOLDER, Config
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.problems import did_you_mean
from gauntlet.plan.steps import Written
from gauntlet.scanner import database_proof, harmful
from gauntlet.scanner.accepted import Acceptance, load_accepted
from gauntlet.scanner.coverage import CoverageLedger
from gauntlet.scanner.dataflow import Dataflow
from gauntlet.scanner.events import Began, Event, Found, Tell
from gauntlet.scanner.explorer.accounts import ways_in
from gauntlet.scanner.given import Given
from gauntlet.scanner.handout import handout_of
from gauntlet.scanner.harm import Policy, matches
from gauntlet.scanner.model import Miss
from gauntlet.scanner.opening import Sources, open_sources, run_the_command
from gauntlet.scanner.permits import Permits
from gauntlet.scanner.recheck import Rechecker
from gauntlet.scanner.request import FailOn, ScanProgress, ScanRequest
from gauntlet.scanner.result import Exports, ScanResult
from gauntlet.scanner.safety import Gate
from gauntlet.scanner.summing_up import some_of, sum_up
from gauntlet.scanner.survey import Survey
from gauntlet.store.project import Aim, Project
from gauntlet.store.scans import ID_PREFIX

WritePlans = Callable[[Project, ScanResult, Path | None, Callable[[str], Written], Exports], None]
_SECONDS_BETWEEN_UPDATES = 0.25
_NEVER_SERVED = Miss("the recording has no call of it that was served", "a recording in which it succeeds")


class ScanJob:
    def __init__(self, project: Project, request: ScanRequest, write_plans: WritePlans) -> None:
        self._project, self._request, self._write_plans = project, request, write_plans
        self.progress = ScanProgress(total=request.budget)
        self.listeners: list[Tell] = [self._show]
        self.result: ScanResult | None = None
        self._at_work: Survey | Rechecker | None = None
        self._started = self._budget_started = time.monotonic()
        self._stage, self._findings = self.progress.doing, 0

    async def run(self) -> ScanResult:
        """Raises InputError and DatabaseError. If it is cancelled, it first cleans up, stores and sets `result`."""
        work, watching = asyncio.ensure_future(self._carry_out()), asyncio.ensure_future(self._watch())
        try:
            return await asyncio.shield(work)
        except asyncio.CancelledError:
            if self._at_work:
                self._at_work.interrupt()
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
        if request.fail_on not in get_args(FailOn):
            raise InputError(f"--fail-on is {brief(request.fail_on)}. Give high or medium.")
        stored = await asyncio.to_thread(project.scans.get, request.recheck) if request.recheck else None
        if stored and stored.get("recheck_of"):
            # A recheck keeps only what broke again, and the next must also run what it could not decide.
            stored = await asyncio.to_thread(project.scans.get, stored["recheck_of"])
        if not (urls := list(request.urls) or ([stored["url"]] if stored else [])):
            raise InputError("Give the service's base URL with --url, such as http://127.0.0.1:8000.")
        owner, other = _users(request, config, stored["owner"] if stored and request.owner_headers else None)
        engine = await project.aim(
            Aim(urls[0], _headers(request, owner), urls[1:], request.database, request.yes), config
        )
        if not request.dry_run:
            _check_consent(engine, request)
        if other and engine.headers.get(owner) == engine.headers.get(other) and engine.headers.get(owner):
            raise InputError(
                f"{owner} and {other} have the same credentials. Give each those of an account of their own."
            )
        may_rewind = request.database is not None or bool(config.database and config.database.exclusive)
        if stored:
            return await self._recheck(stored, Sources(engine, owner, other, Given(config)), may_rewind, accepted, now)
        sources = await open_sources(request, engine, owner, other, project)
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
            harm, litter = list[str](), Counter[str]()
            if rewinder and not sources.has_a_tape:
                gate = self._gate(sources, Policy(["*", *request.only], request.skip), rewinds=False)
                harm, litter = await database_proof.prove(sources, gate, rewinder, project.root, self._tell)
                rewinder = None if rewinder.is_abandoned else rewinder
            result, gate, ledger = self._open_the_books(sources, now, rewinder is not None)
            self.listeners.append(ledger.hear)
            survey = self._at_work = Survey(sources.engine, gate, ledger, rewinder, self._tell)
            try:
                await survey.run(sources, project.root)
            finally:
                try:
                    await survey.finish()
                finally:
                    result.warnings += harmful.remember(project.root, gate)
        result.harm = [*harm, *gate.harm.values()]
        result.requests = engine.budget.limits.max_requests - engine.budget.requests_left
        result.warnings += [*sources.warnings, *(sources.document.warnings if sources.document else ())]
        if survey.explorer and survey.explorer.owner != sources.owner:
            result.owner, result.other = survey.explorer.owner, "a new account"
        sum_up(survey, ledger, accepted, result, request.min_coverage)
        result.left_behind = dict(Counter(result.left_behind) + litter)
        exports = survey.explorer.exports() if survey.explorer else Exports()
        exports.examples = sources.plans if request.keep_plans else []
        kept: dict[str, Any] = {
            "handout": handout_of(survey.tracks, sources.document),
            "canaries": survey.health.plans(),
        }
        kept |= database_proof.for_a_recheck(sources.engine, survey.tracks) if rewinder else {}
        executions = [execution for cause in survey.confirmer.causes for execution in cause.executions]
        await asyncio.to_thread(self._store, result, executions, kept, exports)
        return result

    async def _recheck(
        self, stored: dict[str, Any], sources: Sources, may_rewind: bool, accepted: list[Acceptance], now: str
    ) -> ScanResult:
        request, engine, earlier = self._request, sources.engine, ScanResult.model_validate(stored)
        if request.dry_run or request.only or request.skip:
            raise InputError("A recheck runs all of a scan's findings. Leave out --dry-run, --only and --skip.")
        rechecker = Rechecker(self._project, earlier, stored.get("canaries", {}), self._tell)
        async with self._with_the_database(sources, may_rewind) as rewinder:
            is_disposable = request.disposable or engine.config.scan.disposable
            rechecker.check(rewinder is not None or is_disposable)
            if rewinder and earlier.may_use_older_data and not is_disposable:
                await database_proof.prove_again(sources.engine, rewinder, stored)
            self._at_work = rechecker
            await rechecker.run(sources.engine, rewinder)
        result = self._empty_result(sources, now, earlier.may_use_older_data)
        result.owner, result.other, result.recheck_of = earlier.owner, earlier.other, earlier.scan_id
        result.requests = engine.budget.limits.max_requests - engine.budget.requests_left
        result.warnings += sources.warnings
        rechecker.sum_up(accepted, result)
        await asyncio.to_thread(self._store, result, rechecker.executions, {}, Exports())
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

    def _empty_result(self, sources: Sources, now: str, may_use_older_data: bool) -> ScanResult:
        target = sources.engine.target
        return ScanResult(
            scan_id=None,
            verdict="inconclusive",
            gate="inconclusive",
            fail_on=self._request.fail_on,
            summary="",
            url=target.origin + target.base_path,
            owner=sources.owner,
            other=sources.other,
            started_at=now,
            seconds=0,
            only=list(self._request.only),
            with_database=sources.engine.guest is not None,
            may_use_older_data=may_use_older_data,
        )

    def _open_the_books(self, sources: Sources, now: str, rewinds: bool) -> tuple[ScanResult, Gate, CoverageLedger]:
        """Raises InputError."""
        request = self._request
        gate = self._gate(sources, Policy(request.only, request.skip), rewinds=rewinds)
        recorded: dict[str, Miss | None] = {}
        for walkthrough in sources.walkthroughs:
            permits = Permits(gate, Dataflow(walkthrough))
            for step in sorted(walkthrough.steps, key=lambda step: step.answer.is_a_refusal):
                if step.answer.is_a_refusal:
                    recorded.setdefault(step.operation, _NEVER_SERVED)
                elif recorded.get(step.operation, _NEVER_SERVED):
                    recorded[step.operation] = permits.reason_not_to_race(step)
        result = self._empty_result(sources, now, rewinds or gate.disposable)
        result.warnings = _check_patterns(request, gate, list(recorded))
        return result, gate, CoverageLedger(gate, recorded)

    def _gate(self, sources: Sources, policy: Policy, *, rewinds: bool) -> Gate:
        document = sources.document
        gate = Gate(
            document.described if document else (),
            policy,
            sources.given,
            disposable=self._request.disposable or sources.engine.config.scan.disposable,
            rewinds=rewinds,
            signs_up=bool(document and ways_in(document.routes, policy)[0]),
        )
        harmful.recall(self._project.root, gate)
        return gate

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
            work = self._at_work
            schedule = work.schedule if isinstance(work, Survey) and self._stage == "Racing" else None
            detail = f": {schedule.done} of {schedule.wanted}, findings: {self._findings}" if schedule else ""
            spent = time.monotonic() - self._budget_started if work else 0
            self.progress.doing, self.progress.done = self._stage + detail, min(spent, self._request.budget)
            await asyncio.sleep(_SECONDS_BETWEEN_UPDATES)

    def _store(self, result: ScanResult, executions: list[Execution], kept: dict[str, Any], exports: Exports) -> None:
        """Gives whatever cannot be stored a warning, since the scan cannot be taken back."""
        result.scan_id, result.seconds = ID_PREFIX + secrets.token_hex(8), self._seconds
        project, lost = self._project, []
        findings = (*result.findings, *result.leads, *result.accepted)
        culprits = {plan.execution_id: finding.operations[0] for finding in findings for plan in finding.plans}
        cited = {one.result.execution_id: one for one in executions if one.result.execution_id in culprits}
        for execution_id, execution in cited.items():
            try:
                project.executions.save(execution)
            except StoreError as error:
                lost.append((culprits[execution_id], error))
        if lost:
            result.warnings.append(
                f"The evidence for {some_of([name for name, _ in lost])} was not stored. {lost[0][1]}"
            )
        self._write_plans(project, result, self._request.out, lambda key: cited[key].program.written, exports)
        try:
            project.scans.save(result.model_dump() | kept)
        except StoreError as error:
            result.scan_id = None
            result.warnings.append(f"This scan was not stored. {error}")
        self.result = result


def _with_budget(config: Config, seconds: float) -> Config:
    if not 0 < seconds < math.inf:
        raise InputError(f"The budget is {seconds:g}. Give a number of seconds above 0.")
    return config.model_copy(update={"limits": config.limits.model_copy(update={"max_seconds": seconds})})


def _users(request: ScanRequest, config: Config, earlier_owner: str | None) -> tuple[str, str | None]:
    """With no credentials at all, each is sent as X-User, so any two names will do."""
    known = [each for each in dict.fromkeys([*config.headers, *request.user_headers]) if each != ANONYMOUS]
    owner = request.owner or earlier_owner or next((each for each in known if each != request.other), "alice")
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
