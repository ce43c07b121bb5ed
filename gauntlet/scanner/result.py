"""The result of a scan, as the tool, the API and `--json` give it. Its text is redacted."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from gauntlet.judge.verdicts import Verdict
from gauntlet.plan.steps import Written

Severity = Literal["high", "medium", "lead"]


class _Output(BaseModel):
    model_config = ConfigDict(defer_build=True)


class ScanFinding(_Output):
    """A finding or a lead."""

    id: str
    anomaly: str
    # A scan that 0.2.0 stored has none.
    severity: Severity | None = None
    # The likeliest culprit comes first.
    operations: list[str]
    summary: str
    execution_id: str
    # How many its plan needs to show it again.
    rounds: int | None = None
    # From the project folder, if it lies inside.
    plan_file: str | None = None


class AcceptedFinding(ScanFinding):
    reason: str
    until: str | None = None


class OperationRow(_Output):
    operation: str
    reached: bool
    # Why it was not reached, or not raced. In a dry run, what would happen to it.
    reason: str | None = None
    # What to add to the config or to the command.
    hint: str | None = None
    # The file of a walkthrough that got furthest, for a person or a model to finish.
    stub: str | None = None
    raced: bool = False
    left_alone: bool = False


class AccessRow(_Output):
    """What each got for an operation on the owner's thing: a status, or None if they did not try."""

    operation: str
    owner: str | None
    other: str | None
    anonymous: str | None
    # What the other user got with only those values changed to the owner's, and what a user of each other role got.
    swaps: dict[str, str] = {}
    roles: dict[str, str] = {}
    # Why a try could not be made.
    untried: str | None = None


class WriteCounts(_Output):
    total: int = 0
    left_alone: int = 0
    reached: int = 0
    raced: int = 0
    out_of_time: int = 0


class ScanResult(_Output):
    # None for a dry run, and for a scan that could not be stored.
    scan_id: str | None
    verdict: Verdict
    summary: str
    # What the scan saw happen to older data after one of its writes.
    harm: list[str] = []
    findings: list[ScanFinding] = []
    leads: list[ScanFinding] = []
    accepted: list[AcceptedFinding] = []
    operations: list[OperationRow] = []
    access: list[AccessRow] = []
    writes: WriteCounts = WriteCounts()
    # Reached, but a try on the owner's things could not be made. `access` says why, unless the time was up.
    untried_by_strangers: list[str] = []
    # How many things could not be deleted, by the operation that made them.
    left_behind: dict[str, int] = {}
    # A scan that 0.2.0 stored has no count.
    requests: int | None = None
    warnings: list[str] = []
    url: str
    owner: str
    other: str | None
    started_at: str
    seconds: float
    dry_run: bool = False

    @property
    def has_one_user(self) -> bool:
        return self.other is None and not any(row.other for row in self.access)


@dataclass(slots=True)
class Exports:
    """What the explorer hands on."""

    # By operation, a plan that gets it to work, or one that got furthest.
    walkthroughs: dict[str, Written] = field(default_factory=dict)
    stubs: dict[str, Written] = field(default_factory=dict)
    # The file from which the next scan recalls the steps, and its text.
    memory: tuple[Path, str] | None = None
