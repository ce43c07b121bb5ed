"""The stages of a scan that send requests, each with its share of the time."""

import time
from collections import Counter
from pathlib import Path

from gauntlet.database.rewinding import Rewinder
from gauntlet.engine.runner import Engine
from gauntlet.errors import DatabaseError
from gauntlet.scanner.confirming import Confirmer
from gauntlet.scanner.coverage import NO_TIME, CoverageLedger
from gauntlet.scanner.events import Began, Reached, Tell
from gauntlet.scanner.explorer.explorer import Explorer
from gauntlet.scanner.health import HealthCheck
from gauntlet.scanner.model import Miss, is_a_read
from gauntlet.scanner.opening import Sources
from gauntlet.scanner.ownership.audit import OwnershipAudit
from gauntlet.scanner.preflight import check_that_it_answers, check_that_it_lets_in
from gauntlet.scanner.safety import Gate
from gauntlet.scanner.schedule import Schedule
from gauntlet.scanner.sender import LONGEST_REST_SECONDS, Sender
from gauntlet.scanner.site import Site
from gauntlet.scanner.track import Track
from gauntlet.scanner.variants import UntriedVariant
from gauntlet.scanner.walkthrough import Step, Walkthrough

# Shares of the time. What a stage does not use goes to the races, and what it leaves comes after them.
_TO_EXPLORE, _FOR_THE_FIRST_RACES, _FOR_STRANGERS, _TO_CLEAN = 0.4, 0.05, 0.3, 0.04
# A recheck needs a plan for each race of a finding, so those may take this share more than the budget.
_FOR_OTHER_RACES = 0.2
_LEAST_SECONDS_TO_CLEAN, _MOST_SECONDS_TO_SETTLE = 10, 300
# The explorer is first stopped after this long, so that what it has learnt meets the duplicates.
_SECONDS_FOR_A_FIRST_LOOK, _AFTER_THE_DUPLICATES = 4.0, 0.1
# Each turn explores a document's choices for a share of the time that is left, and then tries them.
_TURNS_FOR_CHOICES = 3
_CLEANING = "Cleaning up"


