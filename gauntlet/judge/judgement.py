"""From a trace to its verdict. The same trace always gets the same one."""

from dataclasses import dataclass
from typing import Any

from gauntlet.judge import races
from gauntlet.judge.checks import any_succeeded, judge_check
from gauntlet.judge.evidence import Evidence
from gauntlet.judge.serial.cause import Cause, cause_of
from gauntlet.judge.serial.oracle import Oracle
from gauntlet.judge.verdicts import Ruling, Verdict, over_rounds, undecided, worst
from gauntlet.plan.program import Check, Program, Schedule
from gauntlet.trace.model import SETUP_ROUND, Round, Trace


@dataclass(frozen=True, slots=True)
class CheckVerdict:
    check: Check
    verdict: Verdict
    # The round that shows the verdict best, and the ruling there.
    round: int | None
    ruling: Ruling
    rounds_violated: int
    # For a violation in a plan with a race.
    cause: Cause | None = None


@dataclass(frozen=True, slots=True)
class Judgement:
    verdict: Verdict
    rounds: list[Verdict]
    checks: list[CheckVerdict]
    witness: int
    # Why the first inconclusive round is so.
    doubt: str | None
    # Rounds that held although every race in them overlapped.
    clean_overlaps: int
    # Races and stress blocks in which no request ever succeeded.
    idle_races: list[str]
    warnings: list[str]
    # What the serial oracle compared, and the controls that it still needs.
    serial: dict[str, Any] | None
    wanted_controls: list[Schedule]


def judge(program: Program, trace: Trace) -> Judgement:
    warnings: dict[str, None] = {}
    rulings: list[list[Ruling]] = []
    verdicts: list[Verdict] = []
    doubt = f"setup failed: {trace.setup.halt.message}" if trace.setup.halt else None
    latencies: dict[int, Ruling] = {}
    oracles = {id(check): Oracle(program, check.serial, trace) for check in program.checks if check.serial}
    for record in trace.rounds:
        rulings.append(_judge_round(Evidence(program, trace.setup, record, warnings, trace.rounds, latencies), oracles))
        verdict = worst(ruling.verdict for ruling in rulings[-1])
        verdicts.append("inconclusive" if verdict == "held" and record.halt else verdict)
        if doubt is None and verdicts[-1] == "inconclusive":
            doubt = _doubt(record, rulings[-1])
    checks = [
        _check_verdict(check, [each[index] for each in rulings], program, trace, doubt)
        for index, check in enumerate(program.checks)
    ]
    witness = verdicts.index(worst(verdicts)) if verdicts else SETUP_ROUND
    held = [record for record, verdict in zip(trace.rounds, verdicts, strict=True) if verdict == "held"]
    clean_overlaps = sum(all(races.overlapped(race, record) for race in program.races) for record in held)
    idle_races = [
        race.label
        for race in program.races
        if not any(any_succeeded(races.racing(race, record)) for record in trace.rounds)
    ]
    for block in program.stresses:
        loads = [load for record in trace.rounds for load in record.loads if load.step_index == block.step_index]
        if not any(counts.successes for load in loads for counts in load.steps):
            idle_races.append(block.step or f"step {block.step_index}")
        if late := sum(load.late_arrivals + load.missed_arrivals for load in loads):
            cause = "every worker was busy, or the client was. Latency counts from the planned start"
            warnings[f"{late:,} arrivals in step {block.step_index} were late or never made: {cause}."] = None
    if any(burst.late for record in trace.rounds for burst in record.bursts):
        warnings["Some racers connected too late for the burst. The service may have too few workers."] = None
    verdict = _over_rounds(verdicts, program, trace)
    serial = next((oracle.describe() for oracle in oracles.values()), None)
    wanted = next((oracle.wanted for oracle in oracles.values() if oracle.wanted), [])
    return Judgement(
        verdict, verdicts, checks, witness, doubt, clean_overlaps, idle_races, list(warnings), serial, wanted
    )


def _over_rounds(verdicts: list[Verdict], program: Program, trace: Trace) -> Verdict:
    return over_rounds(verdicts, trace.cut_short is not None, every=program.interleave is not None)


def _judge_round(evidence: Evidence, oracles: dict[int, Oracle]) -> list[Ruling]:
    record = evidence.round
    rulings = [
        oracles[id(check)].rule(record) if check.serial else judge_check(check, evidence)
        for check in evidence.program.checks
    ]
    reached = [race for race in evidence.program.races if not record.halt or race.step_index < record.halt.step_index]
    if any(races.failed_to_overlap(race, record) for race in reached):
        apart = undecided("the race never had two lanes in flight together")
        return [apart if ruling.verdict == "held" else ruling for ruling in rulings]
    return rulings


def _doubt(record: Round, rulings: list[Ruling]) -> str | None:
    if record.halt:
        return record.halt.message
    reasons = (ruling.reason for ruling in rulings if ruling.verdict == "inconclusive")
    return next(reasons, "the plan has no assertions, so nothing was checked")


def _check_verdict(
    check: Check, rulings: list[Ruling], program: Program, trace: Trace, doubt: str | None
) -> CheckVerdict:
    verdicts = [ruling.verdict for ruling in rulings]
    verdict = _over_rounds(verdicts, program, trace)
    if verdict not in verdicts:
        return CheckVerdict(check, verdict, None, undecided(doubt or "the execution was cut short"), 0)
    first = verdicts.index(verdict)
    cause = cause_of(check, trace.rounds[first], program, trace) if verdict == "violated" and program.races else None
    return CheckVerdict(check, verdict, first, rulings[first], verdicts.count("violated"), cause)
