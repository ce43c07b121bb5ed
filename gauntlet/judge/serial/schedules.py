"""Which one-at-a-time runs of a plan's races there are."""

import itertools
import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from gauntlet.plan import orders
from gauntlet.plan.program import Program, Schedule, Turn
from gauntlet.plan.steps import names_read

MOST_ORDERS = 24
# Racing requests that count as never sent.
Skipped = frozenset[Turn]


@dataclass(frozen=True, slots=True)
class Racer:
    step_index: int
    lane: int
    copy: int
    # Racers of one kind send the same requests, so which of them did what does not matter.
    kind: Hashable
    name: str
    lane_steps: range
    # Its steps, in the groups that no other racer's come between.
    grouped: tuple[tuple[int, ...], ...]

    def turns(self, skipped: Skipped) -> list[Turn]:
        every = (Turn(self.step_index, self.lane, self.copy, lane_step) for lane_step in self.lane_steps)
        return [turn for turn in every if turn not in skipped]

    def name_in(self, number: int) -> str:
        """Gives the name of its answer to that request of its own, counted from 0."""
        return f"{self.name} step {number + 1}" if len(self.lane_steps) > 1 else self.name

    def moves(self, skipped: Skipped) -> list[list[Turn]]:
        turns = self.turns(skipped)
        return [move for group in self.grouped if (move := [turn for turn in turns if turn.lane_step in group])]

    def kind_without(self, skipped: Skipped) -> Hashable:
        return self.kind, tuple(turn.lane_step for turn in self.turns(skipped))


def racers_in(program: Program) -> list[Racer]:
    found = []
    for race in program.races:
        names: dict[Hashable, str] = {}
        later = [step.model_dump(exclude_unset=True) for step in program.plan.steps[race.step_index :]]
        used_later = names_read(later)
        for index, lane in enumerate(race.lanes):
            # The first lane that got a value supplies it, so such lanes cannot stand in for each other.
            supplies = any(name in used_later for call in lane.calls for name in call.sets)
            apart = supplies or lane.copies_differ
            for copy in range(lane.copies):
                kind = race.step_index, lane.signature, index if supplies else None, copy if apart else None
                own_name = f"{race.label}[{index}]" + (f"[{copy}]" if apart and lane.copies > 1 else "")
                name = names.setdefault(kind, own_name)
                steps = range(lane.barrier_at, len(lane.calls)), tuple(map(tuple, lane.moves))
                found.append(Racer(race.step_index, index, copy, kind, name, *steps))
    return found


def shape_of(racers: list[Racer], skipped: Skipped) -> Hashable:
    """Equal for sets of skipped requests that differ only in which of some identical racers they name."""
    return frozenset(Counter(racer.kind_without(skipped) for racer in racers).items())


def schedules_for(racers: list[Racer], skipped: Skipped) -> tuple[list[Schedule], bool]:
    """The distinct orders, and whether they are only a sample."""
    races = [
        [racer for racer in members if racer.turns(skipped)]
        for _, members in itertools.groupby(racers, lambda racer: racer.step_index)
    ]
    lengths = [[len(racer.moves(skipped)) for racer in race] for race in races]
    kinds = [[racer.kind_without(skipped) for racer in race] for race in races]
    every = [orders.all_or_none(orders.merges(*each), MOST_ORDERS) for each in zip(lengths, kinds, strict=True)]
    sampled = not all(every) or math.prod(len(each or ()) for each in every) > MOST_ORDERS
    if sampled:
        samples = [
            orders.sample(length, MOST_ORDERS, list({kind: lane for lane, kind in enumerate(kind_of)}.values()))
            for length, kind_of in zip(lengths, kinds, strict=True)
        ]
        combined = [tuple(each[n % len(each)] for each in samples) for n in range(max(map(len, samples)))]
    else:
        combined = list(itertools.product(*(each or () for each in every)))
    schedules = []
    for choice in combined:
        queues = [[iter(racer.moves(skipped)) for racer in race] for race in races]
        schedules.append(
            tuple(
                turn
                for queue, order in zip(queues, choice, strict=True)
                for lane in order
                for turn in next(queue[lane])
            )
        )
    return schedules, sampled
