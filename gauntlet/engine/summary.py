"""Says in a few sentences what an execution showed, and no more than it showed."""

from dataclasses import dataclass
from typing import NamedTuple

from gauntlet.engine.result import AssertionResult, Result
from gauntlet.judge.checks import class_for
from gauntlet.judge.checks.base import LONGEST_NAME, LONGEST_REASON
from gauntlet.judge.forcing.report import ForcedReport
from gauntlet.judge.judgement import Judgement
from gauntlet.judge.statistics import ruled_out_rate
from gauntlet.plan.program import Program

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


def summarise(program: Program, judgement: Judgement, result: Result, remarks: Remarks) -> str:
    """The result and the remarks come redacted: shortening a secret first would leave a part of it."""
    rounds, cut_short = judgement.rounds, remarks.cut_short
    doubt = remarks.doubt and remarks.doubt[:LONGEST_REASON]
    if judgement.verdict == "violated":
        sentences = _violated(judgement, result)
    elif judgement.verdict == "held":
        sentences = _held(program, judgement, result.forced) + _server_errors(remarks.server_errors)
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
    if (forced := result.forced) and not forced.orders and forced.notes:
        first = forced.notes[0]
        sentences.append(f"No order was forced, since {first[0].lower()}{first[1:]}")
    if judgement.verdict != "inconclusive":
        sentences += _how_much_was_compared(result)
    if cut_short:
        sentences.append(f"Cut short after {len(rounds)} of {count_of(program.rounds, 'round')}: {cut_short}.")
    if judgement.idle_races and judgement.verdict != "inconclusive":
        sender, names = "request" if program.stresses else "racer", ", ".join(judgement.idle_races[:5])
        reading = "as the plan asserts" if judgement.verdict == "held" else "so the plan itself may be wrong"
        if any(check.ruling.refusals_had_effects for check in judgement.checks):
            reading = "but the refusals changed state, and that was compared"
        sentences.append(f"No {sender} in {names} was served, {reading}.")
    return " ".join(sentences)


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


def opening(result: Result) -> str:
    """Gives the first sentence of a violated result's summary."""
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


def _violated(judgement: Judgement, result: Result) -> list[str]:
    broken = [assertion for assertion in result.assertions if assertion.verdict == "violated"]
    first = next((each for each in broken if each.detail.round == judgement.witness), broken[0])
    sentences, forced = [f"{opening(result)} In round {first.detail.round}, {mention(first)}."], result.forced
    if forced and forced.account and (diagnosis := forced.account.diagnosis):
        sentences += [diagnosis.cause, diagnosis.mend]
    if result.interleaving:
        sentences.append(f"The order was: {result.interleaving.broken_orders[0]}.")
    if first.cause and not class_for(first.kind).finds_only_races:
        sentences.append(_CAUSES[first.cause])
    if len(broken) > 1:
        sentences.append(f"{count_of(len(broken) - 1, 'other assertion')} broke too.")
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
        if serial.statuses_only and result.verdict == "held":
            sentences.append("Only statuses were compared: add a read after the race to compare state.")
    return sentences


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
