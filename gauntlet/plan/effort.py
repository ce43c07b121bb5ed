"""Bounds work whose cost a plan or a service can make as large as they like: patterns, queries and expressions.

Such work calls `check` as it goes. Whoever starts it gives the clock, so that nothing here or in the judge has one.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from contextvars import ContextVar

# Gives the seconds that are left. Once there are none it raises, and what it raises ends the work.
Allowance = Callable[[], float]

_allowance: ContextVar[Allowance] = ContextVar("allowance", default=lambda: math.inf)


def check() -> float:
    """The seconds that are left. It costs about a microsecond, and what it raises must not be caught."""
    return _allowance.get()()


@contextlib.contextmanager
def within(allowance: Allowance) -> Iterator[None]:
    token = _allowance.set(allowance)
    try:
        yield
    finally:
        _allowance.reset(token)
