"""Hands a shard's answers to the plan's checks as they arrive, since only a sample of them is kept.

An answer that is large, or slow to judge, would hold up every other worker and count in their latency. It is put
off instead: a child process observes it into a tally of its own, which is merged like another shard's.
"""

import asyncio
import contextlib
import copy
from collections import Counter
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from gauntlet.drone.offload import Moment, Overdue, in_child
from gauntlet.drone.stress import Later, Observer
from gauntlet.judge.checks import checks_of
from gauntlet.judge.checks.tallied import TalliedCheck
from gauntlet.judge.observation import Observation
from gauntlet.plan import effort
from gauntlet.plan.program import Call, Program, StressBlock
from gauntlet.plan.templates import Scope
from gauntlet.trace.load import Load, Tally
from gauntlet.trace.response import Response

_MOST_SECONDS_IN_PLACE = 0.001
_MOST_BYTES_IN_PLACE = 100_000
# With more than this put off, the workers wait.
_MOST_BYTES_PUT_OFF = 64 << 20
_BYTES_FOR_AN_ANSWER = 2_000
_MOST_KEPT_FOR_A_CHECK = 12
_NOT_JUDGED = "the load ended before all of its answers were judged"

# By the assertion's signature.
Checks = dict[str, TalliedCheck[Any]]


def checks_under_load(program: Program, block: StressBlock) -> Checks:
    """Those that must see each answer. What the counts of statuses can decide costs nothing for each request."""
    return {
        check.claim.signature: check
        for check in checks_of(program)
        if isinstance(check, TalliedCheck) and check.observes_in_shards
        for place in check.claim.places.values()
        if program.stress_at(place) is block and not check.reads_statuses_only(place)
    }


@dataclass(frozen=True, slots=True)
class _PutOff:
    lane_step: int
    signatures: list[str]
    response: Response
    scope: Scope
    served: bool


class Observers:
    def __init__(self, program: Program, block: StressBlock, load: Load) -> None:
        self._program, self._block, self._load = program, block, load
        self._checks = checks_under_load(program, block)
        load.tallies.update({signature: Tally() for signature in self._checks})
        self._moment = Moment()
        self._backlog: list[tuple[_PutOff, Callable[[], None]]] = []
        self._backlog_bytes = 0
        self._kept = Counter[str]()
        self._draining: asyncio.Task[None] | None = None

    def for_call(self, call: Call) -> Observer | None:
        checks = [
            (check, self._load.tallies[signature])
            for signature, check in self._checks.items()
            if any(place.covers(call) for place in check.claim.places.values())
        ]
        moment = self._moment

        def observe(response: Response, scope: Scope, served: bool) -> tuple[bool, Later | None]:
            notable, done = False, 0
            if response.size <= _MOST_BYTES_IN_PLACE:
                answer = Observation(call, response, scope, served)
                moment.start(_MOST_SECONDS_IN_PLACE)
                try:
                    for check, tally in checks:
                        notable |= check.take(tally, answer)
                        done += 1
                    return notable, None
                except Overdue:
                    pass
                finally:
                    moment.stop()
            signatures = [check.claim.signature for check, _ in checks[done:]]
            return notable, partial(self._put_off, _PutOff(call.lane_step, signatures, response, Scope(scope), served))

        return observe if checks else None

    @contextlib.asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        """Run the shard inside it. What is not judged by its end counts as unknown."""
        try:
            with effort.within(self._moment):
                yield
            if self._draining:
                await self._draining
        finally:
            if self._draining and self._draining.cancel():
                await asyncio.wait([self._draining])
            for answer, _ in self._backlog:
                for signature in answer.signatures:
                    self._load.tallies[signature].miss(_NOT_JUDGED)

    async def _put_off(self, answer: _PutOff, keep: Callable[[], None]) -> None:
        self._backlog.append((answer, keep))
        self._backlog_bytes += answer.response.size + _BYTES_FOR_AN_ANSWER
        if self._draining is None or self._draining.done():
            self._draining = asyncio.ensure_future(self._drain())
        if self._backlog_bytes > _MOST_BYTES_PUT_OFF:
            await asyncio.shield(self._draining)

    async def _drain(self) -> None:
        while batch := list(self._backlog):
            answers = [answer for answer, _ in batch]
            tallies, notable = await in_child(_observe_all, self._program, self._block.step_index, answers)
            del self._backlog[: len(batch)]
            self._backlog_bytes -= sum(each.response.size + _BYTES_FOR_AN_ANSWER for each in answers)
            for signature, tally in tallies.items():
                is_first_violation = tally.broken and not self._load.tallies[signature].broken
                self._checks[signature].merge(self._load.tallies[signature], tally)
                if is_first_violation or self._kept[signature] < _MOST_KEPT_FOR_A_CHECK:
                    for index in notable[signature]:
                        self._kept[signature] += 1
                        batch[index][1]()


def _observe_all(
    program: Program, step_index: int, answers: list[_PutOff]
) -> tuple[dict[str, Tally], dict[str, list[int]]]:
    """Each check's tally, and the places in `answers` of those that it wants kept."""
    block = next(each for each in program.stresses if each.step_index == step_index)
    checks, calls = checks_under_load(program, block), block.calls
    tallies = {signature: Tally() for signature in checks}
    notable: dict[str, list[int]] = {signature: [] for signature in checks}
    for index, each in enumerate(answers):
        # A copy, so that its parsed body does not outlive it.
        observation = Observation(calls[each.lane_step], copy.copy(each.response), each.scope, each.served)
        for signature in each.signatures:
            if checks[signature].take(tallies[signature], observation):
                notable[signature].append(index)
    return tallies, notable
