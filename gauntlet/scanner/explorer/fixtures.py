"""Keeps the resources that the explorer's tries rest on, and makes one anew only when a write has touched it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gauntlet.scanner.layout import Script, Start
from gauntlet.scanner.model import Miss
from gauntlet.scanner.runner import ScriptRun
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step


@dataclass(eq=False)
class _Fixture:
    run: ScriptRun
    needs: set[Step]
    # Where the database stood before it.
    mark: int | None
    # The writes that were sent on it, each with its own fixture if that was kept.
    writes: list[tuple[Step, "_Fixture | None"]] = field(default_factory=list)


class Fixtures:
    """All its work raises Stop."""

    def __init__(self, track: Track) -> None:
        self._track, self._flow, self._runner, self._rewinder = track, track.flow, track.runner, track.runner.rewinder
        self._kept: dict[Step, _Fixture] = {}

    async def begin(self) -> None:
        """Races have deleted or rewound all that it had kept, but for its accounts if there is no rewinding."""
        self._kept = {step: kept for step, kept in self._kept.items() if step.signs_in and not self._rewinder}
        if self._rewinder:
            await self._rewinder.go(self._rewinder.start)

    async def renew(self) -> None:
        """Gives up all that it keeps, so that the next try has new accounts too."""
        await self._drop(set(self._kept))
        await self.tidy()

    async def tidy(self) -> None:
        """Deletes what it no longer keeps."""
        if not self._rewinder:
            await self._track.replay.sweep(self._values(list(self._kept)))

    async def send(self, steps: Sequence[Step]) -> ScriptRun:
        """Sends the steps on state that only the steps which they need have written to."""
        before = self._flow.slice(steps)
        if miss := next(filter(None, map(self._track.permits.refusal, (*before, *steps))), None):
            return ScriptRun(halt=miss.reason, refusal=miss)
        while stale := self._stale(before, steps):
            await self._drop(stale)
        if (failure := await self._make(before)) and failure[0].model is None:
            # What it keeps may have used up a quota.
            await self._drop({step for step in self._kept if not step.signs_in})
            await self.tidy()
            failure = await self._make(before)
        if failure:
            return ScriptRun(halt=failure[1].reason, refusal=failure[1])
        known, writes = self._values([*before, *steps]), [step for step in steps if not step.only_reads]
        run, mark = await self._probe(steps, before, bool(writes))
        if self._rewinder and mark is not None:
            await self._rewinder.rewind(mark)
        for step in filter(run.serves, writes):
            await self._note(step, run)
        run.values = known | run.values
        if writes:
            await self._track.replay.look_back([*before, *steps])
        return run

    async def _note(self, step: Step, run: ScriptRun) -> None:
        """Keeps what a create has made, since a service may allow only one."""
        is_alone = all(other is step or other.operation != step.operation for other in self._kept)
        if (step.creates or step.signs_in) and is_alone and not self._rewinder:
            await self._drop({step})
            self._keep(step, run, None)
        # Rewinding does not bring back a folder that was renamed or removed.
        elif not self._rewinder or step.method == "DELETE" or (step.method != "POST" and step.lets):
            self._touch(step, None)

    async def _make(self, before: list[Step]) -> tuple[Step, Miss] | None:
        for step in (step for step in before if step not in self._kept):
            run, mark = await self._probe([step], self._flow.slice([step]), True)
            if not (run.serves(step) or step.is_optional):
                why = self._runner.why_not(run, step)
                return step, Miss(f"a step before it failed: {step.operation}: {why.reason}", left_alone=why.left_alone)
            self._keep(step, run, mark)
        return None

    async def _probe(self, steps: Sequence[Step], before: list[Step], writes: bool) -> tuple[ScriptRun, int | None]:
        start = Start(self._values(before))
        for kept in (kept for step, kept in self._kept.items() if step.signs_in):
            start = start.after({}, kept.run.cookies)
        self._track.replay.litter.cookies |= {user: dict(cookies) for user, cookies in start.cookies.items()}
        if not (self._rewinder and writes):
            return await self._runner.probe(Script(steps), start), None
        mark = await self._rewinder.mark()
        return await self._runner.watched(Script(steps), start), mark

    def _values(self, steps: list[Step]) -> dict[str, Any]:
        runs = ((step, self._kept[step].run) for step in steps if step in self._kept)
        return {name: run.values[name] for step, run in runs for name in step.gives if name in run.values}

    def _keep(self, step: Step, run: ScriptRun, mark: int | None) -> None:
        self._kept[step] = _Fixture(run, set(self._flow.slice([step])), mark)
        if not (step.only_reads or step.signs_in):
            self._touch(step, self._kept[step])

    def _touch(self, write: Step, its_own: _Fixture | None) -> None:
        flow, gate = self._flow, self._track.permits.gate
        around = self._around(write)
        named = [*around[:1], *filter(flow.names_a_resource, set(flow.resources(write)) - {*flow.containers(write)})]
        givers = [giver for name in named if (giver := flow.giver(name))]
        # To accept an invitation changes the team that it lies in.
        inside = (name for giver in givers for name in self._around(giver)[:1] if name not in flow.containers(write))
        givers += list(filter(None, map(flow.giver, inside)))
        givers += [maker for giver in givers if giver.only_reads for maker in flow.slice([giver])[-1:]]
        # What an earlier write has put into the account, such as into its cart, may be used up.
        givers += filter(flow.is_about_its_account, write.needs)
        if write.spends_its_account or not (around or gate.has_items(gate.routes[write.operation])):
            givers += flow.users[write.user].steps
        for giver in (giver for giver in givers if giver in self._kept):
            self._kept[giver].writes.append((write, its_own))

    def _around(self, step: Step) -> list[str]:
        """Gives one variable for each resource that it acts in, the innermost first."""
        names = filter(self._flow.names_a_resource, self._flow.containers(step))
        return list({self._flow.giver(name): name for name in names}.values())

    def _stale(self, before: list[Step], steps: Sequence[Step]) -> set[Step]:
        """What lies further out may hold other resources, as a project does beside the task that a step is about."""
        flow, stale = self._flow, set()
        outer = [giver for step in steps for name in self._around(step)[1:] if (giver := flow.giver(name))]
        shared = set(before) if all(step.only_reads for step in steps) else {*outer, *flow.slice(outer)}
        for step in (step for step in before if step in self._kept):
            for write, its_own in self._kept[step].writes:
                is_wanted = write in before and its_own is not None and self._kept.get(write) is its_own
                if not is_wanted and not (write.creates and step in shared):
                    stale.add(step)
        return stale

    async def _drop(self, stale: set[Step]) -> None:
        gone = [kept for step, kept in self._kept.items() if step in stale or not stale.isdisjoint(kept.needs)]
        if self._rewinder and gone and gone[0].mark is not None:
            gone = list(self._kept.values())[list(self._kept.values()).index(gone[0]) :]
            await self._rewinder.rewind(gone[0].mark or 0)
            for kept in self._kept.values():
                kept.writes = [(write, its_own) for write, its_own in kept.writes if its_own not in gone]
        self._kept = {step: kept for step, kept in self._kept.items() if kept not in gone}
