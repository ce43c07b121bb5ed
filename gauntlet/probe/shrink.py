"""Shrinks a violated plan while the same assertion still breaks, and for the same reason."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from gauntlet.errors import InputError
from gauntlet.judge.statistics import rounds_to_reproduce
from gauntlet.plan import reduction
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.freshness import can_repeat
from gauntlet.plan.jsonvalue import canonical
from gauntlet.plan.mutation import Written, written_requests
from gauntlet.plan.program import Program, calls_of
from gauntlet.probe.execute import Probe
from gauntlet.probe.execution import Execution

MOST_ATTEMPTS = 150
_FEWEST_RACE_ROUNDS = 10


@dataclass(frozen=True, slots=True)
class Shrunk:
    plan: Written
    execution: Execution
    attempts: int
    # False if the budget ran out before every smaller plan was tried.
    minimal: bool


async def shrink(probe: Probe, first: Execution) -> Shrunk:
    """`first` is a violated execution of the whole plan, made just now."""
    target = _best_assertion(first)
    plan = reduction.with_named_steps(first.program.plan.as_written())
    plan["assertions"] = [plan["assertions"][target]]
    best, hits = first, first.result.assertions[target].rounds_violated
    if first.program.races and not can_repeat(first.program.plan):
        return Shrunk(first.program.plan.as_written(), first, 0, minimal=False)
    # Without the step that made it wrong, a request "fails" on any service. Only a run that holds can show
    # that a smaller plan still asks something fair; with none, every write that may be involved stays.
    controlled = _has_fair_control(first, target)
    may_drop = (lambda step: True) if controlled else reduction.bystanders(_judged_steps(first.program, target, plan))
    tried: set[str] = set()
    attempts = 0
    candidates: Iterator[Written] = chain([plan], reduction.reductions(plan, may_drop, drop_fields=controlled))
    shown = first.program.plan.as_written()
    while (candidate := next(candidates, None)) is not None:
        if (key := canonical(candidate | {"rounds": None})) in tried:
            continue
        tried.add(key)
        if (program := _compile(candidate, _rounds(best, hits), probe)) is None:
            continue
        if attempts == MOST_ATTEMPTS:
            return Shrunk(shown, best, attempts, minimal=False)
        attempts += 1
        probe.progress.total += program.rounds
        execution = await probe.execute(program)
        if execution.result.cut_short:
            return Shrunk(shown, best, attempts, minimal=False)
        if _same_failure(execution, first, controlled):
            best, hits, shown = execution, execution.result.rounds.violated, program.plan.as_written()
            candidates = reduction.reductions(candidate, may_drop, drop_fields=controlled)
    if best.program.races and not best.program.interleave:
        shown["rounds"] = max(best.program.rounds, _rounds(best, hits) or 1)
    return Shrunk(shown, best, attempts, minimal=True)


def _best_assertion(execution: Execution) -> int:
    """Of the broken ones: a race before a plain bug, then one that needs no further read, then the surest."""
    blocks = {race.step_index for race in execution.program.races}

    def rank(index: int) -> tuple[bool, bool, int, int]:
        result, places = execution.result.assertions[index], execution.program.checks[index].places.values()
        reads = sum(place.step_index not in blocks for place in places)
        return result.verdict != "violated", result.cause == "plain_bug", reads, -result.rounds_violated

    return min(range(len(execution.result.assertions)), key=rank)


def _has_fair_control(execution: Execution, index: int) -> bool:
    result = execution.result
    some_order_holds = result.assertions[index].rounds_violated < result.rounds.run - result.rounds.inconclusive
    return result.assertions[index].cause == "race" or (execution.program.interleave is not None and some_order_holds)


def _same_failure(candidate: Execution, first: Execution, controlled: bool) -> bool:
    if candidate.result.verdict != "violated":
        return False
    if controlled:
        return _has_fair_control(candidate, 0)
    return _answers(candidate) <= _answers(first)


def _answers(execution: Execution) -> set[tuple[str, str, str]]:
    return {(each.user, each.method, each.result) for each in execution.trace.exchanges()}


def _judged_steps(program: Program, target: int, plan: Written) -> list[Written]:
    check = program.checks[target]
    variables = set(check.expression.variables if check.expression else ())
    steps = written_requests(plan.get("setup", []) + plan["steps"])
    return [
        step
        for step, (call, _) in zip(steps, calls_of(program.setup + program.steps), strict=True)
        if variables & set(step.get("extract", ()))
        or any((place.phase, place.step_index) == (call.phase, call.step_index) for place in check.places.values())
    ]


def _rounds(best: Execution, hits: int) -> int | None:
    if best.program.interleave:
        return None
    needed = rounds_to_reproduce(hits, best.result.rounds.run)
    return max(needed, _FEWEST_RACE_ROUNDS) if best.program.races else min(needed, best.program.rounds)


def _compile(candidate: Written, rounds: int | None, probe: Probe) -> Program | None:
    written = {key: value for key, value in (candidate | {"rounds": rounds}).items() if value not in (None, [])}
    try:
        program = compile_plan(written, probe.config)
    except InputError:
        return None
    return program if not program.races or can_repeat(program.plan) else None
