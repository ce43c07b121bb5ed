"""One round of one race: each lane's set-up, the burst, and then the rest of each lane."""

import asyncio
from collections.abc import Awaitable, Coroutine, Iterable
from dataclasses import dataclass
from typing import Any

from gauntlet.drone.barrier import Seat
from gauntlet.drone.budget import OutOfBudget
from gauntlet.drone.client import Client, Halted, Pending
from gauntlet.drone.failures import Unfinished
from gauntlet.drone.release import choose_release
from gauntlet.drone.wire import Answer
from gauntlet.plan.experiments import automatic_offsets
from gauntlet.plan.program import Call, Lane, Race, Turn
from gauntlet.plan.templates import Scope
from gauntlet.trace.model import Burst, Round


@dataclass(slots=True)
class LaneCopy:
    """One copy of a lane, with the variables that are its own until the block ends."""

    lane: Lane
    scope: Scope


def copies_of(lanes: Iterable[Lane], scope: Scope) -> list[LaneCopy]:
    return [LaneCopy(lane, Scope(scope | {"$copy": copy})) for lane in lanes for copy in range(lane.copies)]


def merge_variables(lanes: Iterable[Lane], step_index: int, scope: Scope, record: Round) -> None:
    """After a block, the first lane in plan order that got a value supplies it."""
    names = {name for lane in lanes for call in lane.calls for name, _ in call.extract}
    if not names:
        return
    for name in names:
        scope.pop(name, None)
    phase = next(iter(lanes)).calls[0].phase
    own: dict[tuple[int, int], dict[str, Any]] = {}
    for exchange in record.exchanges:
        if exchange.step_index == step_index and exchange.phase == phase and exchange.extracted:
            own.setdefault((exchange.lane, exchange.copy), {}).update(exchange.extracted)
    for _, values in sorted(own.items(), reverse=True):
        scope.update({name: value for name, value in values.items() if value is not None})


async def run_race(race: Race, client: Client, scope: Scope, record: Round) -> None:
    racers = copies_of(race.lanes, scope)
    try:
        # Nothing is staged until every lane is ready: a half-sent request could block another lane's set-up.
        await _together(
            _calls(each.lane.calls[: each.lane.barrier_at], each, client, record)
            for each in racers
            if each.lane.barrier_at
        )
        await _burst(race, racers, client, record)
    finally:
        merge_variables(race.lanes, race.step_index, scope, record)


async def race_itself(race: Race, racer: Turn, client: Client, scope: Scope, record: Round) -> None:
    """As many copies of one racer as the race has racers, all with the same variables."""
    copies = [LaneCopy(race.lanes[racer.lane], Scope(scope | {"$copy": racer.copy})) for _ in range(race.width)]
    await _burst(race, copies, client, record)


async def _burst(race: Race, racers: list[LaneCopy], client: Client, record: Round) -> None:
    recorded = len(record.exchanges)
    try:
        requests = [client.begin(each.lane.calls[each.lane.barrier_at], each.scope, record) for each in racers]
    except (Halted, OutOfBudget):
        del record.exchanges[recorded:]  # none of them was sent
        raise
    offsets = [0.0] * len(racers) if record.control else _offsets(race, racers, client, max(record.number, 0))
    seats = [
        Seat(pending.user, pending.outgoing, pending.call.request.timeout_s, round(offset * 1e9))
        for pending, offset in zip(requests, offsets, strict=True)
    ]
    # An idle connection can occupy a server's only worker, and the racers' new ones would wait behind it.
    for user in client.users.values():
        user.close_idle_connections()
    barrier = await choose_release(race, seats, client)

    async def run_lane(racer: LaneCopy, pending: Pending, seat: Seat) -> None:
        await client.finish(pending, _stamped(barrier.send(seat), seat, pending, client))
        await _calls(racer.lane.calls[racer.lane.barrier_at + 1 :], racer, client, record)

    lanes = [run_lane(*each) for each in zip(racers, requests, seats, strict=True)]
    try:
        await _together([*lanes, barrier.release()])
    finally:
        barrier.close()
        if race.spreads and not record.control and not any(offsets):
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


async def _calls(calls: Iterable[Call], racer: LaneCopy, client: Client, record: Round) -> None:
    for call in calls:
        await client.call(call, racer.scope, record)


async def _together(work: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Lets every lane end, and then raises the gravest halt, taking the first in plan order."""

    async def caught(one: Coroutine[Any, Any, None]) -> Halted | OutOfBudget | None:
        try:
            await one
        except (Halted, OutOfBudget) as stop:
            return stop
        return None

    coroutines = list(work)
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(caught(one)) for one in coroutines]
    finally:
        for one in coroutines:
            one.close()  # one that was cancelled before it started
    stops = [stop for task in tasks if (stop := task.result())]
    if stops:
        raise max(stops, key=_gravity)


def _gravity(stop: Halted | OutOfBudget) -> int:
    """A request that was never processed must not hide a lost one, which may have been."""
    return 2 if isinstance(stop, OutOfBudget) else {"not_processed": -1, "precondition": 1}.get(stop.halt.cause, 0)
