"""A run as JUnit test cases. Blockers go by number, since CI logs are widely read."""

from gauntlet.judge.verdicts import Verdict
from gauntlet.reports.junit import JunitCase, line_of
from gauntlet.runs.assembly import Assessment, RunOutcome
from gauntlet.runs.clearance import Clearance
from gauntlet.runs.own_assertions import OwnAssertions
from gauntlet.runs.records import RecordedFinding
from gauntlet.runs.scan_findings import Carried
from gauntlet.runs.standing import dismissals
from gauntlet.store.project import Project
from gauntlet.weapons.shield import Shield


def suites_of(outcome: RunOutcome, project: Project) -> dict[str, list[JunitCase]]:
    shield = Shield(each.dossier.weapon for each in outcome.assessments)
    suites = {each.dossier.weapon.id: _cases_of(each, project, shield) for each in outcome.assessments}
    suites = suites or {"run": [JunitCase("clearance", "inconclusive", "The run has no weapons.")]}
    # No weapon's id has a space.
    return suites | ({"scan findings": list(map(_of_a_scan, outcome.scan_findings))} if outcome.scan_findings else {})


def _cases_of(assessment: Assessment, project: Project, shield: Shield) -> list[JunitCase]:
    """A weapon fails in CI exactly when it does not pass."""
    clearance, dossier = assessment.clearance, assessment.dossier
    broken = any(reason.broken for reason in clearance.reasons)
    verdict: Verdict = "violated" if broken else "inconclusive" if clearance.reasons else "held"
    return [
        JunitCase("clearance", verdict, shield.cover(clearance.rationale)),
        *(_of_a_blocker(index, clearance, shield) for index in range(len(clearance.blockers))),
        *(_of_a_finding(each, project, shield) for each in dossier.findings),
        *(
            JunitCase(f"dismissed {each.execution_id}", "skipped", f"The plan's own mistake: {each.reason}")
            for each in dismissals(dossier)
        ),
    ]


def _of_a_blocker(index: int, clearance: Clearance, shield: Shield) -> JunitCase:
    name, state = f"blocker {index}", clearance.blockers[index]
    if state == "not_applicable":
        return JunitCase(
            name, "skipped", f"The blocker does not apply: {shield.cover(clearance.not_applicable[index])}"
        )
    return JunitCase(name, "inconclusive" if state == "unchecked" else state, f"The blocker is {state}.")


def _of_a_finding(recorded: RecordedFinding, project: Project, shield: Shield) -> JunitCase:
    finding = recorded.finding
    verdict: Verdict = "held" if finding.severity == "low" else "violated" if recorded.confirmed else "inconclusive"
    message = f"{finding.severity}, {'confirmed' if recorded.confirmed else 'unconfirmed'}: {finding.issue}"
    lines = [
        *map(line_of, OwnAssertions(project, finding).broken() if verdict == "violated" else ()),
        finding.rationale,
    ]
    lines += [f"Execution {finding.execution_id}"] if finding.execution_id else []
    return JunitCase(f"finding {recorded.index}", verdict, message, "\n".join(shield.cover(lines)))


def _of_a_scan(carried: Carried) -> JunitCase:
    finding = carried.finding
    if carried.accepted:
        return JunitCase(carried.title, "held", f"Accepted ({carried.accepted}): {finding.summary}")
    return JunitCase(
        carried.title, "violated", finding.summary, f"Scan {carried.scan_id}\nExecution {finding.execution_id}"
    )
