"""Watches older data around a scan's writes, for the side effects that no proof can rule out beforehand."""

import re
from collections.abc import Awaitable, Callable, Collection, Hashable
from typing import Any

from gauntlet.plan.templates import names_in
from gauntlet.scanner import copies, literals, markers
from gauntlet.scanner.differences import changes
from gauntlet.scanner.listings import rows_in
from gauntlet.scanner.proofs.older import OlderRows
from gauntlet.scanner.proofs.probes import Probes
from gauntlet.scanner.reading import reading
from gauntlet.scanner.runner import ScriptRun
from gauntlet.scanner.walkthrough import Step
from gauntlet.trace.response import Response

# The races of a create have about so many of its resources at a time.
_MOST_AT_ONCE = 10
# Between two of the explorer's tries there are no races, so the rows after one can stand for those before the next.
_SECONDS = 2


class OlderDataWatch:
    """All its work raises Stop."""

    def __init__(self, probes: Probes, screen: Callable[[Step], literals.Screen]) -> None:
        self._probes, self._flow, self._screen = probes, probes.flow, screen
        self._watched: set[Hashable] = set()
        # How many writes `around` is watching. It tells of their changes more fully than a sentinel could.
        self._writes_in_sight = 0
        # For each create, the reads of the older rows that it could push out.
        self._sentinels: dict[str, tuple[OlderRows, dict[str, Any]]] = {}

    async def around(self, step: Step, send: Callable[[], Awaitable[ScriptRun]]) -> ScriptRun:
        """Reads the older rows nearby around a write, until one of its kind has been served."""
        probes, is_explored = self._probes, self._flow.walkthrough.is_explored
        if step.only_reads or step.signs_in or (kind := step if is_explored else step.operation) in self._watched:
            return await send()
        older, is_new = await probes.older_rows(step), step.operation not in self._sentinels
        shared, before = await self._as_another_account(step), await older.near(step.operation, _SECONDS * is_explored)
        if is_new and step.creates and not names_in(step.path):
            self._sentinels[step.operation] = older, await older.sentinels(step.path, probes.readable)
        self._writes_in_sight += 1
        try:
            run = await send()
        finally:
            self._writes_in_sight -= 1
        # A write that failed half way, or whose answer was lost, may have done its work too.
        response = run.response(step)
        if step not in run.exchanges or (response and 300 <= response.status < 500 and not run.serves(step)):
            return run
        change = await older.change_since(before)
        if change := change or (shared and await self._put_back(step, *shared)):
            self._stop(step.operation, change)
            # No create is to be blamed for the same change.
            for seen, sentinels in self._sentinels.values():
                await seen.read_again(sentinels)
        self._watched.update([kind] if run.serves(step) else [])
        # Where older rows are pushed out, a race would lose many at once. One create at a time loses only one.
        for _ in range(
            _MOST_AT_ONCE if is_explored and run.serves(step) and step.operation not in self._watched else 0
        ):
            self._watched.add(step.operation)
            if not (self._sentinels.get(step.operation, ("", ""))[1] and (await send()).serves(step)):
                break
        return run

    async def look_for_evictions(self, operations: Collection[str]) -> None:
        """A service may keep only its newest resources, so a create is watched for as long as it is sent."""
        for operation in self._sentinels.keys() & set(operations):
            older, sentinels = self._sentinels[operation]
            # A row whose id the user has given is meant to change.
            given = set(re.findall(r"[\w-]+", str(self._probes.gate.given.all)))
            kept = {place: body for place, body in sentinels.items() if place.strip("/").split("/")[-1] not in given}
            if loss := await older.loss_among(sentinels) or await older.change_among(
                {} if self._writes_in_sight else kept
            ):
                self._stop(operation, loss)

    def _stop(self, operation: str, change: str) -> None:
        self._sentinels.pop(operation, None)
        if not self._probes.gate.stopped(operation):
            self._probes.gate.stop_after(operation, self._probes.runner.sender.redacted(change))

    async def _as_another_account(self, step: Step) -> tuple[Step, Response] | None:
        flow = self._flow
        if step.creates or flow.resources(step) or step.is_graphql or step.spends_its_account:
            return None
        if not (flow.is_own(step.user) and (path := self._probes.readable(step.path))):
            return None
        read = copies.as_user(flow, reading(flow, step, path), next(copies.other_users(flow, step)))
        answer = (run := await self._probes.send([read])).response(read)
        return (read, answer) if answer and run.serves(read) and rows_in(answer.body) is None else None

    async def _put_back(self, step: Step, read: Step, old: Response) -> str | None:
        """What seemed to be an account's own is shared, so it gets the values that it had."""
        changed = changes(old, (await self._probes.send([read])).response(read))
        written = dict(literals.values_in(step.request))
        names = {name: was for path, (was, _) in changed.items() if (name := path.rpartition(".")[2]) in written}
        if not names:
            return None
        request = literals.rewritten(
            step.request, lambda name, value: markers.literal(names[name]) if name in names else value
        )
        again = copies.again(self._flow, step, request=request)
        self._screen(step).known_words.update(value for value in names.values() if isinstance(value, str))
        self._screen(step).constant_fields.update(names)
        is_back = (await self._probes.send([again])).serves(again)
        return f"another account saw another {', '.join(names)}, which {'was' if is_back else 'could not be'} put back"
