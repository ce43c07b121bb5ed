"""`gauntlet record`."""

import asyncio
import shlex
import signal
from pathlib import Path

from gauntlet.cli import output
from gauntlet.drone import runtime
from gauntlet.drone.target import find_target
from gauntlet.plan.config import Config
from gauntlet.recorder.recorder import Recorder, recording
from gauntlet.recorder.tally import MOST_OPERATIONS
from gauntlet.reports.terminal import safe
from gauntlet.store.project import Project


def record_traffic(url: str, out: Path, port: int, overwrite: bool, own_host: bool) -> None:
    with Project() as project:
        config = project.config()
    recorder = runtime.run(_record(url, config, out, port, overwrite, own_host))
    _summarise(recorder, out)
    if recorder.failure:
        raise recorder.failure


async def _record(url: str, config: Config, out: Path, port: int, overwrite: bool, own_host: bool) -> Recorder:
    target = await find_target(url, config)
    async with recording(target, out, port, overwrite=overwrite, own_host=own_host) as recorder:
        _stop_on_signals(recorder.stopping)
        _say(f"Listening on {recorder.url}")
        _say(f"Run your tests against it in place of {recorder.service_url}, then stop it with Ctrl-C.")
        await recorder.stopping.wait()
    return recorder


def _stop_on_signals(stopping: asyncio.Event) -> None:
    """The handlers outlive the loop, so that a second Ctrl-C does not cut the summary."""
    loop = asyncio.get_running_loop()

    def stop(*_: object) -> None:
        if not stopping.is_set() and not loop.is_closed():
            loop.call_soon_threadsafe(stopping.set)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


def _summarise(recorder: Recorder, out: Path) -> None:
    tally = recorder.tally
    operations = (
        f"{'at least' if tally.operations == MOST_OPERATIONS else 'about'} {_some(tally.operations, 'operation')}"
    )
    _say(f"Recorded {_some(tally.requests, 'request')}{f' to {operations}' if tally.requests else ''} in {out}.")
    for count, noun, fate in (
        (tally.unanswered, "request", "that the service did not answer"),
        (tally.refused, "request", "for another host, or not valid"),
        (tally.tunnels, "connection", "upgraded to WebSocket or the like"),
    ):
        if count:
            _say(f"Not recorded: {_some(count, noun)} {fate}.")
    if tally.requests:
        _say("The file holds the credentials that your tests sent. Do not commit or share it.")
        _say(f"Next: {shlex.join(['gauntlet', 'scan', '--url', recorder.service_url, '--har', str(out)])}")


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _say(line: str) -> None:
    output.console().print(safe(line), soft_wrap=True)
