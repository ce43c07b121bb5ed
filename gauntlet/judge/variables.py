"""A round's variables, worked out again from its extractions."""

from collections.abc import Mapping
from typing import Any

from gauntlet.plan.templates import Scope
from gauntlet.trace.model import Exchange, Round

_Step = tuple[str, int]
# The exchanges that extracted something, by lane and strand.
_Lanes = dict[tuple[int, int], list[Exchange]]


class Variables:
    def __init__(self, constants: Mapping[str, Any], setup: Round, record: Round) -> None:
        self._constants, self._setup, self._round = constants, setup, record
        self._lanes: dict[_Step, _Lanes] = {}
        for exchange in setup.exchanges + record.exchanges:
            if exchange.phase != "cleanup" and not exchange.look:
                lanes = self._lanes.setdefault((exchange.phase, exchange.step_index), {})
                if exchange.extracted:
                    lanes.setdefault((exchange.lane, exchange.strand), []).append(exchange)
        self._before: dict[_Step, dict[str, Any]] = {}
        self._last = dict(constants)
        for step, lanes in self._lanes.items():
            self._before[step] = self._last
            self._last = self._last | _merged(lanes)

    def at_the_end(self) -> Scope:
        return self._scope(self._last, self._round.unique)

    def doubt_about(self, name: str) -> str | None:
        """Why it is not known whether a variable that has no value should have one."""
        if self._last.get(name) is not None:
            return None
        exchanges = (each for lanes in self._lanes.values() for lane in lanes.values() for each in lane)
        return next(filter(None, ((each.unextracted or {}).get(name) for each in exchanges)), None)

    def seen_from(self, exchange: Exchange) -> Scope:
        """As the exchange saw them. One that had no value by then has its last."""
        step = exchange.phase, exchange.step_index
        values = self._last | self._before[step]
        for each in self._lanes[step].get((exchange.lane, exchange.strand), ()):
            if each.lane_step <= exchange.lane_step:
                values |= each.extracted or {}
        scope = self._scope(values, (self._setup if exchange.phase == "setup" else self._round).unique)
        scope.update({"$copy": exchange.copy, "$user": exchange.user})
        return scope

    def _scope(self, values: dict[str, Any], unique: str) -> Scope:
        """Null is a value for a constant, and otherwise stands for an extraction that found nothing."""
        scope = Scope({name: value for name, value in values.items() if value is not None})
        scope.update({name: None for name, value in self._constants.items() if value is None})
        scope.update({"$unique": unique, "$round": self._round.number})
        return scope


def _merged(lanes: _Lanes) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for exchanges in lanes.values():
        own = {name: value for exchange in exchanges for name, value in (exchange.extracted or {}).items()}
        merged |= {name: value for name, value in own.items() if merged.get(name) is None}
    return merged
