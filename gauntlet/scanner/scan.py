"""One scan, from its request to its stored result."""

import asyncio
import math
import secrets
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gauntlet.drone.target import is_loopback
from gauntlet.engine.runner import ANONYMOUS, Engine
from gauntlet.errors import InputError, StoreError
from gauntlet.plan.config import FOLDER, Config
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.problems import did_you_mean
from gauntlet.plan.steps import Written
from gauntlet.scanner.accepted import Acceptance, load_accepted
from gauntlet.scanner.coverage import Ledger
from gauntlet.scanner.findings import finding_of
from gauntlet.scanner.handout import handout_of
from gauntlet.scanner.harm import Policy, matches
from gauntlet.scanner.opening import open_sources
from gauntlet.scanner.recipes import Book
from gauntlet.scanner.request import ScanProgress, ScanRequest
from gauntlet.scanner.result import AcceptedFinding, ScanResult
from gauntlet.scanner.safety import Gate
from gauntlet.scanner.sources import Source
from gauntlet.scanner.survey import Survey
from gauntlet.scanner.triage import Cause, causes_of
from gauntlet.store.project import Aim, Project
from gauntlet.store.scans import ID_PREFIX

WritePlans = Callable[[Project, ScanResult, Path | None, Callable[[str], Written]], None]
_SECONDS_BETWEEN_UPDATES = 0.25
_MOST_NAMED = 3


class Scan:
    def __init__(self, project: Project, request: ScanRequest, write_plans: WritePlans) -> None:
        self._project, self._request, self._write_plans = project, request, write_plans
        self.progress = ScanProgress(total=request.budget)
        self.result: ScanResult | None = None
        self._started = time.monotonic()

    async def run(self) -> ScanResult:
        """Raises InputError. If it is cancelled, it first cleans up, stores what it has and sets `result`."""
        request, project = self._request, self._project
        config, accepted = _with_budget(project.config(), request.budget), load_accepted(project.root)
        if not 0 <= request.min_coverage <= 100:
            raise InputError(f"The least coverage is {request.min_coverage:g}. Give a percentage from 0 to 100.")
        owner, other = _users(request, config)
        engine = await project.aim(Aim(request.urls[0], _headers(request, owner), list(request.urls[1:])), config)
        if not request.dry_run:
            _check_consent(engine, request)
        now = datetime.now(UTC).isoformat(timespec="microseconds")
        opened = await open_sources(request, engine, owner, other, project.root)
        source, engine, owner, other = opened.source, opened.engine, opened.owner, opened.other
        result = ScanResult(
            scan_id=None,
            verdict="inconclusive",
            summary="",
            url=engine.target.origin + engine.target.base_path,
            owner=owner,
            other=other,
            started_at=now,
            seconds=0,
        )
        policy, disposable = Policy(request.only, request.skip), request.disposable or config.scan.disposable
        gate = Gate(source.routes, policy, source.given, disposable=disposable)
        result.warnings, ledger = _check_patterns(request, gate), Ledger(gate)
        for operation, miss in source.book.misses.items():
            ledger.fail_to_reach(operation, miss)
        if request.dry_run:
            return self._dry_run(result, source, ledger)
        survey = Survey(engine, source, gate, ledger, owner, other)
        watching = asyncio.ensure_future(self._watch(survey, source))
        work = asyncio.ensure_future(self._carry_out(survey, source, ledger, result, accepted))
        try:
            return await asyncio.shield(work)
        except asyncio.CancelledError:
            survey.interrupt()
            await work
            raise
        finally:
            watching.cancel()

    def _dry_run(self, result: ScanResult, source: Source, ledger: Ledger) -> ScanResult:
        ledger.foresee(result)
        result.dry_run, result.seconds, self.result = True, self._seconds, result
        result.warnings += source.warnings
        return result

    @property
    def _seconds(self) -> float:
        return round(time.monotonic() - self._started, 1)

    async def _watch(self, survey: Survey, source: Source) -> None:
        while True:
            campaign, detail = survey.campaign, ""
            if survey.stage.startswith("Racing"):
                detail = f": {campaign.done} of {campaign.wanted} plans, findings: {campaign.findings}"
            elif survey.stage == "Learning":
                detail = f": {len({each.operation for each in source.book.writes})} writes reached"
            self.progress.doing, self.progress.done = survey.stage + detail, min(self._seconds, self._request.budget)
            await asyncio.sleep(_SECONDS_BETWEEN_UPDATES)

    async def _carry_out(
        self, survey: Survey, source: Source, ledger: Ledger, result: ScanResult, accepted: list[Acceptance]
    ) -> ScanResult:
        try:
            await survey.run()
        finally:
            await survey.finish()
        causes, budget = causes_of(survey.campaign.trials), survey.bench.engine.budget
        result.harm, result.access = survey.checkpoint.watch.harm, survey.strangers.access_rows()
        result.left_behind, result.requests = (
            dict(survey.cleaner.left),
            budget.limits.max_requests - budget.requests_left,
        )
        result.untried_by_strangers = survey.strangers.untried(survey.chosen)
        _sort_findings(causes, accepted, result)
        result.warnings += [*source.warnings, *_gaps(survey, source.book, result), *_overwrites(survey, result)]
        ledger.doubts += _doubts(survey, causes, result, self._request.min_coverage)
        ledger.conclude(result, self._request.min_coverage)
        result.scan_id, result.seconds = ID_PREFIX + secrets.token_hex(8), self._seconds
        await asyncio.to_thread(self._store, result, causes, handout_of(source.book, survey.bench))
        self.result = result
        return result

    def _store(self, result: ScanResult, causes: list[Cause], handout: dict[str, Any]) -> None:
        """Gives whatever cannot be stored a warning, since the scan cannot be taken back."""
        project, lost = self._project, []
        for cause in causes:
            try:
                project.executions.save(cause.evidence)
            except StoreError as error:
                lost.append((cause.culprit, error))
        if lost:
            result.warnings.append(f"The evidence for {_some([name for name, _ in lost])} was not stored. {lost[0][1]}")
        plans = {cause.evidence.result.execution_id: cause.evidence.program.written for cause in causes}
        self._write_plans(project, result, self._request.out, plans.__getitem__)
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


