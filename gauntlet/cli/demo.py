"""`gauntlet demo`. After a scan, bundled plans stand in for the roles; everything else is the real loop."""

import asyncio
import functools
import tempfile
from pathlib import Path

from rich.console import Console
from rich.rule import Rule

from gauntlet.cli import output
from gauntlet.cli.scan import watched
from gauntlet.demo import HOLDOUTS, PLANS, WEAPONS
from gauntlet.demo.service import running
from gauntlet.drone import runtime
from gauntlet.drone.budget import Progress
from gauntlet.engine.result import Result
from gauntlet.errors import InputError
from gauntlet.plan.documents import files_in
from gauntlet.reports import exports, terminal
from gauntlet.reports.scan_terminal import print_scan
from gauntlet.runs import assembly, recording, replaying
from gauntlet.runs.attacks import attack
from gauntlet.runs.clearance import DEFAULT_THRESHOLD
from gauntlet.runs.ledger import Ledger, Run
from gauntlet.runs.records import Finding, HoldoutResult, IterationRecord, Spec
from gauntlet.scanner.request import ScanRequest
from gauntlet.scanner.result import ScanResult
from gauntlet.scanner.scan import ScanJob
from gauntlet.store.project import Aim, Project

_SECONDS_TO_SCAN = 15


def run_demo() -> int:
    """Exits with 0 only if every bug was found and blocked, none came back on the twin, and the twin passed."""
    console = output.console()
    with tempfile.TemporaryDirectory() as folder, Project(folder) as project:
        console.print(Rule("A scan of a task and wallet service, with no plan written"))
        scan = runtime.run(_scan(project))
        print_scan(console, scan)
        console.print()

        console.print(Rule("The same service, under plans such as agents write"))
        run, attacks, _ = output.with_progress_bar("Attacking", functools.partial(_play_run, project, False))
        # The others are in the report. In full, they would push the scan's findings far off the screen.
        terminal.print_result(console, attacks[0])
        before = _report(console, project, run, attacks)
        # Outside the project, which goes, and outside the current folder, which may be anyone's.
        (page,) = exports.export_run(project, run.id, "html", Path(tempfile.mkdtemp(prefix="gauntlet-"), "report.html"))

        console.print(Rule("The findings, replayed against its fixed twin"))
        replays = output.with_progress_bar("Replaying", functools.partial(_replay, project, run))
        terminal.print_replays(console, replays)

        console.print(Rule("A new run against the twin"))
        run, twin_attacks, holdouts = output.with_progress_bar("Attacking", functools.partial(_play_run, project, True))
        for result in [*twin_attacks, *holdouts]:
            if result.verdict != "held":
                terminal.print_result(console, result)
        after = _report(console, project, run, twin_attacks)
    console.print(terminal.safe(f"The report of the run that was blocked: {page}"), soft_wrap=True)
    expectations = {
        "the scan found nothing": scan.verdict == "violated",
        "an attack missed its bug": all(result.verdict == "violated" for result in attacks),
        "the buggy service was not blocked": before == "block",
        "a finding was not shown to be fixed": [each.replay for each in replays] == ["not_reproduced"] * len(attacks),
        "the twin did not pass": after == "pass",
    }
    if surprises := [surprise for surprise, met in expectations.items() if not met]:
        output.print_error(f"the demo did not go as it should: {'; '.join(surprises)}.")
    return 1 if surprises else 0


async def _scan(project: Project) -> ScanResult:
    async with running(fixed=False) as url:
        # The project folder goes when the demo ends, so no plan file is written.
        return await watched(ScanJob(project, ScanRequest([url], budget=_SECONDS_TO_SCAN), lambda *_: None))


async def _play_run(project: Project, fixed: bool, progress: Progress) -> tuple[Run, list[Result], list[Result]]:
    """The run, with the results of its attacks and of its holdouts."""
    run = Ledger(project).start(project.weapons(str(WEAPONS)).choose(None))
    blockers = [(weapon.id, index) for weapon in run.weapons.values() for index in range(len(weapon.blockers))]
    # On the tester's own event loop, the service cannot run in the middle of a burst, however busy the machine is.
    async with running(fixed=fixed) as url:
        # One at a time where the report will show timelines, so that each has its own race undisturbed.
        concurrency = None if fixed else 1
        attacks = await attack(project, run.id, Aim(url), files_in(PLANS), concurrency=concurrency, progress=progress)
        plans = [HOLDOUTS / weapon_id / f"{index}.yaml" for weapon_id, index in blockers]
        holdouts = await project.execute(Aim(url), plans, progress=progress)
    for index, result in enumerate(attacks):
        record = IterationRecord(
            spec=Spec(index=index, name=result.plan_name),
            execution_ids=[result.execution_id],
            findings=[_finding(result)] if result.verdict == "violated" else [],
        )
        recording.record_iteration(project, run.id, project.executions.plan(result.execution_id)["weapon_id"], record)
    for (weapon_id, index), result in zip(blockers, holdouts, strict=True):
        holdout = HoldoutResult(blocker_index=index, execution_id=result.execution_id)
        recording.record_holdout(project, run.id, weapon_id, holdout)
    return run, attacks, holdouts


def _finding(result: Result) -> Finding:
    broken = next(each.name for each in result.assertions if each.verdict == "violated")
    return Finding(
        issue=f"Broke “{broken}”",
        severity="high",
        confidence=1,
        rationale=result.summary,
        execution_id=result.execution_id,
    )


async def _replay(project: Project, run: Run, progress: Progress) -> list[replaying.Replayed]:
    async with running(fixed=True) as url:
        return await replaying.replay(project, replaying.findings_of(project, run.id), Aim(url), progress=progress)


def _report(console: Console, project: Project, run: Run, attacks: list[Result]) -> str:
    final = assembly.final_clearance(project, run.id, DEFAULT_THRESHOLD)
    terminal.print_totals(console, attacks)
    terminal.print_clearance(console, final)
    console.print()
    return str(final["final_recommendation"])


def serve_demo(fixed: bool, port: int) -> int:
    async def serve(file: Path) -> None:
        async with running(fixed=fixed, port=port, file=file) as url:
            lines = f"Serving {url}", f"Plans for it are in {PLANS}", f"Its database is sqlite:///{file}"
            print(*lines, "Stop it with Ctrl-C.", sep="\n", flush=True)
            await asyncio.Event().wait()

    try:
        with tempfile.TemporaryDirectory(prefix="gauntlet-") as folder:
            runtime.run_until_stopped(serve(Path(folder, "demo.db")))
    except OSError as error:
        raise InputError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from None
    return 0
