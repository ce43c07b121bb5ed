"""Bounds work whose cost a plan or a service can make as large as they like: patterns, queries and expressions.

Such work calls `check` as it goes. Whoever starts it gives the clock, so that nothing here or in the judge has one.
"""

import math
from collections.abc import Callable
from contextvars import ContextVar

# Gives the seconds that are left. Once there are none it raises, and what it raises ends the work.
Allowance = Callable[[], float]

_allowance: ContextVar[Allowance] = ContextVar("allowance", default=lambda: math.inf)


def check() -> float:
    """The seconds that are left. It costs about a microsecond, and what it raises must not be caught."""
    return _allowance.get()()


class within:
    """`with within(allowance):`. A class, since a generator's manager would cost too much for each request."""

    __slots__ = ("_allowance", "_token")

    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance

    def __enter__(self) -> None:
        self._token = _allowance.set(self._allowance)

    def __exit__(self, *_: object) -> None:
        _allowance.reset(self._token)
