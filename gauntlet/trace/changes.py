"""What the steps of a round set their variables to. The drone and the judge both go by it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gauntlet.plan.program import Phase
from gauntlet.trace.model import Round


class VariableChange(NamedTuple):
    # A `let` comes before the request that has its `lane_step`.
    lane_step: int
    is_extraction: bool
    # None stands for no value.
    values: Mapping[str, Any]


# By lane and strand, each in its own order.
Lanes = dict[tuple[int, int], list[VariableChange]]


def changes_in(record: Round) -> dict[tuple[Phase, int], Lanes]:
    """By step, in order. A step that sent a request is there even if it set nothing."""
    steps: dict[tuple[Phase, int], Lanes] = {}
    for binding in record.bindings:
        lanes = steps.setdefault((binding.phase, binding.step_index), {})
        change = VariableChange(binding.lane_step, False, {binding.name: binding.value})
        lanes.setdefault((binding.lane, binding.copy), []).append(change)
    for each in record.exchanges:
        lanes = steps.setdefault((each.phase, each.step_index), {})
        if each.extracted and not each.look:
            lanes.setdefault((each.lane, each.strand), []).append(VariableChange(each.lane_step, True, each.extracted))
    for lanes in steps.values() if record.bindings else ():
        for changes in lanes.values():
            changes.sort(key=lambda each: each[:2])
    return dict(sorted(steps.items(), key=lambda step: step[0][1])) if record.bindings else steps


def merged(lanes: Lanes) -> dict[str, Any]:
    """After a block, the first lane in plan order that got a value supplies it."""
    values: dict[str, Any] = {}
    for _, changes in sorted(lanes.items()):
        own = {name: value for change in changes for name, value in change.values.items()}
        values |= {name: value for name, value in own.items() if values.get(name) is None}
    return values
