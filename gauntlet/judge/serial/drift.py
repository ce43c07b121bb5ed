"""Tells noise from damage that lasts. Both make the controls before the races differ from those after them."""

import math
from bisect import bisect
from itertools import groupby

from gauntlet.judge.serial.baseline import Baseline, require
from gauntlet.judge.serial.outcome import OutcomeReader
from gauntlet.judge.serial.row_selections import NEW_ROWS, STEADY_ROWS
from gauntlet.judge.serial.runs import RoundReading
from gauntlet.plan.experiments import LONGEST_IDLE_SECONDS, Control

MOVED_BY_A_ROUND = (
    "changed in a raced round as in no control. It may be damage, or drift of its own: "
    "read state that is new each round, or `ignore` it"
)
# With the three that open, a coin gives this many alike once in 500 times.
_CONTROLS_IN_A_ROW = 7


def masked_by_the_races(baseline: Baseline, rounds: list[RoundReading]) -> str | None:
    """A masked field that never differs between controls with no raced round between them. Raises Undecidable."""
    suspects = {name for name, how in baseline.normalisers.items() if how in ("masked", STEADY_ROWS)}
    places = [run.index for run in rounds]
    stretches = [list(some) for _, some in groupby(baseline.controls, lambda run: bisect(places, run.index))]
    for stretch in stretches:
        suspects -= _noisy(suspects, baseline, stretch)
    # What has its first value again in the end did not last.
    if not (suspects := _noisy(suspects, baseline, stretches[0] + stretches[-1])):
        return None
    first, took = baseline.first_order(), sum(run.seconds for run in rounds)
    idle = Control(first, idle_s=min(math.ceil(took * 10) / 10, LONGEST_IDLE_SECONDS))
    require(baseline.lacking([*[Control(first)] * (_CONTROLS_IN_A_ROW - 1), idle], after=places[-1]))
    return min(suspects)


def _noisy(names: set[str], baseline: Baseline, controls: list[RoundReading]) -> set[str]:
    normalisers = OutcomeReader(baseline.setting, controls).explain() if names else {}
    noisy = [name for name, how in normalisers.items() if how != NEW_ROWS]
    return {name for name in names if any(_overlap(name, other) for other in noisy)}


def _overlap(one: str, other: str) -> bool:
    return f"{one}.".startswith(f"{other}.") or f"{other}.".startswith(f"{one}.")
