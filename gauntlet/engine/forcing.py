"""Chooses the orders to force, and keeps only those rounds whose hold fired and did no harm by itself."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator

from gauntlet.database.protocol import LONGEST_HOLD_SECONDS
from gauntlet.drone.drone import Drone
from gauntlet.judge.forcing.solos import Solo, results_of, schedule_led_by, solo_of
from gauntlet.plan.experiments import MOST_FORCED_ROUNDS, Control, Order
from gauntlet.plan.program import Program, Race, Turn
from gauntlet.trace.model import Round
from gauntlet.trace.rows import Forced, Visit

# Plays one round in that order. None says that the execution is over.
Play = Callable[[Forced], Awaitable[Round | None]]
_MOST_KINDS = 8
# SQLite does not show how many transactions a request has, so each next one is tried until there is none.
_MOST_TRANSACTIONS = 6
_SHARE_OF_TIME = 0.6
_LONGEST_WAIT = 0.8 * LONGEST_HOLD_SECONDS
# Which worker a rival meets, and who gets SQLite's lock first, is chance. Such an order is tried again.
_TRIES_FOR_ANOTHER_WORKER, _TRIES_FOR_THE_LOCK, _TRIES_TO_CATCH_IT = 8, 3, 2
_FOR_SQLITE = ". Give the service's connections a busy timeout, and start its transactions with BEGIN IMMEDIATE"


class Forcing:
    def __init__(self, program: Program, drone: Drone, visit: Visit) -> None:
        self._program, self._drone, self._visit = program, drone, visit
        self._solos: dict[Turn, Solo] = {}
        # For each racer and write that has been held with no rival, whether that came out as usual.
        self._is_harmless: dict[tuple[Turn, int], bool] = {}
        self._last_writes: dict[Turn, int] = {}
        self._rounds = 0

    async def run(self, play: Play) -> None:
        now, drone = asyncio.get_running_loop().time, self._drone
        end = now() + _SHARE_OF_TIME * (drone.client.budget.deadline - now())
        await self._learn_the_solos()
        orders = sorted((order for race in self._program.races for order in self._orders(race)), key=lambda o: o.write)
        if not orders and drone.can_continue:
            self._visit.notes.append(self._why_no_order())
        for done, order in enumerate(orders):
            if self._rounds >= MOST_FORCED_ROUNDS or now() > end:
                limit = "limits.max_seconds" if now() > end else f"the limit of {MOST_FORCED_ROUNDS} forced rounds"
                self._visit.notes.append(f"The last {len(orders) - done} of {len(orders)} orders are beyond {limit}.")
                return
            if not (drone.can_continue and await self._force(order, play)):
                return

    async def _learn_the_solos(self) -> None:
        program, drone = self._program, self._drone
        for race in program.races:
            if len(race.leaders) > _MOST_KINDS:
                self._visit.notes.append(f"Only the first {_MOST_KINDS} distinct lanes of {race.label} were forced.")
            for racer in race.leaders[:_MOST_KINDS]:
                if drone.can_continue and not solo_of(racer, program, drone.trace):
                    await drone.run_control(Control(schedule_led_by(racer, program)))
                if solo := solo_of(racer, program, drone.trace):
                    self._solos[racer] = solo

    def _orders(self, race: Race) -> Iterator[Order]:
        leaders = [racer for racer in race.leaders if racer in self._solos]
        for held in leaders:
            others = [racer for racer in race.first_turns if racer != held]
            groups = [tuple(racer for racer in others if race.leader_of(racer) == leader) for leader in leaders]
            # A limit may leave room for any two.
            groups += [tuple(others)] if self._visit.sees_statements else []
            writes = len(self._solos[held].statements)
            writes = writes if self._visit.sees_statements else _MOST_TRANSACTIONS * bool(writes)
            for write in range(1, 1 + min(writes, self._drone.last_write or writes)):
                yield from (Order(held, rivals, write) for rivals in dict.fromkeys(groups) if rivals)

    def _why_no_order(self) -> str:
        if not self._solos:
            return "No serial run showed what the racers write."
        return (
            f"No racer wrote to {self._visit.database}. Either the service uses another "
            "database, or these requests write nothing."
        )

    async def _force(self, order: Order, play: Play) -> bool:
        """Tells whether the execution goes on."""
        if order.write > self._last_writes.get(order.held, order.write) or not self._does_no_harm(order):
            return True
        if (forced := self._timed(order)) is None:
            self._leave_out(order.held, order.write, "its rival takes longer than a hold may last")
            return True
        was_caught = False
        for tries in range(1, 1 + MOST_FORCED_ROUNDS - self._rounds):
            self._rounds += 1
            if (record := await play(forced)) is None or not self._drone.can_continue:
                return False
            if await self._is_evidence(record):
                was_caught = True
                if tries >= self._tries_for(record):
                    break
                continue
            self._drone.keep_as_a_control(record)
            if was_caught or not self._does_no_harm(order):
                break
            if tries >= _TRIES_TO_CATCH_IT:
                self._give_up(order)
                break
        return True

    def _does_no_harm(self, order: Order) -> bool:
        return all(self._is_harmless.get(pair, True) for pair in self._holds_in(order))

    def _give_up(self, order: Order) -> None:
        if not self._visit.sees_statements:
            self._last_writes[order.held] = order.write - 1
        if self._visit.sees_statements or order.write == 1:
            self._leave_out(order.held, order.write, "it did not get to that write, which may be somebody else's")

    def _timed(self, order: Order) -> Forced | None:
        held = self._solos[order.held].seconds
        rivals = [self._solos.get(self._leader(rival), self._solos[order.held]).seconds for rival in order.rivals]
        if self._visit.sees_statements:
            to_hold, to_wait, is_slow = 2 + 10 * held, 0.25 + 4 * sum(rivals), 2 * rivals[0] > _LONGEST_WAIT
        else:
            # SQLite lets a writer look for the lock less often the longer it waits. So the rival tends to get it first.
            to_hold, to_wait = 0.2 + 3 * held, 0.04 + 3 * rivals[0]
            is_slow = to_hold + to_wait > _LONGEST_WAIT
        tables = [statement.table for statement in self._solos[order.held].statements[: order.write]]
        table, write_there = (tables[-1], tables.count(tables[-1])) if self._visit.sees_statements else (None, None)
        return None if is_slow else Forced(order, to_hold, min(to_wait, _LONGEST_WAIT), table, write_there, held)

    def _tries_for(self, record: Round) -> int:
        assert record.forced
        forced, (held, rivals, write) = record.forced, record.forced.order
        if forced.rival == "waited" and write == 1:
            return _TRIES_FOR_ANOTHER_WORKER
        is_reversed = forced.ended_first == "held" and (write > 1 or self._leader(rivals[0]) != held)
        return _TRIES_FOR_THE_LOCK if is_reversed and not self._visit.sees_statements else 1

    async def _is_evidence(self, record: Round) -> bool:
        assert record.forced
        forced = record.forced
        for (racer, write), sent in zip(
            self._holds_in(forced.order), (forced.order.held, *forced.order.rivals), strict=False
        ):
            if results_of(sent, record) and not await self._is_harmless_alone(racer, write, sent, record):
                return False
        return forced.was_held

    async def _is_harmless_alone(self, racer: Turn, write: int, sent: Turn, record: Round) -> bool:
        """A racer that came out as usual needs no further test."""
        assert record.forced
        usual = self._solos[racer].results
        if (racer, write) not in self._is_harmless and results_of(sent, record) != usual:
            forced = record.forced
            alone = Forced(
                Order(racer, (), write), forced.seconds_to_hold, forced.held_s, forced.table, forced.write_there
            )
            control = await self._drone.run_control(Control(has_a_hold=True), alone)
            results = results_of(racer, control) if control else []
            self._is_harmless[racer, write] = results == usual
            if results and results != usual:
                why = f"it gets {', '.join(results)} when it is held with no rival, and otherwise {', '.join(usual)}"
                self._leave_out(racer, write, why + ("" if self._visit.sees_statements else _FOR_SQLITE))
        return self._is_harmless.get((racer, write), True)

    def _holds_in(self, order: Order) -> list[tuple[Turn, int]]:
        """SQLite's lock holds the rival too."""
        rival = self._leader(order.rivals[0])
        holds_the_rival = not self._visit.sees_statements and rival in self._solos
        return [(order.held, order.write), *([(rival, 1)] if holds_the_rival else [])]

    def _leader(self, racer: Turn) -> Turn:
        return self._program.race_of(racer).leader_of(racer)

    def _leave_out(self, racer: Turn, write: int, why: str) -> None:
        call = self._program.race_of(racer).lanes[racer.lane].calls[racer.lane_step]
        note = f"The order that holds {call.label} before its write {write} was left out: {why}."
        self._visit.notes += [] if note in self._visit.notes else [note]
