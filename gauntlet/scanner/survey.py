"""The stages of a scan that send requests, each with its share of the time."""

import time
from collections.abc import Awaitable, Callable, Hashable

from gauntlet.engine.runner import ANONYMOUS, Engine
from gauntlet.scanner import footprints, limits, races
from gauntlet.scanner.bench import LONGEST_REST_SECONDS, Bench
from gauntlet.scanner.campaign import Campaign
from gauntlet.scanner.checkpoint import Checkpoint
from gauntlet.scanner.cleaning import Cleaner
from gauntlet.scanner.coverage import NO_TIME, Ledger
from gauntlet.scanner.health import Health
from gauntlet.scanner.model import Miss
from gauntlet.scanner.races import Race
from gauntlet.scanner.recipes import Recipe
from gauntlet.scanner.safety import Gate
from gauntlet.scanner.sources import Source
from gauntlet.scanner.strangers import Strangers
from gauntlet.scanner.trespasses import trespasses
from gauntlet.scanner.trials import Trial

# Shares of the time. What a stage does not use goes to the races, and what it leaves comes after their first pass.
_TO_LEARN, _TO_MEASURE, _FOR_STRANGERS, _FOR_LIMITS, _TO_REPRODUCE, _TO_CLEAN = 0.33, 0.19, 0.08, 0.04, 0.04, 0.04
_LEAST_SECONDS_TO_CLEAN, _LEAST_SECONDS_TO_REPRODUCE, _MOST_SECONDS_TO_SETTLE = 10, 3, 300
_FEW_ROUNDS, _MORE_ROUNDS, _MANY_ROUNDS = 4, 20, 60
_WORTH_MANY_ROUNDS = 5
_CLEANING = "Cleaning up"
_Tighten = Callable[[Race, Bench], Awaitable[Race | None]]


