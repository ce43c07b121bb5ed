"""One shard of a stress block: its workers, their arrivals, and the counts that they keep."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter_ns

from gauntlet.drone import variables
from gauntlet.drone.budget import OutOfBudget
from gauntlet.drone.client import REPLICA, Client
from gauntlet.drone.failures import FAILURES, Unfinished, classify
from gauntlet.drone.halting import Halted, RanOut
from gauntlet.drone.pending import Pending
from gauntlet.drone.polling import poll
from gauntlet.drone.sampling import ExchangeSample
from gauntlet.drone.stencil import Stencil, can_have_a_stencil
from gauntlet.drone.stopwatch import TIMED_OUT, Stopwatch
from gauntlet.drone.stress_sender import Outbox, StressSender
from gauntlet.drone.wire import Outgoing
from gauntlet.plan.program import Call, StressBlock, Wait
from gauntlet.plan.request import Rendered
from gauntlet.plan.templates import Scope, Unrenderable
from gauntlet.trace.load import Counts, Load
from gauntlet.trace.model import Ending, Exchange, Round
from gauntlet.trace.response import Response
from gauntlet.trace.served import carries_error, error_key, says_served

# Takes on an answer whose judging was put off, with the function that keeps its exchange.
Later = Callable[[Callable[[], None]], Awaitable[None]]
# Given an answer and whether it was served. It says whether to keep the exchange, and what it has put off.
Observer = Callable[[Response, Scope, bool], tuple[bool, Later | None]]
# What a record is made from, if one is wanted.
# The text is the path, and the times are: sent, first byte, finished.
_Answered = tuple[Call, Rendered, Outgoing, str, Response, int, int, int, Unfinished | None]
# Timers tick in milliseconds, so an arrival is late only well beyond that.
_LATE_NS = 20_000_000
_BINDINGS = "$bindings"
_DEADLINE_CHECK_SECONDS = 0.025
_FEWEST_FAILURES_TO_STOP = 20
_MOST_KEPT_OF_AN_ERROR = 5


@dataclass(frozen=True, slots=True)
class ShardShare:
    """Shard `index` of `count` takes every count-th worker and every count-th iteration."""

    index: int = 0
    count: int = 1


class _StepState:
    """What a shard knows of one request step on one replica."""

    def __init__(self, call: Call, counts: Counts, observe: Observer | None) -> None:
        self.counts, self.observe, self.timeout_ns = counts, observe, int(call.request.timeout_s * 1e9)
        self.is_plain = not (call.request.method == "HEAD" or call.request.follow_redirects or call.until)
        self.stencil: Stencil | None = None
        self.can_have_a_stencil = self.is_plain and can_have_a_stencil(call)
        self.statuses: set[int] = set()
        # Once it has been sent: the key under which a 200 would refuse it.
        self.error_key: str | None = None


class Shard:
    def __init__(
        self,
        block: StressBlock,
        share: ShardShare,
        client: Client,
        scope: Scope,
        load: Load,
        observers: Sequence[Observer | None],
    ) -> None:
        """`scope` has the $unique from which each iteration's own is made. `load` is filled in as it goes."""
        self._block, self._share, self._client, self._scope = block, share, client, scope
        self._load = load
        self._steps = [list(map(_StepState, block.calls, load.steps, observers)) for _ in client.target.replicas]
        self._base_path = client.target.base_path
        self.sample = ExchangeSample(block.keeps_whole)
        self._numbers: Iterator[int] = (
            itertools.count(share.index, share.count)
            if block.iterations is None
            else iter(range(share.index, block.iterations, share.count))
        )
        self._workers = range(share.index, block.workers, share.count)
        self._start_ns = self._end_ns = 0
        self._failures_running = 0
        self._stopped = False

    @property
    def share_done(self) -> float:
        if self._block.iterations:
            return min(1, self._load.iterations * self._share.count / self._block.iterations)
        return min(1, (perf_counter_ns() - self._start_ns) / (self._end_ns - self._start_ns)) if self._end_ns else 0

    async def run(self) -> None:
        """Raises OutOfBudget."""
        block, load = self._block, self._load
        self._start_ns = perf_counter_ns()
        self._end_ns = self._start_ns + int(block.duration_s * 1e9) + 1 if block.duration_s else 0
        self._stopwatch = Stopwatch(load, self._start_ns)
        outbox = Outbox()
        senders = [StressSender(self._client.cap, outbox) for _ in self._workers]
        load.started_ns = self._start_ns - self._client.epoch_ns
        try:
            async with asyncio.TaskGroup() as group:
                watchdog = group.create_task(self._watch(senders))
                workers = [group.create_task(self._work(*each)) for each in zip(self._workers, senders, strict=True)]
                await asyncio.wait(workers)
                watchdog.cancel()
        finally:
            for sender in senders:
                sender.close()
            self._stopwatch.turn(now := perf_counter_ns())
            load.seconds = (now - self._start_ns) / 1e9
            if block.rate and block.iterations:
                load.missed_arrivals = (
                    len(range(self._share.index, block.iterations, self._share.count)) - load.iterations
                )
        for worker in workers:
            if stop := worker.result():
                raise stop

    async def _watch(self, senders: list[StressSender]) -> None:
        while True:
            await asyncio.sleep(_DEADLINE_CHECK_SECONDS)
            now = perf_counter_ns()
            for sender in senders:
                sender.enforce_deadline(now)

    async def _work(self, worker: int, sender: StressSender) -> OutOfBudget | None:
        block, load, unique = self._block, self._load, self._scope["$unique"]
        shared = self._scope | {"$copy": worker, REPLICA: worker % len(self._steps)}
        steps = self._steps[shared[REPLICA]]
        for number in self._numbers:
            planned_ns = await self._arrive(number, block.rate) if block.rate else 0
            if self._stopped or (self._end_ns and perf_counter_ns() >= self._end_ns + (_LATE_NS if planned_ns else 0)):
                break
            load.iterations += 1
            if planned_ns and perf_counter_ns() - planned_ns > _LATE_NS:
                load.late_arrivals += 1
            scope = Scope(shared)
            scope["$iteration"], scope["$unique"] = number, f"{unique}{number:06x}"
            sources: list[_Answered] = []
            try:
                for stage in block.stages:
                    if isinstance(stage, Wait):
                        await asyncio.sleep(stage.seconds)
                        planned_ns = planned_ns and planned_ns + int(stage.seconds * 1e9)
                        continue
                    if not (stage.lets_before or stage.when) or await self._is_due(stage, scope):
                        if not await self._exchange(stage, steps[stage.lane_step], scope, sender, planned_ns, sources):
                            break
                        planned_ns = 0
                    if stage.lets_after:
                        await variables.assign(stage.lets_after, scope, scope.setdefault(_BINDINGS, []))
            except Halted as stop:
                load.abandoned += 1
                load.polls_ran_out += isinstance(stop, RanOut)
                load.abandoned_because = load.abandoned_because or stop.halt.message
                if not any(step.statuses or step.counts.errors for step in itertools.chain(*self._steps)):
                    self._stopped = True  # the first request cannot be built, and so it will stay
                await asyncio.sleep(0)
            except OutOfBudget as stop:
                self._stopped = True
                return stop
        return None

    async def _arrive(self, number: int, rate: float) -> int:
        planned_ns = self._start_ns + int(number / rate * 1e9)
        while (early_ns := planned_ns - perf_counter_ns()) > 500_000 and not self._stopped:
            await asyncio.sleep(min(max(early_ns / 1e9, 0.001), 1))
        return planned_ns

    async def _is_due(self, call: Call, scope: Scope) -> bool:
        # An iteration keeps no round, so its bindings go with the exchanges that are kept.
        iteration = Round(scope["$round"], scope["$unique"], bindings=scope.setdefault(_BINDINGS, []))
        if await self._client.is_due(call, scope, iteration):
            return True
        await asyncio.sleep(0)  # a worker that skips every step would never yield
        return False

    async def _follow(self, pending: Pending, response: Response, sender: StressSender) -> Response:
        """Redirects, and then the attempts of a poll."""
        call, user, first = pending.call, pending.user, pending.outgoing

        async def to_the_end(response: Response) -> Response:
            if not call.request.follow_redirects:
                return response
            return await self._client.redirects.follow(
                pending, response, lambda hop: sender.send(user, hop, call.request.timeout_s)
            )

        async def send_again() -> Response:
            self._client.budget.spend_request(call.phase)
            pending.outgoing = user.prepare(pending.rendered, first.path, first.replica)
            response, _ = await sender.send(user, pending.outgoing, call.request.timeout_s)
            user.take_cookies(response, first.path)
            return await to_the_end(response)

        response = await to_the_end(response)
        return await poll(call, pending.scope, response, send_again, call.until.timeout_s) if call.until else response

    async def _exchange(
        self,
        call: Call,
        step: _StepState,
        scope: Scope,
        sender: StressSender,
        planned_ns: int,
        sources: list[_Answered],
    ) -> bool:
        """False if no whole response came. Raises Halted."""
        client, stencil = self._client, step.stencil
        if stencil and stencil.changes == stencil.user.changes and (path := _path_for(call, scope)):
            client.budget.spend_request(call.phase)
            user, rendered, outgoing = stencil.user, stencil.rendered, stencil.outgoing
            request, path = stencil.before + path.encode() + stencil.after, self._base_path + path
        else:
            user, rendered, outgoing = client.prepare(call, scope)
            request, path = outgoing.whole(), outgoing.path
            if step.can_have_a_stencil and not user.has_cookies:
                step.stencil = Stencil(user, rendered, outgoing, self._base_path)
        unfinished, sent_ns = None, perf_counter_ns()
        try:
            answered = step.is_plain and sender.try_shortcut(user, request, sent_ns + step.timeout_ns)
            if answered and (answer := await answered):
                response, first_byte_ns = answer
            else:
                outgoing = outgoing if outgoing.path is path else replace(outgoing, path=path)
                sending = (
                    sender.finish(user, outgoing) if answered else sender.send(user, outgoing, call.request.timeout_s)
                )
                response, first_byte_ns = await sending
                user.take_cookies(response, outgoing.path)
                if call.request.follow_redirects or call.until:
                    exchange = client.record(call, scope, rendered, outgoing, 0, 0)
                    response = await self._follow(
                        Pending(call, scope, user, rendered, outgoing, exchange), response, sender
                    )
            finished_ns = perf_counter_ns()
            if answered and finished_ns > sender.deadline_ns:
                raise TimeoutError
        except Unfinished as error:
            unfinished, (response, first_byte_ns), finished_ns = error, error.answer, perf_counter_ns()
        except FAILURES as error:
            exchange = client.record(call, scope, rendered, replace(outgoing, path=path), sent_ns, 0)
            self._note_loss(error, exchange, planned_ns or sent_ns, scope, sources)
            return False
        status, counts = response.status, step.counts
        notable, broken_off = status not in step.statuses, unfinished is not None and not unfinished.is_stream
        if notable:
            step.statuses.add(status)
            step.error_key = error_key(path, outgoing.headers, rendered.body and rendered.body[0])
        if unfinished and broken_off:
            counts.statuses[status] += 1
            counts.broken_off += 1
            self._lose(classify(unfinished)[0], call.lane_step, planned_ns or sent_ns)
            notable |= counts.broken_off == 1
        else:
            self._failures_running = 0
            if unfinished:
                counts.streaming += 1
                client.warn_of_a_stream(call)
            self._stopwatch.add(
                call.lane_step, status, planned_ns if 0 < planned_ns < sent_ns else sent_ns, finished_ns
            )
        if refused := step.error_key is not None and carries_error(response, step.error_key):
            counts.refused_in_body[status] += 1
        kept = call, rendered, outgoing, path, response, sent_ns, first_byte_ns, finished_ns, unfinished
        if call.extract:
            await client.extract(call, scope, response)
        if step.observe:
            wanted, later = step.observe(response, scope, not refused and says_served(status))
            notable |= wanted
            if later:
                await later(partial(self._keep, Scope(scope), kept, list(sources), True))
        if notable or self.sample.room_for_all > 0 or finished_ns - sent_ns > self.sample.slow_ns:
            if self.sample.room_for_all > 0:
                client.budget.trace_bytes_left -= response.size
            self._keep(scope, kept, sources, notable)
        if broken_off:
            return False
        if call is not self._block.stages[-1]:
            sources.append(kept)
        if call.require:
            client.enforce(call, scope, path, response)
        return True

    def _note_loss(
        self, error: BaseException, exchange: Exchange, since_ns: int, scope: Scope, sources: list[_Answered]
    ) -> None:
        exchange.ending, exchange.note = classify(error)
        exchange.finished_ns = self._lose(exchange.ending, exchange.lane_step, since_ns) - self._client.epoch_ns
        exchange.bindings = scope.get(_BINDINGS)
        notable = self._load.steps[exchange.lane_step].errors[exchange.ending] <= _MOST_KEPT_OF_AN_ERROR
        self.sample.offer(exchange, (self._record(scope, each) for each in sources), notable=notable)

    def _keep(self, scope: Scope, answered: _Answered, sources: list[_Answered], notable: bool) -> None:
        exchange = self._record(scope, answered)
        self.sample.offer(exchange, (self._record(scope, each) for each in sources), notable=notable)

    def _record(self, scope: Scope, answered: _Answered) -> Exchange:
        call, rendered, outgoing, path, response, sent_ns, first_byte_ns, finished_ns, unfinished = answered
        exchange = self._client.record(call, scope, rendered, replace(outgoing, path=path), sent_ns, finished_ns)
        exchange.ending, exchange.note = classify(unfinished) if unfinished else ("ok", None)
        exchange.bindings = scope.get(_BINDINGS)
        exchange.response, exchange.first_byte_ns = response, first_byte_ns - self._client.epoch_ns
        return exchange

    def _lose(self, ending: Ending, lane_step: int, since_ns: int) -> int:
        now = perf_counter_ns()
        self._load.steps[lane_step].errors[ending] += 1
        if ending == "timeout":
            self._stopwatch.add(lane_step, TIMED_OUT, since_ns, now)
        else:
            self._stopwatch.add_untimed(now)
        self._failures_running += 1
        if self._failures_running >= max(_FEWEST_FAILURES_TO_STOP, 2 * len(self._workers)):
            self._stopped = self._load.fell_over = True
        return now


def _path_for(call: Call, scope: Scope) -> str | None:
    """None for a path that has no value or an empty query. `Client.prepare` deals with those."""
    scope["$user"] = call.user
    try:
        path = call.request.render_path(scope)
    except Unrenderable:
        return None
    return None if path[-1] == "?" else path
