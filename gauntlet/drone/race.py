"""One round of one race: each lane's set-up, the burst, and then the rest of each lane."""

import asyncio
from collections.abc import Awaitable, Coroutine, Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Any

from gauntlet.drone.barrier import Seat
from gauntlet.drone.budget import OutOfBudget
from gauntlet.drone.client import Client
from gauntlet.drone.failures import Unfinished
from gauntlet.drone.halting import Halted
from gauntlet.drone.pending import Pending
from gauntlet.drone.release import choose_release
from gauntlet.drone.variables import assign, merge_variables
from gauntlet.drone.wire import Answer
from gauntlet.plan.experiments import automatic_offsets
from gauntlet.plan.program import Call, Lane, Race, Turn
from gauntlet.plan.templates import Scope
from gauntlet.trace.model import Burst, Round

Stop = Halted | OutOfBudget


@dataclass(slots=True)
class LaneCopy:
    """One copy of a lane, with the variables that are its own until the block ends."""

    lane: Lane
    scope: Scope

    @property
    def call_at_the_barrier(self) -> Call:
        return self.lane.calls[self.lane.barrier_at]


def copies_of(lanes: Iterable[Lane], client: Client, scope: Scope) -> list[LaneCopy]:
    copies = [(lane, copy) for lane in lanes for copy in range(lane.copies)]
    return [LaneCopy(lane, client.lane_scope(scope, copy, racer)) for racer, (lane, copy) in enumerate(copies)]


async def run_race(race: Race, client: Client, scope: Scope, record: Round) -> None:
    racers = copies_of(race.lanes, client, scope)
    try:
        # Nothing is staged until every lane is ready: a half-sent request could block another lane's set-up.
        await _together(
            run_calls(each.lane.calls[: each.lane.barrier_at], each, client, record)
            for each in racers
            if each.lane.barrier_at
        )
        await _burst(race, racers, client, record)
    finally:
        merge_variables(race.lanes, race.step_index, scope, record)


async def race_itself(race: Race, racer: Turn, client: Client, scope: Scope, record: Round) -> None:
    """As many copies of one racer as the race has racers, all with the same variables."""
    copies = [LaneCopy(race.lanes[racer.lane], client.lane_scope(scope, racer.copy, n)) for n in range(race.width)]
    await _burst(race, copies, client, record)


async def _burst(race: Race, everyone: list[LaneCopy], client: Client, record: Round) -> None:
    await client.budget.rest()
    offsets = [0.0] * len(everyone) if record.control else _offsets(race, everyone, client, max(record.number, 0))
    due = [
        (call := each.call_at_the_barrier).is_always_due or await client.is_due(call, each.scope, record)
        for each in everyone
    ]
    racers = list(compress(everyone, due))
    skipping = [each for each, is_due in zip(everyone, due, strict=True) if not is_due]
    recorded = len(record.exchanges)
    try:
        requests = [client.begin(each.call_at_the_barrier, each.scope, record) for each in racers]
    except (Halted, OutOfBudget):
        del record.exchanges[recorded:]  # none of them was sent
        raise
    seats = [pending.seat(offset) for pending, offset in zip(requests, compress(offsets, due), strict=True)]
    # An idle connection can occupy a server's only worker, and the racers' new ones would wait behind it.
    for user in client.users.values():
        user.close_idle_connections()
    barrier = await choose_release(race, seats, client)

    async def run_lane(racer: LaneCopy, pending: Pending, seat: Seat) -> None:
        await client.finish(pending, _stamped(barrier.send(seat), seat, pending, client))
        if pending.call is not racer.lane.calls[-1] or pending.call.lets_after:
            await run_the_rest(racer)

    async def run_the_rest(racer: LaneCopy) -> None:
        await assign(racer.call_at_the_barrier.lets_after, racer.scope, record.bindings)
        await run_calls(racer.lane.calls[racer.lane.barrier_at + 1 :], racer, client, record)

    async def release() -> None:
        await barrier.release()
        if skipping:
            await _together(map(run_the_rest, skipping))

    lanes = list(map(run_lane, racers, requests, seats))
    try:
        await _together([*lanes, release()])
    finally:
        barrier.close()
        if race.spreads and not record.control and not any(offsets) and not skipping:
            durations = [(each.exchange.finished_ns - each.exchange.sent_ns) / 1e9 for each in requests]
            client.bursts.durations[race.key] = durations
        client.bursts.had_late_racers |= any(seat.late for seat in seats)
        lateness = [seat.sent_ns - seat.offset_ns for seat in seats if seat.released]
        record.bursts.append(
            Burst(
                race.step_index,
                barrier.sync,
                spread_ns=max(lateness) - min(lateness) if lateness else 0,
                has_offsets=len({seat.offset_ns for seat in seats}) > 1,
                late=sum(seat.late for seat in seats),
            )
        )


def _offsets(race: Race, racers: list[LaneCopy], client: Client, round_number: int) -> list[float]:
    """In seconds."""
    if durations := client.bursts.durations.get(race.key):
        return automatic_offsets(round_number, durations)
    stagger_ms = race.offset_ms(round_number)
    return [(each.lane.delay_ms + index * stagger_ms) / 1000 for index, each in enumerate(racers)]


async def _stamped(sending: Awaitable[Answer], seat: Seat, pending: Pending, client: Client) -> Answer:
    exchange, answer = pending.exchange, None
    try:
        return (answer := await sending)
    except Unfinished as error:
        answer = error.answer
        raise
    finally:
        exchange.sent_ns = seat.sent_ns - client.epoch_ns
        if answer and (seat.tail or answer[1] < seat.sent_ns):
            exchange.answered_early = True
            exchange.note = "the service answered before the request was complete, so it did not race"


async def run_calls(calls: Iterable[Call], racer: LaneCopy, client: Client, record: Round) -> None:
    for call in calls:
        await client.call(call, racer.scope, record)


async def caught(work: Coroutine[Any, Any, None]) -> Stop | None:
    try:
        await work
    except (Halted, OutOfBudget) as stop:
        return stop
    return None


def raise_the_gravest(endings: Iterable[Stop | None]) -> None:
    """Of equally grave ones it takes the first."""
    if stops := [stop for stop in endings if stop]:
        raise max(stops, key=_gravity)


async def _together(work: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Lets every lane end before it raises a halt."""
    coroutines = list(work)
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(caught(one)) for one in coroutines]
    finally:
        for one in coroutines:
            one.close()  # one that was cancelled before it started
    raise_the_gravest(task.result() for task in tasks)


def _gravity(stop: Stop) -> int:
    """A request that was never processed must not hide a lost one, which may have been."""
    return 2 if isinstance(stop, OutOfBudget) else {"not_processed": -1, "precondition": 1}.get(stop.halt.cause, 0)
