"""The orders in which lanes can take turns, each lane keeping its own."""

import math
import random
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

# For each request in turn, the lane that sends it.
Order = tuple[int, ...]
_SEED = 0


def count_merges(lengths: Sequence[int]) -> int:
    return math.factorial(sum(lengths)) // math.prod(map(math.factorial, lengths))


def merges(lengths: Sequence[int], kinds: Sequence[Hashable] | None = None) -> Iterator[Order]:
    """In a fixed order. Lanes of one kind can stand in for each other, so they only start in plan order."""
    last_of_kind: dict[Hashable, int] = {}
    twin_before: list[int | None] = []
    for index, kind in enumerate(kinds or range(len(lengths))):
        twin_before.append(last_of_kind.get(kind))
        last_of_kind[kind] = index
    left, total, candidate = list(lengths), sum(lengths), 0
    order: list[int] = []

    def may_go(lane: int) -> bool:
        twin = twin_before[lane]
        return left[lane] > 0 and (twin is None or left[twin] < lengths[twin])

    while True:
        lane = next((lane for lane in range(candidate, len(left)) if may_go(lane)), None)
        if lane is not None:
            order.append(lane)
            left[lane] -= 1
            candidate = 0
            continue
        if len(order) == total:
            yield tuple(order)
        if not order:
            return
        left[order[-1]] += 1
        candidate = order.pop() + 1


def sample(lengths: Sequence[int], count: int, leaders: Sequence[int] = ()) -> list[Order]:
    """`count` different merges, always the same ones; more if needed to have each leader first and each last."""
    whole = [[lane] * length for lane, length in enumerate(lengths)]
    starts = dict.fromkeys(start for leader in leaders for start in (leader, (leader + 1) % len(whole)))
    chosen = {tuple(turn for lane in whole[start:] + whole[:start] for turn in lane): None for start in starts}
    turns, shuffler = [turn for lane in whole for turn in lane], random.Random(_SEED)
    wanted = min(count, count_merges(lengths))
    while len(chosen) < wanted:
        shuffler.shuffle(turns)
        chosen[tuple(turns)] = None
    return list(chosen)


def all_or_none(orders: Iterator[Order], most: int) -> list[Order] | None:
    found = list(islice(orders, most + 1))
    return found if len(found) <= most else None
