"""A shard as a function: a job that can be sent anywhere goes in, and a summary that can be merged comes out."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from yarl import URL

from gauntlet.drone.budget import Budget, OutOfBudget
from gauntlet.drone.client import Client
from gauntlet.drone.stress import Shard, ShardShare
from gauntlet.drone.target import find_replicas, is_loopback
from gauntlet.drone.user import Identity
from gauntlet.engine.stress.observers import Observers
from gauntlet.errors import InputError
from gauntlet.plan.config import Config
from gauntlet.plan.program import Program, StressBlock
from gauntlet.plan.templates import Scope
from gauntlet.trace.load import Counts, Load
from gauntlet.trace.model import Exchange

REPORT_SECONDS = 0.2
# Told what share of the shard is done, and says whether to go on.
Report = Callable[[float], Awaitable[bool]]


@dataclass(frozen=True, slots=True)
class Job:
    program: Program = field(repr=False)
    # With the shard's own part of the limits.
    config: dict[str, Any] = field(repr=False)
    # Each replica's URL, with its addresses.
    replicas: dict[str, tuple[str, ...]]
    machine: str
    users: dict[str, Identity] = field(repr=False)
    variables: dict[str, Any] = field(repr=False)
    step_index: int
    share: ShardShare


@dataclass(slots=True)
class Summary:
    load: Load
    # With times from the shard's own start.
    exchanges: list[Exchange] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    was_out_of_step: bool = False
    requests_left: int = 0
    trace_bytes: int = 0
    out_of: str | None = None
    # For each user, the cookies that the load set.
    gained: dict[str, Identity] = field(default_factory=dict, repr=False)


def this_machine() -> str:
    """Equal for processes that share a loopback interface."""
    parts = [socket.gethostname()]
    with contextlib.suppress(OSError):
        parts += [
            Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
            str(Path("/proc/self/ns/net").readlink()),
        ]
    return " ".join(parts)


def empty_load(block: StressBlock) -> Load:
    return Load(block.step_index, [Counts() for _ in block.calls])


async def run_shard(
    program: Program,
    block: StressBlock,
    share: ShardShare,
    client: Client,
    scope: Scope,
    summary: Summary,
    report: Report,
) -> None:
    """Fills in the summary's load and exchanges, also if it is cancelled. Raises OutOfBudget."""
    observers = Observers(program, block, summary.load)
    shard = Shard(block, share, client, scope, summary.load, list(map(observers.for_call, block.calls)))

    async def run() -> None:
        async with observers.watching():
            await shard.run()

    running = asyncio.ensure_future(run())
    try:
        while not (await asyncio.wait([running], timeout=REPORT_SECONDS))[0]:
            if not await report(shard.share_done):
                return
        running.result()
    finally:
        if running.cancel():
            await asyncio.wait([running])
        summary.exchanges = list(shard.sample.exchanges())


async def run_job(job: Job, report: Report, ready: Callable[[], Awaitable[None]] | None = None) -> Summary:
    """`ready` is awaited just before the first request, so that shards can start together."""
    config = Config.model_validate(job.config)
    if job.machine != this_machine() and any(is_loopback(one) for each in job.replicas.values() for one in each):
        raise InputError("A shard on another machine cannot send to this machine's loopback.")

    async def pinned(host: str) -> list[str]:
        return next(list(addresses) for url, addresses in job.replicas.items() if URL(url).raw_host == host)

    program, target = job.program, await find_replicas(list(job.replicas), config, pinned)
    block = program.steps[job.step_index - 1]
    assert isinstance(block, StressBlock)
    budget = Budget(config.limits)
    if ready:
        await ready()
    client, summary = Client(target, {name: {} for name in job.users}, budget), Summary(empty_load(block))
    for name, identity in job.users.items():
        client.users[name].assume(identity)
    try:
        async with asyncio.timeout_at(budget.deadline):
            await run_shard(program, block, job.share, client, Scope(job.variables), summary, report)
    except TimeoutError:
        summary.out_of = "time"
    except OutOfBudget:
        summary.out_of = "requests" if budget.requests_left <= 0 else "memory"
    finally:
        for name, before in job.users.items():
            cookies = client.users[name].identity().set_cookies
            summary.gained[name] = Identity([], [each for each in cookies if each not in before.set_cookies])
        await client.close()
    summary.warnings, summary.was_out_of_step = list(client.warnings), client.users.were_out_of_step
    summary.requests_left = budget.requests_left
    summary.trace_bytes = config.limits.max_trace_bytes - budget.trace_bytes_left
    return summary
