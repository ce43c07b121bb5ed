"""What a script says of the plan's assertions, and which answers it prints for them."""

from collections.abc import Iterator
from itertools import zip_longest

from gauntlet.engine.result import Result
from gauntlet.engine.summary import describe
from gauntlet.plan import model
from gauntlet.plan.assertions import Assertion
from gauntlet.plan.cel import compile_expression
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.steps import Written
from gauntlet.reports.curl.shell import comment

_LONGEST = 300


def expectations(plan: model.Plan, result: Result) -> Iterator[str]:
    """A finding's own assertions come last, and have no ruling in the result."""
    for assertion, ruled in zip_longest(plan.assertions, result.assertions):
        written = assertion.model_dump(exclude_unset=True, exclude={"name"}, by_alias=True)
        yield comment(f"Expected: {ruled.name if ruled else assertion.name or assertion.kind}")
        yield comment(f"  {brief(written, _LONGEST)}")
        if ruled and ruled.verdict == "violated":
            yield comment(f"  VIOLATED in round {ruled.detail.round}: {describe(ruled)}")


def shown_steps(plan: model.Plan) -> dict[int, list[str]]:
    """The requests that the assertions read, by their models' identity, each with the headers that are read."""
    shown: dict[int, list[str]] = {}
    readers = [(each, each.model_dump(exclude_none=True)) for each in plan.assertions]
    for index, step in [*((None, each) for each in plan.setup), *enumerate(plan.steps, 1)]:
        for request, ids in _requests(step):
            for assertion in (each for each, written in readers if _reads(each, written, request, ids, index)):
                shown[id(request)] = list(dict.fromkeys([*shown.get(id(request), ()), *_headers(assertion)]))
    return shown


def _requests(step: model.Step) -> Iterator[tuple[model.RequestStep, set[str | None]]]:
    """Each with the ids that cover it. A load's answers are only counted."""
    if isinstance(step, model.RequestStep):
        yield step, {step.id}
    elif isinstance(step, model.RaceStep | model.InterleaveStep):
        for lane in step.race if isinstance(step, model.RaceStep) else step.interleave:
            yield from (
                (each, {step.id, lane.id, each.id}) for each in model.parts_of(lane) if isinstance(each, model.LaneStep)
            )


def _reads(
    assertion: Assertion, written: Written, request: model.RequestStep, ids: set[str | None], index: int | None
) -> bool:
    if "expr" in written:
        expression = compile_expression(written["expr"])
        return not ids.isdisjoint(expression.steps) or not request.extract.keys().isdisjoint(expression.variables)
    if assertion.uses_controls:
        return index is not None
    return (
        written["step"] in ids if "step" in written else index is not None and written.get("step_index", index) == index
    )


def _headers(assertion: Assertion) -> list[str]:
    kind, _, rest = (assertion.selector or "").partition(":")
    if kind in ("header", "cookie"):
        return [rest.partition("|")[0].strip() if kind == "header" else "Set-Cookie"]
    return [""] if ".headers" in getattr(assertion, "expr", "") else []
