"""Judges assertions on a stress block from its counts and tallies, and latency on any step."""

from collections import Counter
from typing import Any

from gauntlet.judge.evidence import Evidence
from gauntlet.judge.tallying import follows_from_counts
from gauntlet.judge.verdicts import Ruling, undecided
from gauntlet.plan.program import Check, Place
from gauntlet.plan.templates import Scope
from gauntlet.trace.load import Counts, Load, bucket, percentile_ms, total_of


def counts_at(place: Place, load: Load) -> Counts:
    return total_of(load.steps) if place.lane_step is None else load.steps[place.lane_step]


def judge_load(check: Check, place: Place, load: Load, evidence: Evidence) -> Ruling | None:
    """None if the assertion was added after the load, and only the sample is left to judge."""
    counts = counts_at(place, load)
    lost = f"{counts.errors.total():,} of {counts.requests:,} requests got no response" if counts.errors else None
    if not counts.statuses:
        return undecided(lost or "the step was never sent")
    if follows_from_counts(check):
        if check.kind == "status_code":
            return _statuses(check, counts, lost)
        status = check.where.status
        fitting = sum(n for code, n in counts.statuses.items() if status is None or status.test(code, Scope()))
        return _count(check, fitting, counts.errors.total(), lost, counts, evidence)
    if (tally := load.tallies.get(check.signature)) is None:
        return None
    doubt = lost or tally.doubt
    path, matcher = (check.where.path, check.where.expected) if check.kind == "count" else (check.path, check.expected)
    if path and not tally.present and not doubt and not (matcher and matcher.expects_absence):
        evidence.warnings[f"In “{check.name}”, no response has {path}. Check the path."] = None
    if check.kind == "count":
        return _count(check, tally.fitting, counts.errors.total() + tally.undecided, doubt, counts, evidence)
    if check.kind == "distinct" and not (counts.successes and tally.present):
        return undecided(f"no request succeeded with a value at {check.path}, so there was nothing to compare")
    if tally.example:
        expected, actual = tally.example
        share = f"{tally.violated:,} of {counts.requests:,} exchanges broke it"
        return Ruling("violated", "no value twice" if check.kind == "distinct" else expected, actual, share)
    return undecided(doubt) if doubt else Ruling("held", reason=f"all {counts.requests:,} exchanges were judged")


def _statuses(check: Check, counts: Counts, lost: str | None) -> Ruling:
    assert check.expected
    wrong = Counter({code: n for code, n in counts.statuses.items() if not check.expected.test(code, Scope())})
    expected = check.expected.shown(Scope())
    if wrong:
        share = f"{wrong.total():,} of {counts.requests:,} exchanges broke it"
        return Ruling("violated", expected, max(sorted(wrong), key=wrong.__getitem__), share)
    return undecided(lost) if lost else Ruling("held", expected, sorted(counts.statuses))


def _count(check: Check, fitting: int, unknown: int, doubt: str | None, counts: Counts, evidence: Evidence) -> Ruling:
    assert check.expected
    scope = evidence.scope(check.expected.templated)
    expected = check.expected.shown(scope)
    if not any(check.expected.test(possible, scope) for possible in range(fitting, fitting + unknown + 1)):
        tally = ", ".join(f"{times} x {status}" for status, times in sorted(counts.statuses.items()))
        return Ruling("violated", expected, fitting, f"the answers were {tally}")
    return undecided(doubt) if unknown else Ruling("held", expected, fitting)


def judge_latency(check: Check, evidence: Evidence) -> Ruling:
    """Over all rounds: a percentile of each round's one request would be a maximum."""
    if id(check) not in evidence.latencies:
        evidence.latencies[id(check)] = _latency(check, evidence)
    return evidence.latencies[id(check)]


def _latency(check: Check, evidence: Evidence) -> Ruling:
    assert check.expected and check.percentile
    (place,) = check.places.values()
    total = Counts()
    for record in [evidence.setup] if place.phase == "setup" else evidence.rounds or [evidence.round]:
        if load := record.load_at(place):
            total.add(counts_at(place, load))
            continue
        for exchange in (each for each in record.exchanges if each.is_at(place)):
            if exchange.response is None:
                total.errors[exchange.ending] += 1
            if exchange.ending in ("ok", "timeout"):
                total.latencies[bucket((exchange.finished_ns - exchange.sent_ns) // 1000)] += 1
    answered = total.latencies.total() > total.errors["timeout"]
    if not answered or (actual := percentile_ms(total.latencies, check.percentile)) is None:
        return undecided("no request of the step got a response")
    scope = evidence.scope(check.expected.templated)
    # A timed-out request took at least that long, so it can break a bound but never keep one.
    if not check.expected.test(actual, scope):
        share = f"p{check.percentile:g} in ms, of {total.latencies.total():,} requests"
        return Ruling("violated", check.expected.shown(scope), actual, share)
    if total.errors:
        return undecided(f"{total.errors.total():,} requests got no response")
    return Ruling("held", check.expected.shown(scope), actual)


def by_status(place: Place, load: Load, evidence: Evidence) -> list[dict[str, Any]]:
    """The block's exchanges for an expression that only counts them."""
    block = evidence.program.stress_at(place)
    return [
        {"status": status, "user": call.user, "times": times}
        for call in (block.calls if block else ())
        if place.covers(call)
        for status, times in sorted(load.steps[call.lane_step].statuses.items())
    ]
