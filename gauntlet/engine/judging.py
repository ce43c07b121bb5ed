"""Decides where a trace is judged, and for how long, so that judging never stalls sending.

A small trace is judged in place, unless requests are being timed. A larger one goes to a child process; or, while
nothing else is being sent, to a thread, which saves the copying and gives way as soon as something is.
"""

import asyncio
import contextlib
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from gauntlet.drone.offload import Moment, Overdue, in_child
from gauntlet.engine.conclusion import Conclusion, Secrets, conclude
from gauntlet.judge.judgement import Judgement, judge
from gauntlet.judge.serial import long_lists
from gauntlet.plan import effort
from gauntlet.plan.experiments import Control
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.program import Program
from gauntlet.trace.model import Round, Trace

# What may be judged in place. The seconds bound patterns, queries and expressions, and the bytes bound the rest.
_MOST_SECONDS_IN_PLACE = 0.05
_MOST_BYTES_IN_PLACE = 500_000
# A thread cannot give way in the middle of the rest, so that must not take long.
_MOST_BYTES_IN_A_THREAD = 20_000_000
_BYTES_FOR_AN_EXCHANGE = 1_000
_ASSERTIONS_IN_A_PASS = 8
_OUT_OF_TIME = "judging ran out of time. Simplify the assertions, or raise limits.max_seconds"

T = TypeVar("T")
Decision = Conclusion | list[Control]

# For each execution in this process that is sending: whether its requests are timed.
_sending: list[bool] = []
# The judgements in threads, each with the signal that tells it to give way.
_in_threads: dict[Future[Decision | None], threading.Event] = {}
_threads = ThreadPoolExecutor(thread_name_prefix="gauntlet-judge")


@contextlib.asynccontextmanager
async def sending(timed: bool) -> AsyncIterator[None]:
    _sending.append(timed)
    try:
        for work, give_way in _in_threads.copy().items():
            give_way.set()
            await asyncio.wait([asyncio.wrap_future(work)])
        yield
    finally:
        _sending.remove(timed)


async def decide(program: Program, trace: Trace, secrets: Secrets, until: float, *, last: bool) -> Decision:
    """The conclusion; or, unless this is the `last` pass, the controls that the judge still needs.

    `until` is a reading of time.monotonic. What is undecided by then is inconclusive.
    """
    size = _size(program, trace)
    if size <= _MOST_BYTES_IN_PLACE and not any(_sending):
        with contextlib.suppress(Overdue):
            with effort.within(Moment(_MOST_SECONDS_IN_PLACE)):
                judgement = judge(program, trace)
            return _unless_controls_are_wanted(program, trace, judgement, secrets, last)
    if (
        size <= _MOST_BYTES_IN_A_THREAD
        and not _sending
        and (decision := await _in_thread(program, trace, secrets, until, last))
    ):
        return decision
    return await in_child(_decide, program, trace, secrets, until, last)


async def between_requests(runs: Sequence[Round], until: float, function: Callable[..., T], *arguments: Any) -> T:
    """For what the judge must say while its execution goes on. `runs` are those whose bodies it reads."""
    size = sum(each.response.size for record in runs for each in record.exchanges if each.response)
    if size <= _MOST_BYTES_IN_PLACE and not any(_sending):
        with contextlib.suppress(Overdue), effort.within(Moment(_MOST_SECONDS_IN_PLACE)):
            return function(*arguments)
    return await in_child(_call_until, until, function, *arguments)


def _call_until(until: float, function: Callable[..., T], *arguments: Any) -> T:
    def seconds_left() -> float:
        if (left := until - time.monotonic()) <= 0:
            raise Undecidable(_OUT_OF_TIME)
        return left

    with effort.within(seconds_left):
        return function(*arguments)


def judge_until(
    program: Program, trace: Trace, until: float, redacted: bool = False, give_way: threading.Event | None = None
) -> Judgement:
    def seconds_left() -> float:
        if give_way and give_way.is_set():
            raise Overdue
        if (left := until - time.monotonic()) <= 0:
            trace.cut_short = trace.cut_short or _OUT_OF_TIME
            raise Undecidable(_OUT_OF_TIME)
        return left

    with effort.within(seconds_left):
        return judge(program, trace, redacted=redacted)


async def _in_thread(program: Program, trace: Trace, secrets: Secrets, until: float, last: bool) -> Decision | None:
    """None if it gave way."""
    give_way = threading.Event()

    def work() -> Decision | None:
        with contextlib.suppress(Overdue):
            return _decide(program, trace, secrets, until, last, give_way)
        return None

    running = _threads.submit(work)
    _in_threads[running] = give_way
    try:
        return await asyncio.shield(ending := asyncio.wrap_future(running))
    except asyncio.CancelledError:
        give_way.set()
        if not isinstance(decision := await ending, Conclusion) or (task := asyncio.current_task()) is None:
            raise
        # The trace is redacted now, and cannot be judged again. The cancellation comes back at the next wait.
        task.uncancel()
        task.cancel()
        return decision
    finally:
        del _in_threads[running]


def _decide(
    program: Program, trace: Trace, secrets: Secrets, until: float, last: bool, give_way: threading.Event | None = None
) -> Decision:
    judgement = judge_until(program, trace, until, give_way=give_way)
    return _unless_controls_are_wanted(program, trace, judgement, secrets, last or trace.cut_short is not None)


def _unless_controls_are_wanted(
    program: Program, trace: Trace, judgement: Judgement, secrets: Secrets, last: bool
) -> Decision:
    if judgement.wanted_controls and not last:
        return judgement.wanted_controls
    long_lists.forget()
    return conclude(program, trace, judgement, secrets)


def _size(program: Program, trace: Trace) -> int:
    sizes = (_BYTES_FOR_AN_EXCHANGE + (each.response.size if each.response else 0) for each in trace.exchanges())
    return sum(sizes) * (1 + len(program.claims) // _ASSERTIONS_IN_A_PASS)
