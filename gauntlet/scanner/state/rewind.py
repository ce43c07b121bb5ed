"""State by rewinding: the database goes back to the mark before a step, so nothing has to be made again."""

import contextlib
from collections.abc import AsyncIterator, Collection, Sequence

from gauntlet.database.rewinding import Rewinder
from gauntlet.scanner.layout import Script, Start
from gauntlet.scanner.model import Miss
from gauntlet.scanner.permits import Permits
from gauntlet.scanner.runner import Depth, RaceOutcome, RaceScript, ScriptRun, ScriptRunner
from gauntlet.scanner.state.protocol import script_for
from gauntlet.scanner.state.replay import Replay
from gauntlet.scanner.walkthrough import Step


class Rewind:
    """A step that the database did not watch has no mark. Replay then makes its state, once for each race."""

    def __init__(self, runner: ScriptRunner, permits: Permits, replay: Replay, rewinder: Rewinder) -> None:
        self._runner, self._flow, self._permits, self._replay, self._rewinder = (
            runner,
            runner.flow,
            permits,
            replay,
            rewinder,
        )
        self._place: tuple[int, int] | None = None

    async def reach(self, step: Step) -> Miss | None:
        """State outside the database does not rewind, so the step must come out again as it did before."""
        if miss := self._permits.refusal(step) or (await self._replay.reach(step) if step.mark is None else None):
            return miss
        async with self._before(step, [step]) as start:
            if isinstance(start, Miss):
                return start
            for _ in range(1 if step.mark else 2):
                async with self._excursion():
                    if not (run := await self._runner.probe(Script([step]), start)).serves(step):
                        return self._runner.why_not(run, step)
        return None

    async def probe(self, step: Step, steps: Sequence[Step], required: Collection[Step] = ()) -> ScriptRun:
        async with self._before(step, steps) as start:
            if isinstance(start, Miss):
                return ScriptRun(halt=start.reason, refusal=start)
            return await self._runner.watched(Script(steps, required=required), start)

    async def race(self, race: RaceScript, depth: Depth) -> RaceOutcome | Miss:
        scenario = race.scenario
        async with self._before(scenario.step, [*scenario.lanes, *race.after], scenario.before) as start:
            if isinstance(start, Miss):
                return start
            mark = await self._rewinder.mark()
            return await self._runner.race(
                race, script_for(race, ()), start, depth, lambda: self._rewinder.rewind(mark)
            )

    @contextlib.asynccontextmanager
    async def _before(
        self, step: Step, steps: Sequence[Step], first: Sequence[Step] = ()
    ) -> AsyncIterator[Start | Miss]:
        """Makes the state that those steps need, and takes back all that happens within."""
        made = await self._prelude(step, list(dict.fromkeys([*first, *steps])))
        if isinstance(made, Miss):
            yield made
            return
        before, start = [*made[0], *first], made[1]
        async with self._excursion():
            run = await self._runner.probe(Script(before, required=before), start) if before else ScriptRun()
            failed = next((one for one in before if not (run.serves(one) or one.is_optional)), None)
            yield self._runner.why_not(run, step) if failed else start.after(run.values, run.cookies)

    async def _prelude(self, step: Step, steps: list[Step]) -> tuple[list[Step], Start] | Miss:
        if step.mark is None:
            await self._replay.go_to_its_start(step)
            before = await self._replay.before(steps)
            return before if isinstance(before, Miss) else await self._replay.lend(before, new_accounts=False)
        if miss := next(filter(None, map(self._permits.refusal, steps)), None):
            return miss
        before = self._flow.slice(steps, given=True)
        if miss := next((miss for one in before if not one.is_optional and (miss := self._permits.refusal(one))), None):
            return miss
        if self._place != (step.mark, self._rewinder.trips):
            await self._rewinder.go(step.mark)
            self._place = step.mark, self._rewinder.trips
        users = {self._flow.users[one.user].name: self._flow.users[one.user] for one in (*before, *steps)}
        cookies = {name: user.cookies_at(step) for name, user in users.items()}
        allowed = [one for one in before if not self._permits.refusal(one)]
        return allowed, Start(self._flow.walkthrough.recorded, cookies, as_recorded=True)

    @contextlib.asynccontextmanager
    async def _excursion(self) -> AsyncIterator[None]:
        mark = await self._rewinder.mark()
        try:
            yield
        finally:
            await self._rewinder.rewind(mark)
