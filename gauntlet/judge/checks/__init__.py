"""One check for each kind of assertion, each in the module that is named after its kind."""

import functools
import importlib
from typing import Any

from gauntlet.judge.checks.base import Check
from gauntlet.plan.program import Claim, Program


@functools.cache
def class_for(kind: str) -> type[Check[Any]]:
    module = importlib.import_module(f"{__name__}.{kind}")
    (found,) = (
        each
        for each in vars(module).values()
        if isinstance(each, type) and issubclass(each, Check) and each.__module__ == module.__name__
    )
    return found


def check_for(claim: Claim, program: Program) -> Check[Any]:
    return class_for(claim.assertion.kind)(claim, program)


def checks_of(program: Program) -> list[Check[Any]]:
    return [check_for(claim, program) for claim in program.claims]


def least_controls(program: Program) -> int:
    """Checks share their controls."""
    asking = (check_for(claim, program) for claim in program.claims if claim.assertion.uses_controls)
    return max((check.least_controls() for check in asking), default=0)
