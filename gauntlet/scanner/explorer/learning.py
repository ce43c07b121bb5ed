"""Gets one operation to work, and keeps the steps that do."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from gauntlet.plan.templates import names_in
from gauntlet.scanner.events import Reached, Tell
from gauntlet.scanner.explorer.accounts import Accounts
from gauntlet.scanner.explorer.addresses import Addresses
from gauntlet.scanner.explorer.drafts import Drafts
from gauntlet.scanner.explorer.encoding import Encoder
from gauntlet.scanner.explorer.fixtures import Fixtures
from gauntlet.scanner.explorer.homes import Homes
from gauntlet.scanner.explorer.model import Effort, RequestDraft, Sketch, Width
from gauntlet.scanner.explorer.moves import Moves
from gauntlet.scanner.explorer.pool import Pool
from gauntlet.scanner.explorer.preflight import Preflight
from gauntlet.scanner.explorer.preparations import Preparations
from gauntlet.scanner.explorer.references import References
from gauntlet.scanner.explorer.search import Search, Served
from gauntlet.scanner.explorer.users import ExplorerUsers
from gauntlet.scanner.explorer.variants import Variants
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.model import Miss
from gauntlet.scanner.sender import Stop
from gauntlet.scanner.sources.openapi.document import Operation
from gauntlet.scanner.sources.openapi.source import OpenApiSource
from gauntlet.scanner.success import KnownAnswer
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step

_TRIES = {Effort.QUICK: 10, Effort.PATIENT: 24, Effort.LAST: 12}
_TRIES_FOR_A_READ = 3


class OperationLearner:
    """The `Learner` that the explorer's parts ask. All its work raises Stop."""

    def __init__(self, source: OpenApiSource, track: Track, users: list[str], tell: Tell) -> None:
        self.track, self.routes, self.effort = track, source.routes, Effort.QUICK
        self._flow, self._gate, self._tell = track.flow, track.permits.gate, tell
        self.pool = Pool(track.flow, self.routes, {name for route in source.described for name in route.fields})
        track.runner.listeners.insert(0, self.pool.take_in)
        self.fixtures, self._references, preparations = Fixtures(track), References(self), Preparations(self)
        self._preparations, self.addresses = preparations, Addresses(self, self._references, preparations)
        self._drafts, self._encoder = Drafts(self, self._references, source.keys), Encoder(self, self.addresses)
        moves = Moves(self, self.addresses, preparations)
        self.search = Search(self, self._drafts, self._encoder, moves, self.fixtures, tell)
        self.variants, self._homes = Variants(self, self.search, preparations), Homes(self, self.addresses)
        self.preflight = Preflight(self.routes, track, self.fixtures)
        self._accounts = Accounts(self, self.search, self.preflight, source.keys)
        self.users = ExplorerUsers(
            track,
            users,
            self._accounts,
            self.preflight,
            lambda step: self.add(self.routes.by_name[step.operation], step),
        )
        self.learnt: dict[Operation, list[Step]] = {}
        # Each operation's plainest success, and the operations that were tried in this pass or are being tried.
        self.plain: dict[Operation, Served] = {}
        self._tried: set[Operation] = set()
        self._misses: dict[Operation, Miss] = {}
        # Whether it may send writes to make what a read needs.
        self.may_make = True

    @property
    def owner(self) -> str:
        return self.users.owner

    def begin_a_pass(self, effort: Effort) -> None:
        """Lets each operation be tried once more."""
        self.effort, self._tried = effort, set()

    async def learn(self, operation: Operation, draft: RequestDraft | None = None) -> list[Step]:
        is_allowed = self.may_make or operation.only_reads
        if is_allowed and not self.learnt.get(operation) and operation not in self._tried:
            self._tried.add(operation)
            try:
                served = await (self._from(draft) if draft else self.first_success(operation))
                # What is not good enough is taken only when nothing better is left, or when it must be deleted.
                if served and (not served.again or served.step.creates or self.effort == Effort.LAST):
                    await self.keep(served)
            except Stop:
                self._tried.discard(operation)
                raise
        return self.learnt.get(operation, [])

    async def work(self, draft: RequestDraft) -> Step | None:
        if self._gate.refusal(draft.operation.name):
            return None
        served = await self.search.run(draft, 1, is_a_variant=True)
        return served.step if served else None

    async def other_than(self, user: str) -> str | None:
        return await self.users.other_than(user)

    async def first_success(self, operation: Operation) -> Served | None:
        if operation in self._accounts.sign_ups and await self.users.account() and self.learnt.get(operation):
            return None
        user = self.owner
        if miss := self._gate.refusal(operation.name, self._flow.is_own(user)):
            self._misses[operation] = miss
            if self._gate.refusal(operation.name, is_own=True) or not (user := await self.users.account() or ""):
                return None
        if any(step.signs_in for step in self.learnt.get(operation, ())):
            return None
        if (address := await anext(self.addresses.for_operation(operation), None)) is None:
            self._misses[operation] = self.addresses.miss(operation)
            return None
        makers = filter(None, map(self._flow.giver, filter(self._flow.names_a_resource, names_in(address.values))))
        draft = RequestDraft(
            operation, user if user != self.owner else next((one.user for one in makers), user), address
        )
        served = await self._from(replace(draft, before=await self._puts_it_there(draft)))
        refusal = self.search.furthest.get(operation.name)
        if (
            not served
            and refusal
            and refusal.miss.status == 403
            and self.effort >= Effort.PATIENT
            and await self.users.account()
        ):
            for role in self._accounts.roles:
                if not served and (name := await self.users.account(role)) and name != draft.user:
                    served = await self._from(replace(refusal.sketch.draft, user=name))
        return served

    async def _from(self, draft: RequestDraft) -> Served | None:
        operation, self._references.latest = draft.operation, dict(self.pool.latest)
        body = (await self._drafts.sketch(draft)).parts.get("body") if operation.method in ("PUT", "PATCH") else None
        if body is not None and not values_in({"body": body}):
            # An empty update may well be served, and do nothing.
            draft = replace(draft, width=Width.FULL)
        served = await self.search.run(draft, _TRIES_FOR_A_READ if operation.only_reads else _TRIES[self.effort])
        if served and served.again and served.step.creates and self.effort == Effort.QUICK:
            # A create is kept at once, so one that lived on leftovers, as a checkout may, gets no later pass.
            with self.patiently():
                served = await self.search.run(draft, _TRIES[self.effort]) or served
        return served and await self.search.simplified(served)

    @contextlib.contextmanager
    def patiently(self) -> Iterator[None]:
        effort, self.effort = self.effort, Effort.PATIENT
        try:
            yield
        finally:
            self.effort = effort

    async def _puts_it_there(self, draft: RequestDraft) -> tuple[Step, ...]:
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

    async def keep(self, served: Served) -> None:
        step, operation = served.step, served.sketch.draft.operation
        self.plain.setdefault(operation, served)
        if step in self.learnt.get(operation, ()):
            return
        is_first = not self.learnt.get(operation)
        self.add(operation, step, is_sure=not served.again or step.rows == ())
        self._preparations.helpful.update(need.root for need in step.needs if is_first)
        if step.only_reads:
            return
        read = None
        async for draft in self._homes.drafts(operation, step):
            if not self.learnt.get(draft.operation):
                await self.learn(draft.operation, draft)
            elif other := await self.search.run(draft, _TRIES_FOR_A_READ, is_a_variant=True):
                await self.keep(other)
            read = read or next((one for one in self.learnt.get(draft.operation, ())[-1:] if one.only_reads), None)
        if step.answer.status == 202:
            await self._homes.wait(step, read)

    def add(self, operation: Operation, step: Step, *, is_sure: bool = True) -> None:
        self.track.learn(step)
        if not step.answer.is_a_refusal:
            self.learnt.setdefault(operation, []).append(step)
            self.addresses.remember(operation, step)
            if is_sure:
                self._tell(Reached(step.operation))

    def keep_its_refusal(self, operation: Operation) -> None:
        """A refusal may change state too, as a wrong PIN does a count of tries."""
        refusal = self.search.furthest.get(operation.name)
        if refusal and refusal.progress > 2 and operation.method == "POST" and any(refusal.step.lets):
            step = self.step_of(refusal.sketch)
            if any(map(self._flow.names_a_resource, self._flow.containers(step))):
                step.answer = KnownAnswer(refusal.miss.status, is_a_refusal=True)
                self.add(operation, step)

    def step_of(self, sketch: Sketch) -> Step:
        """Gives a refused request as a step whose variables no other will take."""
        step = self._encoder.step(sketch)
        self.pool.taken.update(step.lets)
        return step

    def miss(self, operation: Operation) -> Miss | None:
        refusal = self.search.furthest.get(operation.name)
        return self._gate.stopped(operation.name) or (refusal.miss if refusal else self._misses.get(operation))
