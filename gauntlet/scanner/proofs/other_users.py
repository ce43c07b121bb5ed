"""A write is proved safe, or consented to, only for the user who sent it. Another has older resources of their own."""

from collections.abc import Hashable

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.templates import names_in
from gauntlet.scanner.dataflow import base_of
from gauntlet.scanner.model import Miss
from gauntlet.scanner.proofs.probes import Probes
from gauntlet.scanner.safety import WHAT_ALLOWS_IT
from gauntlet.scanner.walkthrough import Step


class OtherUsers:
    """All its work raises Stop."""

    def __init__(self, probes: Probes) -> None:
        self._probes, self._flow = probes, probes.flow
        self._is_older: dict[Hashable, bool] = {}

    async def refusal(self, step: Step) -> Miss | None:
        """The explorer's proofs need no such check, since they never rest on what one user's read happens to give."""
        flow, gate = self._flow, self._probes.gate
        if step.only_reads or step.signs_in or gate.rewinds or gate.disposable or flow.walkthrough.is_explored:
            return None
        is_the_same = flow.users[step.user].identity == flow.users[step.root.user].identity
        if is_the_same or step.user == ANONYMOUS or flow.is_own(step.user):
            return None
        is_older = flow.walkthrough.has_consent and not (step.creates or flow.resources(step) or "{" in step.operation)
        for variable in flow.resources(step):
            is_older = is_older or await self._names_their_older_resource(variable, step.user)
        why = f"{step.operation} may change an older thing when {step.user} sends it"
        return Miss.leaving_alone(why, WHAT_ALLOWS_IT) if is_older else None

    async def _names_their_older_resource(self, variable: str, user: str) -> bool:
        """It does not if it is new each time, or is the very value that the recorded user gets."""
        giver = self._flow.giver(variable)
        if giver is None or giver.user != user or not (giver.only_reads or giver.signs_in):
            return False
        if giver.user == giver.root.user:
            return giver.signs_in
        if names_in(giver.extract.get(variable, "")):
            return False
        if (key := (base_of(variable), user)) not in self._is_older:
            first, second = [(await self._probes.send([giver.root, giver])).values for _ in "ab"]
            self._is_older[key] = first.get(variable) == second.get(variable) != second.get(base_of(variable))
        return self._is_older[key]
