"""The tools that turn a run's evidence into a clearance."""

from typing import Annotated, Any

from pydantic import Field

from gauntlet.plan.problems import Strict
from gauntlet.runs import assembly, history
from gauntlet.runs.clearance import DEFAULT_THRESHOLD
from gauntlet.server import answers
from gauntlet.server.arguments import Offset, OfRun, OfWeapon, WeaponIds
from gauntlet.server.tool import Context, Tool

Threshold = Annotated[float, Field(ge=0, le=1, description="Below this share of blockers held, the result is block.")]
FindingsPath = Annotated[str | None, Field(description="Another folder for the findings that are kept across runs.")]


class RunReportArguments(OfWeapon):
    clearance_threshold: Threshold = DEFAULT_THRESHOLD
    findings_path: FindingsPath = None


class FinalClearanceArguments(OfRun):
    clearance_threshold: Threshold = DEFAULT_THRESHOLD
    weapon_ids: WeaponIds = None


class RecurringArguments(Strict):
    weapon_id: str = Field(description="The weapon.")
    lookback: int = Field(5, ge=1, le=10_000, description="How many of its latest reported runs to look at.")
    findings_path: FindingsPath = None
    offset: Offset = 0


def assemble_run_report(arguments: RunReportArguments, context: Context) -> dict[str, Any]:
    """Gives one weapon's risk report and clearance (pass, conditional or block), computed from stored executions,
    and keeps its confirmed findings for recurring_failures. The rationale tells broken from unproven."""
    report = assembly.run_report(
        context.project, arguments.run_id, arguments.weapon_id, arguments.clearance_threshold, arguments.findings_path
    )
    return answers.bounded(report, "read_iteration_records has every finding and execution.")


def assemble_final_clearance(arguments: FinalClearanceArguments, context: Context) -> dict[str, Any]:
    """Gives the run's clearance, which is the worst of its weapons'. It fails closed: `pass` needs every blocker
    held by a holdout, an attack on every weapon, and no medium, high or scan finding. Report it as it is."""
    final = assembly.final_clearance(
        context.project, arguments.run_id, arguments.clearance_threshold, arguments.weapon_ids
    )
    return answers.clearance_answer(final)


def recurring_failures(arguments: RecurringArguments, context: Context) -> dict[str, Any]:
    """Lists the confirmed findings that came back in at least two of a weapon's latest runs, clean ones counted."""
    found = history.recurring(context.project, arguments.weapon_id, arguments.lookback, arguments.findings_path)
    return answers.list_answer(found, arguments.offset)


TOOLS = (Tool(assemble_run_report), Tool(assemble_final_clearance), Tool(recurring_failures, read_only=True))
