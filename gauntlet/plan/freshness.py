"""Whether a plan's round can be run again and mean the same."""

from itertools import takewhile

from gauntlet.plan import model
from gauntlet.plan.assignments import Assignment
from gauntlet.plan.steps import lets_in, requests_in
from gauntlet.plan.templates import UNIQUE_FORMS, names_in

READS = ("GET", "HEAD", "OPTIONS")
NEW_EACH_ROUND = {*UNIQUE_FORMS, "$uuid"}


def starts_fresh(plan: model.Plan) -> bool:
    """What setup extracted is the same in every round, so it does not count."""
    fresh = set(NEW_EACH_ROUND)
    written = plan.as_written()["steps"]
    steps = requests_in(written)
    fresh.update(*(step.get("extract", ()) for step in steps))
    for name, value in (each for step in lets_in(written) for each in step["let"].items()):
        if not fresh.isdisjoint(Assignment(name, value).reads):
            fresh.add(name)
    return bool(plan.cleanup) or any(fresh.intersection(names_in([step["request"], step["user"]])) for step in steps)


def can_repeat(plan: model.Plan) -> bool:
    """A write before the race may reset fixed state, and {$round} may name new state."""
    steps = plan.as_written()["steps"]
    leading = list(takewhile(lambda step: "race" not in step, steps))
    resets = any(step["request"]["method"] not in READS for step in requests_in(leading))
    return starts_fresh(plan) or resets or "$round" in names_in(steps)
