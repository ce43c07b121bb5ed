"""Rights that outlive a removed membership or share."""

from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import replace

from gauntlet.scanner import copies
from gauntlet.scanner.differences import changes
from gauntlet.scanner.harm import is_undoing
from gauntlet.scanner.layout import Start
from gauntlet.scanner.model import Miss
from gauntlet.scanner.ownership import evidence
from gauntlet.scanner.ownership.declarations import collection_of
from gauntlet.scanner.ownership.evidence import BEFORE, STRANGER, AccessEvidence
from gauntlet.scanner.ownership.parties import Parties
from gauntlet.scanner.ownership.proving import Suspicion
from gauntlet.scanner.runner import ScriptRun
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step

_MOST_OPERATIONS = 30
_MEND = "Check on each request that the membership or the share still stands."


class Revocations:
    """All its work raises Stop."""

    def __init__(self, track: Track, parties: Parties) -> None:
        self._track, self._flow, self._parties = track, track.flow, parties

    async def suspicions(self, removal: Step, serves_strangers: Callable[[str], bool]) -> AsyncIterator[Suspicion]:
        is_a_removal = removal.method == "DELETE" or is_undoing(removal.operation)
        if not is_a_removal or (undone := self._parties.membership_in(removal)) is None:
            return
        flow, (member, grant) = self._flow, undone
        owner = next((one.user for one in flow.slice([grant]) if one.creates and one.user != member), grant.user)
        removal = removal if grant in flow.slice([removal]) else copies.again(flow, removal, needs=(grant,))
        for sent in self._requests(removal, grant, owner, member):
            # A write that is served to anybody may do nothing, as a DELETE of what is not there does.
            if not sent.only_reads and serves_strangers(sent.operation):
                continue
            earlier = [copies.twice(sent)] if sent.only_reads else []
            run = await self._track.replay.probe(removal, [*earlier, removal, sent])
            found = self._evidence(run, sent, earlier, owner) if run.serves(removal, sent) else None
            if found and await self._is_refused_without(grant, removal, sent, owner):
                said = f"is removed by {removal.operation}, yet their {sent.operation} {found.what}"
                story = f"A member {said}, although one who never was a member is refused"
                anomaly = "foreign_read" if sent.only_reads else "foreign_write"
                first = {one: found.keys.get(one, {}) for one in (*earlier, removal)}
                may_be_meant = self._reads_the_record_of(grant, sent)
                yield Suspicion(removal, sent, anomaly, story, found, first, may_be_meant, removal.operation, _MEND)

    def _reads_the_record_of(self, grant: Step, sent: Step) -> bool:
        """One to whom an offer or an invitation was made may well go on seeing it once it is withdrawn."""
        is_of_its_kind = sent.only_reads and collection_of(sent.operation) == collection_of(grant.operation)
        return is_of_its_kind and set(self._flow.resources(sent)) <= set(grant.gives)

    def _requests(self, removal: Step, grant: Step, owner: str, member: str) -> Iterator[Step]:
        """Gives each operation as the member sends it: on the owner's resources, and on one that they made in those."""
        flow, parties = self._flow, self._parties
        steps = (one for one in reversed(flow.walkthrough.steps) if not (one.answer.is_a_refusal or one.signs_in))
        models = {
            one.operation: one for one in steps if not (one.spends_its_account or self._track.permits.refusal(one))
        }
        models = {name: one for name, one in models.items() if self._track.permits.gate.policy.chooses(name)}
        count = 0
        for model in sorted(models.values(), key=lambda one: (not one.only_reads, one.number)):
            if (
                model.operation in (removal.operation, grant.operation)
                or parties.named_in(model)
                or count >= _MOST_OPERATIONS
            ):
                continue
            if model.only_reads and not flow.resources(model):
                yield replace(copies.remade(flow, model, user=member), like=removal.like or removal)
            elif flow.resources(model) and (ours := copies.moved(flow, model, removal, owner)):
                count += 1
                if not any(parties.is_a_capability(ours, name) for name in flow.resources(ours)):
                    yield copies.as_user(flow, ours, member)
                maker = parties.maker_of(flow.subject(ours) or "")
                if maker and maker not in flow.slice([removal]) and flow.resources(maker) and not ours.only_reads:
                    names = copies.Names()
                    made = copies.as_user(flow, maker, member, needs=(grant,))
                    names |= dict(zip(maker.gives, made.gives, strict=True))
                    yield copies.as_user(flow, ours, member, names=names)

    def _evidence(self, run: ScriptRun, sent: Step, earlier: list[Step], owner: str) -> AccessEvidence | None:
        flow = self._flow
        if not sent.only_reads:
            served = evidence.served(sent, "is still served", self._track.runner.sender.envelopes.refusal)
            # A form leads on to a page whether it is served or not.
            return served if sent.answer.required == ["2xx"] else None
        for source in (one for one, _ in reversed(run.served) if one.user == owner and one.creates):
            if found := evidence.shown(flow, run, source, sent):
                return replace(found, what=f"still {found.what}")
        before, now = run.response(earlier[0]), run.response(sent)
        if not (flow.resources(sent) and now and evidence.texts_in(now.body)) or changes(before, now):
            return None
        check = {"kind": "expression", "expr": f"steps.{STRANGER} != steps.{BEFORE}"}
        return AccessEvidence("is still served", [check], keys={earlier[0]: {"id": BEFORE}})

    async def _is_refused_without(self, grant: Step, removal: Step, sent: Step, owner: str) -> bool:
        """Sends the same with neither the grant nor the removal."""
        flow, script = self._flow, await self._track.replay.script(removal, [sent], [removal])
        if isinstance(script, Miss):
            return False
        steps = [step for step in script.steps if isinstance(step, Step)]
        script.steps = [step for step in steps if step is not grant and set(grant.gives).isdisjoint(flow.uses(step))]
        run = await self._track.runner.probe(script, Start())
        if run.serves(sent):
            is_seen = any(evidence.shown(flow, run, one, sent) for one in steps if one.user == owner and one.creates)
            return sent.only_reads and not is_seen and not flow.resources(sent)
        return any(one.user == sent.user and evidence.is_refused(run, one) for one in run.exchanges)
