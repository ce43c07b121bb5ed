"""Finds where a stranger changes, uses or adds to a resource that the service otherwise keeps from them."""

from collections.abc import AsyncIterator
from dataclasses import replace

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.templates import names_in
from gauntlet.scanner.harm import is_undoing
from gauntlet.scanner.lexicon import RECEIVING
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.ownership import evidence
from gauntlet.scanner.ownership.additions import Additions
from gauntlet.scanner.ownership.attempts import Attempt, Attempter, Attempts
from gauntlet.scanner.ownership.effects import Effects, only_adds
from gauntlet.scanner.ownership.judging import MOST_OTHER_WRITES, Judge
from gauntlet.scanner.ownership.parties import Parties
from gauntlet.scanner.ownership.privacy import Privacies, Privacy
from gauntlet.scanner.ownership.proving import Suspicion
from gauntlet.scanner.site import is_an_amount
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import stems

_UNSEEN = "a stranger is served, and no read of the owner's shows whether that did anything: give --database"


class Writes:
    """All its work raises Stop."""

    def __init__(
        self, track: Track, parties: Parties, privacies: Privacies, attempter: Attempter, judge: Judge
    ) -> None:
        self._track, self._flow, self._parties = track, track.flow, parties
        self._privacies, self._attempter, self._judge = privacies, attempter, judge
        self._effects, self._additions = Effects(track, parties), Additions(track, parties, privacies)

    async def suspicions(self, attempt: Attempt, attempts: Attempts) -> AsyncIterator[Suspicion]:
        for variable in self._judge.guarded(attempt) if not attempt.step.only_reads else ():
            if found := await self._of_a_write(attempt, attempts, variable):
                yield found
        if (
            attempt.tenant
            and attempt.step.creates
            and (found := await self._of_a_create_in_a_tenant(attempt, attempts))
        ):
            yield found

    async def _of_a_write(self, attempt: Attempt, attempts: Attempts, variable: str) -> Suspicion | None:
        flow, step, effects, source = self._flow, attempt.step, self._effects, self._parties.source_of(variable)
        is_a_holder, change = variable in flow.holders(step), effects.change(attempt, variable)
        if not (attempt.is_served or any(attempt.changed.values())):
            return None
        privacy = await self._judge.privacy(source, attempts)
        if privacy and not privacy.is_in_doubt:
            found = change or (effects.loss(attempt, variable) if is_a_holder else None)
            found = found or await effects.changed_row(attempt, source)
            would_show = any(variable in flow.resources(read) for read, _ in attempt.changed) and is_a_holder
            is_unseen = is_a_holder and not step.creates and not effects.is_in_sight(attempt, source)
            if (
                found is None
                and (step.creates or not is_a_holder or is_unseen)
                and len(attempt.swapped) == 1
                and not (would_show and await self._is_seen(step))
            ):
                found = await effects.use(attempt, variable)
            if found is None and is_unseen and variable == flow.subject(step) and attempt.is_served:
                attempts.failures.append(_UNSEEN)
            if found is None and not is_a_holder and (shown := await effects.disclosure(attempt, source)):
                return await self._judge.suspicion(attempt, "foreign_read", privacy, shown, False, source)
            if found is None or (self._is_a_payment(step, variable) and only_adds(found) and not is_a_holder):
                return None
            is_an_offer = step.creates and not RECEIVING.isdisjoint(stems(self._parties.place_of(step, variable)))
            is_a_gift = (is_an_offer or self._is_a_payment(step, variable)) and (only_adds(found) or found.is_a_use)
            return await self._judge.suspicion(attempt, "foreign_write", privacy, found, is_a_gift, source)
        found = effects.loss(attempt, variable) if is_a_holder and variable == flow.holders(step)[0] else None
        found = found or (change if step.method == "DELETE" and variable == flow.subject(step) else None)
        if (
            not found
            and not any(attempt.changed.values())
            and (self._parties.replaces(step, variable) or (is_a_holder and is_undoing(step.operation)))
            and not step.creates
        ):
            found = await effects.changed_row(attempt, source)
        if not (found or (step.creates and attempt.is_served and self._parties.maker_of(variable))):
            return None
        refused = await self._other_write(attempt, source)
        why = Privacy(f"is refused {refused.operation} on the owner's thing") if refused else None
        if found:
            # Where only members can see a page, they may well all edit it, although only its author may delete it.
            is_shared = (
                refused is not None and refused.method == "DELETE" != step.method and attempt.sent.user != ANONYMOUS
            )
            is_shared = is_shared and not (await self._privacies.exposure(source, attempts.stranger)).serves_anybody
            return await self._judge.suspicion(attempt, "foreign_write", why, found, not refused or is_shared, source)
        if why and (is_sure := await self._additions.is_foreign(attempt, attempts.stranger, is_a_holder)) is not None:
            # A route may take no notice of a tenant or of an outer id, and then adds nothing to that.
            is_surely_read = not is_a_holder or (variable == flow.subject(step) and variable in names_in(step.path))
            if change or is_surely_read or await effects.use(attempt, variable):
                found = change or effects.served(attempt.sent, "adds to it")
                return await self._judge.suspicion(attempt, "foreign_write", why, found, not is_sure, source)
        return None

    async def _of_a_create_in_a_tenant(self, attempt: Attempt, attempts: Attempts) -> Suspicion | None:
        for _, read in attempt.changed:
            found = evidence.shown(self._flow, attempt.run, attempt.sent, read, evidence.AFTER)
            if found and (privacy := await self._judge.privacy(attempt.step, attempts)):
                keys = found.keys | {read: {"id": evidence.AFTER}}
                found = replace(found, what=f"adds to the owner's {read.operation}", after=(read,), keys=keys)
                return await self._judge.suspicion(attempt, "foreign_write", privacy, found, False, attempt.step)
        return None

    async def _is_seen(self, step: Step) -> bool:
        return any(key[2] and "{" in key[0] for key in await self._track.witnesses.of(step, self._track.replay))

    def _is_a_payment(self, step: Step, variable: str) -> bool:
        """Tells whether it has an amount, and names that resource as the one which may receive it."""
        flow, place = self._flow, stems(self._parties.place_of(step, variable))
        kinds = [flow.kind_of(name) for name in flow.resources(step)]
        is_one_side = kinds.count(flow.kind_of(variable)) > 1 or not RECEIVING.isdisjoint(place)
        has_an_amount = any(is_an_amount(value) for _, value in values_in(step.request))
        return has_an_amount and (is_one_side or (variable in flow.holders(step) and not step.creates))

    async def _other_write(self, attempt: Attempt, source: Step) -> Step | None:
        """Gives another write to that kind of resource which the stranger is refused, but not for their role."""
        flow, step = self._flow, attempt.step
        whole = None if attempt.is_whole else self._attempter.done[step].whole(attempt.sent.user)
        if whole and evidence.is_refused(whole.run, whole.sent):
            return step
        writes = {
            other.operation: other
            for other in reversed(flow.walkthrough.steps)
            if not (other.only_reads or other.answer.is_a_refusal or other.operation == step.operation)
            if any(self._parties.source_of(name).operation == source.operation for name in flow.holders(other)[:1])
            if not self._track.permits.refusal(other)
        }
        for other in sorted(writes.values(), key=lambda one: one.method not in ("PATCH", "PUT"))[:MOST_OTHER_WRITES]:
            if not await self._track.replay.reach(other):
                attempts = await self._attempter.at(other)
                is_anonymous = attempt.sent.user == ANONYMOUS
                theirs = attempts.whole(ANONYMOUS if is_anonymous else attempts.stranger)
                is_alike = is_anonymous or (attempts.stranger == attempt.sent.user and not attempts.lacks_the_role)
                if theirs and is_alike and evidence.is_refused(theirs.run, theirs.sent):
                    return other
        return None
