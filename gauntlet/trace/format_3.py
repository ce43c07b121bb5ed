"""Converts what store formats 1 to 3 wrote of a load over time to the present form."""

from collections import Counter

from gauntlet.trace.history import FAILED, UNDER_500, History, Tick
from gauntlet.trace.model import Round

_TICK_NS = 100_000_000
_CAVEAT = "An earlier version stored this load, so its statuses were not recorded over time."


def history(ticks: list[list[int]]) -> History:
    """There was a list for every tenth of a second, which told failures from the rest but had no statuses."""
    converted = History(_TICK_NS, caveat=_CAVEAT)
    for index, (ended, failed, total_us, longest_us) in enumerate(ticks):
        outcomes = +Counter({UNDER_500: ended - failed, FAILED: failed})
        converted.tick_at(index * _TICK_NS).add(Tick(outcomes, total_us=total_us, longest_us=longest_us))
    return converted


def date_loads(record: Round) -> None:
    """A load's start was not stored, so the first of its requests that were kept stands for it."""
    for load in (each for each in record.loads if each.history.caveat == _CAVEAT):
        kept = (each for each in record.exchanges if each.phase == "steps" and each.step_index == load.step_index)
        load.started_ns = min((each.sent_ns for each in kept), default=0)
