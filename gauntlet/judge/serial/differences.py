"""A round's differences from the nearest serial order, as data."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from gauntlet.judge.serial.anomalies import DifferingField
from gauntlet.judge.serial.outcome import ALL_RACERS, BODY, label_of
from gauntlet.judge.serial.runs import Setting
from gauntlet.judge.serial.standard import Gap
from gauntlet.judge.verdicts import RawDifference
from gauntlet.plan.assertions import TABLE


def differences_of(fields: list[DifferingField], gap: Gap, setting: Setting) -> Iterator[RawDifference]:
    lanes = [lane for race in setting.races.values() for lane in race.lanes]
    steps = {ALL_RACERS, *map(label_of, setting.later), *(call.label for lane in lanes for call in lane.calls)}
    for racer in setting.racers:
        steps.update([racer.name, *(f"{racer.name} step {number + 1}" for number in range(len(racer.lane_steps)))])
    longest_first = sorted(steps, key=len, reverse=True)
    for field in fields:
        values: dict[str, Any] = {
            "expected": field.expected,
            "actual": field.actual,
            "surplus": _surplus(gap, field.name),
        }
        if field.name.startswith(TABLE):
            yield RawDifference(field.name, "rows", "", **values)
            continue
        step = next(
            (one for one in longest_first if f"{field.name} ".startswith((f"{one} ", f"{one}.", f"{one}:"))), ""
        )
        if (rest := field.name.removeprefix(step)) == " status":
            yield RawDifference(step, "status", "", **values)
        else:
            yield RawDifference(step, "body", rest.removeprefix(BODY).lstrip(".: "), **values)


def _surplus(gap: Gap, name: str) -> dict[str, int]:
    ours, theirs = (
        (side.racing.results | (side.state.results if side.state else {})).get(name, Counter())
        for side in (gap.ours, gap.theirs)
    )
    return {status: ours[status] - theirs[status] for status in ours | theirs}
