"""Says in a few sentences what an execution showed, and no more than it showed."""

from gauntlet.engine.result import AssertionResult, Result
from gauntlet.judge.judgement import Judgement
from gauntlet.judge.statistics import ruled_out_rate
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.program import Program

_LONGEST_REASON = 400
_CAUSES = {
    "race": "It holds when the same requests go one at a time, so this is a race.",
    "plain_bug": "It fails without concurrency too, so this is a plain bug (or a wrong assertion), not a race.",
    "unknown": "No serial control could be run on fresh state, so it is not known whether it needs concurrency.",
}


def summarise(program: Program, judgement: Judgement, result: Result, doubt: str | None, cut_short: str | None) -> str:
    """The result and the doubt come redacted: shortening a secret first would leave a part of it."""
    rounds = judgement.rounds
    doubt = doubt and doubt[:_LONGEST_REASON]
    if judgement.verdict == "violated":
        sentences = _violated(judgement, result)
    elif judgement.verdict == "held":
        sentences = _held(program, judgement)
        if doubt:
            sentences.append(f"{count_of(rounds.count('inconclusive'), 'round')} proved nothing: {doubt}.")
    else:
        share = f" in {rounds.count('inconclusive')} of {count_of(len(rounds), 'round')}" if len(rounds) > 1 else ""
        sentences = [f"Inconclusive{share}: {doubt}." if doubt and doubt != cut_short else "Inconclusive."]
    if judgement.verdict != "inconclusive":
        sentences += _how_much_was_compared(result)
    if cut_short:
        sentences.append(f"Cut short after {len(rounds)} of {count_of(program.rounds, 'round')}: {cut_short}.")
    if judgement.idle_races and judgement.verdict != "inconclusive":
        names = ", ".join(judgement.idle_races[:5])
        sender, block = ("request", "step") if program.stresses else ("racer", "race")
        sentences.append(f"Warning: no {sender} in {names} got a 2xx or 3xx, so the {block} may have tested nothing.")
    return " ".join(sentences)


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def describe(assertion: AssertionResult) -> str:
    detail = assertion.detail
    if assertion.verdict == "inconclusive":
        return (detail.reason or "")[:_LONGEST_REASON]
    if assertion.kind == "expression":
        return "it is true" if assertion.passed else f"it is false for {brief(detail.actual, 240)}"
    if assertion.kind == "serializable" and not assertion.passed:
        return f"the race gave {brief(detail.actual, 240)}, not {brief(detail.expected, 240)}: {detail.reason}"
    reason = f" ({detail.reason[:_LONGEST_REASON]})" if detail.reason else ""
    return f"expected {brief(detail.expected, 160)}, got {brief(detail.actual, 160)}{reason}"


def _violated(judgement: Judgement, result: Result) -> list[str]:
    broken = [assertion for assertion in result.assertions if assertion.verdict == "violated"]
    first = next(assertion for assertion in broken if assertion.detail.round == judgement.witness)
    share = f"{judgement.rounds.count('violated')} of {count_of(len(judgement.rounds), 'round')}"
    sentences = [f"Violated in {share}. In round {judgement.witness}, “{first.name}”: {describe(first)}."]
    if result.interleaving:
        sentences.append(f"The order was: {result.interleaving.broken_orders[0]}.")
    if first.cause and first.kind != "serializable":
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


def _held(program: Program, judgement: Judgement) -> list[str]:
    held, overlaps = judgement.rounds.count("held"), judgement.clean_overlaps
    if not program.races:
        unit = "order" if program.interleave else "round"
        return [f"Held: {count_of(len(program.checks), 'assertion')} in {count_of(held, unit)}."]
    if not overlaps:
        return [f"Not reproduced in {count_of(held, 'round')}, but the offsets kept the lanes from overlapping."]
    return [
        f"Held: not reproduced in {count_of(overlaps, 'overlapping round')}, which rules out a hit rate above "
        f"{ruled_out_rate(overlaps):.1%} at 95% confidence.",
        "Overlap at the client does not prove overlap inside a one-worker server.",
    ]
