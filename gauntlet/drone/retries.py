"""Keeps a drone logged in between its runs, and runs anew one that a lapsed login spoilt."""

from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Protocol

from gauntlet.drone.halting import Halted, unmet
from gauntlet.drone.login_state import Lapse, LoginState
from gauntlet.plan.experiments import Control, last_reads
from gauntlet.plan.freshness import NEW_EACH_ROUND, starts_fresh
from gauntlet.plan.program import Program
from gauntlet.plan.steps import lets_in
from gauntlet.plan.templates import Scope, names_in, new_unique
from gauntlet.trace.model import SETUP_ROUND, Halt, Round, Trace
from gauntlet.trace.served import is_served

_MOST_ATTEMPTS = 3
# Adds a run to the trace, and gives it.
Attempt = Callable[[], Awaitable[Round]]
# Whether a raced round breaks an assertion. It comes from the layer that knows the judge.
IsViolated = Callable[[Round], Awaitable[bool]]


class RoundRunner(Protocol):
    trace: Trace

    async def control_once(self, control: Control) -> Round: ...
    async def clean_up_again(self, record: Round) -> None: ...


class Retries:
    def __init__(self, program: Program, drone: RoundRunner, logins: LoginState, scope: Scope) -> None:
        self._program, self._drone, self._logins, self._scope = program, drone, logins, scope
        self._trace = drone.trace
        self._is_set_up = False
        # The oracle compares a read with the last one. A run that it does not see, or a new account, comes between.
        self._needs_a_read = False

    async def run(self, attempt: Attempt, is_violated: IsViolated | None) -> Round | None:
        """None if the execution cannot go on."""
        try:
            self._needs_a_read |= await self._logins.log_in(self._scope)
            return await self._run(attempt, is_violated)
        except Halted as stop:
            if self._is_set_up:
                self._trace.cut_short = stop.halt.message
            else:
                self._trace.setup.halt = stop.halt
            return None
        finally:
            self._is_set_up = True

    async def _run(self, attempt: Attempt, is_violated: IsViolated | None) -> Round:
        attempts: Counter[str] = Counter()
        while True:
            await self._read_if_needed()
            record = await attempt()
            found = self._logins.lapses_in(record, is_setup=not self._is_set_up)
            if not (lapses := [each for each in found if not self._is_real(each, record)]):
                return record
            lapse = lapses[0]
            if lapse.exchange.phase == "cleanup":
                await self._log_in_again(lapse, record)
                return record
            self._withdraw(record)
            attempts[lapse.user] += 1
            if kept := await self._if_the_sessions_live(lapses, record, attempt, is_violated):
                self._runs_like(kept).append(kept)
                return kept
            if kept := is_violated and await _what_may_have_hit(lapse, record, is_violated):
                self._trace.rounds.append(kept)
            self._set_aside(record)
            if not kept and (reason := self._why_not_again(lapse, record, attempts[lapse.user])):
                raise unmet(0, f"{lapse.exchange.label} got 401, and {reason}")
            if not kept and not lapse.had_expired:
                self._logins.warn_of(lapse)
            await self._log_in_again(lapse, record)
            if kept:
                return kept

    def _is_real(self, lapse: Lapse, record: Round) -> bool:
        """With a new session, a plan that names 401 may log out on purpose."""
        cannot_be_tried = lapse.touchstone is not None and not (self._is_set_up and self._can_run_anew(record))
        return lapse.was_new and not lapse.had_expired and (self._logins.expects_401 or cannot_be_tried)

    async def _if_the_sessions_live(
        self, lapses: list[Lapse], record: Round, attempt: Attempt, is_violated: IsViolated | None
    ) -> Round | None:
        """A race can cause a 401. The run is tried again with the same sessions, and if they are good, one is kept."""
        touchstones = [each.touchstone for each in lapses if each.touchstone]
        if len(touchstones) < len(lapses) or not self._is_set_up or not self._can_run_anew(record):
            return None
        self._withdraw(other := await attempt())
        let_in = {(each.user, each.place) for each in other.exchanges if each.response and each.result != "401"}
        lives = all((each.user, each.place) in let_in for each in touchstones)
        is_sound = all(each.result != "401" for each in other.exchanges)
        if lives and is_sound and is_violated and not await is_violated(record) and await is_violated(other):
            record, other = other, record
        self._set_aside(other)
        return record if lives else None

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
            what = "The round" if self._is_set_up else "Setup"
            mend = "Create its state with {$unique}, and count nothing by {$round}"
            return f"the session of {lapse.user} has ended. {what} cannot run anew, since it had written. {mend}"
        return None

    def _can_run_anew(self, record: Round) -> bool:
        if _is_repeatable(self._program) if self._is_set_up else _sets_up_afresh(self._program):
            return True
        writes = (each for each in record.exchanges if not self._program.calls_at(each.place)[0].request.only_reads)
        return not any(is_served(each) or not each.response for each in writes)

    async def _log_in_again(self, lapse: Lapse, record: Round) -> None:
        self._needs_a_read |= await self._logins.log_in(self._scope, after_a_lapse=True)
        if any(each.phase == "cleanup" and each.result == "401" for each in record.exchanges):
            await self._drone.clean_up_again(record)

    async def _read_if_needed(self) -> None:
        uses_controls = any(each.assertion.uses_controls for each in self._program.claims)
        if self._needs_a_read and self._is_set_up and uses_controls and last_reads(self._program):
            await self._drone.control_once(Control(reads_only=True))
        self._needs_a_read = False

    def _set_aside(self, record: Round) -> None:
        self._trace.set_aside(record)
        self._needs_a_read = True

    def _withdraw(self, record: Round) -> None:
        if self._is_set_up:
            self._runs_like(record).pop()
        else:
            self._trace.setup = Round(SETUP_ROUND, new_unique())

    def _runs_like(self, record: Round) -> list[Round]:
        return self._trace.controls if record.control else self._trace.rounds


async def _what_may_have_hit(lapse: Lapse, record: Round, is_violated: IsViolated) -> Round | None:
    """The round up to its first 401, if a new one must not take its place. Those exchanges are taken out of it."""
    refused = lapse.exchange
    if refused.look:  # its last reads were being sent again, so it differs from the controls
        head = replace(record, exchanges=[each for each in record.exchanges if each.order[:2] < refused.order[:2]])
    else:
        head = replace(
            record,
            exchanges=[each for each in record.exchanges if each.order[:3] < refused.order[:3]],
            loads=[each for each in record.loads if each.step_index < refused.step_index],
            halt=Halt(refused.step_index, "cut_short", f"{refused.label} got 401, since its login had lapsed"),
        )
        if not await is_violated(head):
            return None
    record.exchanges, record.loads = record.exchanges[len(head.exchanges) :], record.loads[len(head.loads) :]
    record.bindings = []
    return head


def _is_repeatable(program: Program) -> bool:
    """Whether a round that was half done leaves nothing in the way of its second run, which has the same {$round}."""
    plan = program.plan
    written = plan.as_written()
    if "$round" in names_in([lets_in(written["steps"]), written.get("assertions")]):
        return False  # it may be counting the rounds' writes
    return starts_fresh(plan) or (program.rounds > 1 and "$round" not in names_in(written["steps"]))


def _sets_up_afresh(program: Program) -> bool:
    return not NEW_EACH_ROUND.isdisjoint(names_in(program.plan.as_written().get("setup")))
