"""Checks and compiles a plan's assertions."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from gauntlet.plan import model
from gauntlet.plan.assertions import Assertion, Where
from gauntlet.plan.expressions import Expression, compile_expression
from gauntlet.plan.jsonvalue import brief, canonical
from gauntlet.plan.matchers import Matcher, compile_matcher, compile_number_matcher, compile_status_matcher
from gauntlet.plan.problems import Location, did_you_mean
from gauntlet.plan.program import Check, Filter, Place, SerialRules
from gauntlet.plan.review import Review
from gauntlet.plan.selectors import compile_selector
from gauntlet.plan.templates import BUILT_IN, names_in
from gauntlet.plan.weighting import weighted

_CLEAN_REFUSALS = (409, 412, 423, 429, 503)
_MATCHERS = {"status_code": compile_status_matcher, "count": compile_number_matcher, "latency": compile_number_matcher}


def compile_check(assertion: Assertion, location: Location, plan: model.Plan, review: Review) -> Check:
    if assertion.expr is not None:
        return _expression(assertion, assertion.expr, (*location, "expr"), review)
    if assertion.kind == "serializable":
        return _serializable(assertion, location, plan, review)
    places = _subject(assertion, location, plan, review)
    if assertion.kind == "distinct" and any(not place.many for place in places.values()):
        review.refuse((*location, "step"), "this step has one exchange, so nothing can repeat. Name a race.")
    expected = None
    if assertion.kind != "distinct":
        compile_expected = _MATCHERS.get(assertion.kind, compile_matcher)
        expected = _matcher((*location, "expected"), compile_expected, assertion.expected, review)
    path = f"header:{assertion.header}" if assertion.kind == "header" else assertion.path
    selector = review.attempt((*location, "header" if assertion.header else "path"), compile_selector, path)
    where = _filter(assertion.where, (*location, "where"), review) if assertion.where else Filter()
    name = assertion.name or " ".join(filter(None, [assertion.kind, assertion.header or path, "of", *places]))
    if assertion.kind == "latency" and not isinstance(assertion.expected, dict):
        review.refuse((*location, "expected"), "a latency is never exact. Write a bound in ms, such as {max: 200}.")
    signature = hashlib.sha256(
        canonical(assertion.model_dump(exclude={"name"}, exclude_unset=True)).encode()
    ).hexdigest()[:16]
    return Check(
        name,
        assertion.kind,
        places,
        expected,
        path,
        selector,
        where,
        percentile=assertion.percentile,
        signature=signature,
    )


def _serializable(assertion: Assertion, location: Location, plan: model.Plan, review: Review) -> Check:
    kinds = {type(step) for step in plan.steps}
    if model.RaceStep not in kinds or kinds & {model.InterleaveStep, model.StressStep}:
        review.refuse((*location, "kind"), "serializable needs a `race` in `steps`, and no `interleave` or `stress`.")
    if assertion.step or assertion.step_index:
        _subject(assertion, location, plan, review)
    ignore = tuple(
        tuple(key for key in re.findall(r"[^.\[\]$*]+", path) if not key.isdigit()) for path in assertion.ignore or ()
    )
    if not all(ignore):
        review.refuse((*location, "ignore"), "each entry names a field, such as version or node.index.")
    observe = tuple(
        (path, selector)
        for index, path in enumerate(assertion.observe or ())
        if (selector := review.attempt((*location, "observe", index), compile_selector, path))
    )
    rules = SerialRules(frozenset(_CLEAN_REFUSALS if assertion.aborts is None else assertion.aborts), ignore, observe)
    return Check(assertion.name or "serializable", "serializable", {}, serial=rules)


def _subject(assertion: Assertion, location: Location, plan: model.Plan, review: Review) -> dict[str, Place]:
    if assertion.step is not None:
        return _named(assertion.step, (*location, "step"), review)
    number = assertion.step_index or (1 if len(plan.steps) == 1 else None)
    if number is None:
        review.refuse(location, "it names no step. Add `step` (an id) or `step_index` (from 1).")
    elif number > len(plan.steps):
        review.refuse((*location, "step_index"), f"there is no step {number}. Use 1 to {len(plan.steps)}.")
    elif isinstance(step := plan.steps[number - 1], model.WaitStep):
        review.refuse((*location, "step_index"), f"step {number} is a pause. Name a step that sends a request.")
    else:
        return {step.id or f"step {number}": Place("steps", number, many=not isinstance(step, model.RequestStep))}
    return {}


def _named(step_id: str, location: Location, review: Review) -> dict[str, Place]:
    place = review.places.get(step_id)
    if place is None:
        review.refuse(
            location, f"no request, race or lane has the id {brief(step_id)}. {did_you_mean(step_id, review.places)}"
        )
    elif place.phase == "cleanup":
        review.refuse(location, f"{brief(step_id)} is a cleanup step, which is never judged. Move it to `steps`.")
    else:
        return {step_id: place}
    return {}


def _matcher(location: Location, compile_one: Callable[[Any], Matcher], written: Any, review: Review) -> Matcher | None:
    review.check_names(location, written, review.declared | review.of_iterations)
    if "$uuid" in names_in(written):
        review.refuse(location, "{$uuid} is new at each use, so nothing can equal it. Use {$round_uuid}.")
    return review.attempt(location, compile_one, written)


def _filter(where: Where, location: Location, review: Review) -> Filter:
    status = None
    if where.status is not None:
        status = _matcher((*location, "status"), compile_status_matcher, where.status, review)
    if where.path is None and where.expected is None:
        return Filter(status)
    written = where.expected if "expected" in where.model_fields_set else {"exists": True}
    selector = review.attempt((*location, "path"), compile_selector, where.path)
    return Filter(status, where.path, selector, _matcher((*location, "expected"), compile_matcher, written, review))


def _expression(assertion: Assertion, text: str, location: Location, review: Review) -> Check:
    places: dict[str, Place] = {}
    if expression := review.attempt(location, compile_expression, text):
        for step_id in expression.steps:
            places |= _named(step_id, location, review)
        for name in expression.variables:
            if name not in review.declared:
                review.refuse(location, f"vars.{name} is not declared. {did_you_mean(name, sorted(review.declared))}")
        if not expression.steps and review.declared - review.extracted >= set(expression.variables):
            review.refuse(
                location, "it reads only constants, so it tests nothing. Read steps.ID or an extracted value."
            )
        for name in dict.fromkeys(names_in(text)):
            if name in review.declared or name in BUILT_IN:
                mend = "Extract the value, and read it as vars.NAME." if name in BUILT_IN else f"Write vars.{name}."
                review.refuse(location, f"{{{name}}} is not filled in within an expression. {mend}")
        expression = _for_stress(expression, review)
    return Check(assertion.name or text[:300], "expression", places, expression=expression)


def _for_stress(expression: Expression, review: Review) -> Expression:
    text, step_ids = expression.text, set()
    for step_id in sorted(review.stress_ids.intersection(expression.steps)):
        if rewritten := weighted(text, step_id):
            text = rewritten
            step_ids.add(step_id)
    return (
        replace(compile_expression(text), text=expression.text, weighted=frozenset(step_ids))
        if step_ids
        else expression
    )
