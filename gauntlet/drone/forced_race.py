"""One round of one race in a forced order: a racer is held before a write, its rivals run, and it is let go."""

import asyncio
from collections.abc import Callable

from gauntlet.database.protocol import Waiter
from gauntlet.drone.client import Client
from gauntlet.drone.race import LaneCopy, Stop, caught, copies_of, raise_the_gravest, run_calls
from gauntlet.drone.row_log import RowLog
from gauntlet.drone.variables import merge_variables
from gauntlet.plan.program import Race, Turn
from gauntlet.plan.templates import Scope
from gauntlet.trace.model import Round
from gauntlet.trace.rows import Forced, Racer

_SECONDS_BETWEEN_LOOKS, _LONGEST_DOUBT = 0.002, 0.5
Running = asyncio.Task[Stop | None]


class ForcedRace:
    def __init__(self, race: Race, client: Client, record: Round, log: RowLog) -> None:
        self._race, self._client, self._record, self._log, self._database = race, client, record, log, log.database
        self._waiting: dict[Turn, LaneCopy] = {}
        self._started: list[Running] = []

    async def run(self, forced: Forced, scope: Scope) -> None:
        """The racers that the order does not name go one at a time afterwards, as do those of any other race."""
        race, client, record = self._race, self._client, self._record
        self._waiting = dict(zip(race.first_turns, copies_of(race.lanes, client, scope), strict=True))
        try:
            for racer in self._waiting.values():
                await run_calls(racer.lane.calls[: racer.lane.barrier_at], racer, client, record)
            if forced.order.held in self._waiting:
                await self._force(forced)
                await self._log.settle_and_mark()
            for turn in list(self._waiting):
                await asyncio.wait([self._start(turn)])
            raise_the_gravest(task.result() for task in self._started)
        finally:
            for task in self._started:
                task.cancel()
            await asyncio.gather(*self._started, return_exceptions=True)
            merge_variables(race.lanes, race.step_index, scope, record)

    def _start(self, turn: Turn) -> Running:
        racer = self._waiting.pop(turn)
        # Like a racer in a burst, it may meet any worker.
        for user in self._client.users.values():
            user.close_idle_connections()
        calls = run_calls(racer.lane.calls[racer.lane.barrier_at :], racer, self._client, self._record)
        self._started.append(asyncio.ensure_future(caught(calls)))
        return self._started[-1]

    async def _force(self, forced: Forced) -> None:
        log, step_index, now = self._log, self._race.step_index, asyncio.get_running_loop().time
        await log.settle_and_mark(step_index, "held")
        blocked = None
        async with self._database.hold(forced.write_there or forced.order.write, forced.table):
            racer, started = self._start(forced.order.held), now()
            held = await self._watch(racer, forced.seconds_to_hold, lambda waiter: waiter.is_held)
            if held:
                # If it is somebody else's write that waits, the racer is answered meanwhile.
                await asyncio.wait([racer], timeout=max(0, min(2 * forced.usual_s, _LONGEST_DOUBT) - (now() - started)))
            is_in_place = held is not None if self._database.sees_statements else self._database.is_holding
            forced.was_held = is_in_place and not racer.done()
            forced.held_sql, began = held.sql if held else None, now()
            await log.mark(step_index, "rival", "during")
            if forced.was_held and forced.order.rivals:
                blocked = await self._run_rivals(forced, held)
            elif forced.was_held:
                await asyncio.wait([racer], timeout=forced.seconds_to_wait)
            # What is still held after the racer has been answered is somebody else's write.
            forced.was_held &= not racer.done()
            forced.held_s, released = now() - began, await log.mark(step_index, "held", "after")
        if (rival := self._started[-1]) is not racer and not rival.done():
            await self._let_both_end(forced, racer, rival, released, {held: "held", blocked: "rival"})
        await asyncio.wait(self._started)

    async def _run_rivals(self, forced: Forced, held: Waiter | None) -> Waiter | None:
        """Runs them one after another, until one cannot end. Gives that one, if it waits for the held racer."""
        now = asyncio.get_running_loop().time
        end = now() + forced.seconds_to_wait

        def waits_for_it(waiter: Waiter) -> bool:
            return held is not None and held.session in waiter.blocked_by

        for turn in forced.order.rivals:
            rival = self._start(turn)
            blocked = await self._watch(rival, end - now(), waits_for_it)
            if not rival.done():
                forced.rival = "blocked" if blocked or not self._database.sees_statements else "waited"
                forced.blocked_sql = blocked.sql if blocked else None
                return blocked
            await self._database.settle(but=held.session if held else None)
        forced.rival = "done"
        return None

    async def _let_both_end(
        self, forced: Forced, racer: Running, rival: Running, released: int, known: dict[Waiter | None, Racer]
    ) -> None:
        while not (await asyncio.wait([racer, rival], timeout=0.05, return_when=asyncio.FIRST_COMPLETED))[0]:
            blockers = {waiter.session: waiter.blocked_by for waiter in await self._database.waiters()}
            forced.deadlocked |= any(one in blockers.get(other, ()) for one in blockers for other in blockers[one])
        forced.ended_first = "held" if racer.done() else "rival"
        sessions = {waiter.session: owner for waiter, owner in known.items() if waiter}
        self._log.attribute(released, forced.ended_first, sessions)
        await self._log.mark(self._race.step_index, "rival" if racer.done() else "held", "after")

    async def _watch(self, task: Running, seconds: float, is_wanted: Callable[[Waiter], bool]) -> Waiter | None:
        """Waits until the task is done, a session waits as wanted, or the time is up."""
        now = asyncio.get_running_loop().time
        end = now() + seconds
        while not (await asyncio.wait([task], timeout=_SECONDS_BETWEEN_LOOKS))[0] and now() < end:
            if waiter := next(filter(is_wanted, await self._database.waiters()), None):
                return waiter
        return None
