"""Takes a document's operations one by one, first all quickly, and then those that were refused with more effort."""

import contextlib
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from pathlib import Path

from gauntlet.plan.config import WALKTHROUGHS
from gauntlet.plan.templates import names_in
from gauntlet.scanner import copies
from gauntlet.scanner.events import NotReached, Reached, Tell
from gauntlet.scanner.explorer.accounts import Accounts
from gauntlet.scanner.explorer.addresses import Addresses
from gauntlet.scanner.explorer.drafts import Drafts
from gauntlet.scanner.explorer.encoding import Encoder
from gauntlet.scanner.explorer.fixtures import Fixtures
from gauntlet.scanner.explorer.homes import Homes
from gauntlet.scanner.explorer.memory import Memory
from gauntlet.scanner.explorer.model import Address, Draft, Effort, Sketch, Width
from gauntlet.scanner.explorer.moves import Moves
from gauntlet.scanner.explorer.pool import Pool
from gauntlet.scanner.explorer.preflight import Preflight
from gauntlet.scanner.explorer.preparations import Preparations
from gauntlet.scanner.explorer.references import References
from gauntlet.scanner.explorer.search import Search, Served
from gauntlet.scanner.explorer.variants import Variants
from gauntlet.scanner.handout import plan_for
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.model import Miss
from gauntlet.scanner.result import Exports
from gauntlet.scanner.sender import Stop
from gauntlet.scanner.sources.openapi.document import Operation
from gauntlet.scanner.sources.openapi.source import OpenApiSource
from gauntlet.scanner.success import Answer
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step

_METHODS = ("POST", "PUT", "PATCH", "DELETE")
_TRIES = {Effort.QUICK: 10, Effort.PATIENT: 24, Effort.LAST: 12}
_TRIES_FOR_A_READ, _MOST_PASSES = 3, 4
_TO_FILL_IN = "FILL-IN"
_HOW_TO_FINISH = f"Get its last step to work, and move this file to {WALKTHROUGHS}/."


