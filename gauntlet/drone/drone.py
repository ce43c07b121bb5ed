"""Runs a program's setup and rounds against the service, and keeps the trace."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, assert_never

from gauntlet.database.protocol import ServiceDatabase
from gauntlet.drone.budget import Budget, OutOfBudget
from gauntlet.drone.client import Client
from gauntlet.drone.forced_race import ForcedRace
from gauntlet.drone.halting import Halted
from gauntlet.drone.login_state import LoginState
from gauntlet.drone.one_at_a_time import take_turns
from gauntlet.drone.race import race_itself, run_race
from gauntlet.drone.retries import Attempt, IsViolated, Retries
from gauntlet.drone.row_log import RowLog
from gauntlet.drone.sessions import Sessions
from gauntlet.drone.target import Target
from gauntlet.drone.variables import assign
from gauntlet.errors import DatabaseError
from gauntlet.plan.experiments import (
    LOOK_PAUSES,
    MOST_FORCED_ROUNDS,
    TRY_AGAIN,
    Control,
    last_reads,
    loose_polls,
    pause_between_racers,
)
from gauntlet.plan.program import Call, Interleave, Let, Program, Race, Stage, StressBlock, Wait
from gauntlet.plan.templates import Scope, new_unique
from gauntlet.trace.model import SETUP_ROUND, Halt, Round, Trace
from gauntlet.trace.rows import Forced, Visit

# Cleanup runs whatever happened, but a call that is cancelled or out of time must still end soon.
_LAST_CLEANUP_SECONDS = 2
_MOST_SILENT_ROUNDS = _MOST_RUNS_THAT_RAN_OUT = 3
_CANCELLED = "the call was cancelled"
# A stress block is judged as it runs, so it comes from the layer that knows the judge.
RunStress = Callable[[StressBlock, Client, Scope, Round], Awaitable[None]]
# Asked when a round's steps are done, and after each look: whether to send its last reads once more.
WantsALook = Callable[[Round], Awaitable[bool]]


class Drone:
    def __init__(
        self,
        program: Program,
        client: Client,
        run_stress: RunStress,
        sessions: Sessions | None = None,
        database: ServiceDatabase | None = None,
    ) -> None:
        self._program, self.client, self._run_stress = program, client, run_stress
        self._scope = Scope(program.constants | {"$origin": client.target.origin})
        self._step_index = 0
        self._silent_rounds = self._runs_that_ran_out = 0
        self._last_reads, self._named_users = last_reads(program), set(program.users)
        self._must_time_polls = any(loose_polls(program, race) for race in program.races)
        # The round or control that ran last, and its variables.
        self.latest: Round | None = None
        self._latest_scope = self._scope
        started_at = datetime.now(UTC).isoformat(timespec="microseconds")
        self.trace = Trace(client.target.origin, started_at, Round(SETUP_ROUND, new_unique()))
        self.trace.replicas = [each.origin for each in client.target.others]
        self._database = database
        # What puts the database back before each run, and the last of a racer's writes before which it is held.
        self.reset: Callable[[], Awaitable[None]] | None = None
        self.last_write: int | None = None
        # It follows the run that is under way.
        self._log: RowLog | None = None
        self.trace.visit = Visit(database.name, database.sees_statements) if database else None
        self._logins = LoginState(program, sessions, client, self.trace) if sessions and program.logins.users else None
        self._retries = Retries(program, self, self._logins, self._scope) if self._logins else None

    @property
    def can_continue(self) -> bool:
        return self.trace.cut_short is None and self.trace.setup.halt is None

    @property
    def has_bursts_left(self) -> bool:
        """A round with no race counts as a burst here."""
        forced = sum(record.forced is not None for record in self.trace.rounds) if self._database else 0
        return len(self.trace.rounds) - forced < self._program.rounds

    @property
    def polls_in_vain(self) -> bool:
        """Then the execution cannot hold, and each further round would take as long."""
        return self._runs_that_ran_out >= _MOST_RUNS_THAT_RAN_OUT

    def note_cancellation(self) -> None:
        self.trace.cut_short = self.trace.cut_short or _CANCELLED

    def complete_the_trace(self) -> None:
        """Before it is judged."""
        self.trace.warnings = list(self.client.warnings)
        if self.client.users.were_out_of_step:
            self.trace.cut_short = self.trace.cut_short or "the service's answers were out of step with the requests"

    async def set_up(self) -> None:
        await self._logged_in(self._set_up)

    async def run_round(
        self, wants_a_look: WantsALook | None, is_violated: IsViolated, forced: Forced | None = None
    ) -> Round | None:
        """None, like `run_control`, if a login ended the execution."""
        if record := await self._logged_in(partial(self._run_round, wants_a_look, forced), is_violated):
            self._notice_silence(record)
            self._runs_that_ran_out = self._runs_that_ran_out + 1 if record.has_a_poll_that_ran_out else 0
        return record

    def keep_as_a_control(self, record: Round) -> None:
        """Takes the last round out of the evidence, since its hold did not work. The next may still use its reads."""
        self.trace.rounds.pop()
        record.number, record.control = self._next_control, Control(has_a_hold=True)
        for exchange in record.exchanges:
            exchange.round, exchange.control = record.number, True
        self.trace.controls.append(record)

    @property
    def _next_control(self) -> int:
        return self._program.rounds + (MOST_FORCED_ROUNDS if self._database else 0) + len(self.trace.controls)

    async def run_control(self, control: Control, forced: Forced | None = None) -> Round | None:
        if self._must_time_polls and not self.trace.rounds and not control.reads_only:
            self._must_time_polls = False
            # This run shows how long the racers' work takes. It does not wait for that yet, so it is no control.
            if await self._logged_in(partial(self.control_once, control)) is None:
                return None
            self.trace.set_aside(self.trace.controls.pop())
        record = await self._logged_in(partial(self.control_once, control, forced))
        if record and len(control.schedule) == self._program.racing_requests and not self.trace.rounds:
            self._runs_that_ran_out = self._runs_that_ran_out + 1 if record.has_a_poll_that_ran_out else 0
            if self.polls_in_vain and record.halt:
                self.trace.cut_short = f"in the serial controls, {record.halt.message}"
        return record

    async def control_once(self, control: Control, forced: Forced | None = None) -> Round:
        record = Round(self._next_control, new_unique(), schedule=control.schedule, control=control)
        record.forced = forced and replace(forced)
        # What tells the replicas apart then differs between the controls of one order, and is known for noise.
        self.client.rotation = sum(each.schedule == control.schedule for each in self.trace.controls)
        self.trace.controls.append(record)

        async def wants_a_look(record: Round) -> bool:
            last = record.exchanges[-1]
            was_put_off = any(
                each.look == last.look and each.response and each.response.status in TRY_AGAIN
                for each in record.exchanges
                if each.step_index >= self._last_reads[0].step_index
            )
            return last.look < control.looks or was_put_off

        await self._play(record, wants_a_look)
        return record

    async def clean_up_again(self, record: Round) -> None:
        """For the run that was last, with the logins as they are now."""
        logins = {name: self._scope[name] for name in self._program.logins.variables if name in self._scope}
        await self._clean_up(iter(self._program.cleanup), Scope(self._latest_scope | logins), record, hurry=False)

    async def _logged_in(self, attempt: Attempt, is_violated: IsViolated | None = None) -> Round | None:
        return await (self._retries.run(attempt, is_violated) if self._retries else attempt())

    async def _set_up(self) -> Round:
        record = self.client.setup = self.trace.setup
        self._scope.update({"$unique": record.unique, "$round": 0, "$copy": 0})
        if self._logins:
            self._logins.begin(record, self._scope)
        if self._program.setup:
            await self._run(self._run_stages(self._program.setup, self._scope, record), record)
        record.exchanges.sort(key=lambda exchange: exchange.order)
        return record

    async def _run_round(self, wants_a_look: WantsALook | None, forced: Forced | None) -> Round:
        number, block = len(self.trace.rounds), self._program.interleave
        record = Round(number, new_unique(), schedule=block.schedules[number] if block else ())
        record.forced = forced and replace(forced)
        self.trace.rounds.append(record)
        self.client.rotation = number
        await self._play(record, wants_a_look)
        return record

    async def _play(self, record: Round, wants_a_look: WantsALook | None) -> None:
        if self.reset:
            await self._run(self._start_over(self.reset), record)
        scope = self._latest_scope = Scope(self._scope | {"$unique": record.unique, "$round": record.number})
        if self._logins:
            self._logins.begin(record, scope)
        reads_only = record.control is not None and record.control.reads_only
        to_clean = iter(() if reads_only else self._program.cleanup)  # cancelled halfway, it goes on from its next step
        try:
            steps = (
                self._only_read(scope, record) if reads_only else self._run_stages(self._program.steps, scope, record)
            )
            self._log = RowLog(self._database, self.trace.visit) if self._database and self.trace.visit else None
            await self._run(steps, record)
            if self._log and self._log.has_begun and self.trace.cut_short is None:
                await self._run(self._read_the_log(self._log, record), record)
            if wants_a_look and self._reached_the_last_reads(record):
                await self._run(self._look_again(scope, record, wants_a_look), record)
            if self._program.cleanup:
                await _with_grace(self._clean_up(to_clean, scope, record, hurry=self.trace.cut_short is not None))
        except asyncio.CancelledError:
            await self._clean_up(to_clean, scope, record, hurry=True)
            raise
        finally:
            record.exchanges.sort(key=lambda exchange: exchange.order)
            self.latest = record
        if len(self.client.users) > len(self._named_users):
            await self._dismiss_templated_users(record)

    async def _start_over(self, reset: Callable[[], Awaitable[None]]) -> None:
        """A cookie from the last run may name a session that is gone with it."""
        await reset()
        await self.client.users.close([name for name in self.client.users if name not in self._program.logins.users])

    async def _read_the_log(self, log: RowLog, record: Round) -> None:
        record.statements = await log.read()

    async def _only_read(self, scope: Scope, record: Round) -> None:
        """Those of the last reads that need nothing from the steps before them."""
        for stage in self._program.steps:
            with contextlib.suppress(Halted):
                if isinstance(stage, Let):
                    await assign([stage], scope, record.bindings)
                elif isinstance(stage, Call) and stage in self._last_reads:
                    await self.client.call(stage, scope, record, polls=False)

    async def _dismiss_templated_users(self, record: Round) -> None:
        """Each round may name new ones, and their connections would add up."""
        users = self.client.users
        await users.close([name for name in users if record.unique in name])
        for name in users.keys() - self._named_users:
            users[name].close_idle_connections()

    async def _run(self, work: Awaitable[None], record: Round) -> None:
        budget = self.client.budget
        try:
            async with asyncio.timeout_at(budget.deadline):
                await work
        except Halted as stop:
            record.halt = stop.halt
        except (TimeoutError, OutOfBudget, DatabaseError) as stop:
            self.trace.cut_short = str(stop).rstrip(".") or budget.explain("time")
            record.halt = Halt(self._step_index, "cut_short", self.trace.cut_short)
        except asyncio.CancelledError:
            record.halt = Halt(self._step_index, "cut_short", _CANCELLED)
            raise

    async def _run_stages(self, stages: Sequence[Stage], scope: Scope, record: Round) -> None:
        for stage in stages:
            self._step_index = stage.step_index
            await self._run_stage(stage, scope, record)

    def _reached_the_last_reads(self, record: Round) -> bool:
        first = self._last_reads[0].step_index if self._last_reads else math.inf
        return self.trace.cut_short is None and any(each.step_index >= first for each in record.exchanges[-1:])

    async def _look_again(self, scope: Scope, record: Round, wants_a_look: WantsALook) -> None:
        """A look that fails is evidence like any other, and does not stop the round."""
        self._step_index = len(self._program.steps) + 1
        last = None if record.control else self._program.last_look_s
        for look, pause in enumerate((*LOOK_PAUSES[:-1], last or LOOK_PAUSES[-1]), 1):
            if not await wants_a_look(record):
                return
            await asyncio.sleep(pause)
            sent = len(record.exchanges)
            try:
                with contextlib.suppress(Halted):
                    for call in self._last_reads:
                        await self.client.call(call, scope, record, polls=False)
            finally:
                for exchange in record.exchanges[sent:]:
                    exchange.look = look

    async def _run_race(self, race: Race, scope: Scope, record: Round) -> None:
        if self._log and not self._log.has_begun:
            await self._log.settle_and_mark()
        if record.forced and self._log:
            await ForcedRace(race, self.client, record, self._log).run(record.forced, scope)
        elif record.control:
            await self._run_control_race(race, record.control, scope, record)
        else:
            await run_race(race, self.client, scope, record)
        if self._database:
            await self._database.settle()

    async def _run_control_race(self, race: Race, control: Control, scope: Scope, record: Round) -> None:
        if control.idle_s:
            await asyncio.sleep(control.idle_s)
        await take_turns(
            race,
            self.client,
            scope,
            record,
            pause_between_racers(self._program, race, control, self.client.polls.longest),
            self._log,
        )
        if self._log:
            await self._log.settle_and_mark()
        if control.alone and control.alone.step_index == race.step_index:
            await race_itself(race, control.alone, self.client, scope, record)
        if control.pause_s:
            await asyncio.sleep(control.pause_s)

    async def _run_stage(self, stage: Stage, scope: Scope, record: Round) -> None:
        match stage:
            case Call():
                if (turnstile := self.client.budget.turnstile) and stage.phase != "cleanup":
                    await turnstile.wait(1)
                await self.client.call(stage, scope, record)
            case StressBlock():
                await self._run_stress(stage, self.client, scope, record)
            case Let():
                await assign([stage], scope, record.bindings)
            case Wait():
                await asyncio.sleep(stage.seconds)
            case Race() if stage.phase == "steps":
                await self._run_race(stage, scope, record)
            case Race():
                await run_race(stage, self.client, scope, record)
            case Interleave():
                await take_turns(stage, self.client, scope, record)
            case _:
                assert_never(stage)

    async def _clean_up(self, stages: Iterator[Stage], scope: Scope, record: Round, hurry: bool) -> None:
        bursts = list(record.bursts)
        start = asyncio.get_running_loop().time() if hurry else self.client.budget.deadline
        for stage in stages:
            try:
                async with asyncio.timeout_at(start + _LAST_CLEANUP_SECONDS):
                    await self._run_stage(stage, scope, record)
            except (Halted, TimeoutError, OutOfBudget):
                warning = f"Cleanup step {stage.step_index} did not finish in every round, so state may be left over."
                self.client.warnings[warning] = None
        record.bursts = bursts

    def _notice_silence(self, record: Round) -> None:
        if any(load.fell_over for load in record.loads) and self.has_bursts_left:
            self.trace.cut_short = "the service stopped answering under load"
        silent = record.exchanges and not any(each.response or each.ending == "hung_up" for each in record.exchanges)
        self._silent_rounds = self._silent_rounds + 1 if silent else 0
        if self._silent_rounds >= _MOST_SILENT_ROUNDS and self.has_bursts_left:
            self.trace.cut_short = f"the service answered nothing in {_MOST_SILENT_ROUNDS} rounds running"


async def _with_grace(cleaning: Coroutine[Any, Any, None]) -> None:
    """A cancellation gives it a moment, since the step that it is at may not have been sent yet."""
    task = asyncio.ensure_future(cleaning)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(task, _LAST_CLEANUP_SECONDS)
        raise


@contextlib.asynccontextmanager
async def launch(
    program: Program,
    target: Target,
    headers: Mapping[str, Mapping[str, str]],
    budget: Budget,
    run_stress: RunStress,
    sessions: Sessions,
    database: ServiceDatabase | None = None,
) -> AsyncIterator[Drone]:
    """`headers` has an entry for each user whose headers were configured or supplied."""
    client = Client(target, headers, budget)
    try:
        yield Drone(program, client, run_stress, sessions, database)
    finally:
        await client.close()
