"""Lays recipes out as a plan."""

import copy
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.program import Phase, Place
from gauntlet.plan.selectors import MISSING, compile_selector
from gauntlet.plan.steps import Written
from gauntlet.plan.templates import Scope, compile_value
from gauntlet.scanner import markers
from gauntlet.scanner.recipes import Recipe, closure
from gauntlet.trace.model import Exchange

_SERVED = ["2xx", 302, 303]


@dataclass(eq=False)
class Send:
    """One use of a recipe in a plan."""

    recipe: Recipe
    user: str | None = None
    # Above 0 it has other markers, and sets no variables.
    variant: int = 0
    # In the place of the recipe's own.
    request: Written | None = None
    # Further keys of its step.
    keys: Written = field(default_factory=dict)
    # Variables that are set just before it.
    lets: Written = field(default_factory=dict)

    @property
    def sender(self) -> str:
        return self.user or self.recipe.user

    @property
    def written(self) -> Written:
        request = copy.deepcopy(markers.varied(self.request or self.recipe.request, self.variant))
        if self.sender == ANONYMOUS:
            request["headers"] = request.get("headers", {}) | {"X-User": None}
        return dict(request)


@dataclass(eq=False)
class Made:
    """A recipe that was served, and so a thing that exists if it creates."""

    send: Send
    exchange: Exchange
    unique: str
    needs: dict[Recipe, "Made"]
    # The writes that have been sent with it.
    used_by: set[Recipe] = field(default_factory=set)

    @property
    def recipe(self) -> Recipe:
        return self.send.recipe

    @property
    def values(self) -> dict[str, Any]:
        """Of its variables."""
        assert self.exchange.response
        found = {
            name: compile_selector(path).or_missing(self.exchange.response)
            for name, path in self.recipe.extract.items()
        }
        found |= {
            name: self.rendered(markers.varied(each, self.send.variant)) for name, each in self.recipe.lets.items()
        }
        return {name: value for name, value in found.items() if value is not MISSING and value is not None}

    @property
    def markers(self) -> dict[str, str]:
        """Each as it was sent, with its template."""
        return {self.rendered(each): each for each in markers.markers_in(self.send.written)}

    @property
    def lineage(self) -> dict[Recipe, "Made"]:
        return self.needs | {self.recipe: self}

    def rendered(self, template: str) -> Any:
        return compile_value(template)(Scope({"$unique": self.unique}))