class Survey:
    def __init__(
        self, engine: Engine, gate: Gate, ledger: CoverageLedger, rewinder: Rewinder | None, tell: Tell
    ) -> None:
        self.sender, self._gate, self._ledger, self._rewinder, self._tell = Sender(engine), gate, ledger, rewinder, tell
        self.confirmer, self.health = Confirmer(tell), HealthCheck(self.sender)
        self.schedule = Schedule(self.sender, self.confirmer, tell)
        self.tracks: list[Track] = []
        self.audits: dict[Track, OwnershipAudit] = {}
        self.explorer: Explorer | None = None
        self._configured: list[str] = []
        self._scheduled: set[Step] = set()
        self._variants: set[Step] = set()
        self._seconds = self.sender.seconds_left
        self._deadline = time.monotonic() + self._seconds
        self.stage = ""
        # Why it ended before its time.
        self.stopped: str | None = None
        self._was_interrupted, self._ran_out_of_time = False, True

    @property
    def left_behind(self) -> Counter[str]:
        if self._rewinder:
            return Counter()
        return sum((track.replay.litter.left for track in self.tracks), Counter())

    async def run(self, sources: Sources, project: Path) -> None:
        """Raises InputError."""
        sender, users = self.sender, sources.users
        self._configured = sources.configured
        try:
            with sender.for_at_most((1 - _TO_CLEAN) * self._seconds):
                for walkthrough in sources.walkthroughs:
                    self._take_in(track := self._add(walkthrough))
                    await check_that_it_answers(track)
                    await check_that_it_lets_in(track)
                if sources.document:
                    track = self._add(sources.document.empty_walkthrough(users))
                    self.explorer = Explorer(sources.document, track, users, project, self._tell)
                    await self.explorer.begin()
                await self._go_through()
            if not sender.ended:
                self._begin("Confirming")
                sender.reopen(_MOST_SECONDS_TO_SETTLE)
                with sender.for_at_most(sender.seconds_left):
                    await self.confirmer.let_settle()
                with sender.for_at_most(_FOR_OTHER_RACES * self._seconds):
                    await self.confirmer.run_the_other_races_alone()
        except DatabaseError as error:
            sender.end(str(error).rstrip("."))

    async def _go_through(self) -> None:
        """Each stage goes on where it was stopped. What is known to work is raced before anything is explored."""
        sender, is_learnt, may_explore = self.sender, self.explorer is None, len(self.tracks) == 1
        while True:
            if self.explorer and may_explore:
                is_learnt = await self._explore(self.explorer)
            for track in self.tracks:
                await self.health.find_canaries(track)
            self._begin("Racing")
            with sender.for_at_most(_FOR_THE_FIRST_RACES * self._seconds):
                await self.schedule.run(_AFTER_THE_DUPLICATES)
            with sender.for_at_most(_FOR_STRANGERS * self._seconds):
                await self._ask_strangers()
            self._begin("Racing")
            await self.schedule.run()
            await self._ask_strangers()
            if is_learnt or sender.seconds_left <= 0:
                break
            may_explore = True
        self._ran_out_of_time = not is_learnt
        self._begin("Confirming")
        await self.confirmer.run_the_other_races_alone()
        await self._try_other_variants()
        self._begin("Racing for longer")
        await self.schedule.deepen()

    async def _try_other_variants(self) -> None:
        """They come late, so that they take no time from the first examples of any operation."""
        self._begin("Trying other variants")
        await self._try_known_variants()
        for _ in range(_TURNS_FOR_CHOICES):
            if self.explorer and not self.explorer.choices.is_finished:
                await self.explorer.explore_the_choices(_TO_EXPLORE * self.sender.seconds_left)
                await self._try_known_variants()
        await self.confirmer.run_the_other_races_alone()

    async def _try_known_variants(self) -> None:
        for audit in self.audits.values():
            await audit.try_other_variants()
        for track in self.tracks:
            sites = [site for site in self._unraced_variants(track) if site.step not in self._variants]
            self._variants.update(site.step for site in sites)
            self.schedule.add(track, sites)
        await self.schedule.run()

    def _unraced_variants(self, track: Track) -> list[Site]:
        sites = track.other_variants(self.schedule.tested)
        return [site for site in sites if not self.confirmer.is_broken(site.step.operation)]

    @property
    def unraced_variants(self) -> list[UntriedVariant]:
        steps = (site.step for track in self.tracks for site in self._unraced_variants(track))
        writes = (one for one in self._unexplored if not is_a_read(one.operation))
        unbroken = (one for one in writes if not self.confirmer.is_broken(one.operation))
        return [*(UntriedVariant(step.operation, step.choice) for step in steps), *unbroken]

    @property
    def variants_untried_by_strangers(self) -> list[UntriedVariant]:
        steps = (step for audit in self.audits.values() for step in audit.untried_variants)
        reads = (one for one in self._unexplored if is_a_read(one.operation))
        return [*(UntriedVariant(step.operation, step.choice) for step in steps), *reads]

    @property
    def _unexplored(self) -> list[UntriedVariant]:
        return self.explorer.choices.untried if self.explorer else []

    def _begin(self, stage: str) -> None:
        if stage != self.stage:
            self.stage = stage
            self._tell(Began(stage))

    def _add(self, walkthrough: Walkthrough) -> Track:
        self.tracks.append(track := Track(walkthrough, self.sender, self._gate, self._rewinder, self._tell))
        self.audits[track] = OwnershipAudit(track, self.confirmer, self._configured)
        return track

    def _take_in(self, track: Track) -> None:
        """Schedules the steps that are new. The explorer's are not needed for a write that a recording has tested."""
        walkthrough = track.flow.walkthrough
        steps = [step for step in walkthrough.steps if step not in self._scheduled]
        is_known = self._ledger.is_tested if walkthrough.is_explored and len(self.tracks) > 1 else lambda _: False
        sites = (site for site in track.sites() if site.step not in self._scheduled)
        self.schedule.add(track, (site for site in sites if not is_known(site.step.operation)))
        self._scheduled.update(steps)
        others = (audit for other, audit in self.audits.items() if other is not track)
        self.audits[track].take_in(steps, {name for audit in others for name in audit.tried})
        for step in steps:
            if step.only_reads and not (step.answer.is_a_refusal or track.permits.refusal(step)):
                self._tell(Reached(step.operation))

    async def _explore(self, explorer: Explorer) -> bool:
        """Explores for longer each time, with the first races in between, and tells whether it has finished."""
        left, seconds = _TO_EXPLORE * self._seconds, _SECONDS_FOR_A_FIRST_LOOK
        while True:
            self._begin("Exploring")
            is_finished, left = await explorer.explore(min(seconds, left)), left - seconds
            self._take_in(explorer.track)
            if is_finished or left <= 0 or self.sender.seconds_left <= 0:
                return is_finished
            self._begin("Racing")
            with self.sender.for_at_most(_SECONDS_FOR_A_FIRST_LOOK):
                await self.schedule.run(_AFTER_THE_DUPLICATES)
            seconds *= 4

    async def _ask_strangers(self) -> None:
        self._begin("Trying strangers")
        for audit in self.audits.values():
            await audit.run()

    async def finish(self) -> None:
        """Checks that all is still alive, cleans up, and closes the ledger. It does so after the time is up too."""
        self._begin(_CLEANING)
        self.stopped = stopped = self.sender.ended or await self._why_not_alive()
        if not self._rewinder:
            await self._clean_up()
        self._ledger.doubts += [f"it stopped early, since {stopped}"] if stopped else []
        self._ledger.doubts += self.health.doubts
        if stopped:
            self._ledger.close(Miss(f"the scan stopped before its turn, since {stopped}"))
        else:
            self._ledger.close(NO_TIME if self._ran_out_of_time else Miss("nothing that the scan learnt leads to it"))

    async def _why_not_alive(self) -> str | None:
        sender = self.sender
        sender.reopen(_LEAST_SECONDS_TO_CLEAN + min(sender.backoff.seconds_left, LONGEST_REST_SECONDS))
        with sender.for_at_most(sender.seconds_left):
            await self.health.check()
            return sender.ended
        return sender.ended or "the service did not answer a request that it had served at first"

    async def _clean_up(self) -> None:
        """Waits out one long Retry-After beyond its own time, unless the user is waiting for it to end."""
        sender, patience = self.sender, 0.0 if self._was_interrupted else LONGEST_REST_SECONDS
        seconds = max(_TO_CLEAN * self._seconds, _LEAST_SECONDS_TO_CLEAN, self._deadline - time.monotonic())
        while True:
            rest = sender.backoff.seconds_left if self._has_litter and sender.backoff.seconds_left <= patience else 0
            sender.reopen(seconds + rest)
            patience -= rest
            with sender.for_at_most(sender.seconds_left):
                for track in self.tracks:
                    await track.replay.sweep(once_more=True)
            if not (self._has_litter and 0 < sender.backoff.seconds_left <= patience) or self._was_interrupted:
                return
            seconds = _LEAST_SECONDS_TO_CLEAN

    @property
    def _has_litter(self) -> bool:
        return any(track.replay.litter.has_work for track in self.tracks)

    def interrupt(self) -> None:
        """What is in flight is still answered, so that what it makes can be deleted."""
        self._was_interrupted = True
        if self.stage != _CLEANING or self.sender.backoff.seconds_left > _LEAST_SECONDS_TO_CLEAN:
            self.sender.end("it was interrupted")
