"""A judged trace, made into a result that is safe to store and show.

The result is first built from raw values, and then goes through the redactor whole, so that a field which is added
to it is safe without a thought. Only what is made from redacted parts comes after: the explanations, the steps and
the summary.
"""

import hmac
import secrets as randomness
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gauntlet.engine.digest import Digest, digest_of
from gauntlet.engine.explanations import add_explanations
from gauntlet.engine.result import AssertionResult, Detail, Difference, InterleavingReport, Result, RoundCounts
from gauntlet.engine.stress.report import report_stress
from gauntlet.engine.summary import Remarks, summarise
from gauntlet.judge import verdicts
from gauntlet.judge.evidence import Case
from gauntlet.judge.forcing.report import report_forcing
from gauntlet.judge.judgement import CheckVerdict, Judgement
from gauntlet.judge.races import report_race
from gauntlet.plan.assertions import TABLE
from gauntlet.plan.config import is_a_stand_in
from gauntlet.plan.jsonvalue import canonical
from gauntlet.plan.program import Claim, Place, Program, calls_of
from gauntlet.plan.steps import requests_in
from gauntlet.plan.templates import names_in
from gauntlet.trace import codec
from gauntlet.trace.credentials import is_secret_name
from gauntlet.trace.derived import texts_in
from gauntlet.trace.model import Trace
from gauntlet.trace.redaction import Redactor
from gauntlet.trace.view import view

_SIDES = ("expected", "actual")
# Gauntlet's own words, which must stay what they are even if a weak password is spelt the same.
_OWN_WORDS = frozenset({"execution_id", "started_at", "verdict", "kind", "cause", "sync", "part", "anomaly"})


@dataclass(frozen=True, slots=True, repr=False)
class Secrets:
    """What is known to be secret before the trace is read."""

    fingerprint_key: bytes
    headers: set[tuple[str, str]]
    values: list[str]
    supplied: Mapping[str, Mapping[str, str]]

    def fingerprints(self) -> dict[str, str]:
        """Of each user's supplied headers."""
        return {
            user: hmac.digest(self.fingerprint_key, canonical(dict(headers)).encode(), "sha256").hex()
            for user, headers in self.supplied.items()
        }


@dataclass(frozen=True, slots=True)
class Conclusion:
    result: Result
    digest: Digest
    trace: codec.Encoded
    # Each user, method and status (or what came instead) that the trace has.
    answers: set[tuple[str, str, str]]


@dataclass(frozen=True, slots=True)
class Execution:
    program: Program
    conclusion: Conclusion

    @property
    def result(self) -> Result:
        return self.conclusion.result

    @property
    def digest(self) -> Digest:
        return self.conclusion.digest


def _logins_in(program: Program) -> set[Place]:
    """Gives the steps that set a session's headers, or that give a value which another sends as a credential."""
    steps = requests_in([*program.written.get("setup", ()), *program.written.get("steps", ())])
    headers = (header for step in steps for header in step["request"].get("headers", {}).items())
    credentials = {variable for name, value in headers if is_secret_name(name) for variable in names_in(value)}
    calls = (call for call, _ in calls_of(program.stages))
    return {call.place for call in calls if call.session_headers or not credentials.isdisjoint(dict(call.extract))}


def conclude(program: Program, trace: Trace, judgement: Judgement, secrets: Secrets) -> Conclusion:
    """Redacts the trace in place."""
    redactor = _redactor(program, secrets)
    redactor.learn_logins(trace, _logins_in(program))
    redactor.redact_trace(trace, [each.ruling.actual for each in judgement.checks], set(program.users))
    claims = {claim.signature: claim for claim in program.claims}
    for load in (load for record in trace.all_rounds() for load in record.loads):
        for signature, tally in load.tallies.items():
            tally.example = tally.example and _selected(claims[signature], redactor, *tally.example)
            tally.doubt, tally.example = redactor.value([tally.doubt, tally.example])
    result = redactor.record(_result(program, trace, judgement, redactor), _OWN_WORDS)
    remarks = redactor.record(Remarks(judgement.doubt, trace.cut_short, judgement.server_errors), _OWN_WORDS)
    add_explanations(result.assertions, judgement, Case(program, trace), redactor)
    result.steps = [
        view(each) for record in trace.all_rounds() if record.number == judgement.witness for each in record.exchanges
    ]
    if not result.steps and trace.asides:
        result.steps = [view(each) for each in trace.asides[-1].exchanges]  # the login that failed
    result.forced = report_forcing(program, trace, judgement.rounds, judgement.witness)
    summarise(program, judgement, result, remarks)
    return Conclusion(
        result,
        digest_of(result, program, trace, judgement, secrets.fingerprints()),
        codec.encode(trace),
        {(each.user, each.method, each.result) for record in trace.judged_rounds() for each in record.exchanges},
    )


