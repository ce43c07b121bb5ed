"""From a trace to its verdict. The same trace always gets the same one."""

from dataclasses import dataclass

from gauntlet.judge import races
from gauntlet.judge.checks import any_succeeded, judge_check
from gauntlet.judge.evidence import Evidence
from gauntlet.judge.verdicts import Ruling, Verdict, over_rounds, undecided, worst
from gauntlet.plan.program import Check, Program
from gauntlet.trace.model import SETUP_ROUND, Round, Trace


@dataclass(frozen=True, slots=True)
class CheckVerdict:
    check: Check
    verdict: Verdict
    # The round that shows the verdict best, and the ruling there.
    round: int | None
    ruling: Ruling
    rounds_violated: int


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
    # Races in which no request ever succeeded.
    idle_races: list[str]
    warnings: list[str]


def judge(program: Program, trace: Trace) -> Judgement:
    warnings: dict[str, None] = {}
    rulings: list[list[Ruling]] = []
    verdicts: list[Verdict] = []
    doubt = f"setup failed: {trace.setup.halt.message}" if trace.setup.halt else None
    for record in trace.rounds:
        rulings.append(_judge_round(Evidence(program, trace.setup, record, warnings)))
        verdict = worst(ruling.verdict for ruling in rulings[-1])
        verdicts.append("inconclusive" if verdict == "held" and record.halt else verdict)
        if doubt is None and verdicts[-1] == "inconclusive":
            doubt = _doubt(record, rulings[-1])
    cut_short = trace.cut_short is not None
    checks = [
        _check_verdict(check, [each[index] for each in rulings], cut_short, doubt)
        for index, check in enumerate(program.checks)
    ]
    witness = verdicts.index(worst(verdicts)) if verdicts else SETUP_ROUND
    held = [record for record, verdict in zip(trace.rounds, verdicts, strict=True) if verdict == "held"]
    clean_overlaps = sum(all(races.overlapped(race, record) for race in program.races) for record in held)
    idle_races = [
        race.step or f"step {race.step_index}"
        for race in program.races
        if not any(any_succeeded(races.racing(race, record)) for record in trace.rounds)
    ]
    if any(burst.late for record in trace.rounds for burst in record.bursts):
        warnings["Some racers connected too late for the burst. The service may have too few workers."] = None
    verdict = over_rounds(verdicts, cut_short)
    return Judgement(verdict, verdicts, checks, witness, doubt, clean_overlaps, idle_races, list(warnings))


def _judge_round(evidence: Evidence) -> list[Ruling]:
    rulings = [judge_check(check, evidence) for check in evidence.program.checks]
    record = evidence.round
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


def _check_verdict(check: Check, rulings: list[Ruling], cut_short: bool, doubt: str | None) -> CheckVerdict:
    verdicts = [ruling.verdict for ruling in rulings]
    verdict = over_rounds(verdicts, cut_short)
    if verdict not in verdicts:
        return CheckVerdict(check, verdict, None, undecided(doubt or "the execution was cut short"), 0)
    first = verdicts.index(verdict)
    return CheckVerdict(check, verdict, first, rulings[first], verdicts.count("violated"))
