"""A round's variables as it runs: what `let` sets, what `when` asks, and what a block's lanes leave behind."""

import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from gauntlet.drone.halting import unmet
from gauntlet.drone.offload import briefly
from gauntlet.plan.cel import CelExpression, Steps, StepValue
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.program import Call, Lane, Let
from gauntlet.plan.templates import Scope
from gauntlet.trace.changes import changes_in, merged
from gauntlet.trace.model import Binding, Exchange, Round
from gauntlet.trace.view import part_of

_MOST_SECONDS_IN_PLACE = 0.05
# In a scope, before a variable's name: why the body could not tell whether it has a value.
_DOUBT = "?"


def take_extractions(scope: Scope, values: Mapping[str, Any], doubts: Mapping[str, str]) -> None:
    for name, value in values.items():
        if value is None:
            scope.pop(name, None)  # an older value would aim the next request at the wrong thing
            scope[_DOUBT + name] = doubts.get(name)
        else:
            scope[name] = value


async def assign(lets: Iterable[Let], scope: Scope, bindings: list[Binding]) -> None:
    """Raises Halted."""
    for let in lets:
        for assignment in let.assignments:
            name, expression = assignment.name, assignment.expression
            inputs = {each: scope[each] for each in assignment.reads if each in scope}
            try:
                _require_known(assignment.reads, scope)
                value = await briefly(_MOST_SECONDS_IN_PLACE, assignment.value, scope, time.time())
            except Undecidable as doubt:
                raise unmet(let.step_index, f"`let` could not set {name}: {doubt}") from None
            take_extractions(scope, {name: value}, {})
            position = let.phase, let.step_index, let.lane, scope["$copy"], let.lane_step
            binding = Binding(*position, name, value, inputs, is_template=expression is None)
            if expression and expression.signs:
                binding.secrets = [value, *expression.key_texts, *map(inputs.get, expression.key_variables)]
            bindings.append(binding)


async def is_due(call: Call, scope: Scope, earlier: Sequence[Round]) -> bool:
    """Whether its `when` is true. Raises Halted."""
    if call.when is None:
        return True
    expression = call.when.expression
    answers = {
        name: (
            place.many,
            [each for record in earlier for each in record.exchanges if place.covers(each) and not each.look],
        )
        for name, place in call.when.places.items()
    }
    try:
        _require_known(expression.variables, scope)
        variables = {name: scope[name] for name in expression.variables if name in scope}
        return await briefly(_MOST_SECONDS_IN_PLACE, _is_true, expression, answers, variables, time.time())
    except Undecidable as doubt:
        raise unmet(call.step_index, f"the `when` of {call.name} could not be evaluated: {doubt}") from None


def merge_variables(lanes: Sequence[Lane], step_index: int, scope: Scope, record: Round) -> None:
    calls = [call for lane in lanes for call in lane.calls if call.sets]
    if not calls:
        return
    for name in (name for call in calls if call.when is None for name in call.sets):
        scope.pop(name, None)
    by_lane = changes_in(record).get((calls[0].phase, step_index), {})
    doubts = {
        name: doubt
        for each in record.exchanges
        if each.step_index == step_index and each.unextracted
        for name, doubt in each.unextracted.items()
    }
    take_extractions(scope, merged(by_lane), doubts)


def _require_known(names: Iterable[str], scope: Scope) -> None:
    for name in names:
        if name not in scope and (doubt := scope.get(_DOUBT + name)):
            raise Undecidable(f"it is not known whether {name} has a value, since {doubt}")


def _is_true(
    expression: CelExpression, answers: dict[str, tuple[bool, list[Exchange]]], variables: dict[str, Any], now: float
) -> bool:
    steps: Steps = {}
    for name, (is_a_list, exchanges) in answers.items():
        views = [StepValue(partial(part_of, each.response, each.user)) for each in exchanges if each.response]
        if is_a_list or views:
            steps[name] = views if is_a_list else views[0]
    return expression.evaluate(steps, variables, now)
