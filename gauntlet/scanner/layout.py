"""Lays steps out as a plan."""

import re
from collections import ChainMap
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.config import RECORDED_SECRET, is_a_stand_in
from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.program import Phase, Place
from gauntlet.plan.steps import Written, names_read, names_set, requests_in
from gauntlet.plan.templates import names_in
from gauntlet.scanner.dataflow import Dataflow, base_of
from gauntlet.scanner.harmless import is_harmless
from gauntlet.scanner.templating import renamed, substituted
from gauntlet.scanner.walkthrough import Step

Stage = Step | tuple[Step, ...]
# Gives a step's request as the gate lets it be sent.
Screen = Callable[[Step, Written], Written]
_TEXT_ONLY = ("headers", "query", "form", "multipart")
_LONGEST_NAME, _LONGEST_GOAL = 200, 2000


@dataclass(frozen=True, slots=True)
class Start:
    """What exists before a plan's first step."""

    values: Mapping[str, Any] = field(default_factory=dict)
    cookies: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # Whether this is the state that the recording had, so that its steps send the recorded values.
    as_recorded: bool = False

    def after(self, values: dict[str, Any], cookies: Mapping[str, Mapping[str, str]]) -> "Start":
        """Gives the start that follows a run with those values and new cookies."""
        merged = {user: {**self.cookies.get(user, {}), **cookies.get(user, {})} for user in (*self.cookies, *cookies)}
        return Start(ChainMap(values, cast(dict[str, Any], self.values)), merged, self.as_recorded)


@dataclass(slots=True)
class Script:
    """What a plan sends. A tuple of steps is a race."""

    steps: Sequence[Stage]
    setup: Sequence[Step] = ()
    cleanup: Sequence[Step] = ()
    # The steps whose refusal ends the round, and further keys for some steps.
    required: Collection[Step] = ()
    keys: Mapping[Step, Written] = field(default_factory=dict)
    # Whether each round has users of its own, so that none has the last round's cookies.
    renews_users: bool = False
    # The offsets at which its race's lanes start, one for each round in turn.
    stagger_ms: Sequence[float] = ()

    @property
    def every_step(self) -> list[Step]:
        return [step for stage in (*self.setup, *self.steps, *self.cleanup) for step in _lanes(stage)]


