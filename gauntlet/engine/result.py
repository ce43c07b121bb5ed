"""The result of an execution, as tools, the API and `--json` give it."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from gauntlet.engine.stress.report import StressReport
from gauntlet.judge.cause import Cause
from gauntlet.judge.forcing.report import ForcedReport
from gauntlet.judge.races import RaceReport
from gauntlet.judge.verdicts import Verdict


class _Output(BaseModel):
    model_config = ConfigDict(defer_build=True)


class RoundCounts(_Output):
    run: int
    held: int
    violated: int
    inconclusive: int


class Difference(_Output):
    step: str
    part: str
    path: str
    expected: Any
    actual: Any
    # The rest is neither shown nor stored. These are the racer's lane and the table, if `step` names one.
    lane: SkipJsonSchema[int | None] = Field(None, exclude=True)
    table: SkipJsonSchema[str | None] = Field(None, exclude=True)
    # For a status: how many more answers had each one than in the serial order.
    surplus: SkipJsonSchema[dict[str, int]] = Field({}, exclude=True)


class Detail(_Output):
    expected: Any = None
    actual: Any = None
    round: int | None = None
    request: str | None = None
    reason: str | None = None
    # For a violation: the part that broke and its evidence, in a line.
    explanation: str | None = None
    # For a violation of `serializable`: how the round is unlike the nearest serial order.
    differences: list[Difference] | None = None
    # And what went wrong in it.
    anomaly: str | None = None


class AssertionResult(_Output):
    name: str
    kind: str
    verdict: Verdict
    passed: bool
    rounds_violated: int
    detail: Detail
    cause: Cause | None = None


class SerialReport(_Output):
    controls: int
    orders: int
    sampled: bool
    masked: list[str]
    statuses_only: bool
    # For each field that differs between controls, the normaliser that took it.
    normalisers: dict[str, str] = {}
    # The violated rounds, by what went wrong in them.
    anomalies: dict[str, int] = {}
    # Differences that were no violation.
    notes: list[str] = []
    # Whether each serial order refused some racer. It is neither shown nor stored.
    is_contested: SkipJsonSchema[bool] = Field(False, exclude=True)


class InterleavingReport(_Output):
    orders_run: int
    orders_possible: int
    sampled: bool
    broken_orders: list[str]


class Result(_Output):
    execution_id: str
    plan_name: str
    category: str | None
    goal: str | None
    verdict: Verdict
    summary: str
    warnings: list[str]
    started_at: str
    cut_short: bool
    rounds: RoundCounts
    assertions: list[AssertionResult]
    races: list[RaceReport]
    stress: list[StressReport] = []
    satisfaction_score: float
    witness_round: int
    serial: SerialReport | None = None
    interleaving: InterleavingReport | None = None
    forced: ForcedReport | None = None
    steps: list[dict[str, Any]] = []
    # The summary's last sentences, whose facts no other field has. They are stored, and shown only as part of it.
    caveats: SkipJsonSchema[list[str]] = Field([], exclude=True)
    # The reason that the summary gives for rounds that proved nothing. It is neither shown nor stored.
    doubt: SkipJsonSchema[str | None] = Field(None, exclude=True)
