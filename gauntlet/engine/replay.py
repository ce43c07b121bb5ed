"""Replays a finding: how many rounds it takes, and when a clean replay proves nothing."""

from dataclasses import dataclass, replace
from typing import Literal

from gauntlet.engine.conclusion import Execution
from gauntlet.engine.digest import Digest
from gauntlet.judge.checks import least_controls
from gauntlet.judge.statistics import rounds_to_reproduce
from gauntlet.plan.freshness import starts_fresh
from gauntlet.plan.program import Program

Replay = Literal["reproduced", "not_reproduced", "inconclusive"]
# The rounds are planned from the recorded pace, which a replay may not keep.
_SHARE_OF_TIME = 0.6


@dataclass(frozen=True, slots=True)
class Allowance:
    """One finding's share of a call's limits."""

    requests: int
    seconds: float


def plan_replay(
    program: Program, original: Digest, hits: int, allowance: Allowance, can_force: bool = False
) -> tuple[Program, str | None]:
    """The program with enough rounds, and a warning if it could not have them."""
    hits -= original.forced_hits
    if not program.races or hits <= 0 or program.interleave or (can_force and original.forced_hits):
        return program, None
    bursts = original.rounds_run - original.rounds_forced
    needed = rounds_to_reproduce(min(hits, bursts), bursts)
    if program.rounds == 1 and not starts_fresh(program.plan):
        possible, cause = 1, "the plan does not start fresh each round, so it ran only"
    else:
        once = program.requests - program.rounds * program.requests_per_round
        once += 2 * least_controls(program) * program.requests_per_round
        by_count = (allowance.requests - once) // max(1, program.requests_per_round)
        by_time = allowance.seconds * _SHARE_OF_TIME * original.rounds_run / max(original.seconds, 0.001)
        possible, cause = max(1, min(by_count, int(by_time))), "the limits allowed only"
    rounds = min(max(needed, program.rounds), possible)
    shortfall = f"To miss the recorded hit rate less than once in 100 takes {needed:,} rounds; {cause} {rounds:,}."
    return replace(program, rounds=rounds), shortfall if rounds < needed else None


def outcome_of(replayed: Execution, original: Digest) -> tuple[Replay, str | None]:
    """The outcome, and the reason if the verdict says nothing about the finding."""
    verdict = replayed.result.verdict
    # A violation is doubted too: a 401 breaks most assertions, and is not the bug.
    doubt = _lacking_headers(replayed.digest, original)
    if doubt or verdict == "inconclusive" or (doubt := _doubt(replayed, original)):
        return "inconclusive", doubt
    return ("reproduced" if verdict == "violated" else "not_reproduced"), None


def _lacking_headers(now: Digest, original: Digest) -> str | None:
    lacking = ", ".join(user for user in original.users_with_headers if user not in now.users_with_headers)
    mend = "Give them in user_headers, or under `users` in the config."
    return f"The finding was made with headers for {lacking}. {mend}" if lacking else None


def _doubt(replayed: Execution, original: Digest) -> str | None:
    now = replayed.digest
    if original.replicas and not now.replicas and now.verdict == "held":
        return (
            f"The finding was made on {len(original.replicas) + 1} replicas, and one alone may hide it. Give them all."
        )
    if now.verdict == "held" and not now.rounds_forced and 0 < original.forced_hits == original.rounds_violated:
        return "Only a forced order showed the finding, and none was forced now. Give the service's database."
    if set(now.idle_races) - set(original.idle_races):
        return "No racer succeeded, unlike in the finding, so the race tested nothing."
    if original.any_success and not now.any_success:
        statuses = {int(result) for _, _, result in replayed.conclusion.answers if result.isdigit()}
        # A lone request that is now refused, as its plan expects, is what a fix looks like.
        refused = replayed.program.requests_per_round == 1 and now.verdict == "held"
        if not refused or any(status in (404, 410) or status >= 500 for status in statuses):
            return (
                "No request succeeded, unlike in the finding. The credentials may have expired, or what the plan "
                "names may be gone: create it in the plan."
            )
    return None
