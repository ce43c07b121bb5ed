"""Tells a discount code on another's shop from a comment on their post: is what a stranger adds then theirs?"""

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.scanner import copies
from gauntlet.scanner.differences import changed_fields
from gauntlet.scanner.lexicon import CONTRIBUTIONS, INVITING, INVITING_TO_POST
from gauntlet.scanner.ownership import evidence
from gauntlet.scanner.ownership.attempts import Attempt
from gauntlet.scanner.ownership.declarations import collection_of
from gauntlet.scanner.ownership.parties import Parties
from gauntlet.scanner.ownership.privacy import Privacies
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import stems


def is_a_contribution(step: Step) -> bool:
    """Tells whether its name says that it is for outsiders, as a comment or a vote is."""
    said = stems(collection_of(step.operation))
    return step.method in ("POST", "PUT") and not (CONTRIBUTIONS | INVITING | INVITING_TO_POST).isdisjoint(said)


class Additions:
    """All its work raises Stop."""

    def __init__(self, track: Track, parties: Parties, privacies: Privacies) -> None:
        self._track, self._flow, self._parties, self._privacies = track, track.flow, parties, privacies

    async def is_foreign(self, attempt: Attempt, stranger: str, is_in_its_path: bool) -> bool | None:
        """Gives True if the sender has no say in what they have added, False if that is unclear, and else None."""
        flow, parties, step, sent = self._flow, self._parties, attempt.step, attempt.sent
        if is_a_contribution(step) or (sent.user == ANONYMOUS and stranger != ANONYMOUS):
            return None
        ours, views = parties.around(sent, *sent.gives), (await self._privacies.exposure(step, stranger)).views
        reads = {read: view for view in views if (read := parties.placed(view.model, ours, sent.user))}
        writes = list(
            filter(None, (parties.placed(model, ours, sent.user) for model in self._privacies.changes_to(step)))
        )[:1]
        run = await self._track.replay.probe(step, [sent, *reads, *writes])
        seen = [
            view
            for read, view in reads.items()
            if (run.serves(read) if view.is_its_home else evidence.shown(flow, run, sent, read))
        ]
        if any(map(run.serves, writes)) or any(not view.is_open for view in seen):
            return None
        homes = [read for read, view in reads.items() if view.is_its_home]
        if any(evidence.is_refused(run, one) for one in (*writes, *homes)):
            return True
        if await self._names_its_sender(step, sent):
            return False if reads and not seen else None
        return not seen if reads or is_in_its_path else None

    async def _names_its_sender(self, step: Step, sent: Step) -> bool:
        """A field names the sender if it is the same in two of the owner's answers, and another in the stranger's."""
        steps = [step, copies.again(self._flow, step), sent]
        run = await self._track.replay.probe(step, steps)
        first, second, theirs = (answer.body if (answer := run.response(one)) else None for one in steps)
        if not run.serves(*steps):
            # Each user may add only one, as they may a vote.
            return run.serves(step, sent)
        return bool(changed_fields(second, theirs).keys() - changed_fields(first, second).keys())
