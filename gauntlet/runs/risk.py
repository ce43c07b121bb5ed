"""The risk report for one weapon, computed from executed evidence alone."""

from statistics import median
from typing import Any

from gauntlet.engine.digest import Digest, route_of
from gauntlet.engine.summary import count_of
from gauntlet.runs.clearance import Clearance
from gauntlet.runs.ledger import Dossier
from gauntlet.runs.records import Severity
from gauntlet.runs.standing import decisive_attacks, dismissals, unexplained

LEVELS: tuple[Severity, ...] = ("low", "medium", "high")
_ENOUGH_PLANS = 4
_SLOW_FACTOR, _SLOW_MS = 10, 100


def risk_report(dossier: Dossier, clearance: Clearance) -> dict[str, Any]:
    confirmed = [each.finding.issue for each in dossier.findings if each.confirmed]
    coverage = sorted({route for attack in dossier.attacks for route in attack.routes})
    broken = [index for index, state in enumerate(clearance.blockers) if state == "violated"]
    exempt = f", {len(clearance.not_applicable)} not applicable" if clearance.not_applicable else ""
    return {
        "risk_level": _risk_level(clearance),
        "confidence_score": _confidence(dossier, clearance),
        "summary": f"{count_of(len(dossier.attacks), 'attack')} on {count_of(len(coverage), 'route')}; "
        f"{count_of(len(dossier.findings), 'finding')}, {len(confirmed)} confirmed; "
        f"{clearance.blockers.count('held')} of {count_of(len(clearance.blockers), 'blocker')} held, "
        f"{len(broken)} violated{exempt}.",
        "confirmed_failures": list(dict.fromkeys(confirmed)),
        "anomalies": list(dict.fromkeys(each.finding.issue for each in dossier.findings if each.finding.is_anomaly)),
        "suspicious_patterns": _suspicious(dossier),
        "coverage": coverage,
        "unexplored_surfaces": _unexplored(dossier, set(coverage)),
        "failure_clusters": _clusters(dossier),
        "timing_anomalies": _slow_answers(dossier.attacks),
        "conclusion": f"{clearance.recommendation}: {clearance.rationale}",
        "blockers": clearance.blockers,
        "findings": [each.row() for each in dossier.findings],
        "not_applicable": [{"blocker_index": index, "reason": why} for index, why in clearance.not_applicable.items()],
        "dismissed": [each.model_dump() for each in dismissals(dossier)],
    }


def _risk_level(clearance: Clearance) -> Severity:
    if any(each.broken and each.recommendation == "block" for each in clearance.reasons):
        return "high"
    return "medium" if clearance.reasons else "low"


def _confidence(dossier: Dossier, clearance: Clearance) -> float:
    """How much was decided, whichever way. No role's own confidence enters it."""
    applying = len(clearance.blockers) - len(clearance.not_applicable)
    decided = sum(state in ("held", "violated") for state in clearance.blockers) / (applying or 1)
    plans = len({each.plan_hash for each in decisive_attacks(dossier)})
    return round(0.6 * decided + 0.4 * min(1, plans / _ENOUGH_PLANS), 3)


def _suspicious(dossier: Dossier) -> list[str]:
    errors = {route for attack in dossier.attacks for route, figures in attack.routes.items() if figures[1]}
    judged = {each.finding.execution_id for each in dossier.findings} | {
        each.execution_id for each in dossier.dismissed
    }
    unjudged = dossier.mutants - judged
    leads = [each for each in dossier.attacks if each.verdict == "violated" and each.id in unjudged]
    return [
        *(f"Unconfirmed: {each.finding.issue}" for each in dossier.findings if not each.confirmed),
        *(f"{route} answered with a 5xx" for route in sorted(errors)),
        *(f"No finding explains {each.id} ({each.plan_name})" for each in unexplained(dossier)),
        *(f"The mutant {each.id} ({each.plan_name}) was violated" for each in leads),
    ]


def _unexplored(dossier: Dossier, covered: set[str]) -> list[str]:
    def is_covered(target: str) -> bool:
        method, _, path = target.strip().rpartition(" ")
        route = route_of(method.upper(), path)
        return route in covered if method else any(each.endswith(route) for each in covered)

    targets = dict.fromkeys(target for each in dossier.findings for target in each.finding.next_targets)
    return [target for target in targets if not is_covered(target)]


def _clusters(dossier: Dossier) -> list[dict[str, Any]]:
    focus = {attack.id: attack.focus for attack in dossier.attacks}
    clusters: dict[str | None, list[Any]] = {}
    for each in dossier.findings:
        if each.confirmed:
            clusters.setdefault(each.route or focus.get(each.finding.execution_id or ""), []).append(each)
    return [
        {
            "route": route,
            "size": len(members),
            "severity": max((each.finding.severity for each in members), key=LEVELS.index),
            "finding_indexes": [each.index for each in members],
        }
        for route, members in sorted(clusters.items(), key=lambda item: -len(item[1]))
    ]


def _slow_answers(attacks: list[Digest]) -> list[dict[str, Any]]:
    seen: dict[str, list[tuple[float, float, str]]] = {}
    for attack in attacks:
        for route, (_, _, typical, slowest) in attack.routes.items():
            seen.setdefault(route, []).append((slowest, typical, attack.id))
    found = []
    for route, timings in sorted(seen.items()):
        typical, (slowest, _, execution_id) = median(each[1] for each in timings), max(timings)
        if slowest >= max(_SLOW_MS, _SLOW_FACTOR * typical):
            found.append({"route": route, "median_ms": typical, "slowest_ms": slowest, "execution_id": execution_id})
    return found
