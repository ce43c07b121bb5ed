"""Checks and compiles a plan's steps."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import assert_never

from gauntlet.plan import model, orders
from gauntlet.plan.compile_calls import LOCAL_ONLY, compile_call, compile_let
from gauntlet.plan.jsonvalue import canonical
from gauntlet.plan.problems import Location
from gauntlet.plan.program import Call, Interleave, Lane, Let, Phase, Place, Race, Stage, StressBlock, Turn, Wait
from gauntlet.plan.review import Review
from gauntlet.plan.steps import names_set
from gauntlet.plan.templates import UNIQUE_FORMS, names_in

_NO_INCLUDE = f"`include` {LOCAL_ONLY} Write its steps here."
_WHAT_A_STEP_DOES = {"user", "request", "extract", "session_headers", "when", "until", "let"}
_MOST_INTERLEAVED = 100
_CLOSED_WORKERS, _OPEN_WORKERS = 10, 100


def compile_steps(
    steps: Sequence[model.Step], phase: Phase, review: Review, location: Location | None = None
) -> tuple[Stage, ...]:
    stages = [
        _stage(step, (*(location or (phase,)), index), Place(phase, index + 1), review)
        for index, step in enumerate(steps)
    ]
    return tuple(stage for stage in stages if stage)


def _stage(step: model.Step, location: Location, place: Place, review: Review) -> Stage | None:
    if not isinstance(step, model.WaitStep | model.LetStep | model.IncludeStep):
        place = place._replace(many=not isinstance(step, model.RequestStep))
        review.name_place(location, step.id, place)
    match step:
        case model.WaitStep():
            return Wait(place.step_index, step.wait_ms / 1000)
        case model.LetStep():
            return compile_let(step, location, place, review.declared, review)
        case model.IncludeStep():
            review.refuse((*location, "include"), _NO_INCLUDE)
            return None
        case model.RaceStep():
            return _race(step, location, place, review)
        case model.StressStep():
            return _stress(step, (*location, "stress"), place, review)
        case model.InterleaveStep():
            return _interleave(step, (*location, "interleave"), place, review)
        case model.RequestStep():
            return compile_call(step, location, place, step.id, review.declared, review)
        case _:
            assert_never(step)


def _sequence(
    steps: Sequence[tuple[Location, model.PlainStep]], lane: Place, name: str | None, visible: set[str], review: Review
) -> list[Call | Wait]:
    """The steps of a lane or an iteration, with each `let` tied to a request."""
    stages: list[Call | Wait] = []
    lets: list[Let] = []
    position, last = 0, None
    for where, step in steps:
        place = lane._replace(lane_step=position)
        match step:
            case model.WaitStep():
                stages.append(Wait(lane.step_index, step.wait_ms / 1000))
            case model.LetStep():
                lets.append(compile_let(step, where, place, visible, review))
            case model.IncludeStep():
                review.refuse((*where, "include"), _NO_INCLUDE)
            case model.RequestStep():
                review.name_place(where, step.id, place)
                if call := compile_call(step, where, place, step.id or name, visible, review):
                    last = len(stages), replace(call, lets_before=tuple(lets)) if lets else call
                    stages.append(last[1])
                position, lets = position + 1, []
            case _:
                assert_never(step)
    if lets and last:
        stages[last[0]] = replace(last[1], lets_after=tuple(lets))
    return stages


def _race(step: model.RaceStep, location: Location, place: Place, review: Review) -> Race:
    lanes = _lanes(step.race, (*location, "race"), place, step.id, review)
    offsets = () if step.stagger_ms == "auto" else tuple(step.stagger_ms)
    race = Race(place.step_index, step.id, lanes, step.sync, offsets, spreads=step.stagger_ms == "auto")
    if race.width < 2:
        review.refuse((*location, "race"), "one request cannot race. Add a lane, or give this one `copies: 2`.")
    if race.sync == "single_packet" and (race.spreads or any(race.stagger_ms) or any(lane.delay_ms for lane in lanes)):
        review.refuse((*location, "sync"), "one packet cannot have offsets. Remove them, or use last_byte.")
    if race.sync == "single_packet" and any(
        call.request.closes for lane in lanes for call in lane.calls[lane.barrier_at :][:1]
    ):
        review.refuse((*location, "sync"), "read_for_ms and hang_up_ms need a connection each. Use last_byte.")
    return race


def _interleave(step: model.InterleaveStep, location: Location, place: Place, review: Review) -> Interleave | None:
    lanes = _lanes(step.interleave, location, place, step.id, review)
    if place.phase != "steps" or review.interleaved:
        review.refuse(location, "it sets the rounds, so a plan has one at most, in `steps`. Split the plan.")
    elif any(lane.delay_ms or lane.barrier_at for lane in lanes):
        review.refuse(location, "its lanes take turns, so delay_ms and barrier mean nothing. Remove them.")
    elif any(lane.is_a_stranger for lane in lanes):
        review.refuse(location, "only a lane of a race can be a stranger. Remove that key.")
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


def _stress(step: model.StressStep, location: Location, block: Place, review: Review) -> StressBlock:
    written, visible = step.stress, set(review.declared)
    parts = [((*location, "steps", index), part) for index, part in enumerate(written.steps)]
    requests = [(where, part) for where, part in parts if isinstance(part, model.RequestStep)]
    changing = {*UNIQUE_FORMS, "$iteration", *names_set(written.model_dump(exclude_unset=True)["steps"])}
    for where, part in requests:
        _check_under_load(part, where, changing, review)
    stages = _sequence(parts, block._replace(lane=0), step.id, visible, review)
    if any(isinstance(each, Call) and each.when and each.when.places for each in stages):
        review.refuse(location, "under load, `when` reads no steps. Extract the value, and read it as vars.NAME.")
    if block.phase != "steps" or not requests:
        review.refuse(location, "a stress block stands in `steps`, and has at least one request.")
    review.of_iterations |= visible - review.declared
    review.stress_ids.update(filter(None, [step.id, *(part.id for _, part in requests)]))
    iterations = written.iterations
    if written.rate and written.duration_s:
        iterations = math.ceil(round(written.rate * written.duration_s, 6))
    workers = written.workers or (_OPEN_WORKERS if written.rate else _CLOSED_WORKERS)
    pace = iterations, written.duration_s, written.rate, written.processes
    return StressBlock(block.step_index, step.id, tuple(stages), min(workers, iterations or workers), *pace)


def _check_under_load(step: model.RequestStep, location: Location, changing: set[str], review: Review) -> None:
    if step.session_headers:
        mend = "Log in under `setup`, or put the header on the later requests."
        review.refuse((*location, "session_headers"), f"the workers share each user, and would overwrite it. {mend}")
    if not changing.isdisjoint(names_in(step.user)):
        review.refuse((*location, "user"), "under load, a user lasts as long as a worker. Use {$copy}.")
    for key in ("read_for_ms", "hang_up_ms"):
        if getattr(step.request, key) is not None:
            review.refuse((*location, "request", key), "a stress block keeps its connections. Use a race with copies.")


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
    steps: list[tuple[Location, model.LanePart]]
    if isinstance(lane, model.StepsLane):
        review.name_place(location, lane.id, Place(block.phase, block.step_index, index, many=True))
        steps = [((*location, "steps", position), step) for position, step in enumerate(lane.steps)]
    else:
        steps = [(location, lane)]
    place = Place(block.phase, block.step_index, index, many=lane.copies is not None)
    calls = [each for each in _sequence(steps, place, lane.id or block_id, visible, review) if isinstance(each, Call)]
    requests = [(where, step) for where, step in steps if isinstance(step, model.LaneStep)]
    if all(isinstance(step, model.LetStep) for _, step in steps):
        review.refuse(location, "a lane needs a request. Add one.")
    marked = [position for position, (_, step) in enumerate(requests) if step.barrier] or [0]
    if len(marked) > 1:
        review.refuse((*requests[marked[1]][0], "barrier"), "the barrier holds one step of a lane. Mark only one.")
    written = [step.model_dump(include=_WHAT_A_STEP_DOES) for _, step in steps]
    signature, copies_differ = canonical([marked[0], written]), "$copy" in names_in(written)
    return Lane(tuple(calls), lane.copies or 1, lane.delay_ms, marked[0], signature, copies_differ, lane.stranger)
