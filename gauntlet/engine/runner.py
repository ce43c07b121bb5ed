"""Executes programs: the drone makes a trace, the judge rules on it, and the secrets are taken out."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from gauntlet.drone.budget import Budget, Progress
from gauntlet.drone.drone import launch
from gauntlet.drone.target import Target, find_target
from gauntlet.engine.admission import open_gate
from gauntlet.engine.conclusion import Execution, conclude
from gauntlet.engine.controls import judge_with_controls
from gauntlet.engine.result import Result
from gauntlet.engine.stress import cluster
from gauntlet.engine.stress.block import StressRunner
from gauntlet.judge.judgement import judge
from gauntlet.plan.config import Config
from gauntlet.plan.program import Program, calls_of
from gauntlet.trace.model import Trace
from gauntlet.trace.redaction import Redactor

Headers = Mapping[str, Mapping[str, str]]
Keep = Callable[[Execution], Awaitable[None]]
T = TypeVar("T")
_MOST_EXCHANGES_INLINE = 200


@dataclass(frozen=True, slots=True)
class Engine:
    """Executes the programs of one call against one service, within the call's limits."""

    target: Target
    config: Config
    headers: Headers
    fingerprint_key: bytes
    budget: Budget
    progress: Progress

    async def execute_all(self, programs: Sequence[Program], concurrency: int | None, keep: Keep) -> list[Result]:
        gate = open_gate(programs, self.config.limits, concurrency)
        if self.config.dask and any(program.stresses for program in programs):
            async with cluster.connect(self.config.dask.scheduler, self.target):
                pass  # so that a cluster which cannot be used is refused before any request
        self.progress.total += sum(program.rounds for program in programs)

        async def one(program: Program) -> Result:
            async with gate.admit(program):
                execution = await self.execute(program)
            await keep(execution)
            return execution.result

        tasks = [asyncio.ensure_future(one(program)) for program in programs]
        try:
            return await asyncio.gather(*tasks)
        except BaseException:
            for task in tasks:
                if not task.cancelling():
                    task.cancel()
            await asyncio.wait(tasks)
            raise

    async def execute(self, program: Program) -> Execution:
        run_stress = StressRunner(program, self.config, self.progress)
        async with launch(program, self.target, self.headers, self.budget, run_stress) as drone:
            await drone.set_up()
            while drone.can_continue and len(drone.trace.rounds) < program.rounds:
                await drone.run_round()
                self.progress.done += 1
                await asyncio.sleep(0)  # a round that sends nothing never yields
            trace = drone.trace
            judgement = await judge_with_controls(
                program, drone, lambda: _compute(trace, lambda: judge(program, trace))
            )
        self.progress.done += program.rounds - len(trace.rounds)
        trace.warnings += self._strangers(program)
        supplied = {pair for headers in self.headers.values() for pair in headers.items()}
        redactor = Redactor(self.fingerprint_key, supplied | drone.client.session_headers, self.config.credentials)
        return await _compute(trace, lambda: conclude(program, trace, judgement, redactor, list(self.headers)))

    def _strangers(self, program: Program) -> list[str]:
        logs_in = {call.user for call, _ in calls_of(program.stages) if call.session_headers}
        return [
            f"The user {name} has no headers, unlike {', '.join(list(self.headers)[:10])}, and is sent as "
            f"X-User: {name}. Check the spelling."
            for name in program.users
            if self.headers and name not in self.headers and name not in logs_in
        ]


async def _compute(trace: Trace, work: Callable[[], T]) -> T:
    """Work on a large trace moves to a thread, so that other calls are not kept waiting."""
    large = sum(len(each.exchanges) for each in trace.all_rounds()) > _MOST_EXCHANGES_INLINE
    return await asyncio.to_thread(work) if large else work()


async def aim(url: str, config: Config, user_headers: Headers, key: bytes, progress: Progress | None) -> Engine:
    target = await find_target(url, config)
    headers = {
        name: _overlay(config.users.get(name, {}), user_headers.get(name, {}))
        for name in {*config.users, *user_headers}
    }
    return Engine(target, config, dict(sorted(headers.items())), key, Budget(config.limits), progress or Progress())


def _overlay(lower: Mapping[str, str], higher: Mapping[str, str]) -> dict[str, str]:
    replaced = {name.lower() for name in higher}
    return {name: value for name, value in lower.items() if name.lower() not in replaced} | dict(higher)
