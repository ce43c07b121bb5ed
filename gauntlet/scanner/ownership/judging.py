"""Words a service's contradiction about a stranger as a suspicion, and tells whether the service may mean it."""

from gauntlet.plan.steps import Written
from gauntlet.scanner import copies
from gauntlet.scanner.harm import is_undoing
from gauntlet.scanner.lexicon import INVITING, INVITING_TO_POST
from gauntlet.scanner.markers import is_marker
from gauntlet.scanner.ownership.additions import is_a_contribution
from gauntlet.scanner.ownership.attempts import Attempt, Attempter, Attempts
from gauntlet.scanner.ownership.declarations import declared_route
from gauntlet.scanner.ownership.evidence import AccessEvidence
from gauntlet.scanner.ownership.parties import Parties
from gauntlet.scanner.ownership.privacy import BY_THE_CONFIG, Privacies, Privacy
from gauntlet.scanner.ownership.proving import Suspicion
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import stems

MOST_OTHER_WRITES = 3


class Judge:
    """All its work raises Stop."""

    def __init__(self, track: Track, parties: Parties, privacies: Privacies, attempter: Attempter) -> None:
        self._track, self._flow, self._parties = track, track.flow, parties
        self._privacies, self._attempter = privacies, attempter

    def guarded(self, attempt: Attempt) -> list[str]:
        """Gives the owner's variables that it sends, but for those that others are meant to send."""
        swapped = (name for name in attempt.swapped if not self._parties.is_for_others(attempt.step, name))
        return [name for name in swapped if not self._parties.is_a_capability(attempt.step, name)]

    async def privacy(self, source: Step, attempts: Attempts) -> Privacy | None:
        route = attempts.step.operation
        if declared_route(self._track.runner.sender.engine.config.scan, route):
            return BY_THE_CONFIG
        return await self._privacies.of(source, attempts.stranger, route)

    async def suspicion(
        self,
        attempt: Attempt,
        anomaly: str,
        privacy: Privacy | None,
        found: AccessEvidence,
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
            story = f"{who} {privacy.reason}, yet their {step.operation}{how} {found.what}"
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
        attempts, is_sure = self._attempter.done.get(step), bool(privacy and privacy.is_sure)
        own = attempts.own if attempts and attempts.stranger == sent.user else None
        control = own if own and not self._takes_the_same(own, step) else copies.twice(step)
        return Suspicion(
            step, sent, anomaly, story, found, first, may_be_meant, group, is_sure=is_sure, control=control
        )

    def _takes_the_same(self, own: Step, step: Step) -> bool:
        """Tells whether both make up one value, such as a free day, which only one of them can have in a plan."""
        flow = self._flow
        theirs, ours = ({one, *flow.slice([one])} for one in (own, step))
        taken = {str(flow.option(one, let)) for one in ours - theirs for let in one.lets.values()}
        wanted = (flow.option(one, let) for one in theirs - ours for let in one.lets.values())
        return any(is_marker(option) and option in taken for option in wanted)

    async def _takes_contributions(self, source: Step) -> bool:
        """Tells whether strangers may comment or vote on that kind, or in it, and so are likely meant to see it."""
        flow = self._flow
        steps = (one for one in flow.walkthrough.steps if is_a_contribution(one) and not one.answer.is_a_refusal)
        inside = (one for one in steps if source.operation in {it.operation for it in flow.slice([one], learnt=False)})
        for step in list({one.operation: one for one in inside}.values())[:MOST_OTHER_WRITES]:
            if not await self._track.replay.reach(step):
                attempts = await self._attempter.at(step)
                if (theirs := attempts.whole(attempts.stranger)) and theirs.is_served:
                    return True
        return False

    def _refusal(self, attempt: Attempt, privacy: Privacy | None, source: Step) -> dict[Step, Written]:
        """Gives the stranger's read that is refused, so that the plan shows both sides."""
        for variable, home in self._track.witnesses.homes(attempt.step).items() if privacy and privacy.is_sure else ():
            if self._parties.source_of(variable) is source and privacy and home.operation == privacy.refused_read:
                return {copies.as_user(self._flow, home, attempt.sent.user): {"id": "refused"}}
        return {}


def _is_inviting(step: Step) -> bool:
    said = stems(step.operation.rpartition("}")[2])
    return not (INVITING | INVITING_TO_POST if step.method == "POST" else INVITING).isdisjoint(said)
