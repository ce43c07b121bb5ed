"""Says what raced and how it was answered, from every exchange of a round and not from a sample."""

from collections import Counter
from dataclasses import dataclass

from gauntlet.engine.result import Result
from gauntlet.trace.model import Exchange, Round

_MOST_GROUPS = 8


@dataclass(frozen=True, slots=True)
class Racers:
    # None stands for all the requests that have no group of their own.
    example: Exchange | None
    answers: Counter[str]


def races_of(result: Result, record: Round) -> list[list[Racers]]:
    """For each race that ran, its requests by user, method and path."""
    asked = [each for each in record.exchanges if each.phase == "steps" and not each.look]
    races = ([each for each in asked if each.step_index == race.step_index] for race in result.races)
    return [_grouped(exchanges) for exchanges in races if exchanges]


def _grouped(exchanges: list[Exchange]) -> list[Racers]:
    groups: dict[str | None, Racers] = {}
    for each in exchanges:
        label = each.label if each.label in groups or len(groups) < _MOST_GROUPS else None
        groups.setdefault(label, Racers(each if label else None, Counter())).answers[each.result] += 1
    return list(groups.values())
