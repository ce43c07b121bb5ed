"""The stages of a scan that send requests, each with its share of the time."""

from collections.abc import Awaitable, Callable, Hashable

from gauntlet.engine.runner import ANONYMOUS, Engine
from gauntlet.scanner import footprints, limits, races
from gauntlet.scanner.bench import Bench
from gauntlet.scanner.campaign import Campaign
from gauntlet.scanner.cleaning import Cleaner
from gauntlet.scanner.harm import Policy
from gauntlet.scanner.races import Race
from gauntlet.scanner.recipes import Recipe
from gauntlet.scanner.sources import Source
from gauntlet.scanner.strangers import Strangers
from gauntlet.scanner.trespasses import trespasses
from gauntlet.scanner.trials import Trial

# Shares of the time. What a stage does not use goes to the races, and what it leaves comes after their first pass.
_TO_LEARN, _TO_MEASURE, _FOR_STRANGERS, _FOR_LIMITS, _TO_REPRODUCE, _TO_CLEAN = 0.33, 0.19, 0.08, 0.04, 0.04, 0.04
_LEAST_SECONDS_TO_CLEAN = 10
_FEW_ROUNDS, _MORE_ROUNDS, _MANY_ROUNDS = 4, 20, 60
_WORTH_MANY_ROUNDS = 5
_CLEANING = "Cleaning up"
_Tighten = Callable[[Race, Bench], Awaitable[Race | None]]


class Survey:
    def __init__(self, engine: Engine, source: Source, policy: Policy, owner: str, other: str | None) -> None:
        self.bench = Bench(engine)
        self.cleaner = Cleaner(self.bench, [owner, *filter(None, [other])])
        self.campaign = Campaign(self.bench, self.cleaner)
        self.strangers = Strangers(self.bench, owner, other)
        self._source, self._policy, self._owner, self._other = source, policy, owner, other
        self._seconds = self.bench.seconds_left
        self.stage = "Learning"
        # Why it ended before its time.
        self.stopped: str | None = None
        self._is_unfinished = True
        self._races: dict[Hashable, Race] = {}
        self._limits_sought: set[tuple[Hashable, _Tighten]] = set()
        self._trials: dict[Hashable, Trial] = {}

    async def run(self) -> None:
        """Raises InputError."""
        bench, campaign = self.bench, self.campaign
        with bench.for_at_most((1 - _TO_CLEAN) * self._seconds):
            with bench.for_at_most((1 - _TO_CLEAN - _TO_REPRODUCE) * self._seconds):
                await self._source.begin(bench, self._owner, self._other, self.cleaner.sweep)
                while self._is_unfinished and bench.seconds_left > 0:
                    await self._go_wide()
                self.stage = "Racing for longer"
                await campaign.try_out([each for each in self._trials.values() if each.is_open], _MORE_ROUNDS)
                likely = [each for each in self._trials.values() if each.is_open and each.worth >= _WORTH_MANY_ROUNDS]
                await campaign.try_out([each for each in likely if not each.leaves_things_behind], _MANY_ROUNDS)
            await campaign.reproduce()

    async def clean_up(self) -> None:
        """Also after the time is up, or the scan was stopped."""
        self.stage, bench = _CLEANING, self.bench
        self.stopped = bench.ended
        bench.reopen(max(bench.seconds_left, _LEAST_SECONDS_TO_CLEAN))
        with bench.for_at_most(bench.seconds_left):
            if not self.stopped:
                await bench.check_health()
            await self._source.finish()
            await self.cleaner.sweep(thoroughly=True)
        self.stopped = self.stopped or bench.ended

    def interrupt(self) -> None:
        """What is in flight is still answered, so that what it makes can be deleted."""
        if self.stage != _CLEANING:
            self.bench.end("it was interrupted")

    @property
    def chosen(self) -> list[Recipe]:
        return [each for each in self._source.book.recipes if self._policy.chooses(each.operation)]

    async def _go_wide(self) -> None:
        """Each stage goes on where it was stopped."""
        self.stage, bench = "Learning", self.bench
        self._is_unfinished = not await self._source.learn(_TO_LEARN * self._seconds)
        bench.canary = bench.canary or next((each for each in self.chosen if each.creates and each.remover), None)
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
                book.misses[each.operation] = miss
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