class Script:
    def __init__(self, given: Mapping[Recipe, Made] | None = None, once: Iterable[Recipe] = ()) -> None:
        """What is `given` exists already. What is made only `once` goes into setup."""
        self.given, self._once = dict(given or {}), set(once)
        self._stages: dict[Phase, list[Send | list[Send]]] = {"setup": [], "steps": [], "cleanup": []}
        self._prepared: list[Recipe] = []
        # Filled in by `plan`.
        self.sends: dict[Place, Send] = {}

    def prepare(self, needs: Iterable[Recipe], requests: Mapping[Recipe, Written] | None = None) -> None:
        """`requests` stand in for some recipes' own."""
        for each in closure(needs):
            if each not in self.given and each not in self._prepared:
                self._prepared.append(each)
                # Only what is tested may share the round's idempotency key.
                request = copy.deepcopy((requests or {}).get(each, each.request))
                headers = request.get("headers", {})
                headers |= {name: "{$uuid}" for name in headers if headers[name] == "{$round_uuid}"}
                send = Send(each, request=request, keys={"require": "2xx" if each.only_reads else _SERVED})
                self._stages["setup" if each in self._once else "steps"].append(send)

    def add(self, send: Send) -> Send:
        self._stages["steps"].append(send)
        return send

    def prepare_with(self, send: Send) -> None:
        """In the place of its recipe's usual step."""
        self.prepare(send.recipe.needs)
        self._prepared.append(self.add(send).recipe)

    def add_to_cleanup(self, send: Send) -> None:
        self._stages["cleanup"].append(send)

    def race(self, lanes: list[Send]) -> None:
        self._stages["steps"].append(lanes)

    def one_at_a_time(self) -> "Script":
        """With each racer as a step of its own."""
        script = Script(self.given, self._once)
        for phase, stages in self._stages.items():
            for send in (each for stage in stages for each in _lanes(stage)):
                keys = {name: value for name, value in send.keys.items() if name != "copies"}
                script._stages[phase] += [replace(send, keys=keys) for _ in range(send.keys.get("copies", 1))]
        return script

    def clean_up(self, tested: Iterable[Recipe] = ()) -> None:
        """Deletes after each round what the round made, where one request can."""
        # What is put into the user's own state, as into a cart, is taken out again too.
        left = (each for each in (*self._prepared, *tested) if each.creates or each.moves or not each.parents)
        things = dict.fromkeys(each for each in left if each not in self._once)
        known = {*self.given, *self._prepared, *things}
        removers = [each.remover for each in things if each.remover and known.issuperset(each.remover.needs)]
        for each in reversed(removers):
            if not any(each.path.startswith(f"{other.path}/") for other in removers):
                self._stages["cleanup"].append(Send(each))

    def plan(self, name: str, **keys: Any) -> Written:
        """With only the variables that something uses."""
        sends = [each for stages in self._stages.values() for stage in stages for each in _lanes(stage)]
        used = set(
            re.findall(r"\w+", json.dumps([keys, *([each.written, each.keys, each.recipe.follow] for each in sends)]))
        )
        constants = {key: value for each in self.given.values() for key, value in each.values.items() if key in used}
        plan: Written = {"name": name[:200]} | ({"goal": keys.pop("goal")[:2000]} if "goal" in keys else {})
        plan |= {"vars": constants} if constants else {}
        for phase, stages in self._stages.items():
            steps: list[Written] = []
            for stage in stages:
                self._lay_out(phase, stage, steps, used)
            plan |= {phase: steps} if steps else {}
        return plan | keys

    def _lay_out(self, phase: Phase, stage: Send | list[Send], steps: list[Written], used: set[str]) -> None:
        own = (each.recipe.lets for each in _lanes(stage) if not each.variant)
        if lets := {name: value for each in own for name, value in each.items() if name in used}:
            steps.append({"let": lets})
        if isinstance(stage, Send):
            steps += [{"let": stage.lets}] if stage.lets else []
            self.sends[Place(phase, len(steps) + 1, 0, 0)] = stage
            steps += _steps_of(stage, used)
            return
        lanes, pauses = [], []
        for index, send in enumerate(stage):
            self.sends[Place(phase, len(steps) + 1, index, 0)] = send
            first, *others = _steps_of(send, used)
            # A lane cannot pause, so the whole race does.
            pauses += [each for each in others if "request" not in each]
            others = [each for each in others if "request" in each]
            copies = {"copies": first.pop("copies")} if "copies" in first else {}
            lanes.append(copies | ({"steps": [first, *others]} if others else first))
        steps += [{"race": lanes}, *pauses[:1]]


def _lanes(stage: Send | list[Send]) -> list[Send]:
    return [stage] if isinstance(stage, Send) else stage


def _steps_of(send: Send, used: set[str]) -> list[Written]:
    recipe, keys = send.recipe, dict(send.keys)
    wanted = set(re.findall(r"\w+", json.dumps(recipe.follow))) if send.variant else used
    step = ({"id": keys.pop("id")} if "id" in keys else {}) | {"user": send.sender, "request": send.written} | keys
    if extract := {name: path for name, path in recipe.extract.items() if name in wanted}:
        step["extract"] = extract | keys.get("extract", {})
    return [step, *(each | {"user": send.sender} if "user" in each else each for each in copy.deepcopy(recipe.follow))]
