"""Decides when steps get new accounts: a shared one is quicker, but it runs out of credit or quota."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from gauntlet.plan.templates import names_in
from gauntlet.scanner.events import Decided, Tell
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.runner import ScriptRun, ScriptRunner
from gauntlet.scanner.walkthrough import Step

# A sign-up that takes longer is shared for as long as that works.
_SECONDS_FOR_A_CHEAP_ACCOUNT = 0.15
_MOST_VAIN_RENEWALS, _KEPT_OUT = 2, (401, 403, 404)


class NewAccounts:
    def __init__(self, runner: ScriptRunner, tell: Tell) -> None:
        self._runner, self._flow, self._tell = runner, runner.flow, tell
        # The operations that stopped working on a shared account, as they do once its quota is used up.
        self.needed_by: set[str] = set()
        # How often new accounts have not helped, by the operation and the status of its refusal.
        self._vain_renewals = Counter[tuple[str, str]]()

    def are_needed(self, steps: Sequence[Step]) -> bool:
        return any(step.spends_its_account or step.operation in self.needed_by for step in steps)

    def are_wanted(self, steps: Sequence[Step]) -> bool:
        is_personal = any(self._flow.is_about_its_account(step) and self._flow.is_own(step.user) for step in steps)
        return self.are_needed(steps) or (is_personal and self.are_cheap)

    def are_possible(self, steps: Sequence[Step]) -> bool:
        return any(step.signs_in and self._flow.is_own(step.user) for step in steps)

    @property
    def are_cheap(self) -> bool:
        operations = {step.operation for user in self._flow.walkthrough.users.values() for step in user.steps}
        return sum(self._runner.seconds.get(operation, 0) for operation in operations) < _SECONDS_FOR_A_CHEAP_ACCOUNT

    def refused_on_a_used_account(self, run: ScriptRun, before: list[Step]) -> Step | None:
        """Gives the first refused step if it should have worked, since its shared account may have run out."""
        sent = [step for step in run.exchanges if not (step.only_reads or step.is_optional)]
        step = next((step for step in sent if not run.serves(step)), None)
        if step is None or not (response := run.response(step)) or not self._flow.is_own(step.user):
            return None
        if step in before:
            return step
        is_the_first = all(one in before for one in sent[: sent.index(step)])
        is_as_learnt = _literals_of(step) == _literals_of(step.root) and not step.answer.is_a_refusal
        # Another user is often refused by right, so slow sign-ups are not spent on finding out.
        is_due = step.user == step.root.user or (self.are_cheap and response.status not in _KEPT_OUT)
        return step if is_the_first and is_as_learnt and is_due and self.are_possible(before) else None

    async def retry(self, run: ScriptRun, refused: Step, send: Callable[..., Awaitable[ScriptRun]]) -> ScriptRun:
        """Gives a run with new accounts if that step is then served. Its operation always gets them from then on."""
        refusal = refused.operation, run.exchanges[refused].result
        if self._vain_renewals[refusal] >= _MOST_VAIN_RENEWALS:
            return run
        if not (renewed := await send(new_accounts=True)).serves(refused):
            self._vain_renewals[refusal] += 1
            return run
        self._tell(Decided(f"{refused.operation} gets new accounts from now on, since a used one got {refusal[1]}"))
        self.needed_by.add(refused.operation)
        return renewed


def _literals_of(step: Step) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in values_in(step.request) if not names_in(value)]
