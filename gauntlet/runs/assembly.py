"""A run's reports: one for each weapon, and the final clearance."""

from dataclasses import dataclass
from typing import Any

from gauntlet.runs.clearance import RECOMMENDATIONS, Clearance, clear, services_among
from gauntlet.runs.history import remember
from gauntlet.runs.ledger import Dossier, Ledger, Run
from gauntlet.runs.risk import LEVELS, risk_report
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


def assess(project: Project, run: Run, threshold: float, weapon_ids: list[str] | None = None) -> list[Assessment]:
    weapons = run.choose(weapon_ids)
    dossiers = Ledger(project).dossiers(run)
    origins = services_among({target for dossier in dossiers.values() for target in dossier.targets})
    return [Assessment(dossiers[each.id], clear(dossiers[each.id], threshold, origins)) for each in weapons]


def run_report(
    project: Project, run_id: str, weapon_id: str, threshold: float, findings_path: str | None
) -> dict[str, Any]:
    run = Ledger(project).run(run_id)
    (assessment,) = assess(project, run, threshold, [weapon_id])
    remember(project, run, assessment.dossier, findings_path)
    return assessment.report()


def final_clearance(
    project: Project, run_id: str, threshold: float, weapon_ids: list[str] | None = None
) -> dict[str, Any]:
    run = Ledger(project).run(run_id)
    assessments = assess(project, run, threshold, weapon_ids)
    for assessment in assessments:
        remember(project, run, assessment.dossier, None)
    return overall(run, assessments, threshold)


def overall(run: Run, assessments: list[Assessment], threshold: float) -> dict[str, Any]:
    reports = [each.report() for each in assessments]
    risks = [report["risk_report"] for report in reports]
    recommendations = [each.clearance.recommendation for each in assessments]
    return {
        "final_recommendation": max(recommendations, key=RECOMMENDATIONS.index, default="block"),
        "rationale": _rationale(run, assessments),
        "overall_confidence": min((risk["confidence_score"] for risk in risks), default=0),
        "max_risk_level": max((risk["risk_level"] for risk in risks), key=LEVELS.index, default="medium"),
        "all_confirmed_failures": list(dict.fromkeys(issue for risk in risks for issue in risk["confirmed_failures"])),
        "clearance_threshold": threshold,
        "per_weapon_reports": reports,
    }


def _rationale(run: Run, assessments: list[Assessment]) -> str:
    if not assessments:
        return "Unproven: there are no weapons, so nothing was tested. To clear it, start a run with at least one."
    left_out = run.weapons.keys() - {each.dossier.weapon.id for each in assessments}
    sentences = [f"This leaves out {', '.join(sorted(left_out))}, so it is not the whole run's."] if left_out else []
    failing = sorted(
        (each for each in assessments if each.clearance.reasons),
        key=lambda each: (each.clearance.recommendation != "block", not each.clearance.reasons[0].broken),
    )
    sentences.append(f"{len(assessments) - len(failing)} of {len(assessments)} weapons passed.")
    sentences += [
        f"{each.dossier.weapon.id} ({each.clearance.recommendation}). {each.clearance.reasons[0]}" for each in failing
    ]
    return " ".join(sentences)
