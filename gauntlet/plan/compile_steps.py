"""Checks and compiles a plan's steps."""

from collections.abc import Sequence

from gauntlet.plan import model
from gauntlet.plan.matchers import compile_status_matcher
from gauntlet.plan.problems import Location
from gauntlet.plan.program import Call, Lane, Phase, Place, Race, Stage, Wait
from gauntlet.plan.request import RequestTemplate, compile_headers
from gauntlet.plan.review import Review
from gauntlet.plan.selectors import compile_selector


def compile_steps(steps: Sequence[model.Step], phase: Phase, review: Review) -> tuple[Stage, ...]:
    stages: list[Stage | None] = []
    for index, step in enumerate(steps):
        location, number = (phase, index), index + 1
        if isinstance(step, model.WaitStep):
            stages.append(Wait(number, step.wait_ms / 1000))
            continue
        place = Place(phase, number, many=not isinstance(step, model.RequestStep))
        review.name_place(location, step.id, place)
        if isinstance(step, model.RaceStep):
            stages.append(_race(step, location, place, review))
        else:
            stages.append(_call(step, location, place, step.id, review.declared, review))
    return tuple(stage for stage in stages if stage)


def _race(step: model.RaceStep, location: Location, place: Place, review: Review) -> Race:
    lanes = _lanes(step.race, (*location, "race"), place, step.id, review)
    race = Race(place.step_index, step.id, lanes, step.sync, tuple(step.stagger_ms))
    if race.width < 2:
        review.refuse((*location, "race"), "one request cannot race. Add a lane, or give this one `copies: 2`.")
    return race


def _lanes(
    written: Sequence[model.Lane], location: Location, block: Place, block_id: str | None, review: Review
) -> tuple[Lane, ...]:
    before = set(review.declared)
    lanes = []
    for index, lane in enumerate(written):
        visible = set(before)
        lanes.append(_lane(lane, (*location, index), index, block, block_id, visible, review))
        review.declared |= visible
    return tuple(lanes)


def _lane(
    lane: model.Lane,
    location: Location,
    index: int,
    block: Place,
    block_id: str | None,
    visible: set[str],
    review: Review,
) -> Lane:
    steps: list[tuple[Location, model.LaneStep]]
    if isinstance(lane, model.StepsLane):
        review.name_place(location, lane.id, Place(block.phase, block.step_index, index, many=True))
        steps = [((*location, "steps", position), step) for position, step in enumerate(lane.steps)]
    else:
        steps = [(location, lane)]
    calls = []
    for position, (where, step) in enumerate(steps):
        place = Place(block.phase, block.step_index, index, position, many=lane.copies is not None)
        review.name_place(where, step.id, place)
        calls.append(_call(step, where, place, step.id or lane.id or block_id, visible, review))
    held = [position for position, (_, step) in enumerate(steps) if step.barrier] or [0]
    if len(held) > 1:
        review.refuse((*steps[held[1]][0], "barrier"), "the barrier holds one step of a lane. Mark only one.")
    return Lane(tuple(call for call in calls if call), lane.copies or 1, lane.delay_ms, held[0])


def _call(
    step: model.RequestStep, location: Location, place: Place, name: str | None, visible: set[str], review: Review
) -> Call | None:
    for key, written in step.request.model_dump(exclude_unset=True).items():
        review.check_names((*location, "request", key), written, visible)
    request = review.attempt((*location, "request", "path"), RequestTemplate, step.request)
    require = None
    if step.require is not None:
        review.check_names((*location, "require"), step.require, visible)
        require = review.attempt((*location, "require"), compile_status_matcher, step.require)
    extract = tuple(
        (variable, selector)
        for variable, text in step.extract.items()
        if (selector := review.attempt((*location, "extract", variable), compile_selector, text))
    )
    visible.update(step.extract)
    review.extracted.update(step.extract)
    review.check_names((*location, "session_headers"), step.session_headers, visible)
    headers = compile_headers(step.session_headers) if step.session_headers else None
    if request is None:
        return None
    position = place.phase, place.step_index, place.lane or 0, place.lane_step or 0
    return Call(*position, name, step.user, request, extract, require, headers)
