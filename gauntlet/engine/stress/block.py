"""Runs one stress block of a round, wherever its shards go, and says whether the round can go on."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter_ns

from gauntlet.drone.budget import OutOfBudget, Progress
from gauntlet.drone.client import Client
from gauntlet.drone.halting import Halted
from gauntlet.drone.stress import ShardShare
from gauntlet.drone.users import name_of
from gauntlet.engine.stress import cluster
from gauntlet.engine.stress.observers import checks_under_load
from gauntlet.engine.stress.processes import run_in_processes
from gauntlet.engine.stress.shard import Job, Summary, empty_load, run_shard, this_machine
from gauntlet.errors import GauntletError
from gauntlet.plan.config import Config
from gauntlet.plan.program import Program, StressBlock
from gauntlet.plan.templates import Scope, new_unique
from gauntlet.trace.load import Load, Tally, total_of
from gauntlet.trace.model import Halt, Round

# A shard elsewhere must end in time to send its summary before the call's own time is up.
_SUMMARY_SECONDS = 2
_MOST_MISSED = 0.01


@dataclass(frozen=True, slots=True)
class StressRunner:
    program: Program
    config: Config
    progress: Progress

    async def __call__(self, block: StressBlock, client: Client, scope: Scope, record: Round) -> None:
        load, shown = empty_load(block), 0.0
        record.loads.append(load)
        scope = Scope(scope | {"$unique": new_unique()})

        def show(share_done: float) -> None:
            nonlocal shown
            self.progress.done += share_done / len(self.program.stresses) - shown
            shown = share_done / len(self.program.stresses)

        try:
            if self.config.dask or (block.processes or 1) > 1:
                await self._spread(block, client, scope, record, show)
            else:
                await self._here(block, client, scope, record, show)
        except GauntletError as error:
            raise OutOfBudget(str(error)) from None
        finally:
            show(0)
            for tally in load.tallies.values():
                tally.kept.clear()
        if halt := halt_after(load, record):
            raise Halted(halt)

    async def _here(
        self, block: StressBlock, client: Client, scope: Scope, record: Round, show: Callable[[float], None]
    ) -> None:
        async def report(share_done: float) -> bool:
            show(share_done)
            return True

        summary = Summary(record.loads[-1])
        try:
            await run_shard(self.program, block, ShardShare(), client, scope, summary, report)
        finally:
            record.exchanges += summary.exchanges

    async def _spread(
        self, block: StressBlock, client: Client, scope: Scope, record: Round, show: Callable[[float], None]
    ) -> None:
        """If it is cancelled, the shards get a moment to hand in what they have."""
        stop = asyncio.Event()
        running = asyncio.ensure_future(self._gather(block, client, scope, record, show, stop))
        try:
            await asyncio.shield(running)
        except asyncio.CancelledError:
            stop.set()
            with contextlib.suppress(TimeoutError, OutOfBudget, GauntletError):
                await asyncio.wait_for(running, _SUMMARY_SECONDS)
            raise

    async def _gather(
        self,
        block: StressBlock,
        client: Client,
        scope: Scope,
        record: Round,
        show: Callable[[float], None],
        stop: asyncio.Event,
    ) -> None:
        start_ns = 0

        def started() -> None:
            nonlocal start_ns
            start_ns = perf_counter_ns() - client.epoch_ns

        if self.config.dask:
            async with cluster.connect(self.config.dask.scheduler, client.target) as found:
                count = min(block.processes or len(found.workers), len(found.workers))
                summaries = await found.run(self._jobs(block, client, scope, count), show, started, stop)
        else:
            summaries = await run_in_processes(
                self._jobs(block, client, scope, block.processes or 1), show, started, stop
            )
        load, checks = record.loads[-1], checks_under_load(self.program, block)
        load.started_ns = start_ns
        for summary in summaries:
            load.add(summary.load)
            for signature, tally in summary.load.tallies.items():
                checks[signature].merge(load.tallies.setdefault(signature, Tally()), tally)
            record.exchanges += [exchange.shifted(start_ns) for exchange in summary.exchanges]
            client.warnings.update(dict.fromkeys(summary.warnings))
            client.users.were_out_of_step |= summary.was_out_of_step
            for name, identity in summary.gained.items():
                client.users[name].assume(identity)
            client.budget.requests_left += summary.requests_left
            client.budget.trace_bytes_left -= summary.trace_bytes
        if out_of := next((summary.out_of for summary in summaries if summary.out_of), None):
            raise OutOfBudget(client.budget.explain(out_of))

    def _jobs(self, block: StressBlock, client: Client, scope: Scope, count: int) -> list[Job]:
        """Takes the shards' requests out of the budget now, so that plans beside this one cannot spend them too."""
        budget, calls = client.budget, len(block.calls)
        follows = any(call.request.follow_redirects or call.until for call in block.calls)
        iterations = budget.requests_left // calls
        iterations = min(iterations, block.iterations) if block.iterations and not follows else iterations
        count = min(count, block.workers, iterations)
        if not count:
            raise OutOfBudget(budget.explain("requests"))
        budget.requests_left -= iterations * calls
        seconds = budget.deadline - asyncio.get_running_loop().time()
        limits = budget.limits.model_dump() | {
            "max_seconds": max(seconds - _SUMMARY_SECONDS, seconds / 2, 0.001),
            "max_trace_bytes": max(1, budget.trace_bytes_left // count),
        }
        config = self.config.model_dump(include={"allow_hosts", "tls"})
        scopes = [Scope(scope | {"$copy": worker}) for worker in range(block.workers)]
        names = {name_of(call, each) for call in block.calls for each in (scopes if call.user_template else scopes[:1])}
        users = {name: client.users[name].identity() for name in names}
        return [
            Job(
                self.program,
                config | {"limits": limits | {"max_requests": len(range(index, iterations, count)) * calls}},
                {each.origin + each.base_path: each.addresses for each in client.target.replicas},
                this_machine(),
                users,
                dict(scope),
                block.step_index,
                ShardShare(index, count),
            )
            for index in range(count)
        ]


def halt_after(load: Load, record: Round) -> Halt | None:
    total = total_of(load.steps)
    if total.errors:
        note = next(
            (each.note for each in record.exchanges if each.step_index == load.step_index and each.ending != "ok"), ""
        )
        fell = "the service stopped answering, so the load was stopped: " if load.fell_over else ""
        return Halt(
            load.step_index,
            "no_response",
            f"{fell}{total.errors.total():,} of {total.requests:,} requests got no whole response ({note})",
        )
    if load.abandoned:
        share = f"{load.abandoned:,} of {load.iterations:,} iterations"
        message = f"{share} stopped early, the first because {load.abandoned_because}"
        return Halt(load.step_index, "precondition", message)
    if load.missed_arrivals > _MOST_MISSED * (load.iterations + load.missed_arrivals):
        mend = "Add workers or lower the rate"
        message = f"{load.missed_arrivals:,} arrivals were never made, so the load was lower than asked. {mend}"
        return Halt(load.step_index, "precondition", message)
    return None
