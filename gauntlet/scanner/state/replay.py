"""State by replay: each round first runs the shortest slice of the walkthrough that gives a step its known answer."""

import bisect
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.scanner import copies
from gauntlet.scanner.events import Decided, Tell
from gauntlet.scanner.layout import Script, Start
from gauntlet.scanner.model import Miss
from gauntlet.scanner.permits import Permits
from gauntlet.scanner.proofs.ids import IdProofs
from gauntlet.scanner.proofs.other_users import OtherUsers
from gauntlet.scanner.proofs.probes import Probes
from gauntlet.scanner.proofs.steps import StepProofs
from gauntlet.scanner.runner import Depth, RaceOutcome, RaceScript, ScriptRun, ScriptRunner
from gauntlet.scanner.state.accounts import AccountLender
from gauntlet.scanner.state.learning import LACKS_A_VALUE, Learning
from gauntlet.scanner.state.litter import Litter
from gauntlet.scanner.state.new_accounts import NewAccounts
from gauntlet.scanner.state.protocol import script_for
from gauntlet.scanner.walkthrough import Step

_IN_PROGRESS = Miss("it rests on itself")


class Replay:
    """All its work raises Stop."""

    def __init__(self, runner: ScriptRunner, permits: Permits, tell: Tell) -> None:
        self._runner, self._flow, self._permits, self._tell = runner, runner.flow, permits, tell
        self.accounts, self.litter = AccountLender(runner), Litter(runner, permits)
        self.probes = Probes(runner, permits.gate, self._send)
        self.ids, self._other_users = IdProofs(self.probes), OtherUsers(self.probes)
        self.proofs = None if permits.may_refer else StepProofs(self.probes, self.ids, permits)
        self._learning = Learning(runner.flow, self._works, tell)
        self._new_accounts = NewAccounts(runner, tell)
        self._misses: dict[Step, Miss | None] = {}
        # The operations that have worked with no earlier write but those that give their values.
        self._plain: set[str] = set()
        self._place: tuple[int, int] | None = None

    async def reach(self, step: Step) -> Miss | None:
        if step not in self._misses:
            self._misses[step] = _IN_PROGRESS
            try:
                await self.go_to_its_start(step)
                self._misses[step] = self._permits.refusal(step) or await self._learn(step)
            finally:
                if self._misses[step] is _IN_PROGRESS:
                    del self._misses[step]
        return self._permits.refusal(step) or self._misses[step]

    async def probe(self, step: Step, steps: Sequence[Step], required: Collection[Step] = ()) -> ScriptRun:
        await self.go_to_its_start(step)
        if isinstance(before := await self.before(steps), Miss):
            return ScriptRun(halt=before.reason, refusal=before)
        await self._prove_deletes([*before, *steps])
        new_accounts = self._new_accounts.are_wanted([*before, *steps])
        run = await self._run(before, steps, required, new_accounts=new_accounts)
        if not new_accounts and (refused := self._new_accounts.refused_on_a_used_account(run, before)):
            run = await self._new_accounts.retry(run, refused, partial(self._run, before, steps, required))
        await self.look_back([*before, *steps])
        return run

    async def race(self, race: RaceScript, depth: Depth) -> RaceOutcome | Miss:
        """If a race comes to no verdict, what it rests on is renewed: first the account, and then all its history."""
        scenario = race.scenario
        await self.go_to_its_start(scenario.step)
        raced: RaceOutcome | Miss = Miss("it could not be laid out")
        for before, new_accounts in await self._ways_to_set_up(race):
            if isinstance(before, Miss):
                return before
            if isinstance(lent := await self.lend(before, new_accounts=new_accounts), Miss):
                return lent
            script = self._script(race, lent[0], new_accounts=new_accounts)
            raced = await self._runner.race(race, script, lent[1], depth)
            await self.look_back(script.every_step)
            if isinstance(raced, Miss) or raced.execution.result.verdict != "inconclusive":
                break
            self._tell(Decided(f"{scenario.story}, with no verdict: {raced.execution.result.summary}"))
        return raced

    async def alone(self, race: RaceScript, depth: Depth, *, renewing: bool = False) -> RaceOutcome | Miss:
        """Runs a race as a plan that signs in by itself, until some way to set it up shows a violation.

        With `renewing`, each round signs up accounts of its own.
        """
        if miss := await self.reach(race.scenario.step):
            return miss
        results: list[RaceOutcome] = []
        for before, new_accounts in await self._ways_to_set_up(race, alone=True):
            if renewing and not new_accounts:
                continue
            await self.go_to_its_start(race.scenario.step, alone=True)
            if isinstance(before, Miss):
                return before
            setup = [step for own in self.accounts.shareable(before, own_too=not new_accounts).values() for step in own]
            script = self._script(race, [step for step in before if step not in setup], new_accounts=new_accounts)
            script.setup, script.required = setup, {*script.required, *setup}
            # State that carries over from round to round needs all the controls.
            how = replace(depth, is_brief=False) if self._carried(race, before, new_accounts) else depth
            if isinstance(raced := await self._runner.race(race, script, Start(), how), Miss):
                return raced
            if raced.execution.result.verdict == "violated" or raced.settled_late:
                return raced
            results.append(raced)
        results.sort(key=lambda raced: raced.execution.result.verdict != "held")
        return results[0] if results else Miss("it has no account to renew")

    async def script(self, step: Step, steps: Sequence[Step], also_for: Sequence[Step]) -> Script | Miss:
        """Gives a script for those steps that needs nothing else, and that also prepares for the others."""
        await self.go_to_its_start(step)
        if isinstance(before := await self.before([*steps, *(one for one in also_for if one not in steps)]), Miss):
            return before
        await self._prove_deletes([*before, *steps])
        await self.go_to_its_start(step, alone=True)
        self._note_what_is_spent([*before, *steps])
        return Script([*before, *steps], cleanup=self.litter.cleanup([*before, *steps]), required=set(before))

    async def sweep(self, *spared: Mapping[str, Any], once_more: bool = False) -> None:
        """Deletes what is left of all that it has made, but for what those values name."""
        await self._prove_deletes(None)
        await self.litter.sweep([] if once_more else [*spared, *self.ids.pinned], once_more=once_more)
        if once_more:
            await self.litter.find_orphans()

    async def _prove_deletes(self, steps: Sequence[Step] | None) -> None:
        """Cleaning passes the gate as any other write does."""
        for operation, delete in self.litter.unproved(steps).items():
            assert self.proofs
            assert self.litter.proved is not None
            self.litter.proved[operation] = not (await self.proofs.refusal(delete) or await self.reach(delete.root))

    async def before(self, steps: Sequence[Step], *, guesses: bool = False) -> list[Step] | Miss:
        """Gives all that must run before those steps, once the gate has let each pass."""
        flow, known = self._flow, list[Step]()
        extra = [one for step in steps for one in flow.history(step.like or step)] if guesses else []
        misses: dict[Step, Miss | None] = {}
        while (
            found := sorted({*flow.slice([*steps, *extra]), *extra} - {*steps}, key=lambda one: one.number)
        ) != known:
            known = found
            for step in (*found, *steps):
                inherited = next(filter(None, map(misses.get, flow.givers_for(step))), None)
                misses[step] = inherited or await self._admit(step)
        for step in steps if not known else ():
            misses[step] = await self._admit(step)
        return next(filter(None, map(misses.get, steps)), None) or [step for step in known if not misses[step]]

    async def lend(self, before: list[Step], *, new_accounts: bool) -> tuple[list[Step], Start] | Miss:
        """Takes the sign-ups and logins out of those steps, and gives a start at which they have run."""
        shared = self.accounts.shareable(before, own_too=not new_accounts)
        if isinstance(start := await self.accounts.lend(shared), Miss):
            return start
        self.litter.cookies |= {user: dict(cookies) for user, cookies in start.cookies.items()}
        return [step for step in before if step not in shared.get(step.user, ())], start

    async def _admit(self, step: Step) -> Miss | None:
        """Reaches a step, unless its operation is known to need nothing but its values, or it only reads."""
        root = step.root
        if miss := await self._other_users.refusal(step):
            return miss
        if root.only_reads and (step.model or root in self._flow.preconditions):
            return self._permits.refusal(root)
        is_plain = root.operation in self._plain and root not in self._misses and not self._flow.history(root)
        if is_plain and not (self.proofs and self._flow.resources(root) and await self.proofs.refusal(root)):
            return self._permits.refusal(root)
        miss = await self.reach(root)
        return None if miss is _IN_PROGRESS else miss

    async def _learn(self, step: Step) -> Miss | None:
        flow = self._flow
        if flow.walkthrough.is_explored:
            flow.preconditions[step] = ()
            return None
        if step.signs_in and not flow.is_own(step.user) and await self._logs_in(step):
            return None
        if miss := await self._learning.learn(step):
            return self.proofs.with_its_doubt(step, miss) if self.proofs else miss
        self._plain.update([] if flow.preconditions[step] else [step.operation])
        return None

    async def _logs_in(self, step: Step) -> bool:
        """Tries the recorded login to an older account once. If that fails, it may have been a sign-up."""
        steps = [*self._flow.slice([step]), step]
        start = await self.accounts.lend(self.accounts.shareable(steps, own_too=False))
        return not isinstance(start, Miss)

    async def _works(self, step: Step, new_accounts: bool) -> Miss | None:
        if isinstance(before := await self.before([step]), Miss):
            return (
                before
                if before.left_alone
                else Miss(f"a step before it failed: {before.reason}", before.hint, before.status)
            )
        if self.proofs and (miss := await self.proofs.refusal(step)):
            return miss
        if (
            step.signs_in
            and not step.only_reads
            and self._flow.is_own(step.user)
            and (shared := self.accounts.shareable([*before, step], own_too=True))
        ) and (
            step is self._flow.users[step.user].steps[-1]
            and step in shared.get(step.user, ())
            and not isinstance(await self.accounts.lend(shared), Miss)
        ):
            return None
        new_accounts = new_accounts or self._new_accounts.are_wanted([*before, step])
        send = partial(self._run, before, [step], (), new_accounts=new_accounts)
        run = await (self.proofs.send(step, send) if self.proofs else send())
        if miss := self._permits.refusal(step):
            return miss
        if run.serves(step) and not run.values.keys() >= step.extract.keys():
            return LACKS_A_VALUE
        if (
            run.serves(step)
            or new_accounts
            or not self._new_accounts.are_possible(before)
            or step.operation in self._new_accounts.needed_by
        ):
            return None if run.serves(step) else self._runner.why_not(run, step)
        # The shared account may have used up its quota, or a token that works only once.
        may_be_spent = step.signs_in or step.operation in self._runner.first_answers
        if may_be_spent and (await self._run(before, [step], (), new_accounts=True)).serves(step):
            self._new_accounts.needed_by.add(step.operation)
            return None
        return self._runner.why_not(run, step)

    async def _send(self, steps: Sequence[Step]) -> ScriptRun:
        if isinstance(before := await self.before(steps), Miss):
            return ScriptRun(halt=before.reason, refusal=before)
        is_new = any(
            step.signs_in or (self._flow.users[step.user].name not in self._flow.walkthrough.users and step.extract)
            for step in steps
        )
        return await self._run(
            before, steps, (), new_accounts=bool(is_new) or self._new_accounts.are_wanted([*before, *steps])
        )

    async def _run(
        self, before: list[Step], steps: Sequence[Step], required: Collection[Step], *, new_accounts: bool
    ) -> ScriptRun:
        if isinstance(lent := await self.lend(before, new_accounts=new_accounts), Miss):
            return ScriptRun(halt=lent.reason, refusal=lent)
        sent = [*lent[0], *steps]
        self._note_what_is_spent(sent)
        return await self._runner.probe(
            Script(sent, cleanup=self.litter.cleanup(sent), required={*lent[0], *required}), lent[1]
        )

    def _note_what_is_spent(self, steps: Sequence[Step]) -> None:
        """No new account renews a given user's credit, so the database is rewound after their writes."""
        writers = {step.user for step in steps if not (step.only_reads or step.signs_in)}
        if self._flow.walkthrough.is_explored and not all(map(self._flow.is_own, writers - {ANONYMOUS})):
            self._place = None

    async def _ways_to_set_up(self, race: RaceScript, *, alone: bool = False) -> list[tuple[list[Step] | Miss, bool]]:
        scenario = race.scenario
        steps = list(dict.fromkeys([*scenario.before, *scenario.lanes, *race.after]))
        short, whole = await self.before(steps), await self.before(steps, guesses=True)
        if isinstance(short, Miss) or isinstance(whole, Miss):
            return [(short, False)]
        await self._prove_deletes([*whole, *steps])
        short, whole = [*short, *scenario.before], [*whole, *scenario.before]
        first, second = (whole, short) if scenario.needs_the_history else (short, whole)
        must, can = self._new_accounts.are_needed([*first, *scenario.lanes]), self._new_accounts.are_possible(first)
        wants = must or (can and self._new_accounts.are_wanted([*first, *scenario.lanes]))
        wants |= (
            can
            and self._new_accounts.are_cheap
            and any(not self._flow.resources(read) for read in race.after)
            and alone
        )
        ways = [(first, wants), (first, can), (second, can if not alone or wants else wants), (second, can)]
        return [(list(steps), new) for steps, new in dict.fromkeys((tuple(steps), new) for steps, new in ways)]

    def _carried(self, race: RaceScript, before: list[Step], new_accounts: bool) -> list[Step]:
        """Gives the reads after a race that also show what earlier rounds have done."""
        made = {name for step in (*before, *race.scenario.lanes) if not step.signs_in for name in step.gives}
        reads = (read for read in race.after if read.only_reads and made.isdisjoint(self._flow.uses(read)))
        return [read for read in reads if not (new_accounts and self._flow.is_own(read.user))]

    def _script(self, race: RaceScript, before: list[Step], *, new_accounts: bool) -> Script:
        carried = tuple(map(copies.twice, self._carried(race, before, new_accounts)))
        script = script_for(replace(race, carried=carried), before)
        script.cleanup = self.litter.cleanup([*before, *race.scenario.lanes])
        script.renews_users = new_accounts and any(
            user.cookies or not user.headers for user in self._flow.users.values() if user.steps
        )
        return script

    async def look_back(self, steps: Sequence[Step]) -> None:
        if self.proofs:
            await self.proofs.watch.look_for_evictions({step.operation for step in steps if step.creates})

    async def go_to_its_start(self, step: Step, *, alone: bool = False) -> None:
        """Where the database can be rewound, replay starts from the rows that the suite had last seeded.

        Unless it must run `alone`, it also has all that the suite went on to make, and so borrows its accounts.
        """
        rewinder, mark, walkthrough = self._runner.rewinder, step.root.mark, self._flow.walkthrough
        if rewinder is None or self._is_learning_another(step):
            return
        start, last = rewinder.start, None
        if mark is not None and (index := bisect.bisect_right(walkthrough.seeded_at, mark)):
            later = walkthrough.seeded_at[index : index + 1]
            end = bisect.bisect_left(walkthrough.steps, later[0], key=lambda one: one.mark or 0) if later else 0
            last = None if alone else walkthrough.steps[end - 1]
            start = last.mark if last and last.mark is not None else walkthrough.seeded_at[index - 1]
        if self._place != (start, rewinder.trips):
            await rewinder.go(start)
            self.accounts.forget()
            self._place = start, rewinder.trips
        self.accounts.recorded_until = last

    def _is_learning_another(self, step: Step) -> bool:
        return any(miss is _IN_PROGRESS and other is not step for other, miss in reversed(self._misses.items()))
