"""A list of steps as lines of a script, with its races, interleavings and stress blocks."""

import math
from collections import Counter
from collections.abc import Sequence

from gauntlet.engine.summary import count_of
from gauntlet.plan import model
from gauntlet.plan.program import Phase, Place
from gauntlet.plan.steps import names_read, names_set
from gauntlet.plan.templates import UNIQUE_FORMS, names_in
from gauntlet.reports.curl.shell import comment, function, note
from gauntlet.reports.curl.steps import StepWriter
from gauntlet.reports.curl.variables import ShellVariables
from gauntlet.trace.load import total_of
from gauntlet.trace.model import Round

_MOST_WORKERS = 50
# One request of a lane, with the pauses and `let`s that go with it.
Move = list[tuple[object, Place]]


def lines_of(
    steps: Sequence[model.Step], phase: Phase, writer: StepWriter, variables: ShellVariables, plan: model.Plan
) -> list[str]:
    lines = []
    for index, step in enumerate(steps, 1):
        place = Place(phase, index)
        if isinstance(step, model.RaceStep):
            others = [_written(each) for each in (*plan.setup, *plan.steps, *plan.cleanup) if each is not step]
            lines += _race(step, place, writer, variables, names_read(others))
        elif isinstance(step, model.InterleaveStep):
            lines += _interleaving(step, place, writer, variables)
        elif isinstance(step, model.StressStep):
            lines += _stress(step.stress, place, writer, variables)
        else:
            lines += writer.lines(step, place, variables)
    return lines


def renewal(steps: Sequence[model.Step]) -> list[str]:
    """Makes a new {$unique}, if the steps use it."""
    return [] if set(UNIQUE_FORMS).isdisjoint(names_in(list(map(_written, steps)))) else ["renew_unique"]


def _written(step: model.Step | model.Lane) -> dict[str, object]:
    return step.model_dump(exclude_unset=True)


def _moves(parts: Sequence[object], lane: Place) -> list[Move]:
    last = sum(isinstance(each, model.RequestStep) for each in parts) - 1
    moves: list[Move] = [[] for _ in range(last + 1)]
    position = 0
    for part in parts:
        moves[min(position, last)].append((part, lane._replace(lane_step=position)))
        position += isinstance(part, model.RequestStep)
    return moves


def _race(
    step: model.RaceStep, place: Place, writer: StepWriter, variables: ShellVariables, read: set[str]
) -> list[str]:
    lines, racers, forks = [], [], [variables.fork() for _ in step.race]
    for index, (lane, own) in enumerate(zip(step.race, forks, strict=True)):
        requests = [each for each in model.parts_of(lane) if isinstance(each, model.LaneStep)]
        held = next((each for each in requests if each.barrier), requests[0])
        kept = [variables.target(name) for name in names_set([_written(lane)]) if name in read]
        body = [f'trap "hand_over {" ".join(kept)}" EXIT'] if kept else []
        for move in _moves(model.parts_of(lane), place._replace(lane=index)):
            body += [line for part, at in move for line in writer.lines(part, at, own, part is held)]
        name, copies = f"lane_{index + 1}", lane.copies or 1
        lines += function(name, body)
        racers.append(f"{name}:{{0..{copies - 1}}}" if copies > 1 else f"{name}:0")
    delays = _delays(step, place, writer.record)
    race = f"race {' '.join(racers)}"
    if any(delays):
        race = f"delays=({' '.join(f'{each:.4f}' for each in delays)}); {race}; unset delays"
    return [*lines, race]


