"""A round's differences from the nearest serial order, as data."""

from collections import Counter
from collections.abc import Iterator

from gauntlet.judge.serial.anomalies import DifferingField
from gauntlet.judge.serial.runs import Setting
from gauntlet.judge.serial.standard import Gap
from gauntlet.judge.verdicts import RawDifference
from gauntlet.plan.assertions import TABLE


def differences_of(fields: list[DifferingField], gap: Gap, setting: Setting) -> Iterator[RawDifference]:
    lanes = {
        name: racer.lane
        for racer in reversed(setting.racers)
        for name in (racer.name, *map(racer.name_in, range(len(racer.lane_steps))))
    }
    tables = {TABLE + table: table for table in setting.tables or ()}
    for name, _, expected, actual in fields:
        lane, table = lanes.get(name.step), tables.get(name.step)
        yield RawDifference(name.step, name.part, name.path, expected, actual, lane, table, _surplus(gap, name))


def _surplus(gap: Gap, name: str) -> dict[str, int]:
    ours, theirs = (
        (side.racing.results | (side.state.results if side.state else {})).get(name, Counter())
        for side in (gap.ours, gap.theirs)
    )
    return {status: ours[status] - theirs[status] for status in ours | theirs}
