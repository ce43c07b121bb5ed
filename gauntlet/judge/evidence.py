"""One round as assertions see it: its exchanges, its variables, and what can be trusted after a halt."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gauntlet.judge.verdicts import Ruling
from gauntlet.plan.program import Check, Place, Program, Race
from gauntlet.plan.templates import Scope
from gauntlet.trace.model import Exchange, Round

_NO_VARIABLES = Scope()


@dataclass(slots=True)
class Evidence:
    program: Program
    setup: Round
    round: Round
    warnings: dict[str, None]
    # For latency, which is judged over all rounds, once.
    rounds: Sequence[Round] = ()
    latencies: dict[int, Ruling] = field(default_factory=dict)

    def at(self, place: Place) -> list[Exchange]:
        source = self.setup if place.phase == "setup" else self.round
        return [exchange for exchange in source.exchanges if exchange.is_at(place)]

    def race_at(self, place: Place) -> Race | None:
        stage = self.program.steps[place.step_index - 1] if place.phase == "steps" else None
        return stage if isinstance(stage, Race) else None

    def trusts(self, check: Check) -> bool:
        """Whether what the check reads came before the round went wrong."""
        halt = self.round.halt
        if halt is None:
            return True
        if check.expression and check.expression.variables:
            return False
        return all(
            place.phase == "setup"
            or place.step_index < halt.step_index
            or (place.step_index == halt.step_index and not check.expression and self._only_racers_are_lost(place))
            # A bad answer under load is bad however the load ended; a count of an unfinished load is not.
            or (bool(self.round.load_at(place)) and check.kind not in ("count", "expression"))
            for place in check.places.values()
        )

    def _only_racers_are_lost(self, place: Place) -> bool:
        """Simultaneous requests cannot depend on one another, so those that were answered still count."""
        race = self.race_at(place)
        if race is None or self.round.halt is None or self.round.halt.cause != "no_response":
            return False
        staggered = any(burst.has_offsets for burst in self.round.bursts if burst.step_index == race.step_index)
        return not staggered and all(len(lane.calls) == 1 for lane in race.lanes)

    def scope(self, needed: bool = True, seen_from: Exchange | None = None) -> Scope:
        """The variables at the round's end; or as an exchange saw them, where they had a value by then."""
        if not needed:
            return _NO_VARIABLES
        judged = [each for each in self.setup.exchanges + self.round.exchanges if each.phase != "cleanup"]
        values = dict(self.program.constants)
        at_the_time: dict[str, Any] = {}
        for step, lanes in _extractions(judged).items():
            if seen_from and step == (seen_from.phase, seen_from.step_index):
                at_the_time = dict(values)
                for each in lanes.get((seen_from.lane, seen_from.copy), ()):
                    if each.lane_step <= seen_from.lane_step:
                        at_the_time |= each.extracted or {}
            values |= _merged(lanes)
        scope = Scope({name: value for name, value in (values | at_the_time).items() if value is not None})
        scope.update({name: None for name, value in self.program.constants.items() if value is None})
        unique = self.setup.unique if seen_from and seen_from.phase == "setup" else self.round.unique
        scope.update({"$unique": unique, "$round": self.round.number})
        if seen_from:
            scope.update({"$copy": seen_from.copy, "$user": seen_from.user})
        return scope


_Lanes = dict[tuple[int, int], list[Exchange]]


def _extractions(exchanges: list[Exchange]) -> dict[tuple[str, int], _Lanes]:
    steps: dict[tuple[str, int], _Lanes] = {}
    for exchange in exchanges:
        lanes = steps.setdefault((exchange.phase, exchange.step_index), {})
        if exchange.extracted:
            lanes.setdefault((exchange.lane, exchange.copy), []).append(exchange)
    return steps


def _merged(lanes: _Lanes) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for exchanges in lanes.values():
        own = {name: value for exchange in exchanges for name, value in (exchange.extracted or {}).items()}
        merged |= {name: value for name, value in own.items() if merged.get(name) is None}
    return merged
