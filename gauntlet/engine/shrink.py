"""Shrinks a violated plan while the same assertion still breaks, and for the same reason."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from gauntlet.engine.conclusion import Execution
from gauntlet.engine.digest import Digest
from gauntlet.engine.runner import Engine
from gauntlet.errors import InputError
from gauntlet.judge.statistics import rounds_to_reproduce
from gauntlet.plan import reduction
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.freshness import can_repeat
from gauntlet.plan.program import Call, Program, calls_of
from gauntlet.plan.steps import Address, Written, lets_in, requests_in

MOST_ATTEMPTS = 150
# An attempt waits three times as long as the bug takes to show. That misses it once in 20, so it may be repeated.
_PATIENCE, _FEWEST_ATTEMPT_ROUNDS = 3, 4
_FEWEST_RACE_ROUNDS = 10
# A smaller plan that neither holds nor shows the bug is given up when that has happened this often.
_MOST_FAILURES = 2


@dataclass(frozen=True, slots=True)
class Shrunk:
    plan: Written
    execution: Execution
    attempts: int
    # False if the time or the budget ran out before every smaller plan was shown to lack the bug.
    minimal: bool


async def shrink(engine: Engine, first: Execution, original: Digest, until: float) -> Shrunk:
    """`first` is a violated execution of the whole plan, made just now. `until` is a reading of time.monotonic."""
    as_it_was = first.program.plan.as_written()
    if first.program.races and not can_repeat(first.program.plan):
        return Shrunk(as_it_was, first, 0, minimal=False)
    search = _Search(engine, first, original)
    minimal = await search.run(until)
    best = search.best
    if best is first:
        return Shrunk(as_it_was, first, search.attempts, minimal)
    shown = best.program.plan.as_written()
    if best.program.races and not best.program.interleave:
        hits, rounds = best.result.rounds.violated, best.result.rounds.run
        if best.digest.forced_hits:
            # The plan may be run without the database, so it keeps its bursts.
            shown["rounds"] = first.program.rounds
            return Shrunk(shown, best, search.attempts, minimal)
        if minimal:
            # The attempt ended at its first hit, which says little of how many rounds the plan needs as a test.
            measured = await engine.execute(replace(best.program, rounds=_FEWEST_RACE_ROUNDS, stops_early=False))
            hits, rounds = hits + measured.result.rounds.violated, rounds + measured.result.rounds.run
            best = measured if search.is_the_same_failure(measured) else best
        shown["rounds"] = max(rounds_to_reproduce(hits, rounds), _FEWEST_RACE_ROUNDS)
    return Shrunk(shown, best, search.attempts, minimal)


class _Search:
    def __init__(self, engine: Engine, first: Execution, original: Digest) -> None:
        self._engine, self._first, self.best, self.attempts = engine, first, first, 0
        target = _best_assertion(first)
        self._plan = reduction.with_named_steps(first.program.plan.as_written())
        self._has_other_assertions = len(self._plan["assertions"]) > 1
        self._plan["assertions"] = [self._plan["assertions"][target]]
        # Without the step that made it wrong, a request "fails" on any service. Only a serial control that holds
        # shows that a smaller plan still asks something fair. An interleaving's other orders do not: with a step
        # gone, the right answer may depend on the order.
        self._is_controlled = first.result.assertions[target].cause == "race"
        self._is_bystander = _bystanders(first.program, target, self._plan)
        self._is_unlikely_to_matter = _bystanders(
            first.program, target, self._plan, from_the_race_on=self._is_controlled
        )
        # How many rounds the bug takes to show.
        self._wait = max(original.rounds_run / max(original.rounds_violated, 1), first.result.rounds.run)
        self._hits = original.rounds_violated + first.result.rounds.violated
        self._tries = original.rounds_run + first.result.rounds.run
        # For each set of parts, the rounds in which the plan held without them.
        self._clean: Counter[frozenset[Address]] = Counter()
        # For any other loss that failed, how much of the proof against it there is. It goes with the plan's size then,
        # since it may work once the step that relied on it is gone.
        self._failures: defaultdict[tuple[frozenset[Address], int], float] = defaultdict(float)

    async def run(self, until: float) -> bool:
        """Tells whether every smaller plan was shown to lack the bug.

        The first sweep takes what goes easily. Later ones repeat the attempts that may have failed by chance.
        """
        bold = reduction.without_bystanders(self._plan, self._is_unlikely_to_matter)
        opening = [bold] if bold != self._plan else []
        while True:
            attempts = self.attempts
            alone = [self._plan] if self._has_other_assertions and self.best is self._first else []
            if not await self._sweep(chain(opening, alone, self._reductions()), until):
                return False
            if self.attempts == attempts:
                return True
            opening = []

    async def _sweep(self, candidates: Iterator[Written], until: float) -> bool:
        """Makes one attempt at each loss that is still in doubt, and tells whether it got to the end."""
        enough = self._enough_clean_rounds
        tried = {key for key, share in self._failures.items() if share >= 1}
        # No larger loss than one of these is tried.
        needed = [lost for lost, rounds in self._clean.items() if rounds >= enough]
        while (candidate := next(candidates, None)) is not None:
            lost = reduction.parts_of(self._plan) - reduction.parts_of(candidate)
            key = lost, len(requests_in(self._plan["steps"]))
            if key in tried or any(parts <= lost for parts in needed):
                continue
            tried.add(key)
            if (program := _compile(candidate, self._rounds, self._engine)) is None:
                continue
            # The first attempt is made however little time there is, since it takes most of what can go.
            if self.attempts == MOST_ATTEMPTS or (self.attempts and time.monotonic() > until):
                return False
            self.attempts += 1
            self._engine.progress.total += program.rounds
            execution = await self._engine.execute(replace(program, stops_early=True))
            if execution.result.cut_short:
                return False
            rounds = execution.result.rounds
            if self.is_the_same_failure(execution):
                self.best, self._plan = execution, candidate
                self._wait = max(self._wait, rounds.run)
                self._hits += rounds.violated
                self._tries += rounds.run + self._clean[lost]
                candidates = self._reductions()
            elif lost and execution.result.verdict == "held" and self._has_no_new_answer(execution):
                self._clean[lost] += rounds.held
                needed.append(lost)
            else:
                is_clean = rounds.held and not rounds.violated
                self._failures[key] += rounds.held / enough if is_clean else 1 / _MOST_FAILURES
        return True

    def is_the_same_failure(self, candidate: Execution) -> bool:
        if candidate.result.verdict != "violated":
            return False
        if self._is_controlled:
            return candidate.result.assertions[0].cause == "race"
        return self._has_no_new_answer(candidate)

    def _has_no_new_answer(self, candidate: Execution) -> bool:
        return candidate.conclusion.answers <= self._first.conclusion.answers

    def _reductions(self) -> Iterator[Written]:
        return reduction.reductions(self._plan, self._is_bystander, self._is_controlled)

    @property
    def _enough_clean_rounds(self) -> int:
        """After this many, the bug is taken to be gone. Without bursts, one that has always shown needs no luck."""
        program = self.best.program
        if program.interleave or self.best.digest.forced_hits or (not program.races and self._hits == self._tries):
            return 1
        return rounds_to_reproduce(self._hits, self._tries)

    @property
    def _rounds(self) -> int | None:
        program = self.best.program
        if program.interleave:
            return None
        if self.best.digest.forced_hits:
            return 1
        enough = max(math.ceil(_PATIENCE * self._wait), _FEWEST_ATTEMPT_ROUNDS)
        return enough if program.races else min(enough, self._first.program.rounds)


def _best_assertion(execution: Execution) -> int:
    """Of the broken ones: a race before a plain bug, then one that needs no further read, then the surest."""
    blocks = {race.step_index for race in execution.program.races}

    def rank(index: int) -> tuple[bool, bool, int, int]:
        result, places = execution.result.assertions[index], execution.program.claims[index].places.values()
        reads = sum(place.step_index not in blocks for place in places)
        return result.verdict != "violated", result.cause == "plain_bug", reads, -result.rounds_violated

    return min(range(len(execution.result.assertions)), key=rank)


def _bystanders(
    program: Program, target: int, plan: Written, from_the_race_on: bool = False
) -> Callable[[Written], bool]:
    """An assertion that names no step judges them all, or for a guess that a control will check, `from_the_race_on`."""
    claim, start = program.claims[target], program.races[0].step_index if from_the_race_on and program.races else 0

    def is_judged(call: Call) -> bool:
        if not claim.places and not claim.variables:
            return call.phase == "steps" and call.step_index >= start
        return any(name in claim.variables for name in call.sets) or any(
            place.covers(call) for place in claim.places.values()
        )

    written = plan.get("setup", []) + plan["steps"]
    steps = requests_in(written)
    calls = calls_of(program.setup + program.steps)
    judged = [step for step, (call, _) in zip(steps, calls, strict=True) if is_judged(call)]
    return reduction.bystanders([*steps, *lets_in(written)], judged)


def _compile(candidate: Written, rounds: int | None, engine: Engine) -> Program | None:
    written = {key: value for key, value in (candidate | {"rounds": rounds}).items() if value not in (None, [])}
    try:
        program = compile_plan(written, engine.config)
    except InputError:
        return None
    return program if not program.races or can_repeat(program.plan) else None
