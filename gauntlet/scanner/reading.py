"""Makes up a read that the walkthrough does not have."""

from dataclasses import replace

from gauntlet.plan.steps import Written
from gauntlet.plan.templates import REFERENCE, names_in
from gauntlet.scanner.dataflow import Dataflow
from gauntlet.scanner.success import KnownAnswer
from gauntlet.scanner.walkthrough import Step

_SECONDS_FOR_A_READ = 5


def reading(flow: Dataflow, step: Step, path: str, method: str = "GET", *, with_its_tenant: bool = True) -> Step:
    """Gives a read of that path by the step's user."""
    user, around = flow.users[step.user], set(flow.containers(step)) if with_its_tenant else set()
    headers = {
        name: value
        for name, value in step.request.get("headers", {}).items()
        if name in user.headers
        or value is None
        or name.lower() == "accept"
        or not around.isdisjoint(names_in(value))
        or "{recorded_" in value
    }
    request: Written = {"method": method, "path": path, "timeout_s": _SECONDS_FOR_A_READ}
    request |= {part: values for part, values in (("headers", headers), ("query", user.query)) if values}
    operation = f"{method} {REFERENCE.sub('{id}', path)}"
    model = Step(operation, step.user, request, method, KnownAnswer(200), step.root.number)
    return replace(model, number=next(flow.numbers), model=model)
