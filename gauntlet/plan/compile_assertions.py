"""Checks a plan's assertions against its steps, and finds what each one reads."""

import hashlib
from collections.abc import Callable
from typing import Any

from gauntlet.plan import model
from gauntlet.plan.assertions import Assertion, Where
from gauntlet.plan.cel import compile_expression
from gauntlet.plan.jsonvalue import brief, canonical
from gauntlet.plan.matchers import Matcher, compile_matcher, compile_status_matcher
from gauntlet.plan.problems import Location, did_you_mean
from gauntlet.plan.program import Claim, Place
from gauntlet.plan.review import Review
from gauntlet.plan.selectors import compile_selector
from gauntlet.plan.templates import names_in


def compile_assertion(assertion: Assertion, location: Location, plan: model.Plan, review: Review) -> Claim:
    site = _SiteInPlan(location, plan, review)
    if assertion.has_subject:
        site.places = site.subject(assertion)
    assertion.review(site)
    asked = canonical(assertion.model_dump(exclude={"name"}, exclude_unset=True))
    return Claim(
        assertion,
        assertion.name or assertion.default_name(list(site.places)),
        site.places,
        frozenset(review.with_sources(site.variables) & review.extracted),
        hashlib.sha256(asked.encode()).hexdigest()[:16],
    )


class _SiteInPlan:
    """Checks the parts that an assertion hands it, and gathers the steps and variables that they read."""

    def __init__(self, location: Location, plan: model.Plan, review: Review) -> None:
        self._location, self._plan, self._review = location, plan, review
        self.step_kinds = set[str](map(model.step_kind, plan.steps))
        self.places: dict[str, Place] = {}
        self.variables: set[str] = set()

    @property
    def names_a_single_exchange(self) -> bool:
        return any(not place.many for place in self.places.values())

    def refuse(self, key: Location, message: str) -> None:
        self._review.refuse((*self._location, *key), message)

    def subject(self, assertion: Assertion) -> dict[str, Place]:
        if assertion.step is not None:
            return self._named(("step",), assertion.step)
        steps = self._plan.steps
        number = assertion.step_index or (1 if len(steps) == 1 else None)
        if number is None:
            self.refuse((), "it names no step. Add `step` (an id) or `step_index` (from 1).")
        elif number > len(steps):
            self.refuse(("step_index",), f"there is no step {number}. Use 1 to {len(steps)}.")
        elif isinstance(step := steps[number - 1], model.WaitStep | model.LetStep | model.IncludeStep):
            what = "a pause" if isinstance(step, model.WaitStep) else "a `let`"
            self.refuse(("step_index",), f"step {number} is {what}. Name a step that sends a request.")
        else:
            return {step.id or f"step {number}": Place("steps", number, many=not isinstance(step, model.RequestStep))}
        return {}

    def matcher(self, key: Location, compile_one: Callable[[Any], Matcher], written: Any) -> None:
        review, location = self._review, (*self._location, *key)
        review.check_names(location, written, review.declared | review.of_iterations)
        self.variables.update(names_in(written))
        if "$uuid" in names_in(written):
            self.refuse(key, "{$uuid} is new at each use, so nothing can equal it. Use {$round_uuid}.")
        review.attempt(location, compile_one, written)

    def selector(self, key: Location, text: str | None) -> None:
        self._review.attempt((*self._location, *key), compile_selector, text)

    def where(self, where: Where | None, key: Location = ("where",)) -> None:
        if where and where.status is not None:
            self.matcher((*key, "status"), compile_status_matcher, where.status)
        if where and where.selects:
            self.selector((*key, "path"), where.path)
            self.matcher((*key, "expected"), compile_matcher, where.wanted)

    def expression(self, key: Location, text: str) -> None:
        review, location = self._review, (*self._location, *key)
        if (expression := review.attempt(location, compile_expression, text)) is None:
            return
        for step_id in expression.steps:
            self.places |= self._named(key, step_id)
            if step_id in review.stress_ids and not expression.only_counts(step_id):
                review.read_one_by_one.append((location, review.places[step_id].step_index))
        for step_id, place in self.places.items():
            if place.many and step_id in expression.read_as_one:
                self.refuse(key, f"steps.{step_id} is a list. Write steps.{step_id}.all(r, ...) or steps.{step_id}[0].")
            elif not place.many and step_id in expression.indexed:
                self.refuse(key, f"steps.{step_id} is one exchange, not a list. Remove the index.")
        self.variables.update(expression.variables)
        review.check_variables(location, expression, review.declared)
        if not expression.steps and not expression.variables:
            self.refuse(key, "it reads no step and no variable, so it tests nothing. Use steps.ID or vars.NAME.")
        elif not expression.steps and review.declared - review.extracted >= set(expression.variables):
            self.refuse(key, "it reads only constants, so it tests nothing. Read steps.ID or an extracted value.")

    def _named(self, key: Location, step_id: str) -> dict[str, Place]:
        places = self._review.places
        if step_id not in places:
            self.refuse(key, f"no request, race or lane has the id {brief(step_id)}. {did_you_mean(step_id, places)}")
        elif places[step_id].phase == "cleanup":
            self.refuse(key, f"{brief(step_id)} is a cleanup step, which is never judged. Move it to `steps`.")
        else:
            return {step_id: places[step_id]}
        return {}
