"""Keeps a drone logged in between its runs, and runs anew one that a lapsed login spoilt."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from gauntlet.drone.halting import Halted, unmet
from gauntlet.drone.login_state import Lapse, LoginState
from gauntlet.plan.experiments import Control, last_reads
from gauntlet.plan.freshness import NEW_EACH_ROUND, can_repeat
from gauntlet.plan.program import Place, Program
from gauntlet.plan.templates import Scope, names_in, new_unique
from gauntlet.trace.model import SETUP_ROUND, Round, Trace
from gauntlet.trace.served import is_served

_MOST_ATTEMPTS = 3


class Runner(Protocol):
    trace: Trace

    async def control_once(self, control: Control) -> Round: ...
    async def clean_up_again(self, record: Round) -> None: ...


class Retries:
    def __init__(self, program: Program, drone: Runner, logins: LoginState, scope: Scope) -> None:
        self._program, self._drone, self._logins, self._scope = program, drone, logins, scope
        self._trace = drone.trace
        self._is_set_up = False
        # The oracle compares a read with the last one. A run that it does not see, or a new account, comes between.
        self._needs_a_read = False

    async def run(self, attempt: Callable[[], Awaitable[Round]]) -> Round | None:
        """`attempt` adds its run to the trace. None if the execution cannot go on."""
        try:
            self._needs_a_read |= await self._logins.log_in(self._scope)
            return await self._run(attempt)
        except Halted as stop:
            if self._is_set_up:
                self._trace.cut_short = stop.halt.message
            else:
                self._trace.setup.halt = stop.halt
            return None
        finally:
            self._is_set_up = True

    async def _run(self, attempt: Callable[[], Awaitable[Round]]) -> Round:
        attempts = 0
        while True:
            await self._read_if_needed()
            record, attempts = await attempt(), attempts + 1
            lapse = self._logins.lapse_in(record, is_setup=not self._is_set_up)
            if lapse is None or self._is_real(lapse, record):
                return record
            if lapse.exchange.phase == "cleanup":
                await self._log_in_again(lapse, record)
                return record
            self._withdraw(record)
            if lapse.touchstone and self._can_run_anew(record) and await self._is_let_in(lapse.touchstone, attempt):
                self._runs_like(record).append(record)
                return record
            self._trace.set_aside(record)
            self._needs_a_read = True
            if reason := self._why_not_again(lapse, record, attempts):
                raise unmet(0, f"{lapse.exchange.label} got 401, and {reason}")
            if not lapse.had_expired:
                self._logins.warn_of(lapse)
            await self._log_in_again(lapse, record)

    def _is_real(self, lapse: Lapse, record: Round) -> bool:
        """With a new session, a plan that names 401 may log out on purpose."""
        cannot_be_tried = lapse.touchstone is not None and not (self._is_set_up and self._can_run_anew(record))
        return lapse.was_new and not lapse.had_expired and (self._logins.expects_401 or cannot_be_tried)

    async def _is_let_in(self, request: Place, attempt: Callable[[], Awaitable[Round]]) -> bool:
        """A race can cause a 401. If the same session is good for that request afterwards, it had not ended."""
        if not self._is_set_up:
            return False
        self._withdraw(probe := await attempt())
        self._trace.set_aside(probe)
        self._needs_a_read = True
        return any(each.place == request and each.response and each.result != "401" for each in probe.exchanges)

    def _why_not_again(self, lapse: Lapse, record: Round, attempts: int) -> str | None:
        if self._trace.cut_short:
            return self._trace.cut_short
        if lapse.was_new and not lapse.had_expired:
            return (
                f"{lapse.user} had only just logged in. If the plan ends the session on purpose, name 401 in an "
                "assertion. Otherwise the service ended it, or sessions are shorter than a round"
            )
        if attempts == _MOST_ATTEMPTS or (lapse.was_new and attempts > 1):
            return f"the sessions of {lapse.user} do not last for a whole round. Lengthen them, or shorten the round"
        if not self._can_run_anew(record):
            return (
                f"the session of {lapse.user} has ended. The round cannot run anew, since it does not use {{$unique}}"
            )
        return None

    def _can_run_anew(self, record: Round) -> bool:
        plan = self._program.plan
        if (
            can_repeat(plan)
            if self._is_set_up
            else not NEW_EACH_ROUND.isdisjoint(names_in(plan.as_written().get("setup")))
        ):
            return True
        writes = (each for each in record.exchanges if not self._program.calls_at(each.place)[0].request.only_reads)
        return not any(is_served(each) or not each.response for each in writes)

    async def _log_in_again(self, lapse: Lapse, record: Round) -> None:
        self._needs_a_read |= await self._logins.log_in(self._scope, lapse.user)
        if any(each.phase == "cleanup" and each.result == "401" for each in record.exchanges):
            await self._drone.clean_up_again(record)

    async def _read_if_needed(self) -> None:
        program, self._needs_a_read, is_needed = self._program, False, self._needs_a_read
        if (
            is_needed
            and self._is_set_up
            and last_reads(program)
            and any(each.assertion.uses_controls for each in program.claims)
        ):
            await self._drone.control_once(Control(reads_only=True))

    def _withdraw(self, record: Round) -> None:
        if self._is_set_up:
            self._runs_like(record).pop()
        else:
            self._trace.setup = Round(SETUP_ROUND, new_unique())

    def _runs_like(self, record: Round) -> list[Round]:
        return self._trace.controls if record.control else self._trace.rounds
