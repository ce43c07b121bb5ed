"""Says in a few sentences what an execution showed, and no more than it showed."""

from dataclasses import dataclass
from typing import NamedTuple

from gauntlet.engine.result import AssertionResult, Result
from gauntlet.judge.checks import class_for
from gauntlet.judge.checks.base import LONGEST_NAME, LONGEST_REASON
from gauntlet.judge.forcing.report import ForcedReport
from gauntlet.judge.judgement import Judgement
from gauntlet.judge.statistics import ruled_out_rate
from gauntlet.judge.verdicts import Verdict
from gauntlet.plan.program import Call, Program

_FEWEST_TELLING_BURSTS = 5
_CAUSES = {
    "race": "It holds when the same requests go one at a time, so this is a race.",
    "plain_bug": "It fails without concurrency too, so this is a plain bug (or a wrong assertion), not a race.",
    "unknown": "No serial control could be run on fresh state, so it is not known whether it needs concurrency.",
}


@dataclass(frozen=True, slots=True)
class Remarks:
    """The text that a summary needs and the result does not have."""

    doubt: str | None
    cut_short: str | None
    server_errors: dict[str, int]


def summarise(program: Program, judgement: Judgement, result: Result, remarks: Remarks) -> None:
    """Fills in the summary. The result and the remarks come redacted: shortening a secret would leave a part of it."""
    rounds, cut_short = judgement.rounds, remarks.cut_short
    doubt = remarks.doubt and remarks.doubt[:LONGEST_REASON]
    if first := _first_broken(result):
        sentences = [_opening(result), *_violated(result, first, in_full=True)]
    elif judgement.verdict == "held":
        sentences = _held(program, judgement, result.forced) + _server_errors(remarks.server_errors)
        sentences += [_only_statuses(program)] if result.serial and result.serial.statuses_only else []
        sentences += [
            f"“{shown.name}” passed over {count_of(each.rounds_passed_over, 'round')} in which its step was skipped."
            for each, shown in zip(judgement.checks, result.assertions, strict=True)
            if each.rounds_passed_over
        ][:3]
        if doubt:
            sentences.append(f"{count_of(rounds.count('inconclusive'), 'round')} proved nothing: {doubt}.")
    else:
        share = f" in {rounds.count('inconclusive')} of {count_of(len(rounds), 'round')}" if len(rounds) > 1 else ""
        sentences = [f"Inconclusive{share}: {doubt}." if doubt and doubt != cut_short else "Inconclusive."]
        if judgement.may_have_hit and "held" in rounds and not cut_short:
            sentences.append(f"Round {judgement.witness} may be one that hit a bug, so the others cannot outweigh it.")
    result.doubt = None if first else remarks.doubt
    result.caveats = _caveats(program, judgement, cut_short)
    result.summary = " ".join([*sentences, *_closing(result)])


def summary_beside_the_evidence(result: Result) -> str:
    """Leaves out the hit rate, the account of what broke and the mend, for a page that shows those by themselves."""
    first = _first_broken(result)
    return " ".join([*_violated(result, first, in_full=False), *_closing(result)]) if first else result.summary


def untold(result: Result) -> list[AssertionResult]:
    """Gives the assertions that did not hold, and of which the summary has no account."""
    first = _first_broken(result)
    others = (each for each in result.assertions if not each.passed and each is not first)
    return [each for each in others if each.verdict == "violated" or each.detail.reason != result.doubt]


def _first_broken(result: Result) -> AssertionResult | None:
    broken = (each for each in result.assertions if each.verdict == "violated")
    return min(broken, key=lambda each: each.detail.round != result.witness_round, default=None)


def _closing(result: Result) -> list[str]:
    sentences = []
    if (forced := result.forced) and not forced.orders and forced.notes:
        first = forced.notes[0]
        sentences.append(f"No order was forced, since {first[0].lower()}{first[1:]}")
    if result.verdict != "inconclusive":
        sentences += _how_much_was_compared(result)
    return [*sentences, *result.caveats]


def _caveats(program: Program, judgement: Judgement, cut_short: str | None) -> list[str]:
    had_effects = any(check.ruling.refusals_had_effects for check in judgement.checks)
    return [
        *cut_short_caveat(cut_short, len(judgement.rounds), program.rounds),
        *idle_caveat(judgement.idle_races, judgement.verdict, bool(program.stresses), had_effects),
    ]


def cut_short_caveat(why: str | None, run: int, planned: int | None) -> list[str]:
    share = f"{run} of {count_of(planned, 'round')}" if planned else count_of(run, "round")
    return [f"Cut short after {share}: {why}."] if why else []


def idle_caveat(idle_races: list[str], verdict: Verdict, has_a_load: bool, refusals_had_effects: bool) -> list[str]:
    if not idle_races or verdict == "inconclusive":
        return []
    reading = "as the plan asserts" if verdict == "held" else "so the plan itself may be wrong"
    if refusals_had_effects:
        reading = "but the refusals changed state, and that was compared"
    return [f"No {'request' if has_a_load else 'racer'} in {', '.join(idle_races[:5])} was served, {reading}."]


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class HitRate(NamedTuple):
    hits: int
    tries: int
    unit: str = "round"

    @property
    def in_words(self) -> str:
        return f"{self.hits:,} of {count_of(self.tries, self.unit)}"


def hit_rate(result: Result) -> HitRate:
    """Forced orders break far more often than bursts do, so the two are not added up."""
    forced, rounds = result.forced, result.rounds
    if forced and forced.violated:
        return HitRate(forced.violated, forced.orders, "forced order")
    if forced and forced.orders and rounds.violated:
        return HitRate(rounds.violated, rounds.run - forced.rounds, "burst")
    return HitRate(rounds.violated, rounds.run, "order" if result.interleaving else "round")


