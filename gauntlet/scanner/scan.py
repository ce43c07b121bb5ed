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
from gauntlet.scanner import coverage
from gauntlet.scanner.accepted import Acceptance, load_accepted
from gauntlet.scanner.findings import finding_of
from gauntlet.scanner.handout import handout_of
from gauntlet.scanner.harm import Policy, matches
from gauntlet.scanner.openapi.preflight import refusal
from gauntlet.scanner.opening import open_sources
from gauntlet.scanner.recipes import Book
from gauntlet.scanner.request import ScanProgress, ScanRequest
from gauntlet.scanner.result import AcceptedFinding, ScanResult
from gauntlet.scanner.sources import Source
from gauntlet.scanner.survey import Survey
from gauntlet.scanner.triage import Cause, causes_of
from gauntlet.store.project import Aim, Project
from gauntlet.store.scans import ID_PREFIX

WritePlans = Callable[[Project, ScanResult, Path | None], None]
_SECONDS_BETWEEN_UPDATES = 0.25
_MOST_NAMED = 3


class Scan:
    def __init__(self, project: Project, request: ScanRequest, write_plans: WritePlans) -> None:
        self._project, self._request, self._write_plans = project, request, write_plans
        self._policy = Policy(request.only, request.skip)
        self.progress = ScanProgress(total=request.budget)
        self.result: ScanResult | None = None
        self._started = time.monotonic()

    async def run(self) -> ScanResult:
        """Raises InputError. If it is cancelled, it first cleans up, stores what it has and sets `result`."""
        request, project = self._request, self._project
        config, accepted = _with_budget(project.config(), request.budget), load_accepted(project.root)
        owner, other = _users(request, config)
        engine = await project.aim(Aim(request.urls[0], _headers(request, owner), list(request.urls[1:])), config)
        if not request.dry_run:
            _check_consent(engine, request)
        now = datetime.now(UTC).isoformat(timespec="microseconds")
        opened = await open_sources(request, engine, self._policy, owner, other, project.root)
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
        result.warnings = _check_patterns(request, source.operations)
        if request.dry_run:
            return self._dry_run(result, source)
        survey = Survey(engine, source, self._policy, owner, other)
        watching = asyncio.ensure_future(self._watch(survey, source))
        work = asyncio.ensure_future(self._carry_out(survey, source, result, accepted))
        try:
            return await asyncio.shield(work)
        except asyncio.CancelledError:
            survey.interrupt()
            await work
            raise
        finally:
            watching.cancel()

    def _dry_run(self, result: ScanResult, source: Source) -> ScanResult:
        result.operations = coverage.dry_rows(source.operations, source.left_alone())
        writes = result.writes = coverage.count_writes(result.operations)
        result.summary = (
            f"A dry run tests nothing. Of {writes.total} writes, a scan would try {writes.total - writes.left_alone} "
            f"and leave {writes.left_alone} alone."
        )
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
        self, survey: Survey, source: Source, result: ScanResult, accepted: list[Acceptance]
    ) -> ScanResult:
        try:
            await survey.run()
        finally:
            await survey.clean_up()
        causes = causes_of(survey.campaign.trials)
        for each in causes:
            await self._project.keep(each.evidence)
        rows = coverage.Coverage(source.operations, source.left_alone(), source.book, survey.campaign.trials).rows()
        result.operations, result.writes = rows, coverage.count_writes(rows)
        result.access = coverage.access_rows(survey.strangers.visits, survey.bench.first_answers)
        result.left_behind = dict(survey.cleaner.left)
        result.untried_by_strangers = survey.strangers.untried(survey.chosen)
        result.warnings += [*source.warnings, *_gaps(source.book, result)]
        _sort_findings(causes, accepted, result)
        coverage.conclude(result, _doubts(survey, causes, result))
        result.scan_id, result.seconds = ID_PREFIX + secrets.token_hex(8), self._seconds
        await asyncio.to_thread(self._store, result, handout_of(source.book, survey.bench))
        self.result = result
        return result

    def _store(self, result: ScanResult, handout: dict[str, Any]) -> None:
        self._write_plans(self._project, result, self._request.out)
        try:
            self._project.scans.save(result.model_dump() | {"handout": handout})
        except StoreError as error:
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


def _check_patterns(request: ScanRequest, operations: list[str]) -> list[str]:
    """Gives warnings."""

    def unused(patterns: list[str]) -> list[str]:
        return [pattern for pattern in patterns if not any(matches(pattern, each) for each in operations)]

    for pattern in unused(list(request.only)):
        raise InputError(f"--only {brief(pattern)} fits no operation. {did_you_mean(pattern, operations[:1000])}")
    return [f"--skip {brief(pattern)} fits no operation." for pattern in unused(list(request.skip))]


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


def _gaps(book: Book, result: ScanResult) -> list[str]:
    gaps = []
    if untried := result.untried_by_strangers:
        gaps.append(f"Strangers did not try {_some(untried)}. If time was short, give a larger --budget or use --only.")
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


def _some(operations: list[str]) -> str:
    more = len(operations) - _MOST_NAMED
    return ", ".join(operations[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _doubts(survey: Survey, causes: list[Cause], result: ScanResult) -> list[str]:
    """The reasons why a scan without findings cannot hold."""
    doubts = [f"it stopped early, since {survey.stopped}"] if survey.stopped else []
    if result.untried_by_strangers and not survey.strangers.visits:
        doubts.append("no stranger tried anything")
    theirs = [each for each in survey.strangers.visits if each.user == result.other]
    if theirs and all(each.response.status == 401 for each in theirs) and result.other in survey.bench.engine.headers:
        doubts.append(refusal(str(result.other), "all their requests got 401", True))
    suspicions = (each.story for each in survey.campaign.undecided if not each.may_be_meant)
    doubts += [f"no plan could settle this: {each}" for each in suspicions]
    known = {each.execution_id for each in result.accepted}
    unsettled = (each for each in causes if each.is_unsettled and each.evidence.result.execution_id not in known)
    return doubts + [f"a plan for {each.culprit} was violated, and could not be run again" for each in unsettled]
