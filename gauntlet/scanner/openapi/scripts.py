"""Lays recipes out as a plan."""

import copy
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.program import Phase, Place
from gauntlet.plan.selectors import MISSING, compile_selector
from gauntlet.plan.steps import Written
from gauntlet.plan.templates import Scope, compile_value
from gauntlet.scanner import markers
from gauntlet.scanner.openapi.recipes import FOUND, Recipe, closure
from gauntlet.trace.model import Exchange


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
    def wanted(self) -> Written:
        """Gives its request as the gate gets it."""
        return self.request or self.recipe.request

    @property
    def written(self) -> Written:
        screened = self.recipe.screen(self.wanted) if self.recipe.screen else self.wanted
        request = copy.deepcopy(markers.varied(screened, self.variant))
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
    # What its finder extracted.
    found: dict[str, Any] = field(default_factory=dict)
    # When it was answered, by the event loop's clock.
    moment: float = 0

    @property
    def recipe(self) -> Recipe:
        return self.send.recipe

    @property
    def values(self) -> dict[str, Any]:
        """Of its variables."""
        assert self.exchange.response
        found = {
            name: self.found.get(_found_as(name, self.send))
            if path.startswith(FOUND)
            else compile_selector(self.rendered_selector(path)).or_missing(self.exchange.response)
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

    def rendered_selector(self, path: str) -> str:
        return str(self.rendered(markers.varied(path, self.send.variant))) if markers.is_marker(path) else path

    def rendered(self, template: str) -> Any:
        return compile_value(template)(Scope({"$unique": self.unique}))


class Script:
    def __init__(self, given: Mapping[Recipe, Made] | None = None) -> None:
        """What is `given` exists already."""
        self.given = dict(given or {})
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
                send = Send(each, request=request, keys={"require": "2xx"})
                self._stages["steps"].append(send)

    def add(self, send: Send) -> Send:
        self._stages["steps"].append(send)
        return send

    def every_send(self) -> list[Send]:
        return [send for stages in self._stages.values() for stage in stages for send in _lanes(stage)]

    def renew(self, stale: list[Recipe]) -> None:
        """Makes those of the given things anew, with all that was made from them."""
        gone = [recipe for recipe, made in self.given.items() if not made.lineage.keys().isdisjoint(stale)]
        self.given = {recipe: made for recipe, made in self.given.items() if recipe not in gone}
        later, self._stages["steps"] = self._stages["steps"], []
        self.prepare(gone)
        self._stages["steps"] += later

    def clean_up(self, tested: Iterable[Recipe] = ()) -> None:
        """Deletes after each round what the round made, where one request can."""
        # What is put into the user's own state, as into a cart, is taken out again too.
        left = (each for each in (*self._prepared, *tested) if each.creates or each.moves or not each.parents)
        things = dict.fromkeys(left)
        known = {*self.given, *self._prepared, *things}
        found = filter(None, (each.remover for each in things))
        removers = [each for each in found if known.issuperset(_writes_for(each))]
        for each in reversed(removers):
            if not any(each.path.startswith(f"{other.path}/") for other in removers):
                self._stages["cleanup"] += [Send(read) for read in each.needs if read.only_reads]
                self._stages["cleanup"].append(Send(each))

    def plan(self, name: str, **keys: Any) -> Written:
        """With only the variables that something uses."""
        sends = self.every_send()
        used = set(
            re.findall(r"\w+", json.dumps([keys, *([each.written, each.keys, *_afterwards(each)] for each in sends)]))
        )
        constants = {key: value for each in self.given.values() for key, value in each.values.items() if key in used}
        plan: Written = {"name": name[:200]} | ({"goal": keys.pop("goal")[:2000]} if "goal" in keys else {})
        plan |= {"vars": constants} if constants else {}
        # The lists in which racers find their ids are no part of the outcome.
        racers = (each for stage in self._stages["steps"] if isinstance(stage, list) for each in stage)
        finders = [step for each in racers for step in _finder_of(each)]
        for phase, stages in self._stages.items():
            steps: list[Written] = finders if phase == "cleanup" else []
            for stage in stages:
                self.lay_out(phase, stage, steps, used)
            plan |= {phase: steps} if steps else {}
        return plan | keys

    def lay_out(self, phase: Phase, stage: Send | list[Send], steps: list[Written], used: set[str]) -> None:
        own = (each.recipe.lets for each in _lanes(stage) if not each.variant)
        if lets := {name: value for each in own for name, value in each.items() if name in used}:
            steps.append({"let": lets})
        if isinstance(stage, Send):
            steps += [{"let": stage.lets}] if stage.lets else []
            self.sends[Place(phase, len(steps) + 1, 0, 0)] = stage
            first, *others = _steps_of(stage, used)
            steps += [first, *_finder_of(stage), *others]
            return
        lanes, pauses = [], []
        for index, send in enumerate(stage):
            self.sends[Place(phase, len(steps) + 1, index, 0)] = send
            first, *others = _steps_of(send, used)
            # A lane cannot pause, so the whole race does.
            pauses += [each for each in others if _is_a_pause(each)]
            others = [each for each in others if not _is_a_pause(each)]
            copies = {"copies": first.pop("copies")} if "copies" in first else {}
            lanes.append(copies | ({"steps": [first, *others]} if others else first))
        steps += [{"race": lanes}, *pauses[:1]]


def steps_by_itself(recipe: Recipe, used: set[str]) -> list[Written]:
    """Without what it needs, and with the variables that are `used`."""
    steps: list[Written] = []
    Script().lay_out("steps", Send(recipe), steps, used)
    return steps


def _lanes(stage: Send | list[Send]) -> list[Send]:
    return [stage] if isinstance(stage, Send) else stage


def _writes_for(recipe: Recipe) -> list[Recipe]:
    """Its reads can be sent again."""
    return [one for each in recipe.needs for one in (each.needs if each.only_reads else [each])]


def _afterwards(send: Send) -> list[Any]:
    return [send.recipe.follow, send.recipe.finder]


def _is_a_pause(step: Written) -> bool:
    """A HEAD only takes away the message that a form leaves for the next page."""
    return "request" not in step or step["request"]["method"] == "HEAD"


def _found_as(name: str, send: Send) -> str:
    return f"{name}_{send.variant}" if send.variant else name


def _finder_of(send: Send) -> list[Written]:
    paths = {name: path.removeprefix(FOUND) for name, path in send.recipe.extract.items() if path.startswith(FOUND)}
    extract = {_found_as(name, send): markers.varied(path, send.variant) for name, path in paths.items()}
    return [{"user": send.sender, "request": copy.deepcopy(send.recipe.finder), "extract": extract}] if extract else []


def _steps_of(send: Send, used: set[str]) -> list[Written]:
    recipe, keys = send.recipe, dict(send.keys)
    wanted = set(re.findall(r"\w+", json.dumps(recipe.follow))) if send.variant else used
    step = ({"id": keys.pop("id")} if "id" in keys else {}) | {"user": send.sender, "request": send.written} | keys
    if extract := {
        name: path for name, path in recipe.extract.items() if name in wanted and not path.startswith(FOUND)
    }:
        step["extract"] = extract | keys.get("extract", {})
    return [step, *(each | {"user": send.sender} if "user" in each else each for each in copy.deepcopy(recipe.follow))]
