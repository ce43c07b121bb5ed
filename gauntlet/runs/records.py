"""What the roles record. They cite executions by id, and cannot supply results of their own."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from gauntlet.plan.problems import Strict

Severity = Literal["low", "medium", "high"]
Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
_CITE = "Leave it out, and give `execution_id`: the store has the plan and the trace."


class Finding(Strict):
    issue: str = Field(min_length=1, max_length=2000, description="What is wrong. Word it the same in every run.")
    severity: Annotated[Severity, BeforeValidator(lambda value: str(value).lower())] = Field(
        description="A confirmed high finding blocks; a medium one makes the clearance conditional."
    )
    confidence: float = Field(ge=0, le=1, description="How sure you are, from 0 to 1.")
    rationale: str = Field(max_length=8000, description="Why the trace shows it.")
    execution_id: str | None = Field(None, description="The execution that shows it. Without one it is unconfirmed.")
    assertions: list[dict[str, Any]] = Field(
        [], max_length=20, description="Assertions, as in a plan, for what the plan's own missed. Judged on its trace."
    )
    broke: list[int | str] = Field(
        [], max_length=20, description="If findings share an execution: this one's assertions in its plan, by name."
    )
    evidence: list[Any] | str = Field([], description="What was seen.")
    reproduction_steps: list[str] = Field([], description="How a person would see it.")
    next_targets: list[str] = Field([], description="Routes worth attacking next, such as DELETE /tasks/{id}.")
    is_anomaly: bool = Field(False, description="Odd, but not plainly wrong.")

    misplaced: ClassVar = {
        "traces": _CITE,
        "replay_bundle": _CITE,
        "violated_blocker": "Leave it out, since the attacking side must not know the blockers.",
    }


class Spec(Strict):
    index: int = Field(ge=0, le=1_000_000, description="The iteration's number.")
    name: str = Field(max_length=200, description="Its tier, such as baseline or boundary.")
    goal: str = Field("", max_length=2000, description="What it tried.")


class Dismissal(Strict):
    execution_id: str = Field(description="A violated attack.")
    reason: Reason = Field(description="What the plan got wrong.")


class IterationRecord(Strict):
    spec: Spec = Field(description="Which iteration this is.")
    execution_ids: list[str] = Field([], description="The executions of this iteration.")
    findings: list[Finding] = Field([], description="What they showed to be wrong.")
    dismissed: list[Dismissal] = Field([], description="Violations that were the plan's own mistake.")
    plans: list[dict[str, Any]] = Field([], description="Plans that were not executed, for mutate_plans to vary.")

    misplaced: ClassVar = {"execution_results": "Give only the `execution_id` of each result, in `execution_ids`."}


class HoldoutResult(Strict):
    blocker_index: int | None = Field(None, ge=0, description="The blocker's place in the weapon, from 0.")
    execution_id: str | None = Field(None, description="The execution that checked it, made without run_id.")
    not_applicable: Reason | None = Field(
        None, description="Instead of an execution: why the service has nothing that the blocker is about."
    )
    blocker: str | None = Field(None, description="The blocker's text, instead of or beside its index.")

    misplaced: ClassVar = {
        "execution_result": "Give only the result's id, as `execution_id`.",
        "weapon_id": "Give it only beside `holdout_result`, as an argument of the call.",
    }


@dataclass(frozen=True, slots=True)
class RecordedFinding:
    """A finding with what the server made of it. `index` counts through all of a weapon's findings in a run."""

    index: int
    finding: Finding
    # Rounds of the cited trace that violate the finding's own assertions.
    hits: int
    # The route to blame, where that is known better than by the plan's last write.
    route: str | None = None

    @property
    def confirmed(self) -> bool:
        return self.hits > 0

    def row(self) -> dict[str, Any]:
        return {
            "finding_index": self.index,
            "issue": self.finding.issue,
            "severity": self.finding.severity,
            "confirmed": self.confirmed,
            "execution_id": self.finding.execution_id,
        }


@dataclass(frozen=True, slots=True)
class Iteration:
    spec: dict[str, Any]
    execution_ids: list[str]
    findings: list[RecordedFinding]
    plans: list[dict[str, Any]]
    dismissed: list[Dismissal] = field(default_factory=list)
