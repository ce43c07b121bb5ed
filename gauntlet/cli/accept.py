"""`gauntlet accept`."""

import re

from gauntlet.cli import output
from gauntlet.errors import InputError
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.problems import validate
from gauntlet.reports.exports import write
from gauntlet.reports.scan_rows import title_of
from gauntlet.reports.terminal import safe
from gauntlet.scanner.accepted import Acceptance, load_accepted, severity_of, with_entries
from gauntlet.scanner.fingerprints import FORM
from gauntlet.scanner.result import ScanResult
from gauntlet.store.project import Project


def accept_findings(fingerprints: list[str], reason: str, until: str | None) -> None:
    if odd := [each for each in fingerprints if not re.fullmatch(FORM, each)]:
        raise InputError(f"{brief(odd[0])} is no fingerprint. Copy the one that starts with fp_ from the finding.")
    given = ({"fingerprint": each, "reason": reason, "until": until} for each in dict.fromkeys(fingerprints))
    entries = [validate(Acceptance, each, "The acceptance") for each in given]
    if entries[0].has_lapsed:
        raise InputError(f"--until {until} is past, so it would accept nothing. Give a later day.")
    with Project() as project:
        known = load_accepted(project.root)
        scans = map(ScanResult.model_validate, project.scans.oldest_first() if project.database.path.exists() else ())
        seen = {one.fingerprint: one for scan in scans for one in (*scan.findings, *scan.leads, *scan.accepted)}
        for entry in entries:
            entry.severity = severity_of(seen.get(str(entry.fingerprint)))
        path, text = with_entries(project.root, [entry for entry in entries if entry not in known])
        write(path, text)
    for name in dict.fromkeys(fingerprints):
        title = (
            title_of(seen[name]) if name in seen else "no scan in the store has it, so check that it is copied whole"
        )
        output.console().print(safe(f"Accepted {name} ({title}) in {path.relative_to(project.root)}"), soft_wrap=True)
