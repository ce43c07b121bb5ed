"""The result of a scan, as the tool, the API and `--json` give it. Its text is redacted."""

import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from gauntlet.judge.verdicts import Verdict
from gauntlet.plan.steps import Written
from gauntlet.scanner.fingerprints import fingerprint_of
from gauntlet.scanner.request import FailOn

Severity = Literal["high", "medium", "lead"]


class _ScanOutput(BaseModel):
    model_config = ConfigDict(defer_build=True)


class ScanPlan(_ScanOutput):
    """One race or try that showed a finding."""

    # What it does, as the start of a sentence.
    story: str = ""
    execution_id: str
    # How many it needs to show the finding again.
    rounds: int | None = None
    # From the project folder, if it lies inside.
    plan_file: str | None = None
    # Otherwise it was seen to break only in state that it cannot make by itself.
    stands_alone: bool = True
    # The lanes of its race, from 0, that a fix of ownership may shut out.
    strangers: list[int] = []
    # Whether a racer is refused in each serial order, which a change in older data may end.
    contested: bool = False

    def adapted(self, executed: Written) -> Written:
        """Gives its execution's plan with the rounds that its hit rate needs, and with what its race rests on."""
        plan: Written = copy.deepcopy(executed) | ({"rounds": self.rounds} if self.rounds else {})
        for lane in (step["race"][index] for step in plan["steps"] if "race" in step for index in self.strangers):
            lane["stranger"] = True
        for assertion in plan["assertions"] if self.contested else ():
            assertion["contested"] = True
        return plan


class ScanFinding(ScanPlan):
    """A finding or a lead, with the first plan that showed it."""

    id: str
    fingerprint: str = ""
    anomaly: str
    severity: Severity = "high"
    # The likeliest culprit comes first.
    operations: list[str]
    # It ends with the mend.
    summary: str
    mend: str | None = None
    other_plans: list[ScanPlan] = []

    @model_validator(mode="after")
    def _with_a_fingerprint(self) -> Self:
        """A finding that 0.2.0 stored has none, and the store's layer cannot compute one."""
        self.fingerprint = self.fingerprint or fingerprint_of(self.anomaly, [self.operations[:1]])
        return self

    @property
    def plans(self) -> list[ScanPlan]:
        return [self, *self.other_plans]

    def fails(self, fail_on: FailOn) -> bool:
        return fail_on == "medium" or self.severity != "medium"


class Recheck(_ScanOutput):
    """What has become of a finding of an earlier scan."""

    fingerprint: str
    anomaly: str
    operations: list[str]
    status: Literal["fixed", "still_there", "inconclusive"]
    summary: str


class AcceptedFinding(ScanFinding):
    reason: str
    until: str | None = None


class OperationRow(_ScanOutput):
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
    # Whether it fits --only and does not fit --skip.
    chosen: bool = True
    # Of the races that it was in and that came to a verdict: their shapes, its rivals, and how often they ran.
    shapes: list[str] = []
    rivals: list[str] = []
    forced_orders: int = 0
    bursts: int = 0


class AccessRow(_ScanOutput):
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


class WriteCounts(_ScanOutput):
    total: int = 0
    left_alone: int = 0
    reached: int = 0
    raced: int = 0
    out_of_time: int = 0


class ScanResult(_ScanOutput):
    # None for a dry run, and for a scan that could not be stored.
    scan_id: str | None
    verdict: Verdict
    # The verdict without the findings that are milder than `fail_on`. The exit status follows it.
    gate: Verdict
    fail_on: FailOn = "medium"
    summary: str
    # What the scan saw happen to older data after one of its writes.
    harm: list[str] = []
    findings: list[ScanFinding] = []
    leads: list[ScanFinding] = []
    accepted: list[AcceptedFinding] = []
    # In a recheck: the earlier scan, and each of its findings.
    recheck_of: str | None = None
    rechecks: list[Recheck] = []
    operations: list[OperationRow] = []
    access: list[AccessRow] = []
    writes: WriteCounts = WriteCounts()
    # Reached, but a try on the owner's things could not be made. `access` says why, unless the time was up.
    untried_by_strangers: list[str] = []
    # The files in which it has kept the examples that a tool call gave.
    kept_examples: list[str] = []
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
    only: list[str] = []
    # Whether it had the service's database, and whether older data was its to use.
    with_database: bool = False
    may_use_older_data: bool = False

    def decide(self, *, is_in_doubt: bool) -> None:
        otherwise: Verdict = "inconclusive" if is_in_doubt else "held"
        self.verdict = "violated" if self.findings else otherwise
        self.gate = "violated" if any(finding.fails(self.fail_on) for finding in self.findings) else otherwise

    @property
    def has_one_user(self) -> bool:
        return self.other is None and not any(row.other for row in self.access)


@dataclass(slots=True)
class Exports:
    """What the explorer hands on."""

    # By operation, a plan that gets it to work, or one that got furthest.
    walkthroughs: dict[str, Written] = field(default_factory=dict)
    stubs: dict[str, Written] = field(default_factory=dict)
    # The examples that were given as values, if they are to be kept in the project.
    examples: list[Written] = field(default_factory=list)
    # The file from which the next scan recalls the steps, and its text.
    memory: tuple[Path, str] | None = None
