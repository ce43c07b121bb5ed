"""Writes that wait for a person's decision."""

import asyncio
import itertools
import time
from dataclasses import dataclass

from gauntlet.chaos.audit import AuditLog
from gauntlet.chaos.calls import ToolCall
from gauntlet.chaos.memory import Recent
from gauntlet.chaos.relay.wire import Json
from gauntlet.errors import InputError


@dataclass(frozen=True, slots=True)
class _Question:
    # The log masks and cuts its input by itself.
    asked: Json
    shown: Json
    answer: asyncio.Future[bool]
    lapses_at: float


class Approvals:
    def __init__(self, audit: AuditLog) -> None:
        self._audit = audit
        self._numbers = itertools.count(1)
        self._open: dict[int, _Question] = {}
        # Those whose call was told to come back, by its key.
        self._parked: Recent[_Question] = Recent()

    @property
    def pending(self) -> list[Json]:
        return [question.shown for question in self._open.values()]

    async def ask(self, call: ToolCall, seconds: float, patience: float | None = None) -> bool | None:
        """No answer is a no. None if the call's `patience` ends first: the question then stays open for its repeat."""
        question = self._parked.pop(call.key, None)
        if question is None or question.lapses_at < asyncio.get_running_loop().time():
            question = self._pose(call, seconds)
        try:
            await asyncio.wait([question.answer], timeout=patience)
        except asyncio.CancelledError:
            self._lapse(question.shown["id"])
            raise
        if question.answer.done():
            return question.answer.result()
        self._parked[call.key] = question
        return None

    def decide(self, number: int, approved: bool) -> None:
        if (question := self._open.pop(number, None)) is None:
            raise InputError(f"No write {number} is waiting. Waiting: {', '.join(map(str, self._open)) or 'none'}.")
        self._audit.write("decision", **question.asked, approved=approved)
        question.answer.set_result(approved)

    def _pose(self, call: ToolCall, seconds: float) -> _Question:
        number, loop = next(self._numbers), asyncio.get_running_loop()
        asked = {"id": number, "agent": call.agent, "tool": call.name, "input": call.arguments}
        shown = asked | {"input": self._audit.mask(call.arguments), "lapses_at": time.time() + seconds}
        question = self._open[number] = _Question(asked, shown, loop.create_future(), loop.time() + seconds)
        loop.call_later(seconds, self._lapse, number)
        self._audit.write("approval_wanted", **asked)
        return question

    def _lapse(self, number: int) -> None:
        if question := self._open.pop(number, None):
            self._audit.write("approval_lapsed", **question.asked)
            question.answer.set_result(False)
