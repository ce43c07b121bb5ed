"""What benchmarks share: targets, result rows and server processes."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

HOST = "127.0.0.1"
SERVERS = Path(__file__).parent / "servers"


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
    """Two costs from the same run. Lower is better."""

    measure: str
    unit: str
    gauntlet: float
    baseline: float
    baseline_name: str
    target: Within | Faster | Reference

    @property
    def ratio(self) -> float:
        return self.target.ratio(self.gauntlet, self.baseline)

    @property
    def met(self) -> bool:
        return self.target.is_met(self.ratio)


@dataclass(frozen=True)
class Limit:
    """A cost with no baseline, which must stay under a fixed figure."""

    measure: str
    unit: str
    gauntlet: float
    under: float

    @property
    def met(self) -> bool:
        return self.gauntlet < self.under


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


def scaled(count: int) -> int:
    return max(1, round(count * float(os.environ.get("BENCH_SCALE", "1"))))


def server(name: str, *arguments: str) -> contextlib.AbstractContextManager[int]:
    """Runs servers/NAME.py and gives its port. The server ends when its stdin closes, so it is never orphaned."""
    return serving(name, [sys.executable, str(SERVERS / f"{name}.py"), *arguments])


@contextlib.contextmanager
def serving(name: str, command: list[str]) -> Iterator[int]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            if not (port := process.stdout.readline()):
                raise NotMeasured(f"the {name} server did not start.")
            yield int(port)
        finally:
            process.kill()
