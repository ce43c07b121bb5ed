"""Checks and compiles a request step, and a `let`."""

from functools import partial

from gauntlet.plan import model
from gauntlet.plan.assignments import Assignment
from gauntlet.plan.blobs import compile_blob
from gauntlet.plan.cel import compile_expression
from gauntlet.plan.fields import is_user_name
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.matchers import compile_status_matcher
from gauntlet.plan.polling import Poll
from gauntlet.plan.problems import Location, did_you_mean
from gauntlet.plan.program import Call, Condition, Let, Place
from gauntlet.plan.request import RequestTemplate, binary_holders, compile_headers
from gauntlet.plan.review import Review
from gauntlet.plan.selectors import compile_extraction
from gauntlet.plan.templates import Scope, TextTemplate, compile_text, names_in

LOCAL_ONLY = "reads a local file, which only a plan file or the Python API may do, and no MCP tool or login."
_MOST_KEPT, _LONGEST_KEPT = 256, 2_000
_templates: dict[str, RequestTemplate] = {}


def compile_call(
    step: model.RequestStep, location: Location, place: Place, name: str | None, visible: set[str], review: Review
) -> Call | None:
    """Adds what the step extracts to `visible`."""
    user, user_template = _user(step.user, (*location, "user"), visible, review)
    own = {each for each, users in review.of_several_logins.items() if user_template or user in users}
    known = visible | own if own else visible
    request = _request(step, location, known, review)
    when = None if step.when is None else _condition(step.when, (*location, "when"), place, known, review)
    require = until = None
    if step.require is not None:
        review.check_names((*location, "require"), step.require, known)
        require = review.attempt((*location, "require"), compile_status_matcher, step.require)
    if step.until:
        review.check_names((*location, "until"), [step.until.status, step.until.expected], known)
        until = review.attempt((*location, "until"), Poll, step.until)
    extract = tuple(
        (variable, selector)
        for variable, text in step.extract.items()
        if (selector := review.attempt((*location, "extract", variable), compile_extraction, text))
    )
    for names in (visible, known, review.assigned, review.extracted):
        names.update(step.extract)
    review.check_names((*location, "session_headers"), step.session_headers, known)
    headers = compile_headers(step.session_headers) if step.session_headers else None
    if request is None:
        return None
    position = place.phase, place.step_index, place.lane or 0, place.lane_step or 0
    return Call(*position, name, user, request, extract, require, headers, until, when, user_template, tuple(own))


def compile_let(step: model.LetStep, location: Location, place: Place, visible: set[str], review: Review) -> Let:
    assignments = []
    for name, written in step.let.items():
        where = (*location, "let", name)
        if assignment := review.attempt(where, partial(Assignment, name), written):
            assignments.append(assignment)
            if assignment.expression is None:
                review.check_names(where, written, visible)
            else:
                review.check_variables(where, assignment.expression, visible)
                if assignment.expression.steps:
                    review.refuse(where, "`let` reads no steps. Extract the value, and read it as vars.NAME.")
            if "$user" in assignment.reads:
                review.refuse(where, "`let` has no user, so {$user} has no value. Write the name.")
            review.sources[name] = review.with_sources(assignment.reads) | review.sources.get(name, set())
            if not review.extracted.isdisjoint(assignment.reads):
                review.extracted.add(name)
        visible.add(name)
        review.assigned.add(name)
    return Let(place.phase, place.step_index, tuple(assignments), place.lane or 0, place.lane_step or 0)


def _user(text: str, location: Location, visible: set[str], review: Review) -> tuple[str, TextTemplate | None]:
    """A name that only constants fill in is no template."""
    if "{" not in text:
        return text, None
    review.check_names(location, text, visible)
    names = set(names_in(text))
    if names & {"$user", "$uuid"}:
        review.refuse(location, "a name must stay the same from step to step. Use {$copy} or {$unique}.")
    if not names <= review.constants.keys() - review.assigned:
        return text, compile_text(text)
    if not is_user_name(name := compile_text(text)(Scope(review.constants))):
        review.refuse(location, "with its templates filled in, it is not a user's name. Use a short one.")
    return name, None


def _request(step: model.RequestStep, location: Location, visible: set[str], review: Review) -> RequestTemplate | None:
    request, at, problems = step.request, (*location, "request"), len(review.problems)
    for key, holder in binary_holders(request):
        if holder.file is not None:
            review.refuse((*at, *key, "file"), f"`file` {LOCAL_ONLY} Give the bytes as `base64`.")
        elif holder.base64 is not None:
            review.attempt((*at, *key, "base64"), compile_blob, holder.base64)
    if len(review.problems) > problems:
        return None
    parts = request.model_dump(exclude_unset=True)
    for part, written in parts.items():
        review.check_names((*at, part), written, visible)
    for header, value in request.headers.items():
        if header.lower() == "upgrade" and "websocket" in (value or "").lower():
            mend = "Test the HTTP routes, or read an event stream with read_for_ms."
            review.refuse((*at, "headers", header), f"Gauntlet does not speak WebSocket. {mend}")
    if request.hang_up_ms is not None:
        given = step.model_dump(exclude_defaults=True) | request.model_dump(exclude_defaults=True)
        for clash in given.keys() & {"extract", "require", "until", "follow_redirects", "read_for_ms"}:
            review.refuse((*at, "hang_up_ms"), f"it waits for no answer, so `{clash}` has none to use. Remove one.")
    return review.attempt((*at, "path"), partial(_template, repr(parts)), request)


def _template(spelling: str, request: model.Request) -> RequestTemplate:
    """The plans of a batch repeat most of their requests."""
    if len(spelling) > _LONGEST_KEPT:
        return RequestTemplate(request)
    if (template := _templates.get(spelling)) is None:
        if len(_templates) >= _MOST_KEPT:
            _templates.clear()
        template = _templates[spelling] = RequestTemplate(request)
    return template


def _condition(text: str, location: Location, place: Place, visible: set[str], review: Review) -> Condition | None:
    if (expression := review.attempt(location, compile_expression, text)) is None:
        return None
    review.check_variables(location, expression, visible)
    earlier = {
        step_id: other
        for step_id, other in review.places.items()
        if other[:2] != place[:2] and step_id not in review.stress_ids
    }
    for step_id in expression.steps:
        if step_id not in earlier:
            mend = "Extract the value, and read it as vars.NAME."
            mend = mend if step_id in review.places else did_you_mean(step_id, earlier)
            review.refuse(location, f"{brief(step_id)} is no request or race that ends before this step begins. {mend}")
    return Condition(expression, {step_id: earlier[step_id] for step_id in expression.steps if step_id in earlier})
