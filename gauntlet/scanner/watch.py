"""Watches older data around a scan's writes, for the side effects that no proof can rule out beforehand."""

import dataclasses
from collections.abc import Awaitable, Callable

from gauntlet.plan.templates import names_in
from gauntlet.scanner import literals, markers
from gauntlet.scanner.bench import Bench, Outcome
from gauntlet.scanner.differences import changes, fields_of
from gauntlet.scanner.listings import rows_in
from gauntlet.scanner.older import OlderRows
from gauntlet.scanner.proofs import Proofs
from gauntlet.scanner.recipes import Changes
from gauntlet.scanner.safety import Gate
from gauntlet.scanner.scripts import Script, Send

# The races of a create have about so many of its resources at a time.
_MOST_AT_ONCE = 10


class Watch:
    """All its work raises Stop."""

    def __init__(self, bench: Bench, gate: Gate, proofs: Proofs, older: OlderRows, other: str) -> None:
        self._bench, self._gate, self._proofs, self._older, self._other = bench, gate, proofs, older, other
        # The writes that have been served once, with older rows read around them.
        self.known: set[str] = set()
        # For each create, the reads of the older rows that it could push out.
        self._sentinels: dict[str, dict[str, object]] = {}
        # What the scan has done to older data all the same.
        self.harm: list[str] = []

    async def first_time(self, new: list[Send], run: Callable[[], Awaitable[Outcome]]) -> Outcome:
        """Sends writes of a kind that was never served, between two reads of what lies near them."""
        send, other = new[-1], self._other
        operation, path = send.recipe.operation, str(send.wanted["path"])
        is_a_create = self._gate.is_a_create(self._gate.routes[operation])
        is_personal = send.recipe.has_own_account and other != send.sender and not (names_in(path) or is_a_create)
        theirs = await self._proofs.read(other, path) if is_personal and self._proofs.may_read(path) else None
        before = await self._older.near(operation)
        if is_a_create and not send.recipe.has_own_account and operation not in self._sentinels:
            self._sentinels[operation] = await self._older.sentinels(path, self._proofs.may_read)
        outcome = await run()
        # A write that failed half way, or whose answer was lost, may have done its work too.
        sent = [one for one in new if one in outcome.exchanges and not 300 <= (outcome.status(one) or 0) < 500]
        sent += [one for one in new if one in outcome.made]
        if not sent:
            return outcome
        change = await self._older.change_since(before)
        if theirs and not change and rows_in(theirs.body) is None:
            change = await self._put_back(send, theirs.body, changes(theirs, await self._proofs.read(other, path)))
        for name in dict.fromkeys(one.recipe.operation for one in sent):
            if change:
                self._stop(name, change)
            elif any(one in outcome.made for one in new if one.recipe.operation == name):
                self.known.add(name)
        if not change and send in outcome.made:
            await self._fill_up_slowly(send)
        return outcome

    async def look_for_evictions(self, script: Script) -> None:
        """A service may keep only its newest resources, so a create is watched for as long as it is sent."""
        for operation in {send.recipe.operation for send in script.every_send() if not send.recipe.only_reads}:
            if self._sentinels.get(operation) and (loss := await self._older.loss_among(self._sentinels[operation])):
                self._stop(operation, loss)

    async def _fill_up_slowly(self, send: Send) -> None:
        """Where older rows are pushed out, a race would lose many at once. One create at a time loses only one."""
        for _ in range(_MOST_AT_ONCE):
            if not self._sentinels.get(send.recipe.operation):
                return
            script = Script()
            script.prepare([send.recipe])
            if (await self._bench.probe(script)).halt:
                return

    def _stop(self, operation: str, change: str) -> None:
        change = self._bench.redacted(change)
        self._sentinels[operation] = {}
        self._gate.stop(operation, f"after it was sent, {change}")
        self.harm.append(f"After {operation} was sent, {change}. It was not sent again. Check that data.")

    async def _put_back(self, send: Send, old: object, changed: Changes) -> str | None:
        """What seemed to be an account's own is shared, so it gets the values that it had."""
        written, was = dict(literals.values_in(send.wanted)), fields_of(old)
        names = {path.rpartition(".")[2]: was.get(path) for path in changed if path.rpartition(".")[2] in written}
        if not names:
            return None
        request = literals.rewritten(send.wanted, lambda name, value: markers.literal(names.get(name, value)))
        script = Script()
        script.prepare(send.recipe.needs)
        again = script.add(Send(dataclasses.replace(send.recipe, request=request, is_cleared=True, screen=None)))
        is_back = again in (await self._bench.probe(script)).made
        return f"another account saw another {', '.join(names)}, which {'was' if is_back else 'could not be'} put back"