def _delays(step: model.RaceStep, place: Place, record: Round) -> list[float]:
    """How many seconds after the release each racer starts."""
    racers = [(index, copy, lane) for index, lane in enumerate(step.race) for copy in range(lane.copies or 1)]
    offsets = [] if step.stagger_ms == "auto" else step.stagger_ms
    has_offsets = any(each.step_index == place.step_index and each.has_offsets for each in record.bursts)
    if has_offsets and not offsets and not any(lane.delay_ms for lane in step.race):  # Gauntlet chose them
        starts = {}
        for each in filter(place.covers, record.exchanges):
            requests = [part for part in model.parts_of(step.race[each.lane]) if isinstance(part, model.LaneStep)]
            if not each.lane_step or requests[each.lane_step].barrier:
                starts[each.lane, each.copy] = each.first_flight[0] if each.first_flight else each.sent_ns
        first = min(starts.values(), default=0)
        return [(starts.get((index, copy), first) - first) / 1e9 for index, copy, _ in racers]
    offset = offsets[max(record.number, 0) % len(offsets)] if offsets else 0
    return [(lane.delay_ms + number * offset) / 1000 for number, (_, _, lane) in enumerate(racers)]


def _interleaving(step: model.InterleaveStep, place: Place, writer: StepWriter, variables: ShellVariables) -> list[str]:
    lanes = step.interleave
    moves = [_moves(model.parts_of(lane), place._replace(lane=index)) for index, lane in enumerate(lanes)]
    strands = [(index, copy) for index, lane in enumerate(lanes) for copy in range(lane.copies or 1)]
    forks = {(index, copy): variables.fork(**{"$copy": copy}) for index, copy in strands}
    sets = [(strand, name) for strand in strands for name in names_set([_written(lanes[strand[0]])])]
    setters, known = Counter(name for _, name in sets), set(variables.assigned)
    lines, merges = [comment("The lanes take turns in the order that Gauntlet's round had.")], list[str]()
    for (index, copy), name in sets:
        outer = variables.target(name)
        if name in known or setters[name] > 1:  # no lane may see another's value
            own = forks[index, copy].assigned[name] = variables.names.identifier(name, f"lane{index + 1}", str(copy))
            lines += [f'assign {own} "$json_{outer}"'] if name in known else []
            merges.insert(0, f'if has {own}; then assign {outer} "$json_{own}"; fi')
    merges[:0] = [f"assign {variables.target(name)} null" for name in setters if name in known]
    turns = [turn[1:] for turn in writer.record.schedule if turn.step_index == place.step_index]
    for index, copy, position in turns or [(*each, n) for each in strands for n in range(len(moves[each[0]]))]:
        lines += [line for part, at in moves[index][position] for line in writer.lines(part, at, forks[index, copy])]
    return lines + merges


def _stress(stress: model.Stress, place: Place, writer: StepWriter, variables: ShellVariables) -> list[str]:
    iterations = stress.iterations or math.ceil(round((stress.rate or 0) * (stress.duration_s or 0), 6))
    planned = min(stress.workers or (100 if stress.rate else 10), iterations or math.inf)
    said = [count_of(int(planned), "worker")]
    said += [f"{stress.rate:g} iterations a second"] if stress.rate else []
    said += [f"for {stress.duration_s:g} s" if stress.duration_s else count_of(iterations, "iteration")]
    lines = [comment(f"The load was: {', '.join(said)}.")]
    if load := writer.record.load_at(place):
        total = total_of(load.steps)
        lines.append(
            comment(f"It made {count_of(total.requests, 'request')} in {load.seconds:.2f} s: {total.answers}.")
        )
    workers = min(planned, _MOST_WORKERS, math.ceil(stress.rate) if stress.rate else math.inf)
    lines.append(
        note(f"this load has {count_of(int(workers), 'worker')} and a curl for each request, so it is lighter")
    )
    own, body = variables.fork(), renewal(stress.steps)
    for move in _moves(stress.steps, place._replace(lane=0)):
        body += [line for part, at in move for line in writer.lines(part, at, own)]
    seconds = 0 if iterations else math.ceil(stress.duration_s or 0)
    pause = f"{workers / stress.rate:.3f}" if stress.rate else "0"
    return [*lines, *function("one_iteration", body), f"load one_iteration {workers} {iterations} {seconds} {pause}"]
