"""Decides where a trace is judged, and for how long, so that judging never stalls sending."""

import contextlib
import time
from collections.abc import Iterator

from gauntlet.drone.offload import Moment, Overdue, in_child
from gauntlet.engine.conclusion import Conclusion, Secrets, conclude
from gauntlet.judge.judgement import Judgement, judge
from gauntlet.plan import effort
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.program import Program, Schedule
from gauntlet.trace.model import Trace

# What may be judged in place. The seconds bound patterns, queries and expressions, and the bytes bound the rest.
_MOST_SECONDS_IN_PLACE = 0.05
_MOST_BYTES_IN_PLACE = 500_000
_BYTES_FOR_AN_EXCHANGE = 1_000
_ASSERTIONS_IN_A_PASS = 8
_OUT_OF_TIME = "judging ran out of time. Simplify the assertions, or raise limits.max_seconds"

# One entry for each execution in this process whose requests are being timed.
_timed: list[None] = []


@contextlib.contextmanager
def timing() -> Iterator[None]:
    """Meanwhile nothing is judged in place, however small."""
    _timed.append(None)
    try:
        yield
    finally:
        _timed.pop()


async def decide(
    program: Program, trace: Trace, secrets: Secrets, until: float, *, last: bool
) -> Conclusion | list[Schedule]:
    """The conclusion; or, unless this is the `last` pass, the controls that the judge still needs.

    `until` is a reading of time.monotonic. What is undecided by then is inconclusive.
    """
    if not _timed and _is_small(program, trace):
        moment = Moment()
        moment.start(_MOST_SECONDS_IN_PLACE)
        with contextlib.suppress(Overdue):
            with effort.within(moment):
                judgement = judge(program, trace)
            return _unless_controls_are_wanted(program, trace, judgement, secrets, last)
    return await in_child(_decide, program, trace, secrets, until, last)


def judge_until(program: Program, trace: Trace, until: float, redacted: bool = False) -> Judgement:
    def seconds_left() -> float:
        if (left := until - time.monotonic()) <= 0:
            trace.cut_short = trace.cut_short or _OUT_OF_TIME
            raise Undecidable(_OUT_OF_TIME)
        return left

    with effort.within(seconds_left):
        return judge(program, trace, redacted=redacted)


def _decide(program: Program, trace: Trace, secrets: Secrets, until: float, last: bool) -> Conclusion | list[Schedule]:
    judgement = judge_until(program, trace, until)
    return _unless_controls_are_wanted(program, trace, judgement, secrets, last or trace.cut_short is not None)


def _unless_controls_are_wanted(
    program: Program, trace: Trace, judgement: Judgement, secrets: Secrets, last: bool
) -> Conclusion | list[Schedule]:
    if judgement.wanted_controls and not last:
        return judgement.wanted_controls
    return conclude(program, trace, judgement, secrets)


def _is_small(program: Program, trace: Trace) -> bool:
    room = _MOST_BYTES_IN_PLACE // (1 + len(program.claims) // _ASSERTIONS_IN_A_PASS)
    for record in trace.all_rounds():
        room -= sum(_BYTES_FOR_AN_EXCHANGE + (each.response.size if each.response else 0) for each in record.exchanges)
        if room < 0:
            return False
    return True
