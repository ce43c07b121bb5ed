"""The one walk over a plan's steps, in the form in which they are written."""

from collections.abc import Iterator
from typing import Any, assert_never

from gauntlet.plan.model import step_kind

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
            case "wait_ms":
                pass
            case _:
                assert_never(kind)


def requests_in(steps: list[Written]) -> list[Written]:
    """The request steps at any depth. They are not copies, so they can be changed in place."""
    return [step for _, step in walk(steps) if "request" in step]
