"""Chooses what a page shows."""

from collections import Counter

from gauntlet.engine.summary import HitRate
from gauntlet.judge.verdicts import Verdict
from gauntlet.reports.finding_plans import plan_of_a_finding
from gauntlet.reports.html.exhibits import Entry, exhibit_of, exhibit_of_a_scan
from gauntlet.reports.html.rendering import render
from gauntlet.runs.assembly import assess
from gauntlet.runs.clearance import DEFAULT_THRESHOLD, RECOMMENDATIONS
from gauntlet.runs.ledger import Dossier, Run
from gauntlet.runs.scan_findings import Carried
from gauntlet.runs.standing import dismissals, misfits, unexplained
from gauntlet.store.project import Project

_WORST_FIRST: tuple[Verdict, ...] = ("violated", "inconclusive", "held")


def run_page(project: Project, run: Run) -> str:
    outcome = assess(project, run, DEFAULT_THRESHOLD)
    assessments = sorted(outcome.assessments, key=lambda each: -RECOMMENDATIONS.index(each.clearance.recommendation))
    dossiers = [each.dossier for each in assessments]
    return render(
        "run.html",
        project.config(),
        run=run,
        word=outcome.recommendation,
        rationale=outcome.final()["rationale"],
        remarks=outcome.remarks,
        scan_entries=[_of_a_scan(project, each) for each in outcome.scan_findings],
        dismissed={each.weapon.id: dismissals(each) for each in dossiers},
        uncounted={each.weapon.id: _uncounted(each) for each in dossiers},
        assessments=assessments,
        origins=sorted({origin for each in dossiers for target in each.targets for origin in target}),
        entries={each.weapon.id: _entries(project, run, each) for each in dossiers},
    )


def executions_page(project: Project, execution_ids: list[str]) -> str:
    exhibits = [exhibit_of(project, each) for each in dict.fromkeys(execution_ids)]
    counts = Counter(each.result.verdict for each in exhibits)
    order = [each for each in _WORST_FIRST if counts[each]]
    exhibits.sort(key=lambda each: order.index(each.result.verdict))
    return render(
        "executions.html",
        project.config(),
        word=order[0] if order else "inconclusive",
        started_at=min((each.result.started_at for each in exhibits), default=""),
        urls=list(dict.fromkeys(url for each in exhibits for url in each.aiming.urls)),
        totals=", ".join(f"{counts[each]} {each}" for each in order),
        entries=[
            Entry("Plan", each.result.plan_name, each.result.verdict, each.result.goal, each) for each in exhibits
        ],
    )


def _entries(project: Project, run: Run, dossier: Dossier) -> list[Entry]:
    entries = []
    for each in dossier.findings:
        finding, exhibit = each.finding, None
        if finding.execution_id:
            exhibit = exhibit_of(project, finding.execution_id, *plan_of_a_finding(project, run, dossier.weapon, each))
            if each.hits != exhibit.result.rounds.violated:
                exhibit.rate = HitRate(each.hits, exhibit.result.rounds.run)
            exhibit.replay = exhibit.aiming.command(
                "replay", run.id, "--weapon", dossier.weapon.id, takes_headers=False
            )
        state = finding.severity if each.confirmed else "unconfirmed"
        entries.append(Entry(f"Finding {each.index}", finding.issue, state, finding.rationale, exhibit))
    for index, holdout in dossier.holdouts:
        if holdout.verdict == "violated":
            blocker = dossier.weapon.blockers[index]
            entries.append(Entry(f"Blocker {index}", blocker, "violated", None, exhibit_of(project, holdout.id)))
    entries += [
        Entry("Attack that no finding explains", each.plan_name, "violated", None, exhibit_of(project, each.id))
        for each in {each.plan_hash: each for each in unexplained(dossier)}.values()
    ]
    return entries


def _uncounted(dossier: Dossier) -> list[str]:
    return [
        f"The holdout {holdout.id} does not count for blocker {index}: {lack}."
        for index, holdout in dossier.holdouts
        for lack in misfits(dossier.weapon, index, holdout)[:1]
    ]


def _of_a_scan(project: Project, carried: Carried) -> Entry:
    exhibit, finding = exhibit_of_a_scan(project, carried.finding, carried.finding), carried.finding
    note = f"{finding.summary} Accepted: {carried.accepted}" if carried.accepted else finding.summary
    return Entry(f"Scan {carried.scan_id}", carried.title, "accepted" if carried.accepted else "finding", note, exhibit)
