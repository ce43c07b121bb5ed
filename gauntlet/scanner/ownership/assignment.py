"""Mass assignment: a request takes an owner, a tenant or a parent that the service should fill in by itself."""

import itertools
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from gauntlet.plan.steps import Written
from gauntlet.scanner import copies
from gauntlet.scanner.differences import changed_fields
from gauntlet.scanner.envelopes import payload_in, unwrapped
from gauntlet.scanner.lexicon import IDS, OWNERS, PARTS
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.markers import PREFIX
from gauntlet.scanner.ownership import evidence
from gauntlet.scanner.ownership.attempts import Attempts
from gauntlet.scanner.ownership.evidence import AFTER, AccessEvidence
from gauntlet.scanner.ownership.parties import Parties
from gauntlet.scanner.ownership.privacy import Privacies, View
from gauntlet.scanner.ownership.proving import Suspicion
from gauntlet.scanner.site import is_a_moment
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import last_stem, noun, stems

_MOST_FIELDS = 3
MEND = "Take only a fixed list of fields from the request, and check who may set this one."
_FOR_A_FILTER = "Narrow the list to what its sender may see, whatever its parameters say."


class Assignments:
    """All its work raises Stop."""

    def __init__(self, track: Track, parties: Parties, privacies: Privacies) -> None:
        self._track, self._flow, self._parties, self._privacies = track, track.flow, parties, privacies

    async def suspicions(self, attempts: Attempts) -> AsyncIterator[Suspicion]:
        """The stranger sends each value that the service had given the owner's resource, and not theirs."""
        flow, parties, step, own = self._flow, self._parties, attempts.step, attempts.own
        if own is None or not (step.creates or step.method in ("PUT", "PATCH")) or not takes_fields(step):
            return
        maker, theirs = (one if one.creates else parties.maker_of(flow.subject(one) or "") for one in (step, own))
        if maker is None or theirs is None or maker is theirs:
            return
        views = [view for view in (await self._privacies.exposure(maker, own.user)).views if not view.is_open]
        writes = self._privacies.changes_to(maker)[:1]
        for name, path in await self._fields_of_the_owner(step, maker, theirs) if views or writes else ():
            names = copies.Names()
            telling = replace(maker, model=maker.root, like=maker, extract={**maker.extract, "owners": path})
            source, value = copies.again(flow, telling, names=names), f"{{{names['owners']}}}"
            sent = copies.again(flow, own, request=with_a_field(own.request, name, value))
            found = await (
                self._planted(step, source, theirs, sent, views)
                if views
                else self._given_away(step, source, sent, writes[0])
            )
            if found:
                said = f"sets {name} in {step.operation} to the owner's value, and {found.what}"
                story = f"{parties.name_of(own.user)} {said}"
                yield Suspicion(step, sent, "foreign_write", story, found, mend=MEND)
            for view in views if step.creates else ():
                if suspicion := await self._by_a_filter(step, source, view, own.user, {name: value}):
                    yield suspicion

    async def _planted(
        self, step: Step, source: Step, theirs: Step, sent: Step, views: list[View]
    ) -> AccessEvidence | None:
        """Tells whether the stranger's resource comes to be where only the owner's are seen."""
        flow, parties, made = self._flow, self._parties, sent if step.creates else theirs

        def reads_of(thing: Step) -> list[Step]:
            around = {True: parties.around(thing, *thing.gives), False: parties.around(source)}
            placed = (parties.placed(view.model, around[view.is_its_home], source.user) for view in views)
            return sorted(filter(None, placed), key=lambda read: not set(thing.gives).isdisjoint(flow.uses(read)))

        # The owner must not see what the stranger has made without that value.
        controls, reads = reads_of(theirs), reads_of(made)
        run = await self._track.replay.probe(step, [*[theirs] * step.creates, *controls, sent, *reads])
        if not run.serves(sent) or any(evidence.shown(flow, run, theirs, read) for read in controls):
            return None
        for read, write in itertools.product(reads, (made, sent)):
            if found := evidence.shown(flow, run, write, read, AFTER):
                what = f"their thing is then in the owner's {read.operation}"
                return replace(found, what=what, after=(read,), keys=found.keys | {read: {"id": AFTER}})
        return None

    async def _given_away(self, step: Step, source: Step, sent: Step, write: Step) -> AccessEvidence | None:
        """Tells whether a public resource then takes a write from the owner, and no longer from the stranger."""
        ours = self._parties.around(sent, *sent.gives * step.creates)
        theirs, owners = (self._parties.placed(write, ours, user) for user in (sent.user, source.user))
        if theirs is None or owners is None:
            return None
        run = await self._track.replay.probe(step, [sent, theirs, owners])
        if not (evidence.is_refused(run, theirs) and run.serves(sent, owners)):
            return None
        what = f"their thing is then the owner's, to whom alone {write.operation} is served"
        found = evidence.served(owners, what, self._track.runner.sender.envelopes.refusal, AFTER)
        return replace(found, after=(owners,), keys={owners: {"id": AFTER}})

    async def _by_a_filter(self, step: Step, source: Step, view: View, user: str, query: Written) -> Suspicion | None:
        """A list may take such a field as a parameter that no document or walkthrough tells of."""
        flow, parties, operation = self._flow, self._parties, view.model.operation
        read = None if flow.resources(view.owners) or view.model.is_graphql else parties.placed(view.model, {}, user)
        if read is None or not self._track.permits.gate.policy.chooses(operation):
            return None
        read.request["query"] = read.request.get("query", {}) | query
        if (found := evidence.shown(flow, await self._track.replay.probe(step, [read]), source, read)) is None:
            return None
        said = f"cannot see the owner's thing in {operation}, yet with the owner's {', '.join(query)} it {found.what}"
        # A public thing has a list of each user's, and a list of the sender's own.
        is_public = await self._privacies.of(step, user) is None
        return (
            None
            if is_public
            else Suspicion(step, read, "foreign_read", f"{parties.name_of(user)} {said}", found, mend=_FOR_A_FILTER)
        )

    async def _fields_of_the_owner(self, step: Step, maker: Step, theirs: Step) -> list[tuple[str, str]]:
        """Gives the name and the selector of each field that the service fills in otherwise for each user."""
        run = await self._track.replay.probe(step, [maker, theirs])
        ours, others = run.response(maker), run.response(theirs)
        if not (ours and others and run.serves(maker, theirs)):
            return []
        start, found = f"{field}." if (field := payload_in(ours.body)) else "", dict[str, str]()
        sent, made_with = dict(values_in(step.request)), dict(values_in(maker.request))
        for path, pair in changed_fields(unwrapped(ours.body), unwrapped(others.body)).items():
            *outer, name = path.split(".")
            if path.startswith("$") or (outer and (outer[1:] or noun(name) not in IDS)):
                continue
            name = f"{outer[0]}_{name}" if outer else name
            is_plain = all(type(one) in (str, int) and not is_a_moment(one) for one in pair)
            is_about_an_owner = not OWNERS.isdisjoint(stems(name)) and PARTS.isdisjoint(stems(name))
            is_its_own = noun(name) in IDS or (PREFIX in str(pair[0]) and name in made_with)
            if is_plain and not is_its_own and (is_about_an_owner or name not in sent):
                found[name] = start + path
        likeliest = sorted(found, key=lambda name: (OWNERS.isdisjoint(stems(name)), last_stem(name) not in IDS))
        return [(name, found[name]) for name in likeliest[:_MOST_FIELDS]]


def takes_fields(step: Step) -> bool:
    return not step.is_graphql and isinstance(step.request.get("body", step.request.get("form")), dict)


def with_a_field(request: Written, name: str, value: Any) -> Written:
    """Gives the request with that field, inside its envelope if it has one."""

    def inside(fields: dict[str, Any]) -> dict[str, Any]:
        inner = [key for key, item in fields.items() if isinstance(item, dict)]
        if len(fields) == len(inner) == 1 or "attributes" in inner:
            key = "attributes" if "attributes" in inner else inner[0]
            return fields | {key: inside(fields[key])}
        return fields | {name: value}

    part = "body" if "body" in request else "form"
    return request | {part: inside(request[part])}