def _check_patterns(request: ScanRequest, gate: Gate) -> list[str]:
    """Gives warnings."""
    operations = list(gate.routes)
    for pattern in request.only:
        if not any(matches(pattern, operation) for operation in operations):
            raise InputError(f"--only {brief(pattern)} fits no operation. {did_you_mean(pattern, operations[:1000])}")
    unused = (one for one in request.skip if not any(map(Policy(skip=[one]).skips_route, gate.routes.values())))
    return [f"--skip {brief(pattern)} fits no operation." for pattern in unused]


def _sort_findings(causes: list[Cause], accepted: list[Acceptance], result: ScanResult) -> None:
    for cause in causes:
        finding = finding_of(cause, "")
        entries = [each for each in accepted if each.covers(finding)]
        if entry := next((each for each in entries if not each.has_lapsed), None):
            said = {
                "id": f"A{len(result.accepted) + 1}",
                "reason": entry.reason,
                "until": entry.until and str(entry.until),
            }
            result.accepted.append(AcceptedFinding(**finding.model_dump() | said))
            continue
        result.warnings += [f"{finding.operations[0]} was accepted only until {each.until}." for each in entries[:1]]
        kind, listed = ("L", result.leads) if cause.is_a_lead else ("F", result.findings)
        finding.id = f"{kind}{len(listed) + 1}"
        listed.append(finding)


def _gaps(survey: Survey, book: Book, result: ScanResult) -> list[str]:
    gaps = []
    if untried := result.untried_by_strangers:
        gaps.append(f"Strangers did not try {_some(untried)}. {_why_untried(survey, untried)}")
    if hurried := list(dict.fromkeys(each.operation for each in book.writes if each.was_measured_in_haste)):
        gaps.append(
            f"For lack of time, only the likeliest reads were tried around {_some(hurried)}. "
            "Damage that only another read shows needs a larger --budget."
        )
    if result.other is None:
        gaps.append(
            f"With one user, only requests without credentials were tried as a stranger. "
            f"Add a second under `users` in {FOLDER}/config.yaml."
        )
    return gaps


def _why_untried(survey: Survey, untried: list[str]) -> str:
    if name := next((name for name in untried if name in survey.strangers.failures), None):
        return f"For {name}, {survey.strangers.failures[name]}."
    return "The scan stopped early." if survey.stopped else "If time was short, give a larger --budget or use --only."


def _overwrites(survey: Survey, result: ScanResult) -> list[str]:
    """Tells of a stranger's updates and deletes that are no finding and no lead."""
    shown = (*result.findings, *result.leads, *result.accepted)
    told = {name for finding in shown if finding.anomaly.startswith("foreign") for name in finding.operations}
    if not (silent := [operation for operation in survey.strangers.overwrites() if operation not in told]):
        return []
    return [f"A stranger was served {_some(silent)} on the owner's things. Check that the service means to allow that."]


def _some(operations: list[str]) -> str:
    more = len(operations) - _MOST_NAMED
    return ", ".join(operations[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _doubts(survey: Survey, causes: list[Cause], result: ScanResult, min_coverage: float) -> list[str]:
    """The reasons why a scan without findings cannot hold."""
    doubts = ["it changed older data"] if result.harm else []
    untried = result.untried_by_strangers
    tried = {visit.recipe.operation for visit in survey.strangers.visits}.difference(untried)
    if untried and (not tried or 100 * len(tried) < min_coverage * (len(tried) + len(untried))):
        said = f"strangers tried {len(tried)} of the {len(tried) + len(untried)} operations that they should"
        doubts.append(f"{said}. {_why_untried(survey, untried)}")
    suspicions = (each.story for each in survey.campaign.undecided if not each.may_be_meant)
    doubts += [f"no plan could settle this: {each}" for each in suspicions]
    known = {each.execution_id for each in result.accepted}
    unsettled = (each for each in causes if each.is_unsettled and each.evidence.result.execution_id not in known)
    return doubts + [f"a plan for {each.culprit} was violated, and could not be run again" for each in unsettled]
