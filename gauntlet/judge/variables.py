"""A round's variables, worked out again from its extractions and bindings."""

from collections.abc import Mapping
from typing import Any

from gauntlet.plan.program import Phase
from gauntlet.plan.templates import Scope
from gauntlet.trace.changes import Lanes, changes_in, merged
from gauntlet.trace.model import Exchange, Round


class Variables:
    def __init__(self, constants: Mapping[str, Any], setup: Round, record: Round) -> None:
        self._constants, self._setup, self._round = constants, setup, record
        steps = changes_in(setup).items(), changes_in(record).items()
        self._lanes: dict[tuple[Phase, int], Lanes] = {}
        self._before: dict[tuple[Phase, int], dict[str, Any]] = {}
        self._last = dict(constants)
        for step, lanes in (each for own in steps for each in own if each[0][0] != "cleanup"):
            self._lanes[step], self._before[step] = lanes, self._last
            self._last = self._last | merged(lanes)

    def at_the_end(self) -> Scope:
        return self._scope(self._last, self._round.unique)

    def doubt_about(self, name: str) -> str | None:
        """Why it is not known whether a variable that has no value should have one."""
        if self._last.get(name) is not None:
            return None
        exchanges = (each for each in self._setup.exchanges + self._round.exchanges if each.phase != "cleanup")
        return next(filter(None, ((each.unextracted or {}).get(name) for each in exchanges)), None)

    def seen_from(self, exchange: Exchange) -> Scope:
        """As the exchange saw them. One that had no value by then has its last."""
        step = exchange.phase, exchange.step_index
        values = self._last | self._before[step]
        for each in self._lanes[step].get((exchange.lane, exchange.strand), ()):
            if each.lane_step <= exchange.lane_step:
                values |= each.values
        scope = self._scope(values, (self._setup if exchange.phase == "setup" else self._round).unique)
        scope.update({"$copy": exchange.copy, "$user": exchange.user})
        return scope

    def _scope(self, values: dict[str, Any], unique: str) -> Scope:
        """Null is a value for a constant, and otherwise stands for an extraction that found nothing."""
        scope = Scope({name: value for name, value in values.items() if value is not None})
        scope.update({name: None for name, value in self._constants.items() if value is None})
        scope.update({"$unique": unique, "$round": self._round.number})
        return scope
