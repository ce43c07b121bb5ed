"""Watches older data around a scan's writes, for the side effects that no proof can rule out beforehand."""

from collections.abc import Awaitable, Callable, Collection

from gauntlet.scanner.older import OlderRows
from gauntlet.scanner.openapi.bench import Bench, Outcome
from gauntlet.scanner.openapi.proofs import Proofs
from gauntlet.scanner.openapi.scripts import Script, Send
from gauntlet.scanner.safety import Gate

# The races of a create have about so many of its resources at a time.
_MOST_AT_ONCE = 10


class Watch:
    """All its work raises Stop."""

    def __init__(self, bench: Bench, gate: Gate, proofs: Proofs, older: OlderRows) -> None:
        self._bench, self._gate, self._proofs, self._older = bench, gate, proofs, older
        # The writes that have been served once, with older rows read around them.
        self.known: set[str] = set()
        # For each create, the reads of the older rows that it could push out.
        self._sentinels: dict[str, dict[str, object]] = {}

    async def first_time(self, new: list[Send], run: Callable[[], Awaitable[Outcome]]) -> Outcome:
        """Sends writes of a kind that was never served, between two reads of what lies near them."""
        send = new[-1]
        operation, path = send.recipe.operation, str(send.wanted["path"])
        is_a_create = self._gate.is_a_create(self._gate.routes[operation])
        before = await self._older.near(operation)
        if is_a_create and operation not in self._sentinels:
            self._sentinels[operation] = await self._older.sentinels(path, self._proofs.may_read)
        outcome = await run()
        # A write that failed half way, or whose answer was lost, may have done its work too.
        sent = [one for one in new if one in outcome.exchanges and not 300 <= (outcome.status(one) or 0) < 500]
        sent += [one for one in new if one in outcome.made]
        if not sent:
            return outcome
        change = await self._older.change_since(before)
        for name in dict.fromkeys(one.recipe.operation for one in sent):
            if change:
                self._stop(name, change)
            elif any(one in outcome.made for one in new if one.recipe.operation == name):
                self.known.add(name)
        if not change and send in outcome.made:
            await self._fill_up_slowly(send)
        return outcome

    async def look_for_evictions(self, operations: Collection[str]) -> None:
        """A service may keep only its newest resources, so a create is watched for as long as it is sent."""
        for operation in operations:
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
        self._sentinels[operation] = {}
        self._gate.stop_after(operation, self._bench.redacted(change))