def _opening(result: Result) -> str:
    rounds = HitRate(result.rounds.violated, result.rounds.run)
    if not ((forced := result.forced) and forced.orders):
        return f"Violated in {rounds.in_words}."
    bursts = HitRate(rounds.hits - forced.rounds_violated, rounds.tries - forced.rounds, "burst")
    return f"Violated in {HitRate(forced.violated, forced.orders, 'forced order').in_words}, and {bursts.in_words}."


def describe(assertion: AssertionResult) -> str:
    detail = assertion.detail
    if assertion.verdict == "inconclusive":
        return (detail.reason or "")[:LONGEST_REASON]
    check = class_for(assertion.kind)
    said = detail.explanation or check.describe(assertion.passed, detail.expected, detail.actual, detail.reason)
    return f"{detail.anomaly}: {said}" if detail.anomaly else said


def mention(assertion: AssertionResult) -> str:
    """As the summary has it. A long name would push the evidence out of sight."""
    name = assertion.name if len(assertion.name) <= LONGEST_NAME else f"{assertion.name[: LONGEST_NAME - 1]}…"
    return f"“{name}”: {describe(assertion)}"


def _server_errors(by_request: dict[str, int]) -> list[str]:
    if not by_request:
        return []
    requests = ", ".join(request[:80] for request in list(by_request)[:3])
    return [f"But it saw {count_of(sum(by_request.values()), 'answer')} with a 5xx, to {requests}."]


def _violated(result: Result, first: AssertionResult, *, in_full: bool) -> list[str]:
    told = mention(first) if in_full else f"“{first.name}” broke"
    sentences, forced = [f"In round {first.detail.round}, {told}."], result.forced
    if forced and forced.account and (diagnosis := forced.account.diagnosis):
        sentences += [diagnosis.cause, diagnosis.mend] if in_full else [diagnosis.cause]
    if result.interleaving:
        sentences.append(f"The order was: {result.interleaving.broken_orders[0]}.")
    if first.cause and not class_for(first.kind).finds_only_races:
        sentences.append(_CAUSES[first.cause])
    if others := sum(each.verdict == "violated" for each in result.assertions) - 1:
        sentences.append(f"{count_of(others, 'other assertion')} broke too.")
    return sentences


def _how_much_was_compared(result: Result) -> list[str]:
    sentences = [
        f"Load: {block.requests:,} requests at {block.rate:,.0f} a second, p95 {block.p95} ms."
        for block in result.stress[:3]
    ]
    if (block := result.interleaving) and block.sampled:
        sentences.append(f"The orders are a sample: {block.orders_run:,} of {block.orders_possible:,}.")
    if serial := result.serial:
        sample = " (sampled, so only what was equal in all of them counts)" if serial.sampled else ""
        masked = f", with {', '.join(name[:60] for name in serial.masked[:8])} masked" if serial.masked else ""
        sentences.append(f"Compared with {count_of(serial.orders, 'serial order')}{sample}{masked}.")
    return sentences


def _only_statuses(program: Program) -> str:
    after_the_race = program.steps[program.races[0].step_index :]
    if not any(isinstance(each, Call) for each in after_the_race):
        return "Only statuses were compared: add a read after the race to compare state."
    return (
        "Only statuses were compared, since the steps after the race see the same with the racers as without. To "
        "compare state, read what they change, as a user who may. A list may have it on a later page."
    )


def _held_when_forced(program: Program, forced: ForcedReport, bursts: int) -> list[str]:
    orders = count_of(forced.orders, "forced order")
    every = {1: "the one forced order", 2: "both forced orders"}.get(forced.orders, f"all {orders}")
    share = every if forced.held == forced.orders else f"{forced.held} of {orders}"
    sentences = [f"Held in {share}, and in {count_of(bursts, 'overlapping burst')}."]
    if forced.notes:
        sentences.append("Some orders were left out, as the warnings say.")
    if any(lane.only_reads for race in program.races for lane in race.lanes):
        sentences.append("A read cannot be held, so only the bursts test what lies between a racer's reads.")
    if not forced.sees_statements:
        sentences.append("In SQLite, a racer may not have been paused before a write that follows a commit at once.")
    if forced.waited:
        sentences.append(
            f"In {count_of(forced.waited, 'order')} the rival waited outside the database, as for a lock in one "
            "process or for its only worker. That protects nothing once there is a second."
        )
    if bursts >= _FEWEST_TELLING_BURSTS:
        sentences.append(
            f"Where no forced order reaches, the bursts rule out a hit rate above {ruled_out_rate(bursts):.1%}."
        )
    return sentences


def _held(program: Program, judgement: Judgement, forced: ForcedReport | None) -> list[str]:
    held, overlaps = judgement.rounds.count("held"), judgement.clean_overlaps
    if forced and forced.orders:
        return _held_when_forced(program, forced, overlaps)
    if not program.races:
        unit = "order" if program.interleave else "round"
        return [f"Held: {count_of(len(program.claims), 'assertion')} in {count_of(held, unit)}."]
    if not overlaps:
        return [f"Not reproduced in {count_of(held, 'round')}, but the offsets kept the lanes from overlapping."]
    return [
        f"Held: not reproduced in {count_of(overlaps, 'overlapping round')}, which rules out a hit rate above "
        f"{ruled_out_rate(overlaps):.1%} at 95% confidence.",
        "Overlap at the client does not prove overlap inside a one-worker server.",
    ]
