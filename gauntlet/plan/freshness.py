"""Whether a plan's round can be run again and mean the same."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from gauntlet.plan import model
from gauntlet.plan.templates import names_in

READS = ("GET", "HEAD", "OPTIONS")
_NEW_EACH_ROUND = {"$unique", "$uuid", "$round_uuid"}


def starts_fresh(plan: model.Plan) -> bool:
    """What setup extracted is the same in every round, so it does not count."""
    steps = list(request_steps(plan.steps))
    fresh = _NEW_EACH_ROUND.union(*(step.extract for step in steps))
    return bool(plan.cleanup) or any(fresh.intersection(names_in(step.request.model_dump())) for step in steps)


def can_repeat(plan: model.Plan) -> bool:
    """A write before the race may reset fixed state, and {$round} may name new state."""
    leading = list(takewhile(lambda step: not isinstance(step, model.RaceStep), plan.steps))
    resets = any(step.request.method not in READS for step in request_steps(leading))
    return starts_fresh(plan) or resets or "$round" in names_in(plan.model_dump(include={"steps"}))


def request_steps(steps: Sequence[object]) -> Iterator[model.RequestStep]:
    for step in steps:
        if isinstance(step, model.RequestStep):
            yield step
        else:
            yield from request_steps(model.children(step))
