"""Runs shards on a Dask cluster that the config names. Its workers need the same Gauntlet."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from importlib import metadata
from typing import Any

from gauntlet.drone import runtime
from gauntlet.drone.target import Target, is_loopback
from gauntlet.engine.stress.shard import Job, Summary, run_job, this_machine
from gauntlet.errors import GauntletError, InputError

_CONNECT_SECONDS = 5
_POLL_SECONDS = 0.25


class Cluster:
    def __init__(self, client: Any, workers: list[str]) -> None:
        self._client, self.workers = client, workers

    async def run(
        self,
        jobs: Sequence[Job],
        on_progress: Callable[[float], None],
        on_start: Callable[[], None],
        cancelled: asyncio.Event,
    ) -> list[Summary]:
        """One job for each worker, at most: a job that waited for a free thread would not be part of the load."""
        import distributed

        name = f"gauntlet-stop-{secrets.token_hex(8)}"
        stop: Any = distributed.Event(name, client=self._client)  # type: ignore[no-untyped-call]
        on_start()
        futures = [
            self._client.submit(_on_worker, job, name, workers=[worker], pure=False, retries=0)
            for job, worker in zip(jobs, self.workers, strict=False)
        ]
        results = [asyncio.ensure_future(self._result(future)) for future in futures]
        try:
            while pending := [result for result in results if not result.done()]:
                if cancelled.is_set():
                    await stop.set()
                done, _ = await asyncio.wait(pending, timeout=_POLL_SECONDS, return_when=asyncio.FIRST_EXCEPTION)
                for result in done:
                    result.result()
                await self._check_present([w for w, r in zip(self.workers, results, strict=False) if not r.done()])
                on_progress(sum(result.done() for result in results) / len(results))
            return [result.result() for result in results]
        except GauntletError:
            # Cleanup comes next, and must not run beside the workers that are left.
            with contextlib.suppress(OSError):
                async with asyncio.timeout(_CONNECT_SECONDS):
                    await stop.set()
                    present = await self._client.nthreads()
                    left = (each for worker, each in zip(self.workers, results, strict=False) if worker in present)
                    await asyncio.gather(*left, return_exceptions=True)
            raise
        finally:
            for result in results:
                result.cancel()
            await asyncio.gather(*results, return_exceptions=True)
            with contextlib.suppress(OSError):
                await asyncio.wait_for(stop.set(), _CONNECT_SECONDS)

    async def _check_present(self, workers: list[str]) -> None:
        """Dask would wait for ever for a lost worker to come back for its job."""
        try:
            present = await self._client.nthreads()
        except OSError as error:
            raise GauntletError(f"the Dask scheduler was lost ({error})") from None
        if lost := [worker for worker in workers if worker not in present]:
            raise GauntletError(f"the Dask worker {lost[0]} left the cluster without its summary")

    @staticmethod
    async def _result(future: Any) -> Summary:
        try:
            summary: Summary = await future
        except Exception as error:
            raise GauntletError(f"a Dask worker failed ({type(error).__name__}: {error})") from None
        return summary


@contextlib.asynccontextmanager
async def connect(address: str, target: Target) -> AsyncIterator[Cluster]:
    """Raises InputError if the cluster cannot or may not send to the target."""
    try:
        import distributed
    except ImportError:
        mend = "Install the `dask` extra: run `pip install '.[dask]'` in Gauntlet's clone."
        raise InputError(f"The config names a Dask cluster. {mend}") from None
    make_client: Any = distributed.Client
    try:
        client = await make_client(address, asynchronous=True, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"The Dask scheduler at {address} cannot be reached: {error}. Check dask.scheduler.") from None
    try:
        yield Cluster(client, await _check_workers(client, target))
    finally:
        await client.close()


async def _check_workers(client: Any, target: Target) -> list[str]:
    version = metadata.version("gauntlet-mcp")
    try:
        found = await client.run(_introduce)
    except Exception as error:
        raise InputError(f"The Dask workers cannot run Gauntlet ({error}). Install {version} on each.") from None
    if not found:
        raise InputError("The Dask cluster has no workers. Start some, or remove `dask` from the config.")
    for worker, (machine, theirs) in found.items():
        if theirs != version:
            raise InputError(f"The Dask worker {worker} has Gauntlet {theirs}. Install {version} on it.")
        local = [each.origin for each in target.replicas if any(map(is_loopback, each.addresses))]
        if machine != this_machine() and local:
            raise InputError(
                f"{local[0]} is loopback, and the Dask worker {worker} is on another machine, where that is "
                "some other service. Use the service's own host name and add it to allow_hosts."
            )
    return sorted(found)


def _introduce() -> tuple[str, str]:
    return this_machine(), metadata.version("gauntlet-mcp")


def _on_worker(job: Job, stop_name: str) -> Summary:
    import distributed

    stop: Any = distributed.Event(stop_name, client=distributed.get_client())  # type: ignore[no-untyped-call]
    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    async def report(_: float) -> bool:
        # A client that dies sets no event, and Dask marks its task but cannot stop the thread.
        return task.state != "cancelled" and not await asyncio.to_thread(stop.is_set)

    runtime.free_descriptors(job.config["limits"]["max_in_flight"] * 2)
    return runtime.run(run_job(job, report))
