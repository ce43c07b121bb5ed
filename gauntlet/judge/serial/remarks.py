"""What differs between a round that holds and every order that it meets, but makes no violation."""

from collections.abc import Iterator

from gauntlet.judge.serial.baseline import Baseline
from gauntlet.judge.serial.outcome import differing
from gauntlet.judge.serial.runs import RoundReading
from gauntlet.judge.serial.standard import Gap
from gauntlet.plan.assertions import ORDER, TABLE

_MOST_FIELDS = 3


def notes(run: RoundReading, baseline: Baseline, matches: list[Gap]) -> Iterator[str]:
    ours = matches[0].ours
    first = baseline.standard.reader.state(run, 0) if run.last_look else None
    if first and ours.state and (gone := differing(first.fields, ours.state.fields)):
        yield f"{gone[0]} differed at first, and no longer when it was read again."
    if all(statuses := [differing(ours.racing.statuses, each.theirs.racing.statuses) for each in matches]):
        name = statuses[0][0]
        raced, serial = (each.racing.statuses.get(name, b"none").decode() for each in (ours, matches[0].theirs))
        yield f"{name} was {raced} where the serial order has {serial}."


def warnings(baseline: Baseline, matches: list[Gap]) -> Iterator[str]:
    """Each gives the line that would make it a violation."""
    ours, theirs = matches[0].ours, [each.theirs for each in matches]
    varying = group.varying if (group := baseline.group(matches[0].skipped)) else frozenset()
    bodies = ours.racing.writes | ours.racing.reads
    apart = [set(differing(bodies, each.racing.writes | each.racing.reads)) - varying for each in theirs]
    apart.sort(key=len)
    for name in sorted(apart[0])[:_MOST_FIELDS]:
        path = name.path or "$"
        yield f"A racer's answer differs from every serial order at {path}. {_if_it_must_not(path)}"
    tables = [] if varying else [name for name in matches[0].rows if all(name in gap.rows for gap in matches)]
    for name in tables[:_MOST_FIELDS]:
        yield f"The rows of {name.removeprefix(TABLE)} differ from every serial order's. {_if_it_must_not(name)}"
    for name, order in ours.state.orders.items() if ours.state and not varying else ():
        serial = {(each.schedule, each.state.orders.get(name)) for each in theirs if each.state}
        is_steady = len(serial) == len({schedule for schedule, _ in serial})
        if is_steady and all(order != each for _, each in serial):
            yield f"The order of {name} differs from every serial order's. {_if_it_must_not(ORDER + name)}"


def _if_it_must_not(path: str) -> str:
    return f'If it must not, add observe: ["{path}"].'
