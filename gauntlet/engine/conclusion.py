"""A judged trace, made safe to store and show."""

import re
import secrets
from dataclasses import dataclass

from gauntlet.engine.digest import Digest, digest_of
from gauntlet.engine.result import AssertionResult, Detail, InterleavingReport, Result, RoundCounts, SerialReport
from gauntlet.engine.stress.report import report_stress
from gauntlet.engine.summary import summarise
from gauntlet.judge.judgement import CheckVerdict, Judgement
from gauntlet.judge.races import report_race
from gauntlet.plan.program import Program
from gauntlet.trace.credentials import is_secret_name
from gauntlet.trace.model import Trace
from gauntlet.trace.redaction import Redactor
from gauntlet.trace.view import view

_MOST_LISTED, _MOST_ORDERS_LISTED = 40, 5


@dataclass(frozen=True, slots=True)
class Execution:
    program: Program
    trace: Trace
    result: Result
    digest: Digest


def conclude(program: Program, trace: Trace, judgement: Judgement, redactor: Redactor, known: list[str]) -> Execution:
    """Redacts the trace in place. `known` has the users whose headers were configured or supplied."""
    redactor.learn(program.constants)
    redactor.redact_trace(trace)
    _redact_tallies(program, trace, redactor)
    assertions = [_assertion(each, redactor) for each in judgement.checks]
    verdicts, plan = judgement.rounds, program.plan
    witness = next(each for each in trace.all_rounds() if each.number == judgement.witness)
    serial = judgement.serial and judgement.serial | {"masked": judgement.serial["masked"][:_MOST_LISTED]}
    result = Result(
        execution_id=f"ex_{secrets.token_hex(8)}",
        plan_name=plan.name,
        category=plan.category,
        goal=redactor.value(plan.goal),
        verdict=judgement.verdict,
        summary="",
        warnings=redactor.value([*program.warnings, *trace.warnings, *judgement.warnings]),
        started_at=trace.started_at,
        cut_short=trace.cut_short is not None,
        rounds=RoundCounts(
            run=len(verdicts),
            held=verdicts.count("held"),
            violated=verdicts.count("violated"),
            inconclusive=verdicts.count("inconclusive"),
        ),
        assertions=assertions,
        races=[report_race(race, trace) for race in program.races],
        stress=[report_stress(block, trace) for block in program.stresses],
        satisfaction_score=round(sum(each.passed for each in assertions) / len(assertions), 4) if assertions else 0,
        witness_round=judgement.witness,
        serial=SerialReport(controls=len(trace.controls), **redactor.value(serial)) if serial else None,
        interleaving=_interleaving(program, trace, judgement, redactor),
        steps=[view(exchange) for exchange in witness.exchanges],
    )
    result.summary = summarise(program, judgement, result, redactor.value(judgement.doubt), trace.cut_short)
    return Execution(program, trace, result, digest_of(result.execution_id, program, trace, judgement, known))


def _interleaving(
    program: Program, trace: Trace, judgement: Judgement, redactor: Redactor
) -> InterleavingReport | None:
    if (block := program.interleave) is None:
        return None
    broken = [
        each.schedule for each, verdict in zip(trace.rounds, judgement.rounds, strict=True) if verdict == "violated"
    ]
    return InterleavingReport(
        orders_run=len(trace.rounds),
        orders_possible=min(block.possible_orders, 2**53),
        sampled=len(block.schedules) < block.possible_orders,
        broken_orders=redactor.value([program.spell(schedule) for schedule in broken[:_MOST_ORDERS_LISTED]]),
    )


def _redact_tallies(program: Program, trace: Trace, redactor: Redactor) -> None:
    paths = {check.signature: check.path or "" for check in program.checks}
    for signature, tally in (each for record in trace.rounds for load in record.loads for each in load.tallies.items()):
        tally.doubt = redactor.value(tally.doubt)
        if tally.example:
            field = _secret_field(paths[signature], tally.example[1])
            tally.example = [redactor.value(each, field) for each in tally.example]


def _secret_field(path: str, selected: object) -> str:
    """The value at `user.password` or `tokens.0` is a secret however short it is; `token.expires_in` is not."""
    names = re.findall(r"[\w-]+", path)
    candidates = names if isinstance(selected, str | list) else names[-1:]
    return next(filter(is_secret_name, candidates), "")


def _assertion(judged: CheckVerdict, redactor: Redactor) -> AssertionResult:
    check, ruling = judged.check, judged.ruling
    field = _secret_field(check.path or "", ruling.actual)
    actual = ruling.actual
    if (check.path or "").lower() == "header:set-cookie" and isinstance(actual, str):
        field, actual = "", redactor.set_cookies(actual)
    detail = Detail(
        expected=redactor.value(ruling.expected, "" if check.kind == "distinct" else field),
        actual=redactor.value(actual, "" if check.kind == "distinct" and judged.verdict == "held" else field),
        round=judged.round,
        request=ruling.exchange and ruling.exchange.label,
        reason=redactor.value(ruling.reason),
    )
    return AssertionResult(
        name=redactor.value(check.name),
        kind=check.kind,
        verdict=judged.verdict,
        passed=judged.verdict == "held",
        rounds_violated=judged.rounds_violated,
        detail=detail,
        cause=judged.cause,
    )
