"""One shard of a stress block: its workers, their arrivals, and the counts that they keep."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter_ns

from gauntlet.drone import variables
from gauntlet.drone.budget import OutOfBudget
from gauntlet.drone.client import REPLICA, Client
from gauntlet.drone.failures import FAILURES, Unfinished, classify
from gauntlet.drone.halting import Halted, RanOut
from gauntlet.drone.pending import Pending
from gauntlet.drone.polling import poll
from gauntlet.drone.sampling import Sample
from gauntlet.drone.stress_sender import StressSender
from gauntlet.drone.wire import Outgoing
from gauntlet.plan.program import Call, Stress, Wait
from gauntlet.plan.request import Rendered
from gauntlet.plan.templates import Scope
from gauntlet.trace.history import ERROR, Tick, class_of
from gauntlet.trace.load import Load, bucket
from gauntlet.trace.model import Ending, Exchange, Round
from gauntlet.trace.response import Response
from gauntlet.trace.served import carries_error, error_key, says_served

# Takes on an answer whose judging was put off, with the function that keeps its exchange.
Later = Callable[[Callable[[], None]], Awaitable[None]]
# Given an answer and whether it was served. It says whether to keep the exchange, and what it has put off.
Observer = Callable[[Response, Scope, bool], tuple[bool, Later | None]]
# What a record is made from, if one is wanted. The times are: sent, first byte, finished.
_Answered = tuple[Call, Rendered, Outgoing, Response, int, int, int, Unfinished | None]
# Timers tick in milliseconds, so an arrival is late only well beyond that.
_LATE_NS = 20_000_000
_BINDINGS = "$bindings"
_DEADLINE_CHECK_SECONDS = 0.025
_FEWEST_FAILURES_TO_STOP = 20
_MOST_KEPT_OF_AN_ERROR = 5


@dataclass(frozen=True, slots=True)
class Share:
    """Shard `index` of `count` takes every count-th worker and every count-th iteration."""

    index: int = 0
    count: int = 1


class Shard:
    def __init__(
        self,
        block: Stress,
        share: Share,
        client: Client,
        scope: Scope,
        load: Load,
        observers: Sequence[Observer | None],
    ) -> None:
        """`scope` has the $unique from which each iteration's own is made. `load` is filled in as it goes."""
        self._block, self._share, self._client, self._scope = block, share, client, scope
        self._load, self._observers = load, observers
        # For each request, once it has been sent: the key under which a 200 would refuse it.
        self._error_keys: dict[int, str | None] = {}
        self.sample = Sample(block.keeps_whole)
        self._numbers: Iterator[int] = (
            itertools.count(share.index, share.count)
            if block.iterations is None
            else iter(range(share.index, block.iterations, share.count))
        )
        self._workers = range(share.index, block.workers, share.count)
        self._start_ns = self._end_ns = self._tick_end_ns = 0
        self._tick = Tick()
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
        senders = [StressSender(self._client.cap) for _ in self._workers]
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
            self._turn_to(now := perf_counter_ns())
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
        shared = self._scope | {"$copy": worker, REPLICA: worker % len(self._client.target.replicas)}
        for number in self._numbers:
            planned_ns = await self._arrive(number, block.rate) if block.rate else 0
            if self._stopped or (self._end_ns and perf_counter_ns() >= self._end_ns + (_LATE_NS if planned_ns else 0)):
                break
            load.iterations += 1
            load.late_arrivals += planned_ns > 0 and perf_counter_ns() - planned_ns > _LATE_NS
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
                        if not await self._exchange(stage, scope, sender, planned_ns, sources):
                            break
                        planned_ns = 0
                    if stage.lets_after:
                        await variables.assign(stage.lets_after, scope, scope.setdefault(_BINDINGS, []))
            except Halted as stop:
                load.abandoned += 1
                load.polls_ran_out += isinstance(stop, RanOut)
                load.abandoned_because = load.abandoned_because or stop.halt.message
                if not any(counts.requests for counts in load.steps):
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
        self, call: Call, scope: Scope, sender: StressSender, planned_ns: int, sources: list[_Answered]
    ) -> bool:
        """False if no whole response came. Raises Halted."""
        client, counts = self._client, self._load.steps[call.lane_step]
        user, rendered, outgoing = client.prepare(call, scope)
        timeout_s, sent_ns = call.request.timeout_s, perf_counter_ns()
        unfinished = None
        try:
            response, first_byte_ns = await sender.send(user, outgoing, timeout_s)
            user.take_cookies(response, outgoing.path)
            if call.request.follow_redirects or call.until:
                pending = Pending(
                    call, scope, user, rendered, outgoing, client.record(call, scope, rendered, outgoing, 0, 0)
                )
                response = await self._follow(pending, response, sender)
        except Unfinished as error:
            unfinished, (response, first_byte_ns) = error, error.answer
        except FAILURES as error:
            ending, note = classify(error)
            finished_ns = self._lose(ending, call, planned_ns or sent_ns)
            exchange = client.record(call, scope, rendered, outgoing, sent_ns, finished_ns)
            exchange.ending, exchange.note, exchange.bindings = ending, note, scope.get(_BINDINGS)
            notable = counts.errors[ending] <= _MOST_KEPT_OF_AN_ERROR
            self.sample.offer(exchange, (self._record(scope, each) for each in sources), notable=notable)
            return False
        finished_ns, status = perf_counter_ns(), response.status
        seen = counts.statuses[status] = counts.statuses.get(status, 0) + 1
        notable, broken_off = seen == 1, unfinished is not None and not unfinished.is_stream
        if unfinished and broken_off:
            counts.broken_off += 1
            self._lose(classify(unfinished)[0], call, planned_ns or sent_ns)
            notable |= counts.broken_off == 1
        else:
            self._failures_running = 0
            counts.streaming += unfinished is not None
            self._time(call, min(planned_ns or sent_ns, sent_ns), finished_ns, class_of(status))
        if seen == 1:
            body = rendered.body and rendered.body[0]
            self._error_keys[call.lane_step] = error_key(outgoing.path, outgoing.headers, body)
        key = self._error_keys[call.lane_step]
        if refused := key is not None and carries_error(response, key):
            counts.refused_in_body[status] += 1
        answered = call, rendered, outgoing, response, sent_ns, first_byte_ns, finished_ns, unfinished
        if call.extract:
            await client.extract(call, scope, response)
        if observe := self._observers[call.lane_step]:
            wanted, later = observe(response, scope, not refused and says_served(status))
            notable |= wanted
            if later:
                await later(partial(self._keep, Scope(scope), answered, list(sources), True))
        if notable or self.sample.room_for_all > 0 or finished_ns - sent_ns > self.sample.slow_ns:
            if self.sample.room_for_all > 0:
                client.budget.trace_bytes_left -= response.size
            self._keep(scope, answered, sources, notable)
        if broken_off:
            return False
        if call.extract and call is not self._block.stages[-1]:
            sources.append(answered)
        if call.require:
            client.enforce(call, scope, outgoing.path, response)
        return True

    def _keep(self, scope: Scope, answered: _Answered, sources: list[_Answered], notable: bool) -> None:
        exchange = self._record(scope, answered)
        self.sample.offer(exchange, (self._record(scope, each) for each in sources), notable=notable)

    def _record(self, scope: Scope, answered: _Answered) -> Exchange:
        call, rendered, outgoing, response, sent_ns, first_byte_ns, finished_ns, unfinished = answered
        exchange = self._client.record(call, scope, rendered, outgoing, sent_ns, finished_ns)
        exchange.ending, exchange.note = classify(unfinished) if unfinished else ("ok", None)
        exchange.bindings = scope.get(_BINDINGS)
        exchange.response, exchange.first_byte_ns = response, first_byte_ns - self._client.epoch_ns
        return exchange

    def _turn_to(self, now_ns: int) -> None:
        history = self._load.history
        self._tick = history.tick_at(now_ns - self._start_ns)
        self._tick_end_ns = self._start_ns + history.length_ns

    def _time(self, call: Call, since_ns: int, now_ns: int, outcome: str) -> None:
        if now_ns >= self._tick_end_ns:
            self._turn_to(now_ns)
        microseconds, tick = (now_ns - since_ns) // 1000, self._tick
        latencies, key = self._load.steps[call.lane_step].latencies, bucket(microseconds)
        latencies[key] = latencies.get(key, 0) + 1
        tick.outcomes[outcome] += 1
        tick.total_us += microseconds
        if microseconds > tick.longest_us:
            tick.longest_us = microseconds

    def _lose(self, ending: Ending, call: Call, since_ns: int) -> int:
        now = perf_counter_ns()
        self._load.steps[call.lane_step].errors[ending] += 1
        if ending == "timeout":
            self._time(call, since_ns, now, ERROR)
        else:
            self._turn_to(now)
            self._tick.outcomes[ERROR] += 1
            self._tick.untimed += 1
        self._failures_running += 1
        if self._failures_running >= max(_FEWEST_FAILURES_TO_STOP, 2 * len(self._workers)):
            self._stopped = self._load.fell_over = True
        return now
