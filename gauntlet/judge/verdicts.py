"""Three-valued verdicts, and how they combine. Nothing is averaged."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from gauntlet.trace.model import Exchange

Verdict = Literal["held", "violated", "inconclusive"]
AnswerPart = Literal["status", "body", "rows"]
_RANK = {"held": 0, "inconclusive": 1, "violated": 2}


class RawDifference(NamedTuple):
    """One way in which a round is unlike the nearest serial order."""

    # A step's id, a racer such as `pay[0]`, or table:NAME.
    step: str
    part: AnswerPart
    path: str
    expected: Any
    actual: Any
    # The racer's lane and the table, if `step` names one.
    lane: int | None
    table: str | None
    # For a status: how many more answers had each one than in that order.
    surplus: dict[str, int]


class Ruling(NamedTuple):
    """One assertion's verdict in one round."""

    verdict: Verdict
    expected: Any = None
    actual: Any = None
    reason: str | None = None
    exchange: Exchange | None = None
    # Of several violated rounds, one of the gravest is shown.
    gravity: int = 0
    # For an inconclusive ruling: the round never got to the test, so it cannot have hit the bug.
    excusable: bool = False
    # For a ruling that holds: what the assertion reads was skipped, so it was not exercised.
    passed_over: bool = False
    # For a ruling that holds: no answer had a value at the assertion's path.
    found_nothing: bool = False
    # For a ruling that holds: the racers were seen to change state, although none was served.
    refusals_had_effects: bool = False
    differences: tuple[RawDifference, ...] = ()
    # For a violation of `serializable`: what went wrong.
    anomaly: str | None = None
    # For an inconclusive ruling: the name of the step, variable or field that was not there, if that is the cause.
    lacked: str | None = None


def undecided(reason: object, lacked: str | None = None) -> Ruling:
    return Ruling("inconclusive", reason=str(reason), lacked=lacked)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """With no verdicts there is no evidence, and that is never `held`."""
    return max(verdicts, key=_RANK.__getitem__, default="inconclusive")


def over_rounds(verdicts: Sequence[Verdict], every: bool) -> Verdict:
    """Nine rounds in ten must hold, or `every` one."""
    if "violated" in verdicts:
        return "violated"
    enough = bool(verdicts) and verdicts.count("held") * 10 >= len(verdicts) * (10 if every else 9)
    return "held" if enough else "inconclusive"
