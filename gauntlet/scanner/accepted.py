"""`.gauntlet/accepted.yaml`: findings that a team knows of, which are shown and fail nothing."""

import contextlib
import datetime
import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, RootModel, model_validator

from gauntlet.errors import InputError
from gauntlet.judge.serial.anomalies import Anomaly
from gauntlet.plan import documents
from gauntlet.plan.config import FOLDER
from gauntlet.plan.problems import Strict, problem_at, validate
from gauntlet.scanner.fingerprints import FORM
from gauntlet.scanner.harm import matches
from gauntlet.scanner.result import AcceptedFinding, ScanFinding, ScanResult

_NAMES = ("accepted.yaml", "accepted.yml")


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _date(value: Any) -> Any:
    return datetime.date.fromisoformat(value) if isinstance(value, str) else value


class Acceptance(Strict):
    """It names one finding by its fingerprint, or all that have an anomaly and a culprit that fits a pattern."""

    fingerprint: Annotated[str | None, Field(pattern=f"^{FORM}$")] = None
    operations: Annotated[list[str], BeforeValidator(_listed)] = Field([])
    anomaly: Literal[Anomaly, "foreign_read", "foreign_write"] | None = None
    # With it, the entry no longer counts once the finding is of high severity.
    severity: Literal["medium"] | None = None
    reason: str
    # The last day on which it counts.
    until: Annotated[datetime.date | None, BeforeValidator(_date)] = None

    @model_validator(mode="after")
    def _names_a_finding(self) -> Self:
        if not (self.fingerprint or (self.operations and self.anomaly)):
            raise problem_at("fingerprint", "give a `fingerprint`, or else both `operations` and `anomaly`.")
        if not self.reason.strip():
            raise problem_at("reason", "is empty. Say why the finding can wait.")
        return self

    @property
    def has_lapsed(self) -> bool:
        return self.until is not None and self.until < datetime.datetime.now().astimezone().date()

    def covers(self, finding: ScanFinding) -> bool:
        return self.names(finding) and not (self.severity and finding.severity == "high")

    def names(self, finding: ScanFinding) -> bool:
        if self.fingerprint:
            return self.fingerprint == finding.fingerprint
        return self.anomaly == finding.anomaly and any(matches(each, finding.operations[0]) for each in self.operations)


def load_accepted(project: Path) -> list[Acceptance]:
    """Of several entries with one fingerprint, the last counts. Raises InputError."""
    entries = (entry for path in _files(project) for entry in _entries(documents.read(path)))
    return list({entry.fingerprint or number: entry for number, entry in enumerate(entries)}.values())


def _files(project: Path) -> list[Path]:
    return [path for path in sorted((project / FOLDER).glob("*")) if path.name.lower() in _NAMES]


def _entries(found: list[documents.ParsedDocument]) -> list[Acceptance]:
    lists = (
        validate(RootModel[list[Acceptance]], one.value, "The list of accepted findings", one.source) for one in found
    )
    return [entry for entries in lists for entry in entries.root]


def with_entries(project: Path, entries: list[Acceptance]) -> tuple[Path, str]:
    """Gives the file, and its text with those entries at its end. All that it has stays. Raises InputError."""
    path = next(iter(_files(project)), project / FOLDER / _NAMES[0])
    old = documents.read_text(path) if path.exists() else ""
    newline, new = "\r\n" if "\r\n" in old else "\n", as_yaml(entries)
    wanted, old = [*_entries(documents.parse(old, str(path))), *entries], old + newline * (old[-1:] not in ("", "\n"))
    with contextlib.suppress(InputError):
        if _entries(documents.parse(text := old + new.replace("\n", newline), str(path))) == wanted:
            return path, text
    # A list that is indented or in brackets cannot simply go on, so a second document follows it.
    return path, old + f"---\n{new}".replace("\n", newline)


def severity_of(finding: ScanFinding | None) -> Literal["medium"] | None:
    return "medium" if finding and finding.severity == "medium" else None


def as_yaml(entries: list[Acceptance]) -> str:
    """JSON's strings are YAML's too, and no reader takes one for anything but text."""
    lines = (
        f"{' ' if number else '-'} {key}: {json.dumps(value, ensure_ascii=False) if key == 'reason' else value}\n"
        for entry in entries
        for number, (key, value) in enumerate(entry.model_dump(mode="json", exclude_defaults=True).items())
    )
    return "".join(lines)


def sort_out(findings: list[ScanFinding], accepted: list[Acceptance], result: ScanResult) -> None:
    """Numbers each, and puts it among the result's findings, leads or accepted findings."""
    for finding in findings:
        entries = [entry for entry in accepted if entry.covers(finding)]
        if entry := next((entry for entry in entries if not entry.has_lapsed), None):
            said = {
                "id": f"A{len(result.accepted) + 1}",
                "reason": entry.reason,
                "until": entry.until and str(entry.until),
            }
            result.accepted.append(AcceptedFinding(**finding.model_dump() | said))
            continue
        result.warnings += [f"{finding.operations[0]} was accepted only until {one.until}." for one in entries[:1]]
        if not entries and any(entry.names(finding) for entry in accepted):
            result.warnings.append(f"{finding.operations[0]} was accepted as medium, and is now of high severity.")
        kind, listed = ("L", result.leads) if finding.severity == "lead" else ("F", result.findings)
        finding.id = f"{kind}{len(listed) + 1}"
        listed.append(finding)
