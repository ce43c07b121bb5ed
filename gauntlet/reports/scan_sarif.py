"""A scan as SARIF 2.1.0, in the form that GitHub's code scanning takes."""

import json
import re
from importlib import metadata
from typing import Any

from gauntlet.plan.jsonvalue import printable
from gauntlet.reports.shortening import plain
from gauntlet.scanner.result import AcceptedFinding, ScanFinding, ScanResult

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_RACE, _OWNERSHIP = "external/cwe/cwe-362", "external/cwe/cwe-639"
# For each anomaly, its name in an alert and its weakness.
_RULES = {
    "foreign_write": ("One user can change or use what is another's", _OWNERSHIP),
    "foreign_read": ("One user can read what is another's", _OWNERSHIP),
    "wrong_state": ("Simultaneous requests leave wrong state", _RACE),
    "extra_success": ("Too many simultaneous requests are served", _RACE),
    "wrong_read": ("A read sees a change that is half done", _RACE),
    "no_answer": ("Simultaneous requests hang", _RACE),
    "server_error": ("Simultaneous requests cause a server error", _RACE),
    "missing_success": ("Simultaneous requests are refused without need", _RACE),
    "lead": ("Something is worth a look, and is not shown to be a bug", None),
}
# GitHub takes 7.0 to 8.9 for high, and 4.0 to 6.9 for medium.
_LEVELS = {"high": ("error", "8.0"), "medium": ("warning", "5.5"), "lead": ("note", None)}
_HELP = "The alert says what happened and the usual mend. After a fix, run gauntlet scan --recheck SCAN_ID."


def sarif_of(scan: ScanResult, places: dict[str, str]) -> str:
    """`places` has the file of each finding, by its fingerprint."""
    findings = [*scan.findings, *scan.accepted, *scan.leads]
    rules = {_rule_id(finding): _rule(finding) for finding in findings}
    notes = [("error", text) for text in scan.harm] + [("warning", text) for text in scan.warnings]
    notes += [("error" if scan.gate == "inconclusive" else "note", scan.summary)]
    run = {
        "tool": {
            "driver": {"name": "Gauntlet", "version": metadata.version("gauntlet-mcp"), "rules": [*rules.values()]}
        },
        "invocations": [
            {
                "executionSuccessful": scan.gate != "inconclusive",
                "toolExecutionNotifications": [{"level": level, "message": _message(text)} for level, text in notes],
            }
        ],
        "results": [_result(one, list(rules).index(_rule_id(one)), places[one.fingerprint]) for one in findings],
        "properties": {"scan_id": scan.scan_id, "url": scan.url, "verdict": scan.verdict},
    }
    return json.dumps(plain({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}), indent=2) + "\n"


def _rule_id(finding: ScanFinding) -> str:
    return "lead" if finding.severity == "lead" else finding.anomaly


def _rule(finding: ScanFinding) -> dict[str, Any]:
    name = _rule_id(finding)
    (title, weakness), (level, score) = _RULES.get(name, (name, None)), _LEVELS[finding.severity]
    properties = {"tags": ["security", weakness], "security-severity": score} if weakness and score else {}
    return {
        "id": name,
        "name": name,
        "shortDescription": _message(title),
        "fullDescription": _message(f"{title}."),
        "help": _message(_HELP),
        "defaultConfiguration": {"level": level},
        "properties": properties | {"precision": "low" if name == "lead" else "very-high"},
    }


def _result(finding: ScanFinding, rule_index: int, place: str) -> dict[str, Any]:
    region = {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 2}
    result = {
        "ruleId": _rule_id(finding),
        "ruleIndex": rule_index,
        "level": _LEVELS[finding.severity][0],
        "message": _message(f"{finding.operations[0]}: {finding.summary} Fingerprint: {finding.fingerprint}"),
        "locations": [
            {
                "physicalLocation": {"artifactLocation": {"uri": place}, "region": region},
                "logicalLocations": [{"name": name, "kind": "resource"} for name in dict.fromkeys(finding.operations)],
            }
        ],
        "partialFingerprints": {"primaryLocationLineHash": finding.fingerprint},
    }
    if isinstance(finding, AcceptedFinding):
        result["suppressions"] = [{"kind": "external", "justification": finding.reason}]
    return result


def _message(text: str) -> dict[str, str]:
    """SARIF takes [text](target) for a link, and {0} for a placeholder."""
    return {"text": re.sub(r"\{(\d+)\}", r"{{\1}}", printable(text).replace("](", "] ("))}
