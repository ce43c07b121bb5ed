"""What really happened in a race, and whether any serial order of the state's own rules explains it."""

from dataclasses import dataclass, field
from itertools import permutations
from typing import Any, NamedTuple


@dataclass
class Racer:
    # None for a racer that only reads.
    argument: Any
    # "served", "refused", "aborted", "server_error" or "no_answer".
    ending: str = "no_answer"
    saw: Any = None


@dataclass
class RaceRecord:
    before: Any
    after: Any
    racers: list[Racer] = field(default_factory=list)
    state_was_read: bool = False


class Damage(NamedTuple):
    anomaly: str
    was_read: bool


class _Serial(NamedTuple):
    answers: list
    shown: Any
    served: int


def damage_in(race, kind):
    if anomaly := _anomaly(race, kind, race.state_was_read):
        return Damage(anomaly, was_read=True)
    anomaly = _anomaly(race, kind, with_state=True)
    return Damage(anomaly, was_read=False) if anomaly else None


def _anomaly(race, kind, with_state):
    racers = [each for each in race.racers if each.ending != "aborted"]
    answers, shown = [(each.ending, each.saw) for each in racers], kind.show(race.after)
    orders = _serial_runs(race.before, racers, kind)
    if any(order.answers == answers and (not with_state or order.shown == shown) for order in orders):
        return None
    served = [each for each in racers if each.ending == "served"]
    # A racer that failed and left nothing behind has not damaged the state.
    explanations = orders + _serial_runs(race.before, served, kind)
    endings = {each.ending for each in racers}
    sights = [saw for order in explanations for _, saw in order.answers]
    if with_state and all(order.shown != shown for order in explanations):
        return "wrong_state"
    if len(served) > max(order.served for order in orders):
        return "extra_success"
    if any(each.saw not in sights for each in served):
        return "wrong_read"
    if "no_answer" in endings:
        return "no_answer"
    return "server_error" if "server_error" in endings else "missing_success"


def _serial_runs(before, racers, kind):
    runs = []
    for order in permutations(range(len(racers))):
        state, answers = before, [("refused", None)] * len(racers)
        for index in order:
            argument = racers[index].argument
            if argument is None:
                answers[index] = "served", kind.show(state)
            elif kind.allows(state, argument):
                state, answers[index] = kind.change(state, argument), ("served", None)
        runs.append(_Serial(answers, kind.show(state), sum(ending == "served" for ending, _ in answers)))
    return runs
