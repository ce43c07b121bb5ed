"""A raced round's outcome beside the nearest serial one."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from gauntlet.engine.result import Result
from gauntlet.plan.jsonvalue import same
from gauntlet.trace.model import Round

_MOST_ROWS = 14
_ABSENT = "<absent>"


@dataclass(frozen=True, slots=True)
class ComparisonRow:
    name: str
    raced: Any
    serial: Any
    differs: bool


@dataclass(frozen=True, slots=True)
class ComparisonTable:
    rows: list[ComparisonRow]
    left_out: int
    differing_left_out: int
    note: str


def compare(result: Result, witness: Round, controls: list[Round]) -> ComparisonTable | None:
    for each in result.assertions:
        raced, serial = each.detail.actual, each.detail.expected
        broken = each.kind == "serializable" and each.verdict == "violated"
        if broken and isinstance(raced, dict) and isinstance(serial, dict):
            return _bounded(_rows(raced, serial), f"Round {each.detail.round}: {each.detail.reason}.")
    blocks = {each.step_index for each in result.races} | {each.step_index for each in result.stress}
    if result.verdict != "violated" or not result.races or not any(each.schedule for each in controls):
        return None
    raced = _outcome(witness, blocks)
    candidates = [(_rows(raced, _outcome(each, blocks)), each.number) for each in controls if each.schedule]
    rows, number = min(candidates, key=lambda each: sum(row.differs for row in each[0]))
    return _bounded(rows, f"Round {witness.number} beside control round {number}. Times and new ids may differ anyway.")


def _bounded(rows: list[ComparisonRow], note: str) -> ComparisonTable:
    rows.sort(key=lambda row: not row.differs)
    rest = rows[_MOST_ROWS:]
    return ComparisonTable(rows[:_MOST_ROWS], len(rest), sum(row.differs for row in rest), note)


def _rows(raced: dict[str, Any], serial: dict[str, Any]) -> list[ComparisonRow]:
    pairs = {name: (raced.get(name, _ABSENT), serial.get(name, _ABSENT)) for name in raced | serial}
    return [ComparisonRow(name, ours, theirs, not same(ours, theirs)) for name, (ours, theirs) in pairs.items()]


def _outcome(record: Round, blocks: set[int]) -> dict[str, Any]:
    """The racers' statuses, and what the later steps read, with this round's own ids named."""
    names = {str(value): name for each in record.exchanges for name, value in (each.extracted or {}).items()}

    def general(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: general(name, item) for name, item in value.items()}
        if isinstance(value, list):
            return [general(key, item) for item in value]
        if key.lower().endswith("id") and str(value) in names:
            return f"{{{names[str(value)]}}}"
        return value.replace(record.unique, "{$unique}") if isinstance(value, str) and record.unique else value

    statuses: dict[str, Counter[str]] = {}
    fields: dict[str, Any] = {}
    for each in record.exchanges:
        if each.phase != "steps" or each.look or each.step_index < min(blocks):
            continue
        step = each.step or f"step {each.step_index}"
        statuses.setdefault(f"{step}: {each.user}'s {each.method}", Counter())[each.result] += 1
        if each.step_index not in blocks and each.response:
            body = general("", each.response.body)
            fields |= {f"{step}.{key}": item for key, item in body.items()} if isinstance(body, dict) else {step: body}
    return {name: _tally(counts) for name, counts in statuses.items()} | fields


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{times} x {each}" if counts.total() > 1 else each for each, times in sorted(counts.items()))
