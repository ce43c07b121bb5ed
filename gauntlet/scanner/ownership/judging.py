"""Finds where a service contradicts itself about a stranger: it refuses them a resource, yet serves them with it."""

from collections.abc import AsyncIterator
from dataclasses import replace

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.steps import Written
from gauntlet.scanner import copies
from gauntlet.scanner.differences import changes, fields_of
from gauntlet.scanner.envelopes import unwrapped
from gauntlet.scanner.harm import is_undoing
from gauntlet.scanner.lexicon import IDS, INVITING, INVITING_TO_POST, NAMES, RECEIVING
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.ownership import evidence
from gauntlet.scanner.ownership.additions import Additions, is_a_contribution
from gauntlet.scanner.ownership.attempts import Attempt, Attempter, Attempts
from gauntlet.scanner.ownership.declarations import declared_route
from gauntlet.scanner.ownership.effects import USES_IT, Effects, only_adds
from gauntlet.scanner.ownership.evidence import BEFORE, STRANGER, Evidence
from gauntlet.scanner.ownership.parties import Parties
from gauntlet.scanner.ownership.privacy import BY_THE_CONFIG, Privacies, Privacy
from gauntlet.scanner.ownership.proving import Suspicion
from gauntlet.scanner.site import is_an_amount
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import last_stem, stems

_MOST_OTHER_WRITES = 3
_EMPTY = "a stranger is served, but the owner's answer is empty too, which proves nothing: record a write that fills it"


