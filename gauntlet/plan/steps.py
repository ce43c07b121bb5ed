"""The one walk over a plan's steps, in the form in which they are written."""

from collections.abc import Iterator
from typing import Any, assert_never

from gauntlet.plan.assignments import expression_in
from gauntlet.plan.cel import CelExpression, compile_expression
from gauntlet.plan.model import step_kind
from gauntlet.plan.templates import names_in

# A plan or one of its parts, as plain JSON.
Written = dict[str, Any]
# Keys and indexes from the plan down to one of its parts.
Address = tuple[str | int, ...]


def walk(steps: list[Written], address: Address = ()) -> Iterator[tuple[Address, Written]]:
    """Every step and lane, in plan order, each before what it holds. `address` is that of the list."""
    for index, step in enumerate(steps):
        here = (*address, index)
        yield here, step
        match kind := step_kind(step):
            case "race" | "interleave":
                yield from walk(step[kind], (*here, kind))
            case "stress":
                yield from walk(step["stress"]["steps"], (*here, "stress", "steps"))
            case "request":
                # A lane of several requests has `steps` where a lane of one has `request`.
                yield from walk(step.get("steps", []), (*here, "steps"))
            case "wait_ms" | "let" | "include":
                pass
            case _:
                assert_never(kind)


def lets_in(steps: list[Written]) -> list[Written]:
    return [step for _, step in walk(steps) if "let" in step]


def names_set(steps: list[Written]) -> list[str]:
    """The variables that the steps extract or set, in plan order."""
    return list(
        dict.fromkeys(name for _, step in walk(steps) for name in (*step.get("extract", ()), *step.get("let", ())))
    )


def expressions_in(step: Written) -> list[CelExpression]:
    """Its `when`, or those of its `let`."""
    conditions = [] if step.get("when") is None else [compile_expression(step["when"])]
    return [*conditions, *filter(None, map(expression_in, step.get("let", {}).values()))]


def names_read(steps: list[Written]) -> set[str]:
    """The variables that the steps read, in templates and in expressions."""
    expressions = (expression for _, step in walk(steps) for expression in expressions_in(step))
    return set(names_in(steps)).union(*(expression.variables for expression in expressions))


def requests_in(steps: list[Written]) -> list[Written]:
    """The request steps at any depth. They are not copies, so they can be changed in place."""
    return [step for _, step in walk(steps) if "request" in step]
