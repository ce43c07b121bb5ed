"""What benchmarks share: targets, result rows, rounds and server processes."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import TypeVar

import psutil

HOST = "127.0.0.1"
SERVERS = Path(__file__).parent / "servers"
ROUNDS = 5

T = TypeVar("T")
# One for each round.
Figures = Sequence[float]


class NotMeasured(Exception):
    """The benchmark cannot run here, or its figures would mean nothing."""


@dataclass(frozen=True)
class Within:
    """Gauntlet costs at most `times` the baseline."""

    times: float

    def ratio(self, gauntlet: float, baseline: float) -> float:
        return gauntlet / baseline

    def is_met(self, ratio: float) -> bool:
        return ratio <= self.times

    def __str__(self) -> str:
        return f"within {self.times:g}x"


@dataclass(frozen=True)
class Faster:
    """The baseline costs at least `times` Gauntlet."""

    times: float
    word: str = "faster"

    def ratio(self, gauntlet: float, baseline: float) -> float:
        return baseline / gauntlet

    def is_met(self, ratio: float) -> bool:
        return ratio >= self.times

    def __str__(self) -> str:
        return f"{self.times:g}x {self.word}"


class Reference:
    """Gauntlet's cost as a multiple of the baseline's, with no target."""

    def ratio(self, gauntlet: float, baseline: float) -> float:
        return gauntlet / baseline

    def is_met(self, ratio: float) -> bool:
        return True

    def __str__(self) -> str:
        return "none (cost ratio)"


@dataclass(frozen=True)
class Row:
    """Two costs from the same rounds. Lower is better."""

    measure: str
    unit: str
    gauntlet: Figures
    baseline: Figures
    baseline_name: str
    target: Within | Faster | Reference
    # Otherwise the median round decides.
    in_every_round: bool = False

    @property
    def ratios(self) -> Figures:
        return [self.target.ratio(*pair) for pair in zip(self.gauntlet, self.baseline, strict=True)]

    @property
    def met(self) -> bool:
        return all(map(self.target.is_met, self.ratios if self.in_every_round else [median(self.ratios)]))


@dataclass(frozen=True)
class Limit:
    """A cost with no baseline, which must stay under a fixed figure."""

    measure: str
    unit: str
    gauntlet: Figures
    # None for a figure that has no target.
    under: float | None
    in_every_round: bool = False

    @property
    def met(self) -> bool:
        figure = max(self.gauntlet) if self.in_every_round else median(self.gauntlet)
        return self.under is None or figure < self.under


@dataclass(frozen=True)
class Share:
    """A percentage that must reach `least`, and that of every peer."""

    measure: str
    gauntlet: float
    peers: dict[str, float]
    least: float

    @property
    def met(self) -> bool:
        return self.gauntlet >= max([self.least, *self.peers.values()])


async def in_turns(sides: Mapping[str, Callable[[], Awaitable[T]]]) -> dict[str, list[T]]:
    """Each side's result in each round. Every other round goes backwards, so that drift favours no side."""
    results: dict[str, list[T]] = {name: [] for name in sides}
    for number in range(scaled(ROUNDS)):
        for name in list(sides)[:: -1 if number % 2 else 1]:
            results[name].append(await sides[name]())
    return results


def scaled(count: int) -> int:
    return max(1, round(count * float(os.environ.get("BENCH_SCALE", "1"))))


def server(name: str, *arguments: str) -> contextlib.AbstractContextManager[int]:
    """Runs servers/NAME.py and gives its port. The server ends when its stdin closes, so it is never orphaned."""
    return serving(name, [sys.executable, "-m", f"loadtests.servers.{name}", *arguments])


@contextlib.contextmanager
def serving(name: str, command: list[str]) -> Iterator[int]:
    with subprocess.Popen(command, cwd=SERVERS.parents[1], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            if not (port := process.stdout.readline()):
                raise NotMeasured(f"the {name} server did not start.")
            yield int(port)
        finally:
            process.kill()


@contextlib.contextmanager
def demo(*flags: str) -> Iterator[tuple[str, str]]:
    """Runs a new demo service, and gives its URL and its database's."""
    command = [sys.executable, "-m", "gauntlet", "demo", "--serve", "--port", "0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            url, _, database = (process.stdout.readline().split()[-1] for _ in range(3))
            yield url, database
        finally:
            process.terminate()


def resident_kb(pid: int) -> int:
    return int(psutil.Process(pid).memory_info().rss) // 1024