class Explorer:
    """All its work raises Stop."""

    def __init__(self, source: OpenApiSource, track: Track, users: list[str], project: Path, tell: Tell) -> None:
        self.track, self.routes, self.effort, self.owner = track, source.routes, Effort.QUICK, users[0]
        self._source, self._flow, self._gate, self._users, self._tell = (
            source,
            track.flow,
            track.permits.gate,
            users,
            tell,
        )
        self.pool = Pool(track.flow, self.routes, {name for route in source.described for name in route.fields})
        track.runner.listeners.insert(0, self.pool.take_in)
        self._fixtures, self._references, preparations = Fixtures(track), References(self), Preparations(self)
        self._preparations, self._addresses = preparations, Addresses(self, self._references, preparations)
        self._drafts, self._encoder = Drafts(self, self._references, source.keys), Encoder(self, self._addresses)
        moves = Moves(self, self._addresses, preparations)
        self._search = Search(self, self._drafts, self._encoder, moves, self._fixtures, tell)
        self._variants, self._homes = Variants(self, self._search, preparations), Homes(self, self._addresses)
        self._preflight = Preflight(self.routes, track, self._fixtures)
        self._accounts = Accounts(self, self._search, self._preflight, source.keys)
        self._memory = Memory(project, track.flow, self._gate)
        self.learnt: dict[Operation, list[Step]] = {}
        # Each operation's plainest success, and the operations that were tried in this pass or are being tried.
        self._plain: dict[Operation, Served] = {}
        self._tried: set[Operation] = set()
        self._misses: dict[Operation, Miss] = {}
        # The names of the operations whose other values, and whose other states, have been learnt.
        self._varied: set[str] = set()
        self._finished: set[str] = set()
        self._recalled: list[Step] = []
        self._seconds: dict[str, str] = {}
        self._may_make, self._passes = True, 0
        chosen = (one for one in self.routes.operations if not one.only_reads and self._gate.policy.chooses(one.name))
        self._writes = sorted(
            chosen, key=lambda one: (len(self.routes.slots[one]), [*_METHODS, one.method].index(one.method))
        )
        self._unread = [operation for operation in self.routes.operations if operation.only_reads]
        self._stages = [self._recall, self._sign_up, self._try_all, self._try_again]
        self._stages += [self._vary_the_filters, self._vary_the_states]

    async def begin(self) -> None:
        """Raises InputError."""
        self._recalled, steps, self._finished = self._memory.recalled()
        self.pool.taken.update(name for step in steps for name in step.gives)
        if warning := await self._preflight.find_the_base(self.owner):
            self._source.warnings.append(warning)
            self._gate.move({one.name: one.base + path for one, path in self.routes.paths.items()})
        for user in self._users:
            await self._preflight.check_credentials(user)

    async def explore(self, seconds: float) -> bool:
        """Goes on where it had stopped, and tells whether it has finished. Raises InputError, and never Stop."""
        probes, has_a_memory = self.track.replay.probes, bool(self._recalled)
        usual, probes.send = probes.send, self._fixtures.send
        try:
            with self.track.runner.sender.for_at_most(seconds):
                await self._fixtures.begin()
                while self._stages:
                    await self._stages[0]()
                    # What the last scan had learnt is raced before anything else is tried.
                    if self._stages.pop(0) == self._recall and has_a_memory and self.learnt:
                        break
        finally:
            probes.send = usual
        self._check_that_the_owner_may_write()
        for operation in self.routes.operations:
            if not self.learnt.get(operation) and (miss := self._miss(operation)):
                self._tell(NotReached(operation.name, miss))
        return not self._stages

    async def learn(self, operation: Operation, draft: Draft | None = None) -> list[Step]:
        is_allowed = self._may_make or operation.only_reads
        if is_allowed and not self.learnt.get(operation) and operation not in self._tried:
            self._tried.add(operation)
            try:
                served = await (self._from(draft) if draft else self._first_success(operation))
                # What is not good enough is taken only when nothing better is left, or when it must be deleted.
                if served and (not served.again or served.step.creates or self.effort == Effort.LAST):
                    await self._keep(served)
            except Stop:
                self._tried.discard(operation)
                raise
        return self.learnt.get(operation, [])

    async def work(self, draft: Draft) -> Step | None:
        if self._gate.refusal(draft.operation.name):
            return None
        served = await self._search.run(draft, 1, is_a_variant=True)
        return served.step if served else None

    async def other_than(self, user: str) -> str | None:
        if not self._flow.is_own(user):
            return next((name for name in self._users if name != user), None)
        if user not in self._seconds:
            self._seconds[user] = copies.new_account(self._flow, self._flow.users[user])
            self._seconds[self._seconds[user]] = user
        return self._seconds[user]

    async def _recall(self) -> None:
        """Keeps each of the last scan's steps that passes the gate and is served."""
        walkthrough = self._flow.walkthrough
        while self._recalled:
            step = self._recalled[0]
            operation, needs = self.routes.by_name[step.operation], self._flow.slice([step])
            is_sound = all(
                one.root in walkthrough.steps or (one.only_reads and one.operation in self._gate.routes)
                for one in needs
            )
            is_sound &= step.method == operation.method == step.request.get("method")
            if is_sound and self._addresses.of(operation, step) and (await self._search.send(step)).serves(step):
                walkthrough.users[step.user] = self._flow.users[step.user]
                self._add(operation, step)
                await self._fixtures.tidy()
            else:
                self._finished.discard(step.operation)
            del self._recalled[0]
        self._finished &= {operation.name for operation in self.learnt}
        self._varied |= self._finished

    async def _sign_up(self) -> None:
        """With no credentials given, an account of the scan's own is the owner."""
        has_credentials = self.owner in self.track.runner.sender.engine.headers or self._flow.users[self.owner].query
        if has_credentials or not self._accounts.sign_ups or await self._preflight.lets_in(self.owner):
            return
        if name := await self._account():
            for user in self._users:
                del self._flow.walkthrough.users[user]
            self.owner, self._users = name, [name]

    async def _account(self, role: int = 0) -> str | None:
        account = await self._accounts.of_role(role)
        for step in account.steps if account else ():
            if step not in self._flow.walkthrough.steps:
                self._add(self.routes.by_name[step.operation], step)
        return account.name if account else None

    async def _try_all(self) -> None:
        await self._learn_reads()
        await self._each_write(self.learn)
        await self._each_write(self._vary_the_values)

    async def _try_again(self) -> None:
        """What one write comes to make may help the others, so the passes go on while any of them learns something."""
        while self._passes < _MOST_PASSES:
            if self.effort == Effort.QUICK:
                self.effort, self._tried = Effort.PATIENT, set()
            known = len(self._flow.walkthrough.steps)
            await self._each_write(self.learn)
            await self._each_write(self._vary_the_values)
            is_stuck = len(self._flow.walkthrough.steps) == known
            if is_stuck and self.effort == Effort.LAST:
                break
            self._passes += not is_stuck
            self.effort, self._tried = Effort.LAST if is_stuck else self.effort, set()
        for read in [one for one in self.routes.operations if one.only_reads and self._gate.policy.chooses(one.name)]:
            await self.learn(read)

    async def _vary_the_filters(self) -> None:
        for read in [one for one, steps in self.learnt.items() if one.only_reads and len(steps) == 1]:
            if self._gate.policy.chooses(read.name) and (plain := self._plain.get(read)):
                async for served in self._variants.with_each_filter(plain):
                    await self._keep(served)

    async def _vary_the_states(self) -> None:
        for operation in (operation for operation in self._writes if operation.name not in self._finished):
            if (plain := self._plain.get(operation)) and (served := await self._variants.after_other_writes(plain)):
                await self._keep(served)
            self._keep_its_refusal(operation)
            self._finished.add(operation.name)
            await self._fixtures.tidy()

    async def _each_write(self, work: Callable[[Operation], Awaitable[object]]) -> None:
        for operation in self._writes:
            sent = self.track.runner.writes
            await work(operation)
            if self.track.runner.writes > sent:
                await self._learn_reads()
                await self._fixtures.tidy()

    async def _learn_reads(self) -> None:
        """Takes those whose ids are known by now. One that was not chosen makes nothing."""
        for read in list(self._unread):
            if all(slot.shape in self._addresses.known for slot in self.routes.slots[read]):
                self._may_make = self._gate.policy.chooses(read.name)
                try:
                    await self.learn(read)
                finally:
                    self._may_make = True
                self._unread.remove(read)

    async def _vary_the_values(self, operation: Operation) -> None:
        if operation.name in self._varied or not self.learnt.get(operation) or self.learnt[operation][0].signs_in:
            return
        if plain := self._plain.get(operation) or await self._first_success(operation):
            self._plain[operation] = plain
            with self._patiently():
                async for served in self._variants.with_other_values(plain):
                    if served and not served.again:
                        await self._keep(served)
        self._varied.add(operation.name)

    async def _first_success(self, operation: Operation) -> Served | None:
        if operation in self._accounts.sign_ups and await self._account() and self.learnt.get(operation):
            return None
        user = self.owner
        if miss := self._gate.refusal(operation.name, self._flow.is_own(user)):
            self._misses[operation] = miss
            if self._gate.refusal(operation.name, is_own=True) or not (user := await self._account() or ""):
                return None
        if any(step.signs_in for step in self.learnt.get(operation, ())):
            return None
        if (address := await anext(self._addresses.for_operation(operation), None)) is None:
            self._misses[operation] = self._addresses.miss(operation)
            return None
        makers = filter(None, map(self._flow.giver, filter(self._flow.names_a_resource, names_in(address.values))))
        draft = Draft(operation, user if user != self.owner else next((one.user for one in makers), user), address)
        served = await self._from(replace(draft, before=await self._puts_it_there(draft)))
        refusal = self._search.furthest.get(operation.name)
        if (
            not served
            and refusal
            and refusal.miss.status == 403
            and self.effort >= Effort.PATIENT
            and await self._account()
        ):
            for role in self._accounts.roles:
                if not served and (name := await self._account(role)) and name != draft.user:
                    served = await self._from(replace(refusal.sketch.draft, user=name))
        return served

    async def _from(self, draft: Draft) -> Served | None:
        operation, self._references.latest = draft.operation, dict(self.pool.latest)
        body = (await self._drafts.sketch(draft)).parts.get("body") if operation.method in ("PUT", "PATCH") else None
        if body is not None and not values_in({"body": body}):
            # An empty update may well be served, and do nothing.
            draft = replace(draft, width=Width.FULL)
        served = await self._search.run(draft, _TRIES_FOR_A_READ if operation.only_reads else _TRIES[self.effort])
        if served and served.again and served.step.creates and self.effort == Effort.QUICK:
            # A create is kept at once, so one that lived on leftovers, as a checkout may, gets no later pass.
            with self._patiently():
                served = await self._search.run(draft, _TRIES[self.effort]) or served
        return served and await self._search.simplified(served)

    @contextlib.contextmanager
    def _patiently(self) -> Iterator[None]:
        effort, self.effort = self.effort, Effort.PATIENT
        try:
            yield
        finally:
            self.effort = effort

    async def _puts_it_there(self, draft: Draft) -> tuple[Step, ...]:
        """A DELETE of a link or of a flag may be served although there is none, so it comes after what sets that."""
        routes, operation = self.routes, draft.operation
        slots, there = routes.slots[operation], routes.at(routes.shape(operation))
        if operation.method != "DELETE" or not slots:
            return ()
        makers = {giver.operation for name in names_in(draft.address.values[-1:]) if (giver := self._flow.giver(name))}
        adder = None if routes.tail(operation) else routes.at(slots[-1].collection).get("POST")
        is_a_link = bool(routes.tail(operation) or not makers or draft.address.names_users)
        is_a_link |= any(routes.only_links(slots[-1], routes.by_name[maker]) for maker in makers)
        for setter in filter(None, (there.get("PUT"), there.get("POST"), adder) if is_a_link else ()):
            if steps := await self.learn(setter):
                return self._preparations.after(draft, steps[0]).before
        return ()

    async def _keep(self, served: Served) -> None:
        step, operation = served.step, served.sketch.draft.operation
        self._plain.setdefault(operation, served)
        if step in self.learnt.get(operation, ()):
            return
        is_first = not self.learnt.get(operation)
        self._add(operation, step, is_sure=not served.again or step.rows == ())
        self._preparations.helpful.update(need.root for need in step.needs if is_first)
        if step.only_reads:
            return
        read = None
        async for draft in self._homes.drafts(operation, step):
            if not self.learnt.get(draft.operation):
                await self.learn(draft.operation, draft)
            elif other := await self._search.run(draft, _TRIES_FOR_A_READ, is_a_variant=True):
                await self._keep(other)
            read = read or next((one for one in self.learnt.get(draft.operation, ())[-1:] if one.only_reads), None)
        if step.answer.status == 202:
            await self._homes.wait(step, read)

    def _add(self, operation: Operation, step: Step, *, is_sure: bool = True) -> None:
        self.track.learn(step)
        if not step.answer.is_a_refusal:
            self.learnt.setdefault(operation, []).append(step)
            self._addresses.remember(operation, step)
            if is_sure:
                self._tell(Reached(step.operation))

    def _keep_its_refusal(self, operation: Operation) -> None:
        """A refusal may change state too, as a wrong PIN does a count of tries."""
        refusal = self._search.furthest.get(operation.name)
        if refusal and refusal.progress > 2 and operation.method == "POST" and any(refusal.step.lets):
            step = self._step_of(refusal.sketch)
            if any(map(self._flow.names_a_resource, self._flow.containers(step))):
                step.answer = Answer(refusal.miss.status, is_a_refusal=True)
                self._add(operation, step)

    def _step_of(self, sketch: Sketch) -> Step:
        """Gives a refused request as a step whose variables no other will take."""
        step = self._encoder.step(sketch)
        self.pool.taken.update(step.lets)
        return step

    def _miss(self, operation: Operation) -> Miss | None:
        refusal = self._search.furthest.get(operation.name)
        return self._gate.stopped(operation.name) or (refusal.miss if refusal else self._misses.get(operation))

    def _check_that_the_owner_may_write(self) -> None:
        misses = {one.name: miss for one in self._writes if not self.learnt.get(one) and (miss := self._miss(one))}
        answered = {name: miss for name, miss in misses.items() if miss.status}
        served = sum(step.user == self.owner and not step.only_reads for step in self._flow.walkthrough.steps)
        refused = [name for name, miss in answered.items() if miss.status == 401]
        if not served and not self._stages and all(miss.status in (401, 403) for miss in answered.values()):
            refused = list(answered)
        if len(refused) > served:
            raise self._preflight.refusal(self.owner, f"{refused[0]}: {answered[refused[0]].reason}")

    def exports(self) -> Exports:
        exports = Exports(memory=None if self._recalled else (self._memory.file, self._memory.dumped(self._finished)))
        for operation in self._writes:
            miss, refusal = self._miss(operation), self._search.furthest.get(operation.name)
            if steps := self.learnt.get(operation):
                reads = list(self.track.witnesses.homes(steps[0]).values())[: operation.method != "DELETE"]
                exports.walkthroughs[operation.name] = plan_for(self.track, steps[0], reads, "It worked as it stands.")
            elif miss and not miss.left_alone:
                address = Address((_TO_FILL_IN,) * len(self.routes.parameters(operation)))
                step = self._step_of(refusal.sketch if refusal else Sketch(Draft(operation, self.owner, address)))
                goal = f"{_HOW_TO_FINISH} So far {miss.reason}"
                exports.stubs[operation.name] = plan_for(self.track, step, (), goal)
        return exports
