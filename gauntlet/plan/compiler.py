"""From a written plan to a program. Everything that can be checked is checked here, before any request."""

import copyreg
import itertools
import json
from dataclasses import replace
from typing import Any

from gauntlet.errors import InputError
from gauntlet.plan import blobs, documents, jsonvalue, model
from gauntlet.plan.compile_assertions import compile_assertion
from gauntlet.plan.compile_steps import compile_steps
from gauntlet.plan.config import Config, Limits
from gauntlet.plan.freshness import starts_fresh
from gauntlet.plan.logins import LoginNames
from gauntlet.plan.problems import Source, refusal, validate
from gauntlet.plan.program import Interleave, Program, Race, Stage, StressBlock, Wait, calls_of
from gauntlet.plan.review import Review
from gauntlet.plan.templates import names_in

_FRESH_RACE_ROUNDS = 20
_MOST_KEPT_WHOLE = 1_000


def compile_plan(written: Any, config: Config, source: Source | None = None, what: str = "The plan") -> Program:
    plan = written if isinstance(written, model.Plan) else read_plan(written, config.limits, source, what)
    return _compile(plan, config.vars | plan.vars, config.login_variables, what, source)


def read_plan(written: Any, limits: Limits, source: Source | None, what: str) -> model.Plan:
    located = f"{source.place() if source else ''}{what}"
    return validate(model.Plan, _within_limits(unpacked(written, limits, located), limits, located), what, source)


def _recompile(written: Any, constants: dict[str, Any], logins: dict[str, list[str]], rounds: int) -> Program:
    return replace(_compile(model.Plan.model_validate(written), constants, logins, "The plan", None), rounds=rounds)


# A program is made of closures, so it goes to another process as its plan.
copyreg.pickle(Program, lambda each: (_recompile, (each.written, each.constants, each.logins.offered, each.rounds)))


def _compile(
    plan: model.Plan, constants: dict[str, Any], logins: dict[str, list[str]], what: str, source: Source | None
) -> Program:
    names = LoginNames(logins, plan, constants)
    fixed = {name: value for name, value in constants.items() if name not in names.single and name not in names.several}
    review = Review({*fixed, *names.single}, fixed, names.several)
    if plan.for_each:
        review.refuse(("for_each",), "it makes several plans. Use execute_plans.")
    for name, value in plan.vars.items():
        if used := names_in(value):
            review.warnings.append(f"vars.{name} is a constant, so {{{used[0]}}} in it is sent as it is.")
    setup = compile_steps(plan.setup, "setup", review)
    steps = compile_steps(plan.steps, "steps", review)
    judged = set(review.declared)
    cleanup = compile_steps(plan.cleanup, "cleanup", review)
    review.declared = judged
    claims = tuple(compile_assertion(each, ("assertions", n), plan, review) for n, each in enumerate(plan.assertions))
    steps = tuple(_keeping(stage, review) if isinstance(stage, StressBlock) else stage for stage in steps)
    if any(claim.assertion.uses_controls for claim in claims):
        _check_that_controls_can_wait(steps, review)
    if review.problems:
        raise refusal(what, review.problems, source)
    controlled = [claim.assertion.uses_controls for claim in claims]
    if controlled and all(controlled):
        steps = tuple(_spreading(stage) if isinstance(stage, Race) else stage for stage in steps)
    races = [stage for stage in steps if isinstance(stage, Race)]
    is_fresh = bool(races) and starts_fresh(plan)
    # Reads use nothing up, unless the service says otherwise by refusing them.
    tentative = any(controlled) and not plan.rounds and not is_fresh and all(race.only_reads for race in races)
    rounds = plan.rounds or (_FRESH_RACE_ROUNDS if is_fresh or tentative else 1)
    if block := next((stage for stage in steps if isinstance(stage, Interleave)), None):
        rounds = len(block.schedules)
        if plan.rounds not in (None, rounds):
            review.warnings.append(f"`rounds` is ignored: the interleaving runs one for each of its {rounds} orders.")
        if not starts_fresh(plan):
            review.warnings.append("Each order meets the state that the last one left. Create it with {$unique}.")
    stages = setup, steps, cleanup
    return Program(plan, constants, rounds, *stages, claims, tuple(review.warnings), tentative, names.use(review.given))


def unpacked(written: Any, limits: Limits, what: str) -> Any:
    """A plan that was given as text, as a value. It is safe to walk."""
    if isinstance(written, str):
        found = documents.parse(written, "plan", limits.max_plan_bytes, limits.max_plan_depth)
        if len(found) != 1:
            raise InputError(f"{what} must be one object with `name` and `steps`; the text holds {len(found)}.")
        written = found[0].value
    if jsonvalue.deeper_than(written, limits.max_plan_depth):
        raise InputError(f"{what} is nested more than {limits.max_plan_depth} levels deep. Flatten it.")
    return written


def _within_limits(written: Any, limits: Limits, what: str) -> Any:
    try:
        encoded = json.dumps(written, separators=(",", ":"), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold JSON values only: {error}.") from None
    binary = blobs.characters_in(written) if '"base64":' in encoded else 0
    if binary > 4 * (limits.max_file_bytes // 3 + encoded.count('"base64":')):
        raise InputError(
            f"{what} has binary bodies over the limit of {limits.max_file_bytes:,} bytes (limits.max_file_bytes)."
        )
    if len(encoded) - binary > limits.max_plan_bytes:
        raise InputError(f"{what} is over the limit of {limits.max_plan_bytes:,} bytes (limits.max_plan_bytes).")
    return json.loads(encoded)


def _keeping(block: StressBlock, review: Review) -> StressBlock:
    """An expression that reads a block's exchanges one by one needs them all, so the block must be small."""
    readers = [location for location, step_index in review.read_one_by_one if step_index == block.step_index]
    if (block.iterations or _MOST_KEPT_WHOLE + 1) * len(block.calls) > _MOST_KEPT_WHOLE:
        for location in readers:
            review.refuse(
                location,
                f"of a stress block over {_MOST_KEPT_WHOLE:,} requests, an expression sees only status and user, "
                "through size, filter, all and exists. For bodies and headers use kind body, count or distinct.",
            )
    return replace(block, keeps_whole=_MOST_KEPT_WHOLE) if readers else block


def _check_that_controls_can_wait(steps: tuple[Stage, ...], review: Review) -> None:
    """Nothing tells when a service has done with a request that was hung up on, so a control would not be serial."""
    for race, following in itertools.pairwise((*steps, None)):
        hangs_up = isinstance(race, Race) and any(call.request.hang_up_s is not None for call, _ in calls_of((race,)))
        if race and hangs_up and not isinstance(following, Wait):
            mend = "Add a wait_ms after the race, for as long as the service needs to finish a request."
            review.refuse(("steps", race.step_index - 1), f"a lane hangs up, so its end cannot be seen. {mend}")


def _spreading(race: Race) -> Race:
    has_its_own_timing = race.stagger_ms or race.sync == "single_packet" or any(lane.delay_ms for lane in race.lanes)
    return race if has_its_own_timing else replace(race, spreads=True)
