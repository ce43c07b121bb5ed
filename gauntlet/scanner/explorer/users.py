"""Whom the explorer sends as: the given users, or accounts of the scan's own."""

from collections.abc import Callable, Mapping

from gauntlet.scanner import copies
from gauntlet.scanner.explorer.accounts import Accounts
from gauntlet.scanner.explorer.preflight import Preflight
from gauntlet.scanner.model import Miss
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step


class ExplorerUsers:
    """All its work raises Stop."""

    def __init__(
        self, track: Track, names: list[str], accounts: Accounts, preflight: Preflight, add: Callable[[Step], None]
    ) -> None:
        """`add` puts a step of a new account into the walkthrough."""
        self._track, self._flow, self.names = track, track.flow, names
        self._accounts, self._preflight, self._add = accounts, preflight, add
        self._seconds: dict[str, str] = {}

    @property
    def owner(self) -> str:
        return self.names[0]

    async def other_than(self, user: str) -> str | None:
        if not self._flow.is_own(user):
            return next((name for name in self.names if name != user), None)
        if user not in self._seconds:
            self._seconds[user] = copies.new_account(self._flow, self._flow.users[user])
            self._seconds[self._seconds[user]] = user
        return self._seconds[user]

    async def choose_the_owner(self) -> None:
        """With no credentials given, an account of the scan's own is the owner."""
        has_credentials = self.owner in self._track.runner.sender.engine.headers or self._flow.users[self.owner].query
        if has_credentials or not self._accounts.sign_ups or await self._preflight.lets_in(self.owner):
            return
        if name := await self.account():
            for user in self.names:
                del self._flow.walkthrough.users[user]
            self.names = [name]

    async def account(self, role: int = 0) -> str | None:
        account = await self._accounts.of_role(role)
        for step in account.steps if account else ():
            if step not in self._flow.walkthrough.steps:
                self._add(step)
        return account.name if account else None

    def check_that_the_owner_may_write(self, misses: Mapping[str, Miss], *, has_tried_all: bool) -> None:
        """`misses` has the writes that were never served. Raises InputError."""
        answered = {name: miss for name, miss in misses.items() if miss.status}
        served = sum(step.user == self.owner and not step.only_reads for step in self._flow.walkthrough.steps)
        refused = [name for name, miss in answered.items() if miss.status == 401]
        if not served and has_tried_all and all(miss.status in (401, 403) for miss in answered.values()):
            refused = list(answered)
        if len(refused) > served:
            raise self._preflight.refusal(self.owner, f"{refused[0]}: {answered[refused[0]].reason}")
