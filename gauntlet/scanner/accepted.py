"""`.gauntlet/accepted.yaml`: findings that a team knows of, which are shown and fail nothing."""

import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, RootModel

from gauntlet.judge.serial.anomalies import Anomaly
from gauntlet.plan import documents
from gauntlet.plan.config import FOLDER
from gauntlet.plan.problems import Strict, validate
from gauntlet.scanner.harm import matches
from gauntlet.scanner.result import ScanFinding

_NAMES = ("accepted.yaml", "accepted.yml")


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _date(value: Any) -> Any:
    return datetime.date.fromisoformat(value) if isinstance(value, str) else value


class Acceptance(Strict):
    operations: Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]
    anomaly: Literal[Anomaly, "foreign_read", "foreign_write"]
    reason: Annotated[str, Field(pattern=r"\S")]
    # The last day on which it counts.
    until: Annotated[datetime.date | None, BeforeValidator(_date)] = None

    @property
    def has_lapsed(self) -> bool:
        return self.until is not None and self.until < datetime.datetime.now().astimezone().date()

    def covers(self, finding: ScanFinding) -> bool:
        """By its culprit, since which pairs break differs from scan to scan."""
        return self.anomaly == finding.anomaly and any(matches(each, finding.operations[0]) for each in self.operations)


def load_accepted(project: Path) -> list[Acceptance]:
    """Raises InputError."""
    paths = [path for path in sorted((project / FOLDER).glob("*")) if path.name.lower() in _NAMES]
    return [
        entry
        for path in paths
        for each in documents.read(path)
        for entry in validate(
            RootModel[list[Acceptance]], each.value, "The list of accepted findings", each.source
        ).root
    ]
