"""Converts what store formats 1 to 3 wrote of a load over time to the present form."""

from collections import Counter

from gauntlet.trace.history import FAILED, UNDER_500, History, Tick

_TICK_NS = 100_000_000


def history(ticks: list[list[int]]) -> History:
    """There was a list for every tenth of a second, which told failures from the rest but had no statuses."""
    converted = History(_TICK_NS)
    for index, (ended, failed, total_us, longest_us) in enumerate(ticks):
        outcomes = +Counter({UNDER_500: ended - failed, FAILED: failed})
        converted.tick_at(index * _TICK_NS).add(Tick(outcomes, total_us=total_us, longest_us=longest_us))
    return converted
