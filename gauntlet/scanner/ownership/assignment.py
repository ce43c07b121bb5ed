"""Mass assignment: a request takes an owner, a tenant or a role that its sender should have no say in."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from gauntlet.plan.steps import Written
from gauntlet.plan.templates import names_in
from gauntlet.scanner import copies
from gauntlet.scanner.differences import changed_fields, fields_of
from gauntlet.scanner.envelopes import payload_in, unwrapped
from gauntlet.scanner.lexicon import IDS, ONESELF, OWNERS, PARTS, RIGHTS
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.markers import PREFIX
from gauntlet.scanner.ownership import evidence
from gauntlet.scanner.ownership.attempts import Attempts
from gauntlet.scanner.ownership.evidence import AFTER, Evidence
from gauntlet.scanner.ownership.parties import Parties
from gauntlet.scanner.ownership.privacy import Privacies
from gauntlet.scanner.ownership.proving import Suspicion
from gauntlet.scanner.site import is_a_moment
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import last_stem, noun, stems

_MOST_FIELDS, _MOST_RIVALS = 3, 6
_MEND = "Take only a fixed list of fields from the request, and check who may set this one."


class Assignments:
    """All its work raises Stop."""

    def __init__(self, track: Track, parties: Parties, privacies: Privacies) -> None:
        self._track, self._flow, self._parties, self._privacies = track, track.flow, parties, privacies

    async def of_an_owner(self, attempts: Attempts) -> AsyncIterator[Suspicion]:
        """The stranger gives their own resource a value that the service had given the owner's."""
        flow, parties, step, own = self._flow, self._parties, attempts.step, attempts.own
        if own is None or not (step.creates or step.method in ("PUT", "PATCH")) or not _takes_fields(step):
            return
        makers = [one if one.creates else parties.maker_of(flow.subject(one) or "") for one in (step, own)]
        if not (makers[0] and makers[1]) or makers[0] is makers[1]:
            return
        maker, theirs = makers[0], makers[1]
        views = [view for view in (await self._privacies.exposure(maker, own.user)).views if not view.is_open]
        for name, path in await self._fields_of_the_owner(attempts, maker, theirs) if views else ():
            names = copies.Names()
            source = copies.again(
                flow,
                replace(maker, model=maker.root, like=maker, extract={**maker.extract, "owners": path}),
                names=names,
            )
            sent = copies.again(flow, own, request=_with(own.request, name, f"{{{names['owners']}}}"))
            planted = [sent] if step.creates else [theirs, sent]
            around = {False: parties.around(source), True: parties.around(sent, *sent.gives * step.creates)}
            reads = list(
                filter(None, (parties.placed(view.model, around[view.is_its_home], maker.user) for view in views))
            )
            # The owner must not see what the stranger has made without that value.
            plain = {False: around[False], True: parties.around(theirs, *theirs.gives)}
            controls = list(
                filter(None, (parties.placed(view.model, plain[view.is_its_home], maker.user) for view in views))
            )
            run = await self._track.replay.probe(step, [*([own] * step.creates), *controls, sent, *reads])
            if not run.serves(sent) or any(evidence.shown(flow, run, theirs, read) for read in controls):
                continue
            for read in sorted(reads, key=lambda read: not set(sent.gives).isdisjoint(flow.uses(read))):
                if found := next(filter(None, (evidence.shown(flow, run, one, read, AFTER) for one in planted)), None):
                    found = replace(found, after=(read,), keys=found.keys | {read: {"id": AFTER}})
                    said = (
                        f"sets {name} in {step.operation} to the owner's value, and their thing is then in the owner's"
                    )
                    story = f"{parties.name_of(own.user)} {said} {read.operation}"
                    yield Suspicion(step, sent, "foreign_write", story, found, mend=_MEND)
                    return

    async def _fields_of_the_owner(self, attempts: Attempts, maker: Step, theirs: Step) -> list[tuple[str, str]]:
        """Gives the name and the selector of each field that the service fills in otherwise for each user."""
        run = await self._track.replay.probe(attempts.step, [maker, theirs])
        ours, others = run.response(maker), run.response(theirs)
        if not (ours and others and run.serves(maker, theirs)):
            return []
        start, found = f"{field}." if (field := payload_in(ours.body)) else "", dict[str, str]()
        sent = {
            name
            for one in (attempts.step, maker)
            for name, _ in values_in(one.request)
            if one.creates <= attempts.step.creates
        }
        for path, pair in changed_fields(unwrapped(ours.body), unwrapped(others.body)).items():
            *outer, name = path.split(".")
            is_plain = all(type(one) in (str, int) and not is_a_moment(one) for one in pair) and not path.startswith(
                "$"
            )
            if outer and (outer[1:] or noun(name) not in IDS):
                continue
            name = f"{outer[0]}_{name}" if outer else name
            is_about_an_owner = not OWNERS.isdisjoint(stems(name)) and PARTS.isdisjoint(stems(name))
            is_its_own = noun(name) in IDS or (PREFIX in str(pair[0]) and name in dict(values_in(maker.request)))
            if is_plain and not is_its_own and (is_about_an_owner or name not in sent):
                found[name] = start + path
        likeliest = sorted(found, key=lambda name: (OWNERS.isdisjoint(stems(name)), last_stem(name) not in IDS))
        return [(name, found[name]) for name in likeliest[:_MOST_FIELDS]]

    async def of_an_own_role(self, step: Step) -> AsyncIterator[Suspicion]:
        """A new account sends the update of itself with a field that says what it may do."""
        flow, parties, answer = self._flow, self._parties, self._track.runner.first_answers.get(step.operation)
        is_about_itself = all(parties.user_named_by(name) == step.user for name in flow.resources(step))
        if not (step.method in ("PUT", "PATCH") and is_about_itself and flow.is_own(step.user) and _takes_fields(step)):
            return
        models = sorted(self._track.witnesses.reads, key=lambda read: (read.path != step.path, len(read.path)))
        placed = (parties.placed(read, {}, step.user) for read in models)
        reads = [read for read in placed if read and (read.path == step.path or ONESELF & {*read.path.split("/")})]
        run = await self._track.replay.probe(step, reads) if answer else None
        shown = (
            (read, response.body) for read in reads if run and run.serves(read) and (response := run.response(read))
        )
        fields = {
            path.rpartition(".")[2]: (read, path, old)
            for read, body in list(shown)[::-1]
            for path, old in fields_of(body).items()
        }
        for name, (read, path, old) in fields.items():
            if (raised := self._raised(step, name, old)) is None:
                continue
            if proofs := self._track.replay.proofs:
                proofs.allow(step, raised, old)
            sent, back = (
                copies.again(flow, step, request=_with(step.request, name, value), spends_its_account=True)
                for value in (raised, old)
            )
            run = await self._track.replay.probe(step, [sent, after := copies.twice(read), back])
            if (response := run.response(after)) and fields_of(response.body).get(path) == raised:
                check = {"kind": "body", "step": AFTER, "path": path, "expected": {"not": {"equals": raised}}}
                found = Evidence("", [check], after=(after,), keys={after: {"id": AFTER}})
                story = f"A user with a new account sets their own {name} to {raised!r} in {step.operation}"
                yield Suspicion(step, sent, "foreign_write", story, found, mend=_MEND, undoing=(back,))

    def _raised(self, step: Step, name: str, old: Any) -> Any:
        """Gives the value that would make an administrator, unless a sign-up may choose it too."""
        route = self._track.permits.gate.routes.get(step.operation)
        if last_stem(name) not in RIGHTS or not (old is False or isinstance(old, str)):
            return None
        offered = (
            one for one in (route.choices.get(name, ()) if route else ()) if not RIGHTS.isdisjoint(stems(str(one)))
        )
        raised = old is False or next(offered, "ADMIN" if old.isupper() else "admin")
        sign_ups = (one for user in self._flow.walkthrough.users.values() for one in user.steps)
        return None if raised == old or any((name, raised) in values_in(one.request) for one in sign_ups) else raised

    async def of_a_members_role(self, step: Step) -> AsyncIterator[Suspicion]:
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
        again = {one: copies.again(flow, one) for one in rivals[: 2 * _MOST_RIVALS]}
        sent = copies.as_user(flow, step, member)
        run = await self._track.replay.probe(step, [*again, sent, *again.values()])
        for refused, later in again.items() if run.serves(sent) else ():
            if evidence.is_refused(run, refused) and run.serves(later):
                check: Written = evidence.served(later, "", self._track.runner.sender.envelopes.refusal).assertions[0]
                found = Evidence("", [check | {"step": AFTER}], after=(later,), keys={later: {"id": AFTER}})
                said = f"is refused {refused.operation}, sends {step.operation} about themselves, and is then served"
                yield Suspicion(
                    step, sent, "foreign_write", f"A member {said}", found, {refused: {"id": "refused"}}, mend=_MEND
                )
                return


def _takes_fields(step: Step) -> bool:
    return not step.is_graphql and isinstance(step.request.get("body", step.request.get("form")), dict)


def _with(request: Written, name: str, value: Any) -> Written:
    """Gives the request with that field, inside its envelope if it has one."""

    def inside(fields: dict[str, Any]) -> dict[str, Any]:
        inner = [key for key, item in fields.items() if isinstance(item, dict)]
        if len(fields) == len(inner) == 1 or "attributes" in inner:
            key = "attributes" if "attributes" in inner else inner[0]
            return fields | {key: inside(fields[key])}
        return fields | {name: value}

    part = "body" if "body" in request else "form"
    return request | {part: inside(request[part])}
