"""Puts in the place of each `use` the steps that it names, after all that those need and that the plan lacks so far.

Like inlining.py, it works on the plan as it was read, and leaves whatever has another shape for the compiler to refuse.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from gauntlet.errors import InputError
from gauntlet.plan.problems import Location, Source
from gauntlet.plan.steps import Written

_PHASES, _BLOCKS = ("setup", "steps", "cleanup"), ("race", "interleave", "steps")
_SCHEMA = {
    "type": "object",
    "required": ["use"],
    "properties": {
        "use": {
            "type": "string",
            "description": "A recipe's `use`, or a kept walkthrough as FILE or FILE.STEP_ID. What it needs, such as "
            "sign-ups, comes first by itself. Other keys of a step or a lane override its own; `request` is merged.",
        }
    },
}


@dataclass(eq=False)
class Recipe:
    """A request that is known to work, with the `let` before it and the polls after it."""

    steps: list[Written]
    # All that must run first, in its order.
    needs: list["Recipe"] = field(default_factory=list)
    vars: Written = field(default_factory=dict)


# Gives the recipe for each name. Raises InputError.
Cookbook = Callable[[list[str]], dict[str, Recipe]]


def expand(plan: Any, source: Source | None, cookbook: Cookbook | None) -> tuple[Any, Source | None]:
    phases = [name for name in _PHASES if isinstance(plan, dict) and isinstance(plan.get(name), list)]
    if not (names := [name for phase in phases for name in _names_in(plan[phase])]):
        return plan, source
    source = source or Source("")
    try:
        if cookbook is None:
            raise InputError("`use` cannot stand here. Write the steps out.")
        expander = _Expander(cookbook(list(dict.fromkeys(names))))
    except InputError as error:
        raise InputError(f"{source.place()}{error}") from None
    expanded, moved = dict(plan), dict[Location, Source]()
    for phase in phases:
        steps = [(index, one) for index, step in enumerate(plan[phase]) for one in expander.steps_for(step)]
        expanded[phase] = [step for _, step in steps]
        origins = (source.moved.get((phase, index)) or source.at((phase, index)) for index, _ in steps)
        moved |= {(phase, index): origin for index, origin in enumerate(origins)}
    if (
        "steps" in phases
        and len(expanded["steps"]) != len(plan["steps"])
        and "'step_index':" in str(plan.get("assertions"))
    ):
        raise InputError(f"{source.place()}A `use` shifts the steps' numbers. Give the step an `id`, and use `step`.")
    if expander.vars and isinstance(own := plan.get("vars", {}), dict):
        expanded["vars"] = expander.vars | own
    return expanded, replace(source, moved=moved)


def _lists_in(step: Written) -> Iterator[tuple[Written, str]]:
    """Gives each holder of lanes or steps in it, with the key."""
    for holder in (step, step.get("stress")):
        yield from ((holder, key) for key in _BLOCKS if isinstance(holder, dict) and isinstance(holder.get(key), list))


def _names_in(steps: list[Any]) -> Iterator[str]:
    for step in (step for step in steps if isinstance(step, dict)):
        yield from [step["use"]] if isinstance(step.get("use"), str) else []
        yield from (name for holder, key in _lists_in(step) for name in _names_in(holder[key]))


class _Expander:
    def __init__(self, recipes: dict[str, Recipe]) -> None:
        self._recipes, self._done = recipes, set[Recipe]()
        self.vars = {name: value for recipe in recipes.values() for name, value in recipe.vars.items()}

    def steps_for(self, step: Any) -> list[Any]:
        if not isinstance(step, dict):
            return [step]
        if recipe := self._recipe_of(step):
            first = self._needs_of(recipe)
            self._done.add(recipe)
            before, request, after = _parts(recipe)
            return [*first, *before, _overridden(request, step), *after]
        first = []
        block = self._within(copy.deepcopy(step), first)
        return [*first, block]

    def _within(self, step: Any, first: list[Written]) -> Any:
        """A racer is under test, so it may be refused. What it needs is added to `first`."""
        if not isinstance(step, dict):
            return step
        if recipe := self._recipe_of(step):
            before, request, _ = _parts(recipe)
            first += self._needs_of(recipe)
            first += [one for one in before if one not in first]
            return _overridden({key: request[key] for key in ("user", "request")}, step)
        for holder, key in _lists_in(step):
            holder[key] = [self._within(one, first) for one in holder[key]]
        return step

    def _recipe_of(self, step: Written) -> Recipe | None:
        return self._recipes[step["use"]] if isinstance(step.get("use"), str) else None

    def _needs_of(self, recipe: Recipe) -> list[Written]:
        lacking = [need for need in recipe.needs if need not in self._done]
        self._done.update(lacking)
        return [copy.deepcopy(step) for need in lacking for step in need.steps]


def _parts(recipe: Recipe) -> tuple[list[Written], Written, list[Written]]:
    steps = copy.deepcopy(recipe.steps)
    index = next(index for index, step in enumerate(steps) if "request" in step)
    return steps[:index], steps[index], steps[index + 1 :]


def _overridden(request: Written, step: Written) -> Written:
    """Another user or another request may well be refused, so that is then not required."""
    overrides = {key: value for key, value in step.items() if key != "use"}
    is_changed = not overrides.keys().isdisjoint(("user", "request"))
    return dict(
        _merged({key: value for key, value in request.items() if key != "require" or not is_changed}, overrides)
    )


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}


def with_use(schema: Any) -> Any:
    """Gives a JSON Schema in which a `use` may stand wherever a request may."""
    if isinstance(schema, list):
        requests = [{"$ref": f"#/$defs/{name}"} for name in ("RequestStep", "RequestLane", "LaneStep")]
        return [*map(with_use, schema), *[{"$ref": "#/$defs/UseStep"}] * any(one in schema for one in requests)]
    if not isinstance(schema, dict):
        return schema
    more = {"UseStep": _SCHEMA} if "RequestStep" in schema else {}
    return {key: with_use(value) for key, value in schema.items()} | more
