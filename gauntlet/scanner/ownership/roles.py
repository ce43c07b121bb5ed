"""Mass assignment of a role: a user raises their own rights."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from gauntlet.plan.templates import names_in
from gauntlet.scanner import copies
from gauntlet.scanner.differences import fields_of
from gauntlet.scanner.lexicon import ONESELF, RIGHTS
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.markers import PREFIX
from gauntlet.scanner.ownership import evidence
from gauntlet.scanner.ownership.assignment import MEND, takes_fields, with_a_field
from gauntlet.scanner.ownership.evidence import AFTER, AccessEvidence
from gauntlet.scanner.ownership.parties import Parties
from gauntlet.scanner.ownership.proving import Suspicion
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import last_stem, stems

_MOST_RIVALS = 12


class Roles:
    """All its work raises Stop."""

    def __init__(self, track: Track, parties: Parties) -> None:
        self._track, self._flow, self._parties = track, track.flow, parties

    async def of_an_account(self, step: Step) -> AsyncIterator[Suspicion]:
        """A new account sends the update of itself with a field that says what it may do."""
        flow, parties = self._flow, self._parties
        is_about_itself = all(parties.user_named_by(name) == step.user for name in flow.resources(step))
        if not (step.method in ("PUT", "PATCH") and is_about_itself and flow.is_own(step.user) and takes_fields(step)):
            return
        models = sorted(self._track.witnesses.reads, key=lambda read: (read.path != step.path, len(read.path)))
        placed = (parties.placed(read, {}, step.user) for read in models)
        reads = [read for read in placed if read and (read.path == step.path or ONESELF & {*read.path.split("/")})]
        # Only a new account shows the role that the service gives by itself.
        firsts = {read: copies.again(flow, read, spends_its_account=True) for read in reads}
        run, fields = await self._track.replay.probe(step, list(firsts.values())), dict[str, tuple[Step, str, Any]]()
        for read, first in firsts.items():
            for path, old in fields_of(answer.body if (answer := run.response(first)) else {}).items():
                fields.setdefault(path.rpartition(".")[2], (read, path, old))
        for name, (read, path, old) in fields.items():
            if (raised := self._raised(step, name, old)) is None:
                continue
            if proofs := self._track.replay.proofs:
                proofs.allow(step, raised, old)
            sent, back = (
                copies.again(flow, step, request=with_a_field(step.request, name, value), spends_its_account=True)
                for value in (raised, old)
            )
            run = await self._track.replay.probe(step, [sent, after := copies.twice(read), back])
            if (response := run.response(after)) and fields_of(response.body).get(path) == raised:
                check = {"kind": "body", "step": AFTER, "path": path, "expected": {"not": {"equals": raised}}}
                found = AccessEvidence("", [check], after=(after,), keys={after: {"id": AFTER}})
                story = f"A user with a new account sets their own {name} to {raised!r} in {step.operation}"
                yield Suspicion(step, sent, "foreign_write", story, found, mend=MEND, undoing=(back,))

    def _raised(self, step: Step, name: str, old: Any) -> Any:
        """Gives the value that would make an administrator, unless a sign-up may choose it too."""
        route = self._track.permits.gate.routes.get(step.operation)
        # A role that starts empty, or that the user made up, is a job title.
        is_given = old is False or (isinstance(old, str) and old != "" and PREFIX not in old.lower())
        if last_stem(name) not in RIGHTS or not is_given:
            return None
        offered = (
            one for one in (route.choices.get(name, ()) if route else ()) if not RIGHTS.isdisjoint(stems(str(one)))
        )
        raised = old is False or next(offered, "ADMIN" if old.isupper() else "admin")
        sign_ups = (one for user in self._flow.walkthrough.users.values() for one in user.steps)
        return None if raised == old or any((name, raised) in values_in(one.request) for one in sign_ups) else raised

    async def of_a_member(self, step: Step) -> AsyncIterator[Suspicion]:
        """A member sends the owner's update of their membership, and is then served what they were refused."""
        flow, parties, (member, _) = self._flow, self._parties, self._parties.membership_in(step) or (step.user, None)
        has_a_choice = any(
            isinstance(value, str | bool) and not names_in(value) for _, value in values_in(step.request)
        )
        if not (member != step.user and has_a_choice and step.method in ("PUT", "PATCH")):
            return
        ours = parties.around(step)
        models = {
            one.operation: one
            for one in reversed(flow.walkthrough.steps)
            if one.user == step.user and flow.resources(one)
        }
        usable = (one for one in models.values() if one.method != "DELETE" and one.operation != step.operation)
        usable = (one for one in usable if not one.signs_in and any(map(parties.maker_of, flow.resources(one))))
        allowed = (
            one
            for one in usable
            if not (one.answer.is_a_refusal or self._track.permits.refusal(one) or parties.named_in(one))
        )
        rivals = [
            one
            for model in sorted(allowed, key=lambda one: one.only_reads)
            if (one := parties.placed(model, ours, member))
        ]
        again = {one: copies.again(flow, one) for one in rivals[:_MOST_RIVALS]}
        sent = copies.as_user(flow, step, member)
        run = await self._track.replay.probe(step, [*again, sent, *again.values()])
        for refused, later in again.items() if run.serves(sent) else ():
            if evidence.is_refused(run, refused) and run.serves(later):
                found = evidence.served(later, "", self._track.runner.sender.envelopes.refusal, AFTER)
                found = replace(found, after=(later,), keys={later: {"id": AFTER}})
                said = f"is refused {refused.operation}, sends {step.operation} about themselves, and is then served"
                yield Suspicion(
                    step, sent, "foreign_write", f"A member {said}", found, {refused: {"id": "refused"}}, mend=MEND
                )
                return
