"""What broke in the execution that a run's finding cites."""

import time

from gauntlet.engine.conclusion import Secrets, assertions_on_stored_trace
from gauntlet.engine.judging import judge_until
from gauntlet.engine.result import AssertionResult, Result
from gauntlet.errors import InputError
from gauntlet.plan.compiler import compile_plan
from gauntlet.runs.records import Finding
from gauntlet.store.project import Project


def broken_assertions(project: Project, finding: Finding) -> list[AssertionResult]:
    """The plan's own, and then those that the finding added."""
    if finding.execution_id is None:
        return []
    assertions = Result.model_validate(project.executions.result(finding.execution_id)).assertions
    if finding.assertions:
        assertions += _added(project, finding, finding.execution_id)
    return [each for each in assertions if each.verdict == "violated"]


def _added(project: Project, finding: Finding, execution_id: str) -> list[AssertionResult]:
    """Only their hits were recorded, so they are judged on the stored trace again."""
    try:
        config = project.config()
        program = compile_plan(project.executions.plan(execution_id) | {"assertions": finding.assertions}, config)
    except InputError:
        return []  # the config no longer has what the plan needs
    trace = project.executions.trace(execution_id)
    judgement = judge_until(program, trace, time.monotonic() + config.limits.max_seconds, redacted=True)
    headers = {pair for each in config.headers.values() for pair in each.items()}
    secrets = Secrets(project.executions.fingerprint_key(), headers, list(config.credentials), {})
    added = zip(program.claims, assertions_on_stored_trace(program, trace, judgement, secrets), strict=True)
    # One that the shards tallied is the plan's own over again, and its example has been through redaction.
    tallied = {signature for record in trace.rounds for load in record.loads for signature in load.tallies}
    return [assertion for claim, assertion in added if claim.signature not in tallied]
