"""A round's outcome: the racers' statuses, and the statuses and bodies of the steps after the race.

Racers' bodies are left out, because a service may read again after it writes.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from gauntlet.judge.serial.masking import MASKED, TIME, Mask, Names, Times, annotate
from gauntlet.judge.serial.schedules import Racer, SerialRules, Skipped
from gauntlet.judge.serial.sharing import SharedLists
from gauntlet.plan import effort
from gauntlet.plan.jsonvalue import canonical
from gauntlet.plan.matchers import is_present
from gauntlet.plan.program import Program, calls_of
from gauntlet.plan.templates import Scope
from gauntlet.trace.model import Exchange, Round, Trace

# A field's name and its value.
Fields = dict[str, Any]
_NAME = re.compile(r"\{[\w$]+\}")


@dataclass(frozen=True, slots=True)
class Outcome:
    before: list[str]
    statuses: Fields
    tally: Fields
    # Annotated trees, by step.
    bodies: dict[str, Any]
    # What `observe` adds, by racer: for each copy, its statuses and an annotated tree.
    observed: dict[str, list[tuple[str, Any]]]

    @property
    def tree(self) -> dict[str, Any]:
        return self.bodies | {"observed": [tree for copies in self.observed.values() for _, tree in copies]}

    def without_other_rounds(self, shared: SharedLists) -> "Outcome":
        return replace(self, bodies=shared.own_rows(self.bodies))

    def state(self, mask: Mask) -> Fields:
        fields: Fields = {}
        for step, body in self.bodies.items():
            _flatten(mask.apply(body, (step,)), step, fields)
        for name, copies in self.observed.items():
            seen = [[statuses, mask.apply(tree, ("observed", "*"))] for statuses, tree in copies]
            fields[f"{name} observed"] = sorted(seen, key=canonical)
        if self.observed:
            fields["all observed"] = sorted(
                (each for name in self.observed for each in fields[f"{name} observed"]), key=canonical
            )
        return fields


class Reader:
    """Reads outcomes out of one trace's rounds."""

    def __init__(self, program: Program, rules: SerialRules, racers: list[Racer], trace: Trace) -> None:
        self._rules, self._racers = rules, racers
        self._times = Times(trace.started_at, canonical([program.plan.as_written(), program.constants]))
        self._uniques = {each.unique for each in (*trace.rounds, *trace.controls)}
        self._first_race = program.races[0].step_index
        self._barrier_at = {
            (race.step_index, n): lane.barrier_at for race in program.races for n, lane in enumerate(race.lanes)
        }
        self._keys = {name: key for call, _ in calls_of(program.steps) for name, key in call.source_keys.items()}

    def read(self, record: Round, skipped: Skipped) -> Outcome:
        """Raises Undecidable."""
        effort.check()
        exchanges = [each for each in record.exchanges if each.phase == "steps"]
        names = self._names(record, exchanges)
        before: list[str] = []
        raced: dict[Any, Exchange] = {}
        statuses: Fields = {}
        bodies: dict[str, Any] = {}
        for each in exchanges:
            barrier_at = self._barrier_at.get((each.step_index, each.lane))
            if barrier_at is not None and each.lane_step >= barrier_at:
                raced[each.turn] = each
            elif each.step_index <= self._first_race:
                before.append(each.result)
            elif barrier_at is None and each.response:
                step = each.step or f"step {each.step_index}"
                statuses[f"{step} status"] = each.result
                bodies[step] = annotate(each.response.whole_body(), "", names, self._times)
        by_name: dict[str, list[str]] = {}
        observed: dict[str, list[tuple[str, Any]]] = {}
        tally: Counter[str] = Counter()
        for racer in self._racers:
            own = [raced[turn] for turn in racer.turns(skipped) if turn in raced]
            if own:
                results = " then ".join(each.result for each in own)
                by_name.setdefault(f"{racer.name} status", []).append(results)
                tally.update(f"racers that got {each.result}" for each in own)
                if self._rules.observe:
                    observed.setdefault(racer.name, []).append((results, [self._observe(each, names) for each in own]))
        statuses |= {name: _tallied(results) for name, results in by_name.items()}
        return Outcome(sorted(before), statuses, dict(tally), bodies, observed)

    def _observe(self, exchange: Exchange, names: Names) -> Any:
        found = {
            path: selector.or_missing(exchange.response) for path, selector in self._rules.observe if exchange.response
        }
        return {
            path: annotate(value, path.rpartition(".")[2], names, self._times)
            for path, value in found.items()
            if is_present(value)
        }

    def _names(self, record: Round, exchanges: list[Exchange]) -> Names:
        built_in = Scope({"$unique": record.unique})
        extracted = [
            (name, self._keys.get(name), value) for each in exchanges for name, value in (each.extracted or {}).items()
        ]
        values = [*((name, None, built_in[name]) for name in ("$unique", "$round_uuid")), *extracted]
        return Names(values, record.unique, self._uniques)


def shows_nothing(state: Fields) -> bool:
    """Whether there were bodies to compare, and masking left nothing of them."""
    leaves = [leaf for name, value in state.items() if not name.endswith(" length") for leaf in _leaves(value)]
    hidden = [leaf for leaf in leaves if leaf in (MASKED, TIME)]
    counts = any(name.endswith(" length") for name in state)
    return bool(hidden) and not counts and all(map(_says_nothing, leaves))


def _says_nothing(leaf: Any) -> bool:
    """An echo of the id that was asked for is the same whatever the race did."""
    return leaf in (MASKED, TIME, "", None) or (isinstance(leaf, str) and bool(_NAME.fullmatch(leaf)))


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, dict | list):
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in _leaves(item)]
    return [value]


def _tallied(results: list[str]) -> str:
    return (
        results[0] if len(results) == 1 else ", ".join(f"{n} x {each}" for each, n in sorted(Counter(results).items()))
    )


def _flatten(value: Any, name: str, fields: Fields) -> None:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            _flatten(item, f"{name}.{key}", fields)
        return
    fields[name] = value
    if isinstance(value, list):
        fields[f"{name} length"] = len(value)