class Layout:
    def __init__(
        self, flow: Dataflow, script: Script, start: Start, screen: Screen, keys: Written | None = None
    ) -> None:
        """`keys` are the plan's others, such as its assertions. Without them it is a probe, and extracts everything."""
        self._flow, self._script, self._start, self._screen = flow, script, start, screen
        self._keys = keys or {"rounds": 1}
        self.places: dict[Place, Step] = {}
        # The template of each value that is written out where it is used.
        self.inlined: dict[str, Any] = {}
        self._named: set[str] = set()
        # For each step outside a race, all that the plan has for it.
        self.steps_of: dict[Step, list[Written]] = {}
        phases: dict[Phase, Sequence[Stage]] = {
            "setup": script.setup,
            "steps": script.steps,
            "cleanup": self._cleanup(),
        }
        self._phases = {phase: self._lay_out(phase, stages) for phase, stages in phases.items() if stages}
        steps = [step for some in self._phases.values() for step in some]
        used = names_read(steps) | set(names_in(keys))
        for step in requests_in(steps) if keys else ():
            kept = {name: selector for name, selector in step.pop("extract", {}).items() if name in used}
            step |= {"extract": kept} if kept else {}
        self.variables = used
        self._constants = {name: start.values[name] for name in used - {*names_set(steps)} if name in start.values}
        known = flow.walkthrough.secrets
        # The values that go into the config, and never into the plan.
        self.secrets = {name: known[name] for name in used if name in known}

    def plan(self, name: str, goal: str | None = None) -> Written:
        plan: Written = {"name": name[:_LONGEST_NAME]} | ({"goal": goal[:_LONGEST_GOAL]} if goal else {})
        hidden = {
            name: f"{RECORDED_SECRET}_{name}"
            for name, value in self._constants.items()
            if base_of(name) in self._flow.walkthrough.incidental or not is_harmless(_field_of(name), value)
        }
        self.secrets |= {stand_in: self._constants[name] for name, stand_in in hidden.items()}
        shown = {name: value for name, value in sorted(self._constants.items()) if name not in hidden}
        body = {**self._phases, **substituted(self._keys, self.inlined)}
        return plan | ({"vars": shown} if shown else {}) | dict(renamed(body, hidden))

    def _cleanup(self) -> list[Step]:
        """Leaves out a step that needs a value which nothing in this plan gives."""
        script, steps = self._script, list[Step]()
        known = {name for stage in (*script.setup, *script.steps) for step in _lanes(stage) for name in step.gives}
        for step in script.cleanup:
            if all(name in known or name in self._start.values for name in self._flow.uses(step)):
                steps.append(step)
                known.update(step.gives)
        return steps

    def _lay_out(self, phase: Phase, stages: Sequence[Stage]) -> list[Written]:
        written: list[Written] = []
        for stage in stages:
            start = len(written)
            if lets := {name: value for step in _lanes(stage) for name, value in self._lets(step, phase).items()}:
                written.append({"let": lets})
            if isinstance(stage, Step):
                self.places[Place(phase, len(written) + 1, 0, 0)] = stage
                written += self._written(stage)
                self.steps_of[stage] = written[start:]
                continue
            lanes, pauses = list[Written](), list[Written]()
            for index, step in enumerate(dict.fromkeys(stage)):
                self.places[Place(phase, len(written) + 1, index, 0)] = step
                first, *others = self._written(step)
                # A lane cannot pause, so the whole race does.
                pauses += filter(_is_a_pause, others)
                polls = [one for one in others if not _is_a_pause(one)]
                copies = {"copies": stage.count(step)} if stage.count(step) > 1 else {}
                lanes.append(copies | ({"steps": [first, *polls]} if polls else first))
            stagger = {"stagger_ms": list(self._script.stagger_ms)} if self._script.stagger_ms else {}
            written += [{"race": lanes} | stagger, *{one.get("user"): one for one in pauses}.values()]
        return written

    def _lets(self, step: Step, phase: Phase) -> Written:
        """Gives the values that need a `let`, since they would come out otherwise where they are used."""
        lets = {}
        for name, let in step.lets.items():
            if name in self._named or name in self.inlined or name in self._start.values:
                continue
            option = substituted(self._flow.option(step, let, as_recorded=self._start.as_recorded), self.inlined)
            drawn = [variable for variable in names_in(option) if variable.startswith("$")]
            if "$uuid" in drawn or (drawn and phase == "setup"):
                lets[name] = option
                self._named.add(name)
            else:
                self.inlined[name] = option
        return lets

    def _written(self, step: Step) -> list[Written]:
        script, request = self._script, dict(substituted(step.request, self.inlined))
        request = self._screen(step, request)
        for part in request.keys() & _TEXT_ONLY:
            request[part] = {name: _as_text(value) for name, value in request[part].items()}
        is_renewed = script.renews_users and (step.user == ANONYMOUS or self._flow.users[step.user].steps)
        user = f"{step.user}-{{$unique}}" if is_renewed else step.user
        keys = dict(script.keys.get(step, {}))
        written = ({"id": keys.pop("id")} if "id" in keys else {}) | {"user": user, "request": request}
        if step in script.required and not step.is_optional:
            required = step.answer.required
            written["require"] = required[0] if len(required) == 1 else required
        extract = {name: self._selector(selector) for name, selector in step.extract.items()} | keys.pop("extract", {})
        extract = {name: selector for name, selector in extract.items() if selector}
        written |= substituted(step.keys | keys, self.inlined) | ({"extract": extract} if extract else {})
        follow = substituted(step.follow, self.inlined)
        return [written, *(one | {"user": user} if "user" in one else one for one in follow)]

    def _selector(self, selector: str) -> str | None:
        """A selector takes no variable, so a name that it looks for is written out. None says that it is not known."""
        known = {name: self._start.values[name] for name in names_in(selector) if name in self._start.values}
        escape = re.escape if selector.startswith("regex:") else str
        selector = substituted(selector, {name: escape(as_text(value)) for name, value in known.items()} | self.inlined)
        return selector if all(name.startswith("$unique") for name in names_in(selector)) else None


def _lanes(stage: Stage) -> tuple[Step, ...]:
    return (stage,) if isinstance(stage, Step) else stage


def _is_a_pause(step: Written) -> bool:
    """A HEAD only takes away the message that a form leaves for the next page."""
    return "request" not in step or step["request"]["method"] == "HEAD"


def _as_text(value: Any) -> Any:
    if isinstance(value, list):
        return [as_text(item) for item in value]
    return value if value is None or isinstance(value, dict) else as_text(value)


def _field_of(variable: str) -> str:
    return "" if is_a_stand_in(variable) else re.sub(r"(_x?\d+)+$", "", variable)
