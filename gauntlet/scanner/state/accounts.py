"""Signs each account up once, and lends it to every plan that needs a user of its kind."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from gauntlet.scanner.layout import Script, Start
from gauntlet.scanner.model import Miss
from gauntlet.scanner.runner import ScriptRun, ScriptRunner
from gauntlet.scanner.walkthrough import Step


@dataclass(frozen=True, slots=True)
class _Account:
    steps: list[Step]
    run: ScriptRun

    def values_for(self, steps: list[Step]) -> dict[str, Any]:
        """Gives the variables of another user's sign-up and login, as if that user had got this account."""
        values: dict[str, Any] = {}
        for ours, theirs in zip(self.steps, steps, strict=True):
            values |= {name: self.run.values.get(own) for own, name in zip(ours.lets, theirs.lets, strict=True)}
            values |= theirs.values_from(response) if (response := self.run.response(ours)) else {}
        return {name: value for name, value in values.items() if value is not None}


class AccountLender:
    def __init__(self, runner: ScriptRunner) -> None:
        self._runner, self._flow = runner, runner.flow
        self._accounts: dict[Hashable, _Account | Miss] = {}
        # The step of the recording before which the database stands, if its accounts may be borrowed.
        self.recorded_until: Step | None = None
        self._spent = {step.user for step in self._flow.walkthrough.steps if step.spends_its_account}

    def forget(self) -> None:
        """A login that failed is not tried again, since that might lock the account."""
        self._accounts = {key: miss for key, miss in self._accounts.items() if isinstance(miss, Miss)}

    def shareable(self, steps: Sequence[Step], *, own_too: bool) -> dict[str, list[Step]]:
        """Gives, by user, the sign-ups and logins among those steps that rest on nothing else."""
        by_user: dict[str, list[Step]] = defaultdict(list)
        for step in (step for step in steps if step.signs_in):
            by_user[step.user].append(step)
        return {
            user: own
            for user, own in by_user.items()
            if (own_too or not self._flow.is_own(user))
            and all(set(self._flow.givers_for(step)) <= set(own) for step in own)
        }

    async def lend(self, by_user: dict[str, list[Step]]) -> Start | Miss:
        """Raises Stop."""
        start, counts = Start(), Counter[Hashable]()
        for user, steps in by_user.items():
            if self.recorded_until and (recorded := self._recorded(user, steps, self.recorded_until)) is not None:
                start = start.after(recorded, {user: self._flow.users[user].cookies_at(self.recorded_until)})
                continue
            kind = self._flow.users[user].role, tuple((step.operation, len(step.lets)) for step in steps)
            counts[kind] += self._flow.is_own(user)
            if (key := (kind, counts[kind])) not in self._accounts:
                run = await self._runner.probe(Script(steps, required=steps), Start())
                failed = next((step for step in steps if not run.serves(step)), None)
                if failed and (self._flow.is_own(user) or not run.response(failed)):
                    return Miss(
                        f"{user} could not sign in: {failed.operation}: {self._runner.why_not(run, failed).reason}"
                    )
                self._accounts[key] = self._runner.why_not(run, failed) if failed else _Account(steps, run)
            if isinstance(account := self._accounts[key], Miss):
                return account
            start = start.after(account.values_for(steps), {user: account.run.cookies.get(account.steps[0].user, {})})
        return start

    def _recorded(self, user: str, steps: list[Step], last: Step) -> dict[str, Any] | None:
        known = self._flow.walkthrough.recorded
        if user in self._spent or any(step.model or step.number >= last.number for step in steps):
            return None
        return {name: known[name] for step in steps for name in step.gives if name in known}
