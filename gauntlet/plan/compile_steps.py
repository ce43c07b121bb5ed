"""Checks and compiles a plan's steps."""

import math
import re
from collections.abc import Sequence
from typing import assert_never

from gauntlet.plan import model, orders
from gauntlet.plan.jsonvalue import canonical
from gauntlet.plan.matchers import compile_status_matcher
from gauntlet.plan.problems import Location
from gauntlet.plan.program import Call, Interleave, Lane, Phase, Place, Race, Stage, Stress, Turn, Wait
from gauntlet.plan.request import RequestTemplate, compile_headers
from gauntlet.plan.review import Review
from gauntlet.plan.selectors import compile_selector
from gauntlet.plan.templates import names_in

_MOST_INTERLEAVED = 100
_CLOSED_WORKERS, _OPEN_WORKERS = 10, 100


def compile_steps(steps: Sequence[model.Step], phase: Phase, review: Review) -> tuple[Stage, ...]:
    stages = [_stage(step, phase, index, review) for index, step in enumerate(steps)]
    return tuple(stage for stage in stages if stage)


def _stage(step: model.Step, phase: Phase, index: int, review: Review) -> Stage | None:
    location, place = (phase, index), Place(phase, index + 1, many=not isinstance(step, model.RequestStep))
    if not isinstance(step, model.WaitStep):
        review.name_place(location, step.id, place)
    match step:
        case model.WaitStep():
            return Wait(place.step_index, step.wait_ms / 1000)
        case model.RaceStep():
            return _race(step, location, place, review)
        case model.StressStep():
            return _stress(step, (*location, "stress"), place, review)
        case model.InterleaveStep():
            return _interleave(step, (*location, "interleave"), place, review)
        case model.RequestStep():
            return _call(step, location, place, step.id, review.declared, review)
        case _:
            assert_never(step)


def _race(step: model.RaceStep, location: Location, place: Place, review: Review) -> Race:
    lanes = _lanes(step.race, (*location, "race"), place, step.id, review)
    offsets = () if step.stagger_ms == "auto" else tuple(step.stagger_ms)
    race = Race(place.step_index, step.id, lanes, step.sync, offsets, spreads=step.stagger_ms == "auto")
    if race.width < 2:
        review.refuse((*location, "race"), "one request cannot race. Add a lane, or give this one `copies: 2`.")
    if race.sync == "single_packet" and (race.spreads or any(race.stagger_ms) or any(lane.delay_ms for lane in lanes)):
        review.refuse((*location, "sync"), "one packet cannot have offsets. Remove them, or use last_byte.")
    return race


def _interleave(step: model.InterleaveStep, location: Location, place: Place, review: Review) -> Interleave | None:
    lanes = _lanes(step.interleave, location, place, step.id, review)
    if place.phase != "steps" or review.interleaved:
        review.refuse(location, "it sets the rounds, so a plan has one at most, in `steps`. Split the plan.")
    elif any(lane.delay_ms or lane.barrier_at for lane in lanes):
        review.refuse(location, "its lanes take turns, so delay_ms and barrier mean nothing. Remove them.")
    elif sum(lane.copies for lane in lanes) < 2:
        review.refuse(location, "one lane has only one order. Add another.")
    elif sum(lane.copies * len(lane.calls) for lane in lanes) > _MOST_INTERLEAVED:
        review.refuse(location, f"it has more than {_MOST_INTERLEAVED} requests. Use fewer copies or steps.")
    else:
        review.interleaved = True
        members = [(index, copy) for index, lane in enumerate(lanes) for copy in range(lane.copies)]
        lengths = [len(lanes[index].calls) for index, _ in members]
        chosen = orders.all_or_none(orders.merges(lengths), step.max_orders)
        chosen = chosen or orders.sample(lengths, step.max_orders, range(len(lengths)))[: step.max_orders]
        schedules = tuple(
            tuple(Turn(place.step_index, *members[lane], order[:turn].count(lane)) for turn, lane in enumerate(order))
            for order in chosen
        )
        return Interleave(place.step_index, lanes, schedules, orders.count_merges(lengths))
    return None


def _stress(step: model.StressStep, location: Location, block: Place, review: Review) -> Stress:
    written, visible, position = step.stress, set(review.declared), 0
    stages: list[Call | Wait | None] = []
    for index, part in enumerate(written.steps):
        where = (*location, "steps", index)
        if isinstance(part, model.WaitStep):
            stages.append(Wait(block.step_index, part.wait_ms / 1000))
            continue
        if part.session_headers:
            mend = "Log in under `setup`, or put the header on the later requests."
            review.refuse((*where, "session_headers"), f"the workers share each user, and would overwrite it. {mend}")
        place = Place(block.phase, block.step_index, 0, position, many=True)
        review.name_place(where, part.id, place)
        stages.append(_call(part, where, place, part.id or step.id, visible, review))
        position += 1
    if block.phase != "steps" or not position:
        review.refuse(location, "a stress block stands in `steps`, and has at least one request.")
    review.of_iterations |= visible - review.declared
    review.stress_ids.update(filter(None, [step.id, *(part.id for part in written.steps)]))
    iterations = written.iterations
    if written.rate and written.duration_s:
        iterations = math.ceil(round(written.rate * written.duration_s, 6))
    workers = written.workers or (_OPEN_WORKERS if written.rate else _CLOSED_WORKERS)
    pace = iterations, written.duration_s, written.rate, written.processes
    return Stress(block.step_index, step.id, tuple(filter(None, stages)), min(workers, iterations or workers), *pace)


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
    marked = [position for position, (_, step) in enumerate(steps) if step.barrier] or [0]
    if len(marked) > 1:
        review.refuse((*steps[marked[1]][0], "barrier"), "the barrier holds one step of a lane. Mark only one.")
    written = [step.model_dump(include={"user", "request", "extract", "session_headers"}) for _, step in steps]
    signature, copies_differ = canonical([marked[0], written]), "$copy" in names_in(written)
    return Lane(tuple(filter(None, calls)), lane.copies or 1, lane.delay_ms, marked[0], signature, copies_differ)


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
    keys = {variable: re.split(r"[.:\['\"]", text.rstrip("]'\""))[-1] for variable, text in step.extract.items()}
    position = place.phase, place.step_index, place.lane or 0, place.lane_step or 0
    return Call(*position, name, step.user, request, extract, require, headers, keys)
