"""Takes one walkthrough through all the tries for ownership, and keeps track of what is left."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from itertools import chain, zip_longest

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.scanner import copies
from gauntlet.scanner.confirming import Confirmer
from gauntlet.scanner.harm import is_undoing
from gauntlet.scanner.ownership.assignment import Assignments
from gauntlet.scanner.ownership.attempts import Attempt, Attempter, Attempts
from gauntlet.scanner.ownership.judging import Judge
from gauntlet.scanner.ownership.parties import Parties
from gauntlet.scanner.ownership.privacy import Privacies
from gauntlet.scanner.ownership.proving import Prover, Suspicion
from gauntlet.scanner.ownership.reads import Reads
from gauntlet.scanner.ownership.revocation import Revocations
from gauntlet.scanner.ownership.roles import Roles
from gauntlet.scanner.ownership.table import access_row
from gauntlet.scanner.ownership.writes import Writes
from gauntlet.scanner.result import AccessRow
from gauntlet.scanner.site import choices_of
from gauntlet.scanner.track import Track
from gauntlet.scanner.variants import untried_variants
from gauntlet.scanner.walkthrough import Step

_MOST_EXAMPLES, _MOST_CHOICES = 3, 4
Task = Callable[[], Awaitable[None]]


class OwnershipAudit:
    """All its work raises Stop, and goes on where it was stopped."""

    def __init__(self, track: Track, confirmer: Confirmer, configured: list[str]) -> None:
        self._track, self._flow, self._parties = track, track.flow, Parties(track.flow, configured)
        self._privacies = Privacies(track, self._parties)
        self._attempter = Attempter(track, self._parties, self._privacies)
        judge = Judge(track, self._parties, self._privacies, self._attempter)
        self._writes = Writes(track, self._parties, self._privacies, self._attempter, judge)
        self._reads = Reads(track, self._parties, judge)
        self.prover = Prover(track, confirmer)
        self._assignments = Assignments(track, self._parties, self._privacies)
        self._revocations, self._roles = Revocations(track, self._parties), Roles(track, self._parties)
        self._examples: dict[str, list[Step]] = {}
        # The work that is left, by its stage and its operation.
        self._tasks: dict[tuple[int, str], Task] = {}
        # For each operation on the owner's resources, what strangers have sent of it, and why they could not.
        self._attempts: dict[str, list[Attempts]] = {}
        self._failures: dict[str, str] = {}
        # The examples that strangers have tried, and the operations that they have tried in other walkthroughs.
        self._tried: set[Step] = set()
        self._known: set[str] = set()

    def take_in(self, steps: list[Step], known: set[str]) -> None:
        """`known` are the operations that another walkthrough has had tried."""
        permits, steps = self._track.permits, list(filter(self._is_an_example, steps))
        self._privacies.take_in(steps)
        self._known |= known
        for step in steps:
            operation, is_chosen = step.operation, permits.gate.policy.chooses(step.operation)
            if operation in known or (step.user == ANONYMOUS and not self._parties.carries_a_token(step)):
                continue
            self._examples.setdefault(operation, []).append(step)
            if is_chosen and self._is_due(step):
                self._attempts.setdefault(operation, [])
                self._tasks[not step.only_reads, operation] = partial(self._try, operation)
            if step.creates and not step.spends_its_account:
                self._tasks[2, operation] = partial(self._look_for_leaks, operation)
            if is_chosen and not step.only_reads:
                self._tasks[3, operation] = partial(self._try_rights, operation)

    def _is_an_example(self, step: Step) -> bool:
        return not (step.signs_in or step.answer.is_a_refusal or self._track.permits.refusal(step))

    def _is_due(self, step: Step) -> bool:
        is_by_its_name = step.only_reads and step.user in (
            *step.path.split("/"),
            *step.request.get("query", {}).values(),
        )
        has_an_id = any(not self._parties.is_for_others(step, name) for name in self._flow.resources(step))
        has_a_tenant = any(self._attempter.tenants(step, user) for user in self._parties.outsiders(step)[:1])
        return not step.spends_its_account and (has_an_id or is_by_its_name or has_a_tenant)

    async def run(self) -> None:
        while self._tasks:
            key = min(self._tasks, key=lambda key: key[0])
            await self._track.tidy()
            await self._tasks[key]()
            del self._tasks[key]

    async def _reached(self, steps: list[Step]) -> AsyncIterator[Step]:
        """Gives those whose state can be made again, the one with the fewest users first."""
        for step in sorted(steps, key=lambda step: (len(self._parties.involved(step)), -len(step.gives))):
            if not await self._track.replay.reach(step):
                yield step

    async def _try(self, operation: str) -> None:
        """Tries each example that has an id in a new place."""
        done, due = self._attempts[operation], list(filter(self._is_due, self._examples[operation]))
        places = {step: {self._parties.place_of(step, name) for name in self._flow.resources(step)} for step in due}
        forms = {frozenset(places[step]): [one for one in due if places[one] == places[step]] for step in due}
        widest = [form for form in forms if not any(form < other for other in forms)]
        for form in dict.fromkeys([min(forms, key=len), *widest]):
            if step := await anext(self._reached(forms[form][:_MOST_EXAMPLES]), None):
                attempts = await self._try_one(step)
                done += [attempts] if attempts not in done else []
                continue
            miss = await self._track.replay.reach(first := forms[form][0])
            # A write that the gate leaves alone is not to be sent by anybody, and the ledger has its reason.
            if miss and form in widest and (first.only_reads or not miss.left_alone):
                self._failures[operation] = f"its state could not be made again: {miss.reason}"
        if not (done or operation in self._failures):
            del self._attempts[operation]

    async def _try_one(self, step: Step) -> Attempts:
        attempts = await self._attempter.at(await self._by_the_owner(step))
        for attempt in attempts.made:
            await self._weigh(attempt, attempts)
        self._tried.update([] if attempts.failures else [step])
        return attempts

    async def try_other_variants(self) -> None:
        """Tries one of each operation before a second of any."""
        waiting = self._other_variants()
        for step in filter(None, chain(*zip_longest(*waiting.values()))):
            if self.prover.is_known(step.operation) or not self._is_due(step) or await self._track.replay.reach(step):
                continue
            await self._track.tidy()
            if not (attempts := await self._try_one(step)).failures and step.operation in self._attempts:
                self._attempts[step.operation].append(attempts)
        # A read that takes no id is tried by looking in it for what the owner has made.
        if lists := [step for steps in waiting.values() for step in steps if not self._is_due(step)]:
            self._privacies.also_read(lists)
            for operation, examples in self._examples.items():
                if any(step.creates and not step.spends_its_account for step in examples):
                    await self._look_for_leaks(operation)
            self._tried.update(lists)

    def _other_variants(self) -> dict[str, list[Step]]:
        """Gives, for each operation that strangers have tried and found sound, an example of each other variant."""
        examples: dict[tuple[str, bool], list[Step]] = defaultdict(list)
        for step in filter(self._is_an_example, self._flow.walkthrough.steps):
            if step.user != ANONYMOUS and self._track.permits.gate.policy.chooses(step.operation):
                examples[step.operation, self._is_due(step)].append(step)
        found, done = defaultdict[str, list[Step]](list), self.tried | (self._known - self._attempts.keys())
        for (operation, is_due), steps in examples.items():
            if (operation in done if is_due else steps[0].only_reads) and not self.prover.is_known(operation):
                first = [] if is_due and operation in self._attempts else steps[:1]
                found[operation] += untried_variants(self._flow, steps, {*self._tried, *first})
        return found

    @property
    def untried_variants(self) -> list[Step]:
        return list(chain(*self._other_variants().values()))

    async def _by_the_owner(self, step: Step) -> Step:
        """A member's step is tried as the one who let them in would send it, so that it has only one user."""
        flow, parties = self._flow, self._parties
        grants, names = parties.grants(step.user, flow.slice([step])), copies.Names()
        owner = next(
            (one.user for one in flow.slice(grants[-1:]) + grants if one.user != step.user and not one.signs_in), None
        )
        if owner is None:
            return step
        names |= copies.account_names(flow, step.user, owner)
        for earlier in (*flow.slice([step], learnt=False), step):
            if earlier.user == step.user and not earlier.signs_in:
                ours = copies.copy(flow, earlier, names, owner, needs=(), like=None)
        return ours if (await self._track.replay.probe(step, [ours])).serves(ours) else step

    async def _weigh(self, attempt: Attempt, attempts: Attempts) -> None:
        if attempts.stranger not in self._attempter.privileged and not self.prover.is_known(attempt.step.operation):
            await self._prove(self._writes.suspicions(attempt, attempts))
            await self._prove(self._reads.suspicions(attempt, attempts))

    async def _prove(self, suspicions: AsyncIterator[Suspicion]) -> None:
        async for suspicion in suspicions:
            await self.prover.prove(suspicion)

    async def _look_for_leaks(self, operation: str) -> None:
        """Any read may show what that operation makes, also one that takes no id of it."""
        if (maker := await anext(self._reached(self._examples[operation][:_MOST_EXAMPLES]), None)) is None:
            return
        for stranger in self._parties.outsiders(maker)[:1] or [ANONYMOUS] * (len(self._flow.walkthrough.users) <= 2):
            exposure = await self._privacies.exposure(maker, stranger)
            for view in (view for view in exposure.views if view.is_open):
                response, swapped = exposure.run.response(view.strangers), self._flow.resources(view.owners)
                tried = self._attempts.get(view.model.operation, [])
                is_chosen = self._track.permits.gate.policy.chooses(view.model.operation)
                if response and is_chosen and view.model.user != ANONYMOUS:
                    anybodys = [one for attempts in tried if (one := attempts.whole(ANONYMOUS))]
                    attempt = Attempt(view.owners, view.strangers, [exposure.source], exposure.run, response, swapped)
                    await self._weigh(attempt, Attempts(view.owners, stranger, anybodys))

    async def _try_rights(self, operation: str) -> None:
        examples = self._examples[operation]
        step = await anext(self._reached(examples[:_MOST_EXAMPLES]), None)
        if step is None or step.spends_its_account:
            return
        for stranger in self._parties.outsiders(step)[:1] if step.creates or operation in self._attempts else ():
            attempts = self._attempter.done.get(step) or await self._attempter.own_version(step, stranger)
            if attempts.stranger not in self._attempter.privileged:
                await self._prove(self._assignments.suspicions(attempts))
        await self._prove(self._roles.of_an_account(step))
        shared = list(filter(self._parties.membership_in, examples))
        async for one in self._reached(list({choices_of(one): one for one in shared[::-1]}.values())[:_MOST_CHOICES]):
            await self._prove(self._roles.of_a_member(one))
        if removal := await anext(self._reached(shared[:_MOST_EXAMPLES]), None):
            await self._prove(self._revocations.suspicions(removal, self._serves_strangers))

    def _serves_strangers(self, operation: str) -> bool:
        tries = (attempts.whole(attempts.stranger) for attempts in self._attempts.get(operation, ()))
        return any(attempt and attempt.is_served for attempt in tries)

    @property
    def due(self) -> list[str]:
        """Gives the operations that strangers should try."""
        waiting = (operation for _, operation in self._tasks if self._track.permits.gate.policy.chooses(operation))
        return list(dict.fromkeys([*self._attempts, *waiting]))

    @property
    def tried(self) -> set[str]:
        waiting = {operation for _, operation in self._tasks}
        return {name for name in self._attempts if name not in waiting and not self.failure(name)}

    def failure(self, operation: str) -> str | None:
        """Says why a try of it could not be made."""
        failures = (failure for attempts in self._attempts.get(operation, ()) for failure in attempts.failures)
        return None if self.prover.is_known(operation) else self._failures.get(operation) or next(failures, None)

    def rows(self) -> Iterator[AccessRow]:
        for operation, every in self._attempts.items():
            if (failure := self.failure(operation)) or every:
                owners = self._track.runner.first_answers.get(operation) or self._examples[operation][0].answer
                yield access_row(self._parties, operation, str(owners.status or "2xx"), every, failure)

    def overwrites(self) -> list[str]:
        """Gives the updates and deletes that a stranger was served, unless a read showed that they did nothing."""
        made = (one for every in self._attempts.values() for attempts in every for one in attempts.made if one.is_whole)
        served = (one.step for one in made if one.is_served and (any(one.changed.values()) or not one.changed))
        return [
            step.operation
            for step in served
            if step.method in ("PUT", "PATCH", "DELETE") or (not step.only_reads and is_undoing(step.operation))
        ]
