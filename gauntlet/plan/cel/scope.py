"""The state of one evaluation. Compiled code has none of its own, so threads may share it."""

from collections.abc import Callable, Mapping
from typing import Any

from gauntlet.plan.cel.limits import MAX_HELD, too_much_held, weight


class EvaluationScope:
    __slots__ = ("bound", "held", "now", "roots")

    def __init__(self, roots: Mapping[str, Mapping[str, Any]], now: float = 0) -> None:
        self.roots, self.now = roots, now
        # The variable of each running macro, by how many macros are around it.
        self.bound: dict[int, Any] = {}
        self.held = 0

    def hold(self, built: Any) -> Any:
        self.add(weight(built))
        return built

    def add(self, amount: int) -> None:
        if self.held + amount > MAX_HELD:
            raise too_much_held()
        self.held += amount


Code = Callable[[EvaluationScope], Any]
