"""The stages of a scan that send requests, each with its share of the time."""

from gauntlet.engine.runner import ANONYMOUS, Engine
from gauntlet.scanner import footprints, limits, races
from gauntlet.scanner.bench import Bench
from gauntlet.scanner.campaign import Campaign
from gauntlet.scanner.cleaning import Cleaner
from gauntlet.scanner.harm import Policy
from gauntlet.scanner.openapi.source import OpenApiSource
from gauntlet.scanner.races import Race
from gauntlet.scanner.recipes import Recipe, closure
from gauntlet.scanner.strangers import Strangers
from gauntlet.scanner.trespasses import trespasses

# Shares of the time. What a stage does not use goes to the races.
_TO_LEARN, _TO_MEASURE, _FOR_STRANGERS, _FOR_LIMITS, _TO_REPRODUCE, _TO_CLEAN = 0.45, 0.2, 0.12, 0.06, 0.06, 0.06
_LEAST_SECONDS_TO_CLEAN, _MOST_SECONDS_TO_CLEAN = 10, 20
_FEW_ROUNDS, _MORE_ROUNDS, _MANY_ROUNDS = 4, 20, 60
_WORTH_MANY_ROUNDS = 5
_CLEANING = "Cleaning up"


class Survey:
    def __init__(self, engine: Engine, source: OpenApiSource, policy: Policy, owner: str, other: str | None) -> None:
        self.bench = Bench(engine)
        self.cleaner = Cleaner(self.bench, [owner, *filter(None, [other])])
        self.campaign = Campaign(self.bench, self.cleaner)
        self.strangers = Strangers(self.bench, owner, other)
        self._source, self._policy, self._owner, self._other = source, policy, owner, other
        self._seconds = self.bench.seconds_left
        self.stage = "Learning"
        # Why it ended before its time.
        self.stopped: str | None = None
        # Whether the strangers tried all that there was to try.
        self.has_asked_all_strangers = False

    async def run(self) -> None:
        """Raises InputError."""
        bench, seconds = self.bench, self._seconds
        with bench.for_at_most(seconds - min(_TO_CLEAN * seconds, _MOST_SECONDS_TO_CLEAN)):
            await self._source.learn(bench, self._owner, self._other, self.cleaner.sweep, _TO_LEARN * seconds)
            bench.canary = bench.canary or next((each for each in self._chosen if each.creates and each.remover), None)
            with bench.for_at_most(_TO_MEASURE * seconds):
                await self._measure()
            writes = [each for each in self._chosen if each.is_measured]
            footprints.refuel(writes)
            with bench.for_at_most(_FOR_STRANGERS * seconds):
                await self._ask_strangers()
            with bench.for_at_most(_TO_REPRODUCE * seconds):
                await self.campaign.check_strangers(list(trespasses(self.strangers.visits)))
            with bench.for_at_most(bench.seconds_left - _TO_REPRODUCE * seconds):
                await self._race(writes)
            await self.campaign.reproduce()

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
    def _chosen(self) -> list[Recipe]:
        return [each for each in self._source.book.recipes if self._policy.chooses(each.operation)]

    async def _measure(self) -> None:
        self.stage, book, took = "Measuring what each write changes", self._source.book, self.bench.seconds

        def cost(write: Recipe) -> float:
            return sum(took.get(each.operation, 0) for each in set(closure([write])).difference(write.surroundings))

        for each in sorted(book.writes, key=cost):
            if miss := await footprints.measure(each, book, self.bench):
                book.misses[each.operation] = miss
            await self.cleaner.sweep()

    async def _ask_strangers(self) -> None:
        self.stage = "Trying strangers"
        await self.strangers.visit_all(self._chosen, self._source.book)
        self.has_asked_all_strangers = True

    async def _race(self, writes: list[Recipe]) -> None:
        self.stage, bench, campaign = "Racing", self.bench, self.campaign
        visits = (each for each in self.strangers.visits if each.is_served and each.user != ANONYMOUS)
        open_to_them = {each.recipe for each in visits}
        found = [race for each in writes for race in races.against_itself(each, self._other, open_to_them)]
        tighter: list[Race | None] = []
        with bench.for_at_most(_FOR_LIMITS * self._seconds):
            for race in (each for each in found if each.shape != "fields"):
                tighter += [await limits.scarce(race, bench), await limits.overdrawn(race, bench)]
            for race in (each for each in found if each.shape == "twice" and limits.may_fill_up(each, bench)):
                tighter.append(await limits.filled(race, bench))
        bench.shelf.clear()
        trials = [each.trial() for each in (*found, *filter(None, tighter), *races.pairs(writes))]
        await campaign.try_out(trials, _FEW_ROUNDS)
        self.stage = "Racing for longer"
        await campaign.try_out([each for each in trials if each.is_open], _MORE_ROUNDS)
        likely = [each for each in trials if each.is_open and each.worth >= _WORTH_MANY_ROUNDS]
        await campaign.try_out([each for each in likely if not each.leaves_things_behind], _MANY_ROUNDS)
