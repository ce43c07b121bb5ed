"""From a trace to its verdict. The same trace always gets the same one.

Each check rules on each round. This module only combines the rulings, and knows no kind of check by name.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from gauntlet.judge import coverage, races
from gauntlet.judge.cause import Cause, cause_of, control_for_the_cause
from gauntlet.judge.checks import checks_of
from gauntlet.judge.checks.base import Check, Guidance
from gauntlet.judge.evidence import Case, Evidence
from gauntlet.judge.idle_lanes import LaneReview, review_lanes
from gauntlet.judge.standing import Standing, acting_calls
from gauntlet.judge.verdicts import Ruling, Verdict, over_rounds, undecided, worst
from gauntlet.plan.experiments import Control
from gauntlet.plan.program import Claim, Program, Race, StressBlock, calls_of
from gauntlet.trace.model import SETUP_ROUND, Round, Trace


@dataclass(frozen=True, slots=True)
class CheckVerdict:
    claim: Claim
    verdict: Verdict
    # The round that shows the verdict best, and the ruling there.
    round: int | None
    ruling: Ruling
    rounds_violated: int
    # For a violation in a plan with a race.
    cause: Cause | None = None
    rounds_passed_over: int = 0


@dataclass(frozen=True, slots=True)
class Judgement:
    verdict: Verdict
    rounds: list[Verdict]
    checks: list[CheckVerdict]
    witness: int
    # Why the most telling of the inconclusive rounds is so, and whether it may have hit the bug.
    doubt: str | None
    may_have_hit: bool
    # Bursts that held although every race in them overlapped.
    clean_overlaps: int
    # Races and stress blocks in which no request was ever served.
    idle_races: list[str]
    any_served: bool
    # For each request that got a 5xx: how often.
    server_errors: dict[str, int]
    warnings: list[str]
    # The parts of the result that checks fill in, and the controls that are still needed.
    reports: dict[str, Any]
    wanted_controls: list[Control]


@dataclass(frozen=True, slots=True)
class _JudgedRound:
    # One for each check.
    rulings: list[Ruling]
    verdict: Verdict
    doubt: str | None = None
    may_have_hit: bool = False
    # How many of the rulings.
    passed_over: int = 0


def judge(program: Program, trace: Trace, *, redacted: bool = False) -> Judgement:
    """`redacted` is for a stored trace, in which a fingerprint can decide nothing about its secret."""
    case, checks = Case(program, trace, redacted), checks_of(program)
    opinions, standing = [check.judge(case) for check in checks], Standing(program, checks)
    halts_are_judged = any(check.judges_halts for check in checks)
    rulings = [
        coverage.unless_untested(check, coverage.unless_passed_over(opinion.rulings, case), case)
        for check, opinion in zip(checks, opinions, strict=True)
    ]
    rounds = [
        _judge_round([each[index] for each in rulings], evidence, standing, halts_are_judged)
        for index, evidence in enumerate(case.rounds)
    ]
    rounds = _spoilt_by(_gap_in_coverage(rounds, case), rounds)
    would_hold = _over_rounds([each.verdict for each in rounds], rounds, case) == "held"
    lanes = review_lanes(case, checks) if would_hold else LaneReview()
    rounds = _spoilt_by(lanes.gap, rounds)
    verdicts = [each.verdict for each in rounds]
    verdict = _over_rounds(verdicts, rounds, case)
    witness = _witness(verdicts, rounds, worst(verdicts)) if rounds else SETUP_ROUND
    halt = trace.setup.halt
    doubt = None if halt is None else f"setup failed: {halt.message}" if halt.step_index else halt.message
    if "inconclusive" in verdicts:
        doubt = rounds[_witness(verdicts, rounds, "inconclusive")].doubt
    wanted = next((opinion.wanted for opinion in opinions if opinion.wanted), lanes.wanted)
    if verdict == "violated" and not wanted:
        wanted = control_for_the_cause(trace.rounds[witness], case)
    held = [
        record
        for record, each in zip(trace.rounds, rounds, strict=True)
        if each.verdict == "held" and each.passed_over < len(checks) and not record.forced
    ]
    blocks: list[Race | StressBlock] = [*program.races, *program.stresses]
    return Judgement(
        verdict,
        verdicts,
        [_check_verdict(check, index, rounds, case, doubt) for index, check in enumerate(checks)],
        witness,
        doubt,
        may_have_hit=any(each.may_have_hit for each in rounds),
        clean_overlaps=sum(all(races.overlapped(race, record) for race in program.races) for record in held),
        idle_races=[
            block.label
            for block in blocks
            if not any(
                evidence.served(call.place) or evidence.hung_up(call.place)
                for evidence in case.rounds
                for call in acting_calls(block)
            )
        ],
        any_served=any(evidence.served(call.place) for evidence in case.rounds for call, _ in calls_of(program.steps)),
        server_errors=_server_errors(case),
        warnings=[*case.warnings, *_shortfalls(case)],
        reports={name: report for opinion in reversed(opinions) for name, report in opinion.reports.items()},
        wanted_controls=wanted,
    )


def guide(program: Program, trace: Trace) -> list[Guidance]:
    case = Case(program, trace)
    return [check.guide(case) for check in checks_of(program)]


def breaks_an_assertion(program: Program, trace: Trace, record: Round) -> bool:
    """For a round by itself, so without the checks that need controls."""
    case = Case(program, replace(trace, rounds=[record], controls=[], asides=[]))
    checks = (check for check in checks_of(program) if not check.assertion.uses_controls)
    return any(check.judge(case).rulings[0].verdict == "violated" for check in checks)


def verdict_so_far(program: Program, trace: Trace) -> Verdict:
    """For the last round, with the controls that there are. One in doubt that asks for more counts as violated."""
    judgement = judge(program, replace(trace, rounds=trace.rounds[-1:], asides=[]))
    return "violated" if judgement.wanted_controls and judgement.rounds[0] != "held" else judgement.rounds[0]


def _judge_round(rulings: list[Ruling], evidence: Evidence, standing: Standing, halts_are_judged: bool) -> _JudgedRound:
    halt = evidence.round.halt
    lack = standing.lack_of_evidence(evidence, any(ruling.refusals_had_effects for ruling in rulings))
    doubts = [ruling for ruling in rulings if ruling.verdict == "inconclusive"]
    if lack:
        rulings = [undecided(lack) if ruling.verdict == "held" else ruling for ruling in rulings]
    verdict = worst(ruling.verdict for ruling in rulings)
    if verdict == "violated" or (verdict == "held" and (halts_are_judged or not halt)):
        return _JudgedRound(rulings, verdict, passed_over=sum([ruling.passed_over for ruling in rulings]))
    # What stopped a round often follows from its idle race, which is then the thing to mend.
    reasons = [
        lack,
        halt.message if halt else None,
        *(each.reason for each in doubts),
        "the plan has no assertions, so nothing was checked",
    ]
    may_have_hit = standing.may_have_hit(
        evidence, lacks_evidence=lack is not None, is_undecided=not all(each.excusable for each in doubts)
    )
    return _JudgedRound(rulings, "inconclusive", next(filter(None, reasons)), may_have_hit)


def _gap_in_coverage(rounds: list[_JudgedRound], case: Case) -> str | None:
    """Where every round was stopped, that is why a step was never sent."""
    gap = coverage.idle_replica(case)
    if gap is None and not all(
        record.halt and each.verdict != "held" for record, each in zip(case.trace.rounds, rounds, strict=True)
    ):
        gap = coverage.always_skipped(case)
    return gap


def _spoilt_by(gap: str | None, rounds: list[_JudgedRound]) -> list[_JudgedRound]:
    return [
        _JudgedRound([undecided(gap)] * len(each.rulings), "inconclusive", gap)
        if gap and each.verdict != "violated"
        else each
        for each in rounds
    ]


def _over_rounds(verdicts: list[Verdict], rounds: list[_JudgedRound], case: Case) -> Verdict:
    """Every round must hold where each tests another order, and where one that did not may have hit."""
    spoilt = any(each.may_have_hit and verdict != "held" for each, verdict in zip(rounds, verdicts, strict=True))
    verdict = over_rounds(verdicts, every=spoilt or case.program.interleave is not None)
    return "inconclusive" if verdict == "held" and case.trace.cut_short else verdict


def _witness(verdicts: list[Verdict], rounds: list[_JudgedRound], wanted: Verdict) -> int:
    """The first of the gravest rounds with that verdict. One that may have hit tells more than one that never ran."""

    def gravity(index: int) -> int:
        if wanted == "violated":
            return max(ruling.gravity for ruling in rounds[index].rulings)
        if wanted == "held":
            return -rounds[index].passed_over
        return rounds[index].may_have_hit

    return max((index for index, verdict in enumerate(verdicts) if verdict == wanted), key=gravity)


def _check_verdict(
    check: Check[Any], index: int, rounds: list[_JudgedRound], case: Case, doubt: str | None
) -> CheckVerdict:
    verdicts = [each.rulings[index].verdict for each in rounds]
    verdict = _over_rounds(verdicts, rounds, case)
    if verdict not in verdicts:
        return CheckVerdict(check.claim, verdict, None, undecided(doubt or "the execution was cut short"), 0)
    shown = _witness(verdicts, rounds, verdict)
    cause = cause_of(check, case.trace.rounds[shown], case) if verdict == "violated" and case.program.races else None
    ruling, passed_over = rounds[shown].rulings[index], sum(each.rulings[index].passed_over for each in rounds)
    return CheckVerdict(check.claim, verdict, shown, ruling, verdicts.count("violated"), cause, passed_over)


def _server_errors(case: Case) -> dict[str, int]:
    program, errors = case.program, Counter[str]()
    for record in case.trace.judged_rounds():
        if record.control and record.control.has_a_hold:
            continue
        loaded = {("steps", load.step_index) for load in record.loads}
        for load, block in zip(record.loads, program.stresses, strict=False):
            for call, counts in zip(block.calls, load.steps, strict=True):
                errors[call.label] += sum(times for status, times in counts.statuses.items() if status >= 500)
        for each in record.exchanges:
            if each.response and each.response.status >= 500 and (each.phase, each.step_index) not in loaded:
                (call,) = program.calls_at(each.place)
                errors[call.label] += 1
    return dict((+errors).most_common())


def _shortfalls(case: Case) -> list[str]:
    """Where the pressure was less than the plan asked for."""
    rounds, warnings = case.trace.rounds, []
    for block in case.program.stresses:
        loads = [load for record in rounds for load in record.loads if load.step_index == block.step_index]
        if late := sum(load.late_arrivals + load.missed_arrivals for load in loads):
            cause = "every worker was busy, or the client was. Latency counts from the planned start"
            warnings.append(f"{late:,} arrivals in step {block.step_index} were late or never made: {cause}.")
    if case.trace.replicas and not case.program.races and not case.program.stresses:
        warnings.append("The plan has no race or stress block, so only the first URL was used.")
    if any(burst.late for record in rounds for burst in record.bursts):
        warnings.append("Some racers connected too late for the burst. The service may have too few workers.")
    return warnings