class Survey:
    def __init__(
        self, engine: Engine, source: Source, gate: Gate, ledger: Ledger, owner: str, other: str | None
    ) -> None:
        users = [owner, *filter(None, [other])]
        self.bench = Bench(engine)
        self.checkpoint = self.bench.checks = Checkpoint(self.bench, gate, users)
        self.cleaner = Cleaner(self.bench, users)
        self.campaign = Campaign(self.bench, self.cleaner, ledger)
        self.strangers = Strangers(self.bench, owner, other)
        self._health = Health(self.bench, users)
        self._source, self._gate, self._ledger, self._owner, self._other = source, gate, ledger, owner, other
        self._seconds = self.bench.seconds_left
        self._deadline = time.monotonic() + self._seconds
        self.stage = "Learning"
        # Why it ended before its time.
        self.stopped: str | None = None
        self._is_unfinished, self._was_interrupted, self._ran_out_of_time = True, False, True
        self._races: dict[Hashable, Race] = {}
        self._limits_sought: set[tuple[Hashable, _Tighten]] = set()
        self._trials: dict[Hashable, Trial] = {}

    async def run(self) -> None:
        """Raises InputError."""
        bench, campaign = self.bench, self.campaign
        with bench.for_at_most((1 - _TO_CLEAN - _TO_REPRODUCE) * self._seconds):
            await self._source.begin(bench, self._gate, self._owner, self._other, self.cleaner.sweep)
            while self._is_unfinished and bench.seconds_left > 0:
                await self._go_wide()
            self._ran_out_of_time = self._is_unfinished
            self.stage = "Racing for longer"
            await campaign.try_out([each for each in self._trials.values() if each.is_open], _MORE_ROUNDS)
            likely = [each for each in self._trials.values() if each.is_open and each.worth >= _WORTH_MANY_ROUNDS]
            await campaign.try_out([each for each in likely if not each.leaves_things_behind], _MANY_ROUNDS)
        if not bench.ended:
            self.stage = "Confirming"
            bench.reopen(max(bench.seconds_left - _TO_CLEAN * self._seconds, _LEAST_SECONDS_TO_REPRODUCE))
            with bench.for_at_most(bench.seconds_left):
                await campaign.reproduce()
        if not bench.ended:
            bench.reopen(_MOST_SECONDS_TO_SETTLE)
            with bench.for_at_most(bench.seconds_left):
                await campaign.let_settle()

    async def finish(self) -> None:
        """Checks that all is still alive, cleans up, and closes the ledger. It does so after the time is up too."""
        self.stage, bench = _CLEANING, self.bench
        self.stopped = stopped = bench.ended or await self._why_not_alive()
        await self._clean_up()
        self._enter_what_was_learnt()
        self._ledger.doubts += [f"it stopped early, since {stopped}"] if stopped else []
        self._ledger.doubts += self._health.doubts
        if stopped:
            self._ledger.close(Miss(f"the scan stopped before its turn, since {stopped}"))
        else:
            self._ledger.close(NO_TIME if self._ran_out_of_time else Miss("nothing that the scan learnt leads to it"))

    async def _why_not_alive(self) -> str | None:
        bench = self.bench
        bench.reopen(_LEAST_SECONDS_TO_CLEAN + min(bench.backoff.seconds_left, LONGEST_REST_SECONDS))
        with bench.for_at_most(bench.seconds_left):
            await self._health.check()
            return bench.ended
        return bench.ended or "the service did not answer a request that it had served at first"

    async def _clean_up(self) -> None:
        """Waits out one long Retry-After beyond its own time, unless the user is waiting for it to end."""
        bench, patience = self.bench, 0.0 if self._was_interrupted else LONGEST_REST_SECONDS
        seconds = max(_TO_CLEAN * self._seconds, _LEAST_SECONDS_TO_CLEAN, self._deadline - time.monotonic())
        while True:
            has_work = bool(self.cleaner.removable)
            rest = bench.backoff.seconds_left if has_work and bench.backoff.seconds_left <= patience else 0
            bench.reopen(seconds + rest)
            patience -= rest
            with bench.for_at_most(bench.seconds_left):
                await self._source.finish()
                await self.cleaner.sweep(thoroughly=True)
                await self.cleaner.recount()
            if not (self.cleaner.removable and 0 < bench.backoff.seconds_left <= patience) or self._was_interrupted:
                return
            seconds = _LEAST_SECONDS_TO_CLEAN

    def interrupt(self) -> None:
        """What is in flight is still answered, so that what it makes can be deleted."""
        self._was_interrupted = True
        if self.stage != _CLEANING or self.bench.backoff.seconds_left > _LEAST_SECONDS_TO_CLEAN:
            self.bench.end("it was interrupted")

    @property
    def chosen(self) -> list[Recipe]:
        return [each for each in self._source.book.recipes if self._gate.policy.chooses(each.operation)]

    async def _go_wide(self) -> None:
        """Each stage goes on where it was stopped."""
        self.stage, bench = "Learning", self.bench
        self._is_unfinished = not await self._source.learn(_TO_LEARN * self._seconds)
        self._enter_what_was_learnt()
        await self._health.find_canaries(self._source.book)
        await self._within(_TO_MEASURE, "Measuring what each write changes", self._measure)
        await self._within(_FOR_STRANGERS, "Trying strangers", self._ask_strangers)
        await self.campaign.check_strangers(trespasses(self.strangers.visits, bench.envelopes.refusal))
        self._derive_races()
        await self._within(_FOR_LIMITS, "Looking for limits", self._seek_limits)
        bench.shelf.clear()
        self.stage = "Racing"
        new = {key: race.trial() for key, race in self._races.items() if key not in self._trials}
        self._trials |= new
        await self.campaign.try_out(list(new.values()), _FEW_ROUNDS)

    def _enter_what_was_learnt(self) -> None:
        book = self._source.book
        for recipe in (recipe for recipe in book.recipes if recipe.has_worked_twice):
            self._ledger.reach(recipe.operation)
        for operation, miss in book.misses.items():
            self._ledger.fail_to_reach(operation, miss)

    async def _within(self, share: float, stage: str, work: Callable[[], Awaitable[None]]) -> None:
        self.stage = stage
        with self.bench.for_at_most(share * self._seconds):
            await work()
            return
        self._is_unfinished = True

    async def _measure(self) -> None:
        book = self._source.book
        waiting = [each for each in book.writes if each.is_measured is None]
        # An update of two fields makes the likeliest race.
        waiting.sort(key=lambda each: (each.halves is None, self.bench.cost_of(each)))
        for done, each in enumerate(waiting):
            fair_share = self.bench.seconds_left / (len(waiting) - done)
            if miss := await footprints.measure(each, book, self.bench, fair_share):
                self._ledger.fail_to_test(each.operation, miss)
            else:
                self._ledger.reach(each.operation)
            await self.cleaner.sweep()

    async def _ask_strangers(self) -> None:
        await self.strangers.visit_all(self.chosen, self._source.book)

    def _derive_races(self) -> None:
        writes = [each for each in self.chosen if each.is_measured]
        footprints.refuel([each for each in self._source.book.writes if each.is_measured])
        served = [each for each in self.strangers.visits if each.is_served]
        # Where nobody at all is served too, one user is as good as two.
        open_to_them = {each.recipe for each in served} - {each.recipe for each in served if each.user == ANONYMOUS}
        alone = (race for each in writes for race in races.against_itself(each, self._other, open_to_them))
        for race in (*alone, *races.pairs(writes)):
            self._races.setdefault((race.shape, *race.tested), race)

    async def _seek_limits(self) -> None:
        for tighten in (limits.overdrawn, limits.scarce, limits.filled):
            for key, race in list(self._races.items()):
                if race.shape not in ("fields", "pair", "limit") and (key, tighten) not in self._limits_sought:
                    if tighter := await tighten(race, self.bench):
                        self._races[key, tighten] = tighter
                    self._limits_sought.add((key, tighten))
