"""A scan as JUnit test cases."""

from gauntlet.judge.verdicts import Verdict
from gauntlet.reports.junit import JunitCase
from gauntlet.reports.scan_rows import title_of
from gauntlet.scanner.result import ScanFinding, ScanResult


def suites_of(scan: ScanResult) -> dict[str, list[JunitCase]]:
    """The verdict has a case of its own, or a scan that reached nothing would look green."""
    detail = "\n".join([*scan.harm, *scan.warnings, *([f"Scan {scan.scan_id}"] if scan.scan_id else [])])
    suites = {
        "scan": [JunitCase("verdict", scan.gate, scan.summary, detail)],
        "findings": [
            _case(each, "violated") if each.fails(scan.fail_on) else _case(each, "held", "Milder than --fail-on: ")
            for each in scan.findings
        ],
        "rechecks": [
            JunitCase(title_of(each), "held" if each.status == "fixed" else "inconclusive", each.summary)
            for each in scan.rechecks
            if each.status != "still_there"
        ],
        "leads": [_case(each, "held", "A lead: ") for each in scan.leads],
        "accepted": [_case(each, "held", f"Accepted ({each.reason}): ") for each in scan.accepted],
    }
    return {name: cases for name, cases in suites.items() if cases}


def _case(finding: ScanFinding, verdict: Verdict, prefix: str = "") -> JunitCase:
    lines = [f"Operations: {', '.join(finding.operations)}"]
    lines += [
        *(f"Plan: {plan.plan_file}" for plan in finding.plans if plan.plan_file),
        f"Fingerprint: {finding.fingerprint}",
    ]
    detail = "\n".join([*lines, f"Execution {finding.execution_id}"])
    return JunitCase(title_of(finding), verdict, prefix + finding.summary, detail)
