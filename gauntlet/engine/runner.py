"""Executes programs: the drone makes a trace, the judge rules on it, and the secrets are taken out."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gauntlet.drone.budget import Budget, Progress
from gauntlet.drone.drone import Drone, launch
from gauntlet.drone.sessions import Sessions
from gauntlet.drone.target import Target, find_replicas
from gauntlet.drone.turnstile import Turnstile
from gauntlet.engine import floor, judging
from gauntlet.engine.admission import Admission, open_gate
from gauntlet.engine.conclusion import Conclusion, Execution, Secrets
from gauntlet.engine.experiments import MOST_PASSES, run_controls, run_rounds
from gauntlet.engine.guest import Guest, Invitation, visiting
from gauntlet.engine.result import Result
from gauntlet.engine.stress import cluster
from gauntlet.engine.stress.block import StressRunner
from gauntlet.errors import DatabaseError
from gauntlet.judge.checks import class_for
from gauntlet.plan.config import Config
from gauntlet.plan.experiments import Control
from gauntlet.plan.logins import compile_logins
from gauntlet.plan.problems import validate
from gauntlet.plan.program import Program, calls_of
from gauntlet.plan.steps import Written
from gauntlet.trace.model import Round, Trace
from gauntlet.trace.redaction import Redactor

Headers = Mapping[str, Mapping[str, str]]
Keep = Callable[[Execution], Coroutine[Any, Any, None]]
# Is given the trace while it is still empty.
Watch = Callable[[Trace], None]
# What was sent must be judged even when the time is up, or the call is cancelled.
_LEAST_SECONDS_TO_JUDGE, _SHARE_OF_TIME_TO_JUDGE = 2, 0.1
_MOST_PLANS_UNPACED, _WORK_TO_START, _WORK_TO_JUDGE = 16, 2, 6
ANONYMOUS = "anonymous"


@dataclass(frozen=True, slots=True)
class Engine:
    """Executes the programs of one call against one service, within the call's limits."""

    target: Target
    config: Config
    headers: Headers
    fingerprint_key: bytes
    budget: Budget
    progress: Progress
    sessions: Sessions
    # The database that the user has named, and the same once this call has it open.
    invitation: Invitation | None = None
    guest: Guest | None = None

    @contextlib.asynccontextmanager
    async def with_the_database(self, programs: Sequence[Program]) -> AsyncIterator["Engine"]:
        """Opens it if there is one and the programs can use it. No other call of this process sends meanwhile."""
        if self.guest or self.invitation is None or not any(program.can_be_forced for program in programs):
            yield self
            return
        async with floor.taken(self.budget, alone=True), visiting(self.invitation) as guest:
            yield replace(self, guest=guest)

    async def execute_all(self, programs: Sequence[Program], concurrency: int | None, keep: Keep) -> list[Result]:
        gate = open_gate(programs, self.config.limits, concurrency)
        async with self.with_the_database(programs) as engine:
            gate = open_gate(programs, self.config.limits, 1) if engine.guest else gate
            results = await engine._execute_all(programs, gate, keep)
            known = len(engine.guest.warnings) if engine.guest else 0
        if engine.guest:
            results[-1].warnings += engine.guest.warnings[known:]
        return results

    async def _execute_all(self, programs: Sequence[Program], gate: Admission, keep: Keep) -> list[Result]:
        if self.config.dask and any(program.stresses for program in programs):
            async with cluster.connect(self.config.dask.scheduler, self.target):
                pass  # so that a cluster which cannot be used is refused before any request
        self.progress.total += sum(program.rounds for program in programs)

        if len(programs) > _MOST_PLANS_UNPACED:
            self.budget.turnstile = Turnstile()

        async def one(program: Program) -> Result:
            await self._wait_for_a_turn(_WORK_TO_START)
            async with gate.admit(program):
                return (await self.execute(program, keep)).result

        tasks = [asyncio.ensure_future(one(program)) for program in programs]
        try:
            return await asyncio.gather(*tasks)
        except BaseException:
            for task in tasks:
                if not task.cancelling():
                    task.cancel()
            await asyncio.shield(asyncio.gather(*tasks, return_exceptions=True))
            raise

    async def probe(self, program: Program, watch: Watch) -> None:
        """Runs a program without judging it. Its trace is not redacted, so it must be neither stored nor shown."""
        async with self._launch(program) as drone:
            watch(drone.trace)
            await self._run_rounds(program, drone)

    @contextlib.asynccontextmanager
    async def _launch(self, program: Program) -> AsyncIterator[Drone]:
        run_stress, lost = StressRunner(program, self.config, self.progress), None
        database = self.guest.database if self.guest and program.can_be_forced else None
        async with contextlib.AsyncExitStack() as stack:
            try:
                if database and self.guest and not self.guest.is_recording:
                    await stack.enter_async_context(database.recording())
                elif not self.guest:
                    await stack.enter_async_context(floor.taken(self.budget, alone=False))
            except DatabaseError as error:
                lost = str(error).rstrip(".")
            sender = launch(program, self.target, self.headers, self.budget, run_stress, self.sessions, database)
            drone = await stack.enter_async_context(sender)
            drone.trace.cut_short = lost
            if self.guest and drone.trace.visit:
                drone.client.warnings |= dict.fromkeys(self.guest.warnings)
                drone.trace.visit.background = self.guest.background
                drone.trace.visit.is_rewound = self.guest.reset is not None
                drone.reset, drone.last_write = self.guest.reset, self.guest.last_write
            yield drone

    def with_config(self, config: Config) -> "Engine":
        """With the further users that it has, and the same budget."""
        headers = config.headers | dict(self.headers)
        sessions = Sessions(compile_logins(config.logins, config.vars), config.vars, self.target, headers, self.budget)
        return replace(self, config=config, headers=headers, sessions=sessions)

    def with_logins(self, logins: Mapping[str, list[Written]]) -> "Engine":
        more = validate(Config, {"logins": logins}, "A login", echo=False).logins
        return self.with_config(self.config.model_copy(update={"logins": self.config.logins | more}))

    def redactor(self) -> Redactor:
        """For text that comes from a probe."""
        secrets = self._secrets(set())
        return Redactor(secrets.fingerprint_key, secrets.headers, secrets.values)

    async def execute(
        self, program: Program, keep: Keep | None = None, watch: Watch | None = None, on_sent: Watch | None = None
    ) -> Execution:
        """If it is cancelled, what it has is still judged and kept: a violation must not vanish that way.

        `on_sent` is given the trace each time before it is judged, and so before it is redacted.
        """
        async with self._launch(program) as drone:
            drone.trace.base_path = self.target.base_path
            drone.trace.tls = self.config.tls.model_dump(exclude_defaults=True)
            if watch:
                watch(drone.trace)
            try:
                await self._run_rounds(program, drone)
                await self._wait_for_a_turn(_WORK_TO_JUDGE)
                execution = Execution(program, await self._judge_with_controls(program, drone, on_sent))
            except asyncio.CancelledError:
                drone.note_cancellation()
                if keep and any(drone.trace.exchanges()):
                    await _to_its_end(self._keep_what_there_is(program, drone, keep))
                raise
            if keep:
                await _to_its_end(keep(execution))
        return execution

    async def _wait_for_a_turn(self, work: int) -> None:
        if self.budget.turnstile:
            await self.budget.turnstile.wait(work)

    async def _run_rounds(self, program: Program, drone: Drone) -> None:
        timed = program.stresses or any(class_for(each.assertion.kind).judges_time for each in program.claims)
        async with judging.sending(bool(timed)):
            await drone.set_up()
            await run_rounds(program, drone, self._think, self._count_a_round)
        self.progress.done += program.rounds - sum(not record.forced for record in drone.trace.rounds)

    def _count_a_round(self) -> None:
        self.progress.done += 1

    async def _think(self, runs: Sequence[Round], function: Callable[..., Any], *arguments: Any) -> Any:
        until = time.monotonic() + self.budget.deadline - asyncio.get_running_loop().time()
        return await judging.between_requests(runs, until, function, *arguments)

    async def _judge_with_controls(self, program: Program, drone: Drone, on_sent: Watch | None) -> Conclusion:
        left = self.budget.deadline - asyncio.get_running_loop().time()
        grace = max(_LEAST_SECONDS_TO_JUDGE, _SHARE_OF_TIME_TO_JUDGE * self.config.limits.max_seconds)
        until, passes = time.monotonic() + left + grace, 0
        while True:
            if on_sent:
                on_sent(drone.trace)
            decided = await self._decide(program, drone, until, last=passes == MOST_PASSES or not drone.can_continue)
            if isinstance(decided, Conclusion):
                return decided
            passes += 1
            async with judging.sending(timed=False):
                await run_controls(drone, decided)

    async def _keep_what_there_is(self, program: Program, drone: Drone, keep: Keep) -> None:
        decided = await self._decide(program, drone, time.monotonic() + _LEAST_SECONDS_TO_JUDGE, last=True)
        assert isinstance(decided, Conclusion)
        await keep(Execution(program, decided))

    async def _decide(self, program: Program, drone: Drone, until: float, last: bool) -> Conclusion | list[Control]:
        drone.complete_the_trace()
        drone.trace.warnings += self._strangers(program, drone.trace)
        secrets = self._secrets(drone.client.session_headers)
        return await judging.decide(program, drone.trace, secrets, until, last=last)

    def _secrets(self, session_headers: set[tuple[str, str]]) -> Secrets:
        supplied = {pair for headers in self.headers.values() for pair in headers.items()}
        return Secrets(
            self.fingerprint_key,
            supplied | session_headers | self.sessions.secret_headers,
            [*self.config.credentials, *self.sessions.secret_values],
            self.headers,
        )

    def _strangers(self, program: Program, trace: Trace) -> list[str]:
        calls = [call for call, _ in calls_of(program.stages)]
        logs_in = {call.user for call in calls if call.session_headers}
        names = {name: name for name in program.users}
        if templated := {call.place: call.user for call in calls if call.user_template}:
            unknown = (each for each in trace.exchanges() if each.place in templated and each.user not in self.headers)
            names |= {
                templated[each.place]: each.user for each in unknown if ("X-User", each.user) in each.request_headers
            }
        return [
            f"The user {name} has no headers, unlike {', '.join(list(self.headers)[:10])}, and is sent as "
            f"X-User: {name}. Check the spelling; or to send no identity, give the user {{}} as headers."
            for written, name in names.items()
            if self.headers and name not in (*self.headers, ANONYMOUS) and written not in logs_in
        ]


async def _to_its_end(work: Coroutine[Any, Any, None]) -> None:
    """A cancellation waits for the work, and is then passed on."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task])
        raise


async def aim(
    urls: Sequence[str],
    config: Config,
    user_headers: Headers,
    key: bytes,
    progress: Progress | None,
    invitation: Invitation | None = None,
) -> Engine:
    """`urls` are the service's replicas."""
    target, known, budget = await find_replicas(urls, config), config.headers, Budget(config.limits)
    headers = {
        name: _overlay(known.get(name, {}), user_headers.get(name, {})) for name in sorted({*known, *user_headers})
    }
    sessions = Sessions(compile_logins(config.logins, config.vars), config.vars, target, headers, budget)
    return Engine(target, config, headers, key, budget, progress or Progress(), sessions, invitation)


def _overlay(lower: Mapping[str, str], higher: Mapping[str, str]) -> dict[str, str]:
    replaced = {name.lower() for name in higher}
    return {name: value for name, value in lower.items() if name.lower() not in replaced} | dict(higher)
