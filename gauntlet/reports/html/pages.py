"""Chooses what a page shows."""

import shlex
from collections import Counter

from gauntlet.judge.verdicts import Verdict
from gauntlet.reports.html.exhibits import Entry, exhibit_of
from gauntlet.reports.html.rendering import render
from gauntlet.runs.assembly import assess, overall
from gauntlet.runs.clearance import DEFAULT_THRESHOLD, RECOMMENDATIONS, unexplained
from gauntlet.runs.ledger import Dossier, Run
from gauntlet.runs.recording import bundle_of
from gauntlet.store.project import Project

_WORST_FIRST: tuple[Verdict, ...] = ("violated", "inconclusive", "held")


def run_page(project: Project, run: Run) -> str:
    assessments = assess(project, run, DEFAULT_THRESHOLD)
    assessments.sort(key=lambda each: -RECOMMENDATIONS.index(each.clearance.recommendation))
    dossiers = [each.dossier for each in assessments]
    final = overall(run, assessments, DEFAULT_THRESHOLD)
    return render(
        "run.html",
        project.config(),
        run=run,
        word=final["final_recommendation"],
        rationale=final["rationale"],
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
            exhibit = exhibit_of(project, finding.execution_id, bundle_of(project, finding))
            exhibit.hits = each.hits
            words = ["gauntlet", "replay", run.id, "--weapon", dossier.weapon.id, *exhibit.urls]
            exhibit.replay = shlex.join(words)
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