class Judge:
    """All its work raises Stop."""

    def __init__(self, track: Track, parties: Parties, privacies: Privacies, attempter: Attempter) -> None:
        self._track, self._flow, self._parties = track, track.flow, parties
        self._privacies, self._attempter = privacies, attempter
        self._effects, self._additions = Effects(track, parties), Additions(track, parties, privacies)

    async def suspicions(self, attempt: Attempt, attempts: Attempts) -> AsyncIterator[Suspicion]:
        """Gives what it has changed before what it has shown."""
        step, parties = attempt.step, self._parties
        swapped = [name for name in attempt.swapped if not parties.is_for_others(step, name)]
        ours = [name for name in swapped if not parties.is_a_capability(step, name)]
        for variable in ours if not step.only_reads else ():
            if found := await self._of_a_write(attempt, attempts, variable):
                yield found
        if attempt.tenant and step.creates and (found := await self._of_a_create_in_a_tenant(attempt, attempts)):
            yield found
        if (ours or not attempt.swapped) and (found := await self._of_an_answer(attempt, attempts, ours)):
            yield found

    async def _privacy(self, source: Step, attempts: Attempts) -> Privacy | None:
        route = attempts.step.operation
        if declared_route(self._track.runner.sender.engine.config.scan, route):
            return BY_THE_CONFIG
        return await self._privacies.of(source, attempts.stranger, route)

    async def _of_an_answer(self, attempt: Attempt, attempts: Attempts, ours: list[str]) -> Suspicion | None:
        flow, run = self._flow, attempt.run
        named = [*map(self._parties.source_of, ours), *attempt.contents]
        sources = sorted(
            {*named, *flow.slice(named, learnt=False)}, key=lambda one: (one not in attempt.contents, -one.number)
        )
        seen = [(one, found) for one in sources if (found := evidence.shown(flow, run, one, attempt.sent))]
        seen = [(one, found) for one, found in seen if one.user != attempt.sent.user]
        anybodys = attempts.whole(ANONYMOUS)
        for index, (source, found) in enumerate(seen):
            if privacy := await self._privacy(source, attempts):
                body = attempt.response.body
                is_a_name_card = _has_only_names(body) and len(fields_of(body)) < len(source.answer.fields)
                # What is public may well show the name of the private resource around it.
                may_be_meant = (
                    index > 0
                    or (is_a_name_card and privacy.is_sure)
                    or await self._wants_only_a_login(source, attempts)
                )
                # A plain list may be a catalogue, unless the resource's own read is refused.
                may_be_meant |= not privacy.is_sure and (
                    bool(anybodys and anybodys.is_served) or not (attempt.swapped or attempt.tenant)
                )
                made = run.response(source)
                texts = evidence.texts_in(unwrapped(made and made.body))
                is_whole = len(texts) > 1 and texts <= evidence.texts_in(attempt.response.body)
                return await self._suspicion(
                    attempt, "foreign_read", privacy, found, may_be_meant, source, is_whole=is_whole
                )
        owners = run.response(attempt.owners) if attempt.owners and run.serves(attempt.owners) else None
        if seen or not (ours and owners and attempt.owners) or changes(owners, attempt.response):
            return None
        source = self._parties.source_of(ours[0])
        privacy, is_a_user = await self._privacy(source, attempts), self._parties.user_named_by(ours[0])
        echo = {str(run.values.get(name)) for name in flow.uses(attempt.sent)}
        texts = evidence.texts_in(_payload(owners.body)) - echo
        if not texts:
            attempts.failures += [_EMPTY] if (privacy or is_a_user) and attempt.sent.user != ANONYMOUS else []
            return None
        theirs = attempts.own_run.response(attempts.own) if attempts.own else None
        is_telling = theirs is None or bool(texts - evidence.texts_in(theirs.body))
        if not (privacy or (is_a_user and is_telling and not _has_only_names(owners.body))):
            return None
        # An answer that is just like the stranger's own may not depend on that id at all.
        if not (is_telling or await self._effects.use(attempt, ours[0])):
            return None
        check = {"kind": "expression", "expr": f"steps.{STRANGER} != steps.{BEFORE}"}
        keys: dict[Step, Written] = {attempt.owners: {"id": BEFORE, "require": "2xx"}}
        found = Evidence("answers as it does to the owner", [check], (attempt.owners,), keys=keys)
        may_be_meant = not privacy or (not privacy.is_sure and bool(anybodys and anybodys.is_served))
        may_be_meant |= not is_telling and isinstance(owners.body, dict | list)
        return await self._suspicion(attempt, "foreign_read", privacy, found, may_be_meant, source)

    async def _takes_contributions(self, source: Step) -> bool:
        """Tells whether strangers may comment or vote on that kind, or in it, and so are likely meant to see it."""
        flow = self._flow
        steps = (one for one in flow.walkthrough.steps if is_a_contribution(one) and not one.answer.is_a_refusal)
        inside = (one for one in steps if source.operation in {it.operation for it in flow.slice([one], learnt=False)})
        for step in list({one.operation: one for one in inside}.values())[:_MOST_OTHER_WRITES]:
            if not await self._track.replay.reach(step):
                attempts = await self._attempter.at(step)
                if (theirs := attempts.whole(attempts.stranger)) and theirs.is_served:
                    return True
        return False

    async def _of_a_create_in_a_tenant(self, attempt: Attempt, attempts: Attempts) -> Suspicion | None:
        for _, read in attempt.changed:
            found = evidence.shown(self._flow, attempt.run, attempt.sent, read, evidence.AFTER)
            if found and (privacy := await self._privacy(attempt.step, attempts)):
                keys = found.keys | {read: {"id": evidence.AFTER}}
                found = replace(found, what=f"adds to the owner's {read.operation}", after=(read,), keys=keys)
                return await self._suspicion(attempt, "foreign_write", privacy, found, False, attempt.step)
        return None

    async def _wants_only_a_login(self, source: Step, attempts: Attempts) -> bool:
        """With no second user, what lies in a public resource is hardly secret since one route wants a login."""
        outer = self._flow.holders(source)[:1] if attempts.stranger == ANONYMOUS else []
        return bool(outer) and not await self._privacy(self._parties.source_of(outer[0]), attempts)

    async def _of_a_write(self, attempt: Attempt, attempts: Attempts, variable: str) -> Suspicion | None:
        flow, step, effects, source = self._flow, attempt.step, self._effects, self._parties.source_of(variable)
        is_a_holder, change = variable in flow.holders(step), effects.change(attempt, variable)
        if not (attempt.is_served or any(attempt.changed.values())):
            return None
        privacy = await self._privacy(source, attempts)
        if privacy and not privacy.is_in_doubt:
            found = change or (effects.loss(attempt, variable) if is_a_holder else None)
            found = found or await effects.changed_row(attempt, source)
            would_show = any(variable in flow.resources(read) for read, _ in attempt.changed) and is_a_holder
            if (
                found is None
                and (step.creates or not is_a_holder)
                and len(attempt.swapped) == 1
                and not (would_show and await self._is_seen(step))
            ):
                found = await effects.use(attempt, variable)
            if found is None and not is_a_holder and (shown := await effects.disclosure(attempt, source)):
                return await self._suspicion(attempt, "foreign_read", privacy, shown, False, source)
            if found is None or (self._is_a_payment(step, variable) and only_adds(found) and not is_a_holder):
                return None
            is_an_offer = step.creates and not RECEIVING.isdisjoint(stems(self._parties.place_of(step, variable)))
            is_a_gift = (is_an_offer or self._is_a_payment(step, variable)) and (
                only_adds(found) or found.what == USES_IT
            )
            return await self._suspicion(attempt, "foreign_write", privacy, found, is_a_gift, source)
        found = effects.loss(attempt, variable) if is_a_holder and variable == flow.holders(step)[0] else None
        if (
            not found
            and not any(attempt.changed.values())
            and self._parties.replaces(step, variable)
            and not step.creates
        ):
            found = await effects.changed_row(attempt, source)
        if not (found or (step.creates and attempt.is_served and self._parties.maker_of(variable))):
            return None
        refused = await self._other_write(attempt, source)
        why = Privacy(f"is refused {refused.operation} on") if refused else None
        if found:
            # Where only members can see a page, they may well all edit it, although only its author may delete it.
            is_shared = (
                refused is not None and refused.method == "DELETE" != step.method and attempt.sent.user != ANONYMOUS
            )
            is_shared = is_shared and not (await self._privacies.exposure(source, attempts.stranger)).serves_anybody
            return await self._suspicion(attempt, "foreign_write", why, found, not refused or is_shared, source)
        if why and (is_sure := await self._additions.is_foreign(attempt, attempts.stranger, is_a_holder)) is not None:
            found = change or effects.served(attempt.sent, "adds to it")
            return await self._suspicion(attempt, "foreign_write", why, found, not is_sure, source)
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
        for other in sorted(writes.values(), key=lambda one: one.method not in ("PATCH", "PUT"))[:_MOST_OTHER_WRITES]:
            if not await self._track.replay.reach(other):
                attempts = await self._attempter.at(other)
                is_anonymous = attempt.sent.user == ANONYMOUS
                theirs = attempts.whole(ANONYMOUS if is_anonymous else attempts.stranger)
                is_alike = is_anonymous or (attempts.stranger == attempt.sent.user and not attempts.lacks_the_role)
                if theirs and is_alike and evidence.is_refused(theirs.run, theirs.sent):
                    return other
        return None

    async def _suspicion(
        self,
        attempt: Attempt,
        anomaly: str,
        privacy: Privacy | None,
        found: Evidence,
        may_be_meant: bool,
        source: Step,
        *,
        is_whole: bool = False,
    ) -> Suspicion:
        """`is_whole` says that all of the resource was shown, which an action on something else cannot excuse."""
        parties, step, sent = self._parties, attempt.step, attempt.sent
        who, places = parties.name_of(sent.user), dict.fromkeys(parties.place_of(step, one) for one in attempt.swapped)
        how = "" if attempt.is_whole else f", with only {' and '.join(places)} changed to the owner's,"
        if attempt.is_whole and (fields := [place for place in places if not place.startswith("{")]):
            how = f", with the owner's {' and '.join(fields)},"
        how = f", with the owner's {attempt.tenant}," if attempt.tenant else how
        story = f"{who} sends {step.operation}{how} for the owner's thing, and that {found.what}"
        if privacy:
            story = f"{who} {privacy.reason} the owner's thing, yet their {step.operation}{how} {found.what}"
        first: dict[Step, Written] = {write: {} for write in attempt.contents} | self._refusal(attempt, privacy, source)
        is_a_replacement = any(parties.replaces(step, name) for name in attempt.swapped)
        is_a_replacement |= is_undoing(step.operation)
        is_whole &= source not in map(parties.source_of, self._flow.holders(step)) and not step.only_reads
        is_excused = _is_inviting(step) and attempt.is_served and not (is_a_replacement or is_whole)
        # What is booked or bought is the public one of its resources, and that excuses nothing for the others.
        for name in self._flow.resources(step) if is_excused else ():
            if (other := parties.maker_of(name)) and other is not source:
                is_private = await self._privacies.of(other, sent.user, step.operation)
                is_excused &= bool(is_private) and not parties.is_for_others(step, name)
        is_in_doubt = privacy is not None and (privacy.is_in_doubt or (privacy.is_readable and not is_a_replacement))
        if privacy and not (privacy.is_sure or is_in_doubt or may_be_meant) and step.only_reads:
            is_in_doubt = await self._takes_contributions(source)
        may_be_meant = privacy is not BY_THE_CONFIG and (may_be_meant or is_excused or is_in_doubt)
        group = (anomaly, source.operation) if may_be_meant else None
        return Suspicion(
            step, sent, anomaly, story, found, first, may_be_meant, group, is_sure=bool(privacy and privacy.is_sure)
        )

    def _refusal(self, attempt: Attempt, privacy: Privacy | None, source: Step) -> dict[Step, Written]:
        """Gives the stranger's read that is refused, so that the plan shows both sides."""
        for variable, home in self._track.witnesses.homes(attempt.step).items() if privacy and privacy.is_sure else ():
            if self._parties.source_of(variable) is source and privacy and home.operation in privacy.reason:
                return {copies.as_user(self._flow, home, attempt.sent.user): {"id": "refused"}}
        return {}


def _has_only_names(body: object) -> bool:
    return all(last_stem(path) in NAMES | IDS for path in fields_of(unwrapped(body)))


def _payload(body: object) -> object:
    """Leaves out what stands beside a page's rows, such as its size."""
    lists = [value for value in fields_of(body).values() if isinstance(value, list)]
    is_a_page = len(lists) == 1 and not any(isinstance(value, str) for value in fields_of(unwrapped(body)).values())
    return lists[0] if is_a_page else unwrapped(body)


def _is_inviting(step: Step) -> bool:
    said = stems(step.operation.rpartition("}")[2])
    return not (INVITING | INVITING_TO_POST if step.method == "POST" else INVITING).isdisjoint(said)