def assertions_on_stored_trace(
    program: Program, trace: Trace, judgement: Judgement, secrets: Secrets
) -> list[AssertionResult]:
    """Such a trace is redacted already, but what the plan and the config bring to the assertions is not."""
    redactor = _redactor(program, secrets)
    assertions = redactor.record([_assertion(each, redactor) for each in judgement.checks], _OWN_WORDS)
    add_explanations(assertions, judgement, Case(program, trace, redacted=True), redactor)
    return assertions


def _redactor(program: Program, secrets: Secrets) -> Redactor:
    stand_ins = {name: value for name, value in program.constants.items() if is_a_stand_in(name)}
    used = [stand_ins[name] for name in names_in(program.written) if name in stand_ins] if stand_ins else []
    redactor = Redactor(secrets.fingerprint_key, secrets.headers, [*secrets.values, *texts_in(used)])
    redactor.learn(program.constants)
    return redactor


def _result(program: Program, trace: Trace, judgement: Judgement, redactor: Redactor) -> Result:
    assertions = [_assertion(each, redactor) for each in judgement.checks]
    rounds, plan = judgement.rounds, program.plan
    return Result(
        execution_id=f"ex_{randomness.token_hex(8)}",
        plan_name=plan.name,
        category=plan.category,
        goal=plan.goal,
        verdict=judgement.verdict,
        summary="",
        warnings=[*program.warnings, *trace.warnings, *judgement.warnings, *_orders_left_out(trace)],
        started_at=trace.started_at,
        cut_short=trace.cut_short is not None,
        rounds=RoundCounts(
            run=len(rounds),
            held=rounds.count("held"),
            violated=rounds.count("violated"),
            inconclusive=rounds.count("inconclusive"),
        ),
        assertions=assertions,
        races=[report_race(race, trace) for race in program.races],
        stress=[report_stress(block, trace) for block in program.stresses],
        satisfaction_score=round(sum(each.passed for each in assertions) / len(assertions), 4) if assertions else 0,
        witness_round=judgement.witness,
        interleaving=_interleaving(program, trace, judgement),
        **judgement.reports,
    )


def _orders_left_out(trace: Trace) -> list[str]:
    """With no order at all, the summary gives the first reason."""
    return trace.visit.notes[0 if any(record.forced for record in trace.rounds) else 1 :] if trace.visit else []


def _interleaving(program: Program, trace: Trace, judgement: Judgement) -> InterleavingReport | None:
    if (block := program.interleave) is None:
        return None
    broken = [
        each.schedule for each, verdict in zip(trace.rounds, judgement.rounds, strict=True) if verdict == "violated"
    ]
    return InterleavingReport(
        orders_run=len(trace.rounds),
        orders_possible=min(block.possible_orders, 2**53),
        sampled=len(block.schedules) < block.possible_orders,
        broken_orders=[program.spell(schedule) for schedule in broken],
    )


def _selected(claim: Claim, redactor: Redactor, expected: Any, actual: Any) -> list[Any]:
    """Out of its answer, a value no longer stands under the name that shows it to be secret. Its selector has that."""
    if "expected" in claim.assertion.model_fields_set:
        return redactor.selected(claim.assertion.selector, expected, actual)
    return [expected, redactor.selected(claim.assertion.selector, None, actual)[1]]  # the check's own words


def _assertion(judged: CheckVerdict, redactor: Redactor) -> AssertionResult:
    claim, ruling = judged.claim, judged.ruling
    expected, actual = _selected(claim, redactor, ruling.expected, ruling.actual)
    request = ruling.exchange and ruling.exchange.label
    detail = Detail(expected=expected, actual=actual, round=judged.round, request=request, reason=ruling.reason)
    detail.anomaly = ruling.anomaly
    if ruling.differences:
        detail.expected, detail.actual = (
            {name: redactor.rows(value) if name.startswith(TABLE) else value for name, value in side.items()}
            for side in (expected, actual)
        )
        detail.differences = [
            Difference(**one._asdict() | {side: _shown(getattr(one, side), one, redactor) for side in _SIDES})
            for one in ruling.differences
        ]
    return AssertionResult(
        name=claim.name,
        kind=claim.assertion.kind,
        verdict=judged.verdict,
        passed=judged.verdict == "held",
        rounds_violated=judged.rounds_violated,
        detail=detail,
        cause=judged.cause,
    )


def _shown(value: Any, difference: verdicts.RawDifference, redactor: Redactor) -> Any:
    return redactor.rows(value) if difference.part == "rows" else redactor.value(value, difference.path)
