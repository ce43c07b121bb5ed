"""Checks a report against the schema of SARIF 2.1.0, and for what GitHub's code scanning needs besides."""

import json
from pathlib import Path

import jsonschema
import pytest

SCHEMA = Path(__file__).parents[2] / ".tools/sarif/package/lib/schemas/sarif-2.1.0-rtm.5.json"


def valid_sarif(text):
    """Gives its one run. The working directory is the project."""
    if not SCHEMA.exists():
        pytest.skip("The schema of SARIF is not installed: run .ci/install-servers")
    jsonschema.validate(report := json.loads(text), json.loads(SCHEMA.read_text()))
    (run,) = report["runs"]
    for result in run["results"]:
        rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
        assert rule["id"] == result["ruleId"]
        assert all(rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))
        assert result["partialFingerprints"]["primaryLocationLineHash"]
        assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].startswith(".gauntlet/")
    return run
