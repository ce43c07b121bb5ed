"""Shrinks a violated plan while the same assertion still breaks, and for the same reason."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

from gauntlet.engine.conclusion import Execution
from gauntlet.engine.runner import Engine
from gauntlet.errors import InputError
from gauntlet.judge.statistics import rounds_to_reproduce
from gauntlet.plan import reduction
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.freshness import can_repeat
from gauntlet.plan.jsonvalue import canonical
from gauntlet.plan.program import Call, Program, calls_of
from gauntlet.plan.steps import Written, lets_in, requests_in

MOST_ATTEMPTS = 150
_FEWEST_RACE_ROUNDS = 10


@dataclass(frozen=True, slots=True)
class Shrunk:
    plan: Written
    execution: Execution
    attempts: int
    # False if the budget ran out before every smaller plan was tried.
    minimal: bool


async def shrink(engine: Engine, first: Execution) -> Shrunk:
    """`first` is a violated execution of the whole plan, made just now."""
    best, shown = first, first.program.plan.as_written()
    if first.program.races and not can_repeat(first.program.plan):
        return Shrunk(shown, first, 0, minimal=False)
    target = _best_assertion(first)
    hits = first.result.assertions[target].rounds_violated
    plan = reduction.with_named_steps(shown)
    plan["assertions"] = [plan["assertions"][target]]
    # Without the step that made it wrong, a request "fails" on any service. Only a serial control that holds
    # shows that a smaller plan still asks something fair. An interleaving's other orders do not: with a step
    # gone, the right answer may depend on the order.
    controlled = first.result.assertions[target].cause == "race"
    is_bystander = _bystanders(first.program, target, plan)
    tried: set[str] = set()
    attempts = 0
    candidates: Iterator[Written] = chain([plan], reduction.reductions(plan, is_bystander, controlled))
    while (candidate := next(candidates, None)) is not None:
        if (key := canonical(candidate | {"rounds": None})) in tried:
            continue
        tried.add(key)
        if (program := _compile(candidate, _rounds(best, hits), engine)) is None:
            continue
        if attempts == MOST_ATTEMPTS:
            return Shrunk(shown, best, attempts, minimal=False)
        attempts += 1
        engine.progress.total += program.rounds
        execution = await engine.execute(program)
        if execution.result.cut_short:
            return Shrunk(shown, best, attempts, minimal=False)
        if _same_failure(execution, first, controlled):
            best, hits, shown = execution, execution.result.rounds.violated, program.plan.as_written()
            candidates = reduction.reductions(candidate, is_bystander, controlled)
    if best.program.races and not best.program.interleave:
        # The plan may be run without the database, so it keeps its bursts.
        least = first.program.rounds if best.digest.forced_hits else best.program.rounds
        shown["rounds"] = max(least, _rounds(best, hits) or 1)
    return Shrunk(shown, best, attempts, minimal=True)


def _best_assertion(execution: Execution) -> int:
    """Of the broken ones: a race before a plain bug, then one that needs no further read, then the surest."""
    blocks = {race.step_index for race in execution.program.races}

    def rank(index: int) -> tuple[bool, bool, int, int]:
        result, places = execution.result.assertions[index], execution.program.claims[index].places.values()
        reads = sum(place.step_index not in blocks for place in places)
        return result.verdict != "violated", result.cause == "plain_bug", reads, -result.rounds_violated

    return min(range(len(execution.result.assertions)), key=rank)


def _same_failure(candidate: Execution, first: Execution, controlled: bool) -> bool:
    if candidate.result.verdict != "violated":
        return False
    if controlled:
        return candidate.result.assertions[0].cause == "race"
    return candidate.conclusion.answers <= first.conclusion.answers


def _bystanders(program: Program, target: int, plan: Written) -> Callable[[Written], bool]:
    claim = program.claims[target]

    def is_judged(call: Call) -> bool:
        if not claim.places and not claim.variables:
            return call.phase == "steps"
        return any(name in claim.variables for name in call.sets) or any(
            place.covers(call) for place in claim.places.values()
        )

    written = plan.get("setup", []) + plan["steps"]
    steps = requests_in(written)
    calls = calls_of(program.setup + program.steps)
    judged = [step for step, (call, _) in zip(steps, calls, strict=True) if is_judged(call)]
    return reduction.bystanders([*steps, *lets_in(written)], judged)


def _rounds(best: Execution, hits: int) -> int | None:
    if best.program.interleave:
        return None
    if best.digest.forced_hits:
        return 1
    needed = rounds_to_reproduce(hits, best.result.rounds.run)
    return max(needed, _FEWEST_RACE_ROUNDS) if best.program.races else min(needed, best.program.rounds)


def _compile(candidate: Written, rounds: int | None, engine: Engine) -> Program | None:
    written = {key: value for key, value in (candidate | {"rounds": rounds}).items() if value not in (None, [])}
    try:
        program = compile_plan(written, engine.config)
    except InputError:
        return None
    return program if not program.races or can_repeat(program.plan) else None
