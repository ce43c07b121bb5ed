"""A run's reports: one for each weapon, and the final clearance."""

from dataclasses import dataclass, replace
from typing import Any

from gauntlet.engine.digest import Digest
from gauntlet.runs import scan_findings, strays
from gauntlet.runs.clearance import RECOMMENDATIONS, Clearance, Recommendation, clear, named, services_among
from gauntlet.runs.history import remember
from gauntlet.runs.ledger import Dossier, Ledger, Run
from gauntlet.runs.risk import LEVELS, risk_report
from gauntlet.runs.scan_findings import Carried
from gauntlet.runs.targets import urls_given
from gauntlet.store.project import Project


@dataclass(frozen=True, slots=True)
class Assessment:
    dossier: Dossier
    clearance: Clearance

    def report(self) -> dict[str, Any]:
        clearance = self.clearance
        return {
            "weapon_id": self.dossier.weapon.id,
            "clearance": {
                "recommendation": clearance.recommendation,
                "passed": clearance.recommendation == "pass",
                "holdout_satisfaction_score": round(clearance.score, 4),
                "threshold": clearance.threshold,
                "rationale": clearance.rationale,
            },
            "risk_report": risk_report(self.dossier, clearance),
        }


@dataclass(frozen=True, slots=True)
class RunOutcome:
    """Of a whole run, or of some of its weapons."""

    assessments: list[Assessment]
    left_out: list[Assessment]
    scan_findings: list[Carried]
    # Violations that no record cites.
    strays: list[Digest]
    threshold: float

    @property
    def recommendation(self) -> Recommendation:
        words = [each.clearance.recommendation for each in self.assessments] or ["block"]
        reason = scan_findings.reason_of(self.scan_findings)
        return max([*words, reason.recommendation if reason else "pass"], key=RECOMMENDATIONS.index)

    def final(self) -> dict[str, Any]:
        reports = [each.report() for each in self.assessments]
        risks = [report["risk_report"] for report in reports]
        levels = [risk["risk_level"] for risk in risks] or ["medium"]
        if reason := scan_findings.reason_of(self.scan_findings):
            levels.append("high" if reason.recommendation == "block" else "medium")
        failures = (issue for risk in risks for issue in risk["confirmed_failures"])
        return {
            "final_recommendation": self.recommendation,
            "rationale": self._rationale(),
            "overall_confidence": min((risk["confidence_score"] for risk in risks), default=0),
            "max_risk_level": max(levels, key=LEVELS.index),
            "all_confirmed_failures": list(dict.fromkeys(failures)),
            "clearance_threshold": self.threshold,
            "scan_findings": [each.row() for each in self.scan_findings],
            "per_weapon_reports": reports,
        }

    @property
    def remarks(self) -> list[str]:
        """What is said of the run, and of no one weapon."""
        said = [str(reason)] if (reason := scan_findings.reason_of(self.scan_findings)) else []
        if accepted := named("scan finding", [each.title for each in self.scan_findings if each.accepted]):
            said.append(f"Accepted: {accepted}.")
        if self.strays and self.recommendation == "pass":
            violated = named("violated execution", [each.id for each in self.strays])
            said.append(f"No record cites the {violated} since the run began. If it tested a blocker, record it.")
        return said

    def _rationale(self) -> str:
        if not self.assessments:
            return "Unproven: there are no weapons, so nothing was tested. To clear it, start a run with at least one."
        others = [f"{each.dossier.weapon.id} ({each.clearance.recommendation})" for each in self.left_out]
        sentences = [f"This leaves out {', '.join(sorted(others))}, so it is not the whole run's."] if others else []
        failing = sorted(
            (each for each in self.assessments if each.clearance.reasons),
            key=lambda each: (each.clearance.recommendation != "block", not each.clearance.reasons[0].broken),
        )
        sentences += [
            f"{len(self.assessments) - len(failing)} of {len(self.assessments)} weapons passed.",
            *self.remarks,
        ]
        sentences += [
            f"{each.dossier.weapon.id} ({each.clearance.recommendation}). {each.clearance.reasons[0]}"
            for each in failing
        ]
        sentences += [f"{each.dossier.weapon.id}: {one}" for each in self.assessments for one in each.clearance.caveats]
        return " ".join(sentences)


def assess(
    project: Project, run: Run, threshold: float, weapon_ids: list[str] | None = None, *, anew: bool = False
) -> RunOutcome:
    """Once a run is assembled, only `anew` takes in later scans and executions, so its reports stay as they were."""
    chosen, ledger = [each.id for each in run.choose(weapon_ids)], Ledger(project)
    dossiers, uncited = ledger.dossiers(run), []
    targets = {target for dossier in dossiers.values() for target in dossier.targets}
    meant = urls_given(project, run)
    if anew or not ledger.is_assembled(run):
        scan_findings.take_in(project, run, [*(url for each in targets for url in each), *meant])
        uncited = strays.take_in(project, run, list(dossiers.values()))
        dossiers = {key: replace(each, holdouts=ledger.holdouts(run, each.weapon)) for key, each in dossiers.items()}
    if anew:
        ledger.mark_assembled(run)
    origins = services_among(targets)
    dossiers = {key: strays.with_violated_twins(each, list(dossiers.values())) for key, each in dossiers.items()}
    assessed = {key: Assessment(each, clear(each, threshold, origins, meant)) for key, each in dossiers.items()}
    wanted = [assessed.pop(each) for each in chosen]
    return RunOutcome(wanted, list(assessed.values()), scan_findings.carried_by(project, run), uncited, threshold)


def run_report(
    project: Project, run_id: str, weapon_id: str, threshold: float, findings_path: str | None
) -> dict[str, Any]:
    run = Ledger(project).run(run_id)
    outcome = assess(project, run, threshold, [weapon_id], anew=True)
    (assessment,) = outcome.assessments
    remember(project, run, assessment.dossier, findings_path)
    return assessment.report() | ({"of_the_run": " ".join(outcome.remarks)} if outcome.remarks else {})


def final_clearance(
    project: Project, run_id: str, threshold: float, weapon_ids: list[str] | None = None
) -> dict[str, Any]:
    run = Ledger(project).run(run_id)
    outcome = assess(project, run, threshold, weapon_ids, anew=True)
    for assessment in outcome.assessments:
        remember(project, run, assessment.dossier, None)
    return outcome.final()
