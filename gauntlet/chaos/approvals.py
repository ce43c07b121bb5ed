"""Writes that wait for a person's decision."""

import asyncio
import contextlib
import itertools
from dataclasses import dataclass

from gauntlet.chaos.audit import Audit
from gauntlet.chaos.calls import Call
from gauntlet.chaos.relay.wire import Json
from gauntlet.errors import InputError


@dataclass(frozen=True, slots=True)
class _Question:
    shown: Json
    answer: asyncio.Future[bool]


class Approvals:
    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._numbers = itertools.count(1)
        self._open: dict[int, _Question] = {}

    @property
    def pending(self) -> list[Json]:
        return [question.shown for question in self._open.values()]

    async def ask(self, call: Call, seconds: float) -> bool:
        """No answer is a no."""
        number = next(self._numbers)
        shown = {"id": number, "agent": call.agent, "tool": call.name, "input": self._audit.mask(call.arguments)}
        question = self._open[number] = _Question(shown, asyncio.get_running_loop().create_future())
        self._audit.write("approval_wanted", **shown)
        try:
            with contextlib.suppress(TimeoutError):
                return await asyncio.wait_for(question.answer, seconds)
            return False
        finally:
            if self._open.pop(number, None):
                self._audit.write("approval_lapsed", **shown)

    def decide(self, number: int, approved: bool) -> None:
        if (question := self._open.pop(number, None)) is None or question.answer.done():
            raise InputError(f"No write {number} is waiting. Waiting: {', '.join(map(str, self._open)) or 'none'}.")
        self._audit.write("decision", **question.shown, approved=approved)
        question.answer.set_result(approved)
