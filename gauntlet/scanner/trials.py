"""A trial: one scenario at its site, and what came of running it."""

from dataclasses import dataclass, field

from gauntlet.engine.conclusion import Execution
from gauntlet.judge.statistics import rounds_to_reproduce
from gauntlet.scanner.differences import Changes
from gauntlet.scanner.runner import RaceScript
from gauntlet.scanner.site import Site
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Scenario, Step
from gauntlet.scanner.witnesses import Key

SECONDS_FOR_A_RACE = 60
_FEWEST_ROUNDS, _MOST_ROUNDS, _ROUNDS_IF_ONLY_FORCED = 10, 200, 60


@dataclass(eq=False)
class Trial:
    track: Track
    site: Site
    scenario: Scenario
    # Its bursts, and those that were violated. Forced orders are not among them.
    bursts: int = 0
    hits: int = 0
    # The fields that differ by chance.
    ignored: list[str] = field(default_factory=list)
    _reads: tuple[Step, ...] | None = None

    @property
    def last_reads(self) -> tuple[Step, ...]:
        return (*(self._reads or ()), *self.scenario.after)

    @property
    def is_rewound(self) -> bool:
        return self.site.rows is not None

    @property
    def rounds_needed(self) -> int:
        """Gives the bursts that its plan needs to show the violation again."""
        if not self.hits:
            return _ROUNDS_IF_ONLY_FORCED
        return min(max(rounds_to_reproduce(self.hits, self.bursts), _FEWEST_ROUNDS), _MOST_ROUNDS)

    def count(self, execution: Execution) -> None:
        rounds, forced = execution.result.rounds, execution.result.forced
        self.bursts += rounds.run - (forced.rounds if forced else 0)
        self.hits += rounds.violated - (forced.rounds_violated if forced else 0)

    async def race(self, *, with_reads: bool) -> RaceScript:
        """Without reads, the rows alone show its outcome. Raises Stop."""
        if with_reads and self._reads is None:
            self._reads = self.track.witnesses.after(await self.effects())
        ignored = (*self.ignored, *(self.scenario.page.paging if self.scenario.page else ()))
        return RaceScript(self.scenario, self.last_reads if with_reads else self.scenario.after, ignored=ignored)

    async def effects(self) -> dict[Step, dict[Key, Changes]]:
        """Gives what each lane's own example was seen to change in each read. Raises Stop."""
        sites = {site.step: site for site in self.track.open_sites}
        lanes = [lane for lane in dict.fromkeys(self.scenario.lanes) if not lane.only_reads]
        return {lane: await sites.get(lane.root, self.site).seen() for lane in lanes}
