"""Takes a document's operations one by one, first all quickly, and then those that were refused with more effort."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from gauntlet.scanner.events import NotReached, Tell
from gauntlet.scanner.explorer.choices import ChoiceLearner
from gauntlet.scanner.explorer.exports import exports_of
from gauntlet.scanner.explorer.learning import OperationLearner
from gauntlet.scanner.explorer.memory import ExplorerMemory
from gauntlet.scanner.explorer.model import Effort
from gauntlet.scanner.result import Exports
from gauntlet.scanner.sources.openapi.document import Operation
from gauntlet.scanner.sources.openapi.source import OpenApiSource
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step

_METHODS = ("POST", "PUT", "PATCH", "DELETE")
_MOST_PASSES = 4


class Explorer:
    """All its work raises Stop."""

    def __init__(self, source: OpenApiSource, track: Track, users: list[str], project: Path, tell: Tell) -> None:
        self.track, self._source, self._routes, self._tell = track, source, source.routes, tell
        self._flow, self._gate = track.flow, track.permits.gate
        self._learner = OperationLearner(source, track, users, tell)
        self.choices = ChoiceLearner(self._learner)
        self._memory = ExplorerMemory(project, track.flow, self._gate)
        # The names of the operations whose other values, and whose other states, have been learnt.
        self._varied: set[str] = set()
        self._finished: set[str] = set()
        self._recalled: list[Step] = []
        self._passes = 0
        chosen = (one for one in self._routes.operations if not one.only_reads and self._gate.policy.chooses(one.name))
        self._writes = sorted(
            chosen, key=lambda one: (len(self._routes.slots[one]), [*_METHODS, one.method].index(one.method))
        )
        self._unread = [operation for operation in self._routes.operations if operation.only_reads]
        self._stages = [self._recall, self._learner.users.choose_the_owner, self._try_all, self._try_again]
        self._stages += [self._vary_the_filters, self._vary_the_states]

    @property
    def owner(self) -> str:
        return self._learner.owner

    def exports(self) -> Exports:
        # The next scan would take the other choices for first examples, so they are not kept.
        steps = self._flow.walkthrough.steps[: self.choices.steps_before]
        memory = None if self._recalled else (self._memory.file, self._memory.dumped(steps, self._finished))
        return exports_of(self._learner, self._writes, memory)

    async def begin(self) -> None:
        """Raises InputError."""
        self._recalled, steps, self._finished = self._memory.recalled()
        self._learner.pool.taken.update(name for step in steps for name in step.gives)
        if warning := await self._learner.preflight.find_the_base(self.owner):
            self._source.warnings.append(warning)
            self._gate.move({one.name: one.base + path for one, path in self._routes.paths.items()})
        for user in self._learner.users.names:
            await self._learner.preflight.check_credentials(user)

    async def explore(self, seconds: float) -> bool:
        """Goes on where it had stopped, and tells whether it has finished. Raises InputError, and never Stop."""
        probes, has_a_memory = self.track.replay.probes, bool(self._recalled)
        usual, probes.send = probes.send, self._learner.fixtures.send
        try:
            with self.track.runner.sender.for_at_most(seconds):
                await self._learner.fixtures.begin()
                while self._stages:
                    await self._stages[0]()
                    # What the last scan had learnt is raced before anything else is tried.
                    if self._stages.pop(0) == self._recall and has_a_memory and self._learner.learnt:
                        break
        finally:
            probes.send = usual
        unlearnt = (one for one in self._routes.operations if not self._learner.learnt.get(one))
        misses = {one: miss for one in unlearnt if (miss := self._learner.miss(one))}
        of_writes = {one.name: misses[one] for one in self._writes if one in misses}
        self._learner.users.check_that_the_owner_may_write(of_writes, has_tried_all=not self._stages)
        for operation, miss in misses.items():
            self._tell(NotReached(operation.name, miss))
        return not self._stages

    async def _recall(self) -> None:
        """Keeps each of the last scan's steps that passes the gate and is served."""
        walkthrough = self._flow.walkthrough
        while self._recalled:
            step = self._recalled[0]
            operation, needs = self._routes.by_name[step.operation], self._flow.slice([step])
            is_sound = all(
                one.root in walkthrough.steps or (one.only_reads and one.operation in self._gate.routes)
                for one in needs
            )
            is_sound &= step.method == operation.method == step.request.get("method")
            if (
                is_sound
                and self._learner.addresses.of(operation, step)
                and (await self._learner.search.send(step)).serves(step)
            ):
                walkthrough.users[step.user] = self._flow.users[step.user]
                self._learner.add(operation, step)
                await self._learner.fixtures.tidy()
            else:
                self._finished.discard(step.operation)
            del self._recalled[0]
        self._finished &= {operation.name for operation in self._learner.learnt}
        self._varied |= self._finished

    async def _try_all(self) -> None:
        await self._learn_reads()
        await self._each_write(self._learner.learn)
        await self._each_write(self._vary_the_values)

    async def _try_again(self) -> None:
        """What one write comes to make may help the others, so the passes go on while any of them learns something."""
        while self._passes < _MOST_PASSES:
            if self._learner.effort == Effort.QUICK:
                self._learner.begin_a_pass(Effort.PATIENT)
            known = len(self._flow.walkthrough.steps)
            await self._each_write(self._learner.learn)
            await self._each_write(self._vary_the_values)
            is_stuck = len(self._flow.walkthrough.steps) == known
            if is_stuck and self._learner.effort == Effort.LAST:
                break
            self._passes += not is_stuck
            self._learner.begin_a_pass(Effort.LAST if is_stuck else self._learner.effort)
        for read in [one for one in self._routes.operations if one.only_reads and self._gate.policy.chooses(one.name)]:
            await self._learner.learn(read)

    async def _vary_the_filters(self) -> None:
        for read in [one for one, steps in self._learner.learnt.items() if one.only_reads and len(steps) == 1]:
            if self._gate.policy.chooses(read.name) and (plain := self._learner.plain.get(read)):
                async for served in self._learner.variants.with_each_filter(plain):
                    await self._learner.keep(served)

    async def explore_the_choices(self, seconds: float) -> None:
        self._stages = self._stages or [self.choices.learn]
        await self.explore(seconds)

    async def _vary_the_states(self) -> None:
        for operation in (operation for operation in self._writes if operation.name not in self._finished):
            if (plain := self._learner.plain.get(operation)) and (
                served := await self._learner.variants.after_other_writes(plain)
            ):
                await self._learner.keep(served)
            self._learner.keep_its_refusal(operation)
            self._finished.add(operation.name)
            await self._learner.fixtures.tidy()

    async def _each_write(self, work: Callable[[Operation], Awaitable[object]]) -> None:
        for operation in self._writes:
            sent = self.track.runner.writes
            await work(operation)
            if self.track.runner.writes > sent:
                await self._learn_reads()
                await self._learner.fixtures.tidy()

    async def _learn_reads(self) -> None:
        """Takes those whose ids are known by now. One that was not chosen makes nothing."""
        for read in list(self._unread):
            if all(slot.shape in self._learner.addresses.known for slot in self._routes.slots[read]):
                self._learner.may_make = self._gate.policy.chooses(read.name)
                try:
                    await self._learner.learn(read)
                finally:
                    self._learner.may_make = True
                self._unread.remove(read)

    async def _vary_the_values(self, operation: Operation) -> None:
        if (
            operation.name in self._varied
            or not self._learner.learnt.get(operation)
            or self._learner.learnt[operation][0].signs_in
        ):
            return
        if plain := self._learner.plain.get(operation) or await self._learner.first_success(operation):
            self._learner.plain[operation] = plain
            with self._learner.patiently():
                async for served in self._learner.variants.with_other_values(plain):
                    if served and not served.again:
                        await self._learner.keep(served)
        self._varied.add(operation.name)
