"""Smaller versions of a written plan, boldest first."""

import copy
import re
from collections.abc import Callable, Iterator
from typing import Any

from gauntlet.plan.assertions import DEFAULT_KIND, Assertion
from gauntlet.plan.freshness import READS
from gauntlet.plan.steps import Address, Written, lets_in, names_read, names_set, requests_in, walk
from gauntlet.plan.templates import names_in

_PRECONDITION = re.compile(r"version|revision|^_?rev$|etag|idempoten|^prev|^if[_-]|expected|^cas$", re.IGNORECASE)
_FIELD_PARTS = ("body", "form", "multipart", "query")


class _AddressedStep(dict[str, Any]):
    """A step or a lane that knows its place in the whole plan, whatever is dropped around it. A copy does too."""

    address: Address


def with_named_steps(plan: Written) -> Written:
    """An assertion that names its step by id survives the loss of other steps."""
    plan = copy.deepcopy(plan)
    for address, written in _steps(plan)[::-1]:
        known = _at(plan, address[:-1])[address[-1]] = _AddressedStep(written)
        known.address = address
    for assertion in plan.get("assertions", []):
        number = assertion.pop("step_index", None)
        if not assertion.get("step") and Assertion.kinds[assertion.get("kind", DEFAULT_KIND)].has_subject:
            step = plan["steps"][(number or 1) - 1]
            assertion["step"] = step["id"] = step.get("id") or f"step_{number or 1}_"
    return plan


def parts_of(plan: Written) -> frozenset[Address]:
    """Names each step, lane, copy and field that a reduction can drop. The plan is one from `with_named_steps`."""
    parts: list[Address] = []
    for step in (step for _, step in _steps(plan) if isinstance(step, _AddressedStep)):
        parts += [(*step.address, "copies", number) for number in range(step.get("copies") or 1)]
        for part in _FIELD_PARTS:
            parts += _fields((*step.address, part), step.get("request", {}).get(part))
    return frozenset(parts)


def without_bystanders(plan: Written, is_bystander: Callable[[Written], bool]) -> Written:
    """The likeliest large reduction, which saves finding the same steps one by one."""
    kept = [step for step in plan["steps"] if step.get("until") or not is_bystander(step)]
    return _without_orphans(_changed(plan, ("steps",), kept), plan)


def reductions(plan: Written, is_bystander: Callable[[Written], bool], controlled: bool) -> Iterator[Written]:
    """Only bystanders go, unless a serial control will vouch for what is left.

    It cannot vouch for `setup`, whose work may outlive an execution and so seem needless to the next.
    """
    lists = [*_lists(plan, "steps"), *_lists(plan, "setup")]
    free = [address for address in lists if controlled and address[0] == "steps"]
    for address in free:
        for index, lane in enumerate(_at(plan, address)):
            copies = lane.get("copies") or 1
            for fewer in sorted({count for count in (1, 2, 3, copies // 2, copies - 1) if 0 < count < copies}):
                yield _changed(plan, (*address, index, "copies"), fewer)
    for address in lists:
        items = _at(plan, address)
        for length in sorted({max(1, len(items) - 2), max(1, len(items) // 2), 1}, reverse=True):
            for start in range(len(items) - length, -1, -length):  # later steps first: less depends on them
                dropped = items[start : start + length]
                # Without its poll, a later step may see unfinished work, and a control may not by luck.
                if address[-1] not in ("race", "interleave") and any(each.get("until") for each in dropped):
                    continue
                if address in free or all(map(is_bystander, dropped)):
                    yield _without_orphans(_changed(plan, address, items[:start] + items[start + length :]), plan)
    for address in free:
        for index, step in enumerate(_at(plan, address)):
            for part in _FIELD_PARTS:
                yield from _without_fields(plan, (*address, index, "request", part), step.get("request", {}).get(part))


def bystanders(steps: list[Written], judged: list[Written]) -> Callable[[Written], bool]:
    """Tells the steps that plainly have no part in what is judged: other reads, and writes to other things."""
    paths = {step["request"]["path"] for step in judged}
    involved = {name for step in judged for name in _things(step, step)}
    # A step that names two things, such as a member and a team, ties one to the other.
    ties = [_things(step, step) for step in steps]
    while more := {name for tie in ties if tie & involved for name in tie} - involved:
        involved |= more
    # A request that names no one thing, such as a logout or a list, could involve anything.
    specific = all(_things(step, step["request"]["path"]) for step in judged)

    def is_bystander(step: Written) -> bool:
        request = step["request"]
        # Even a read can use up a quota or a one-time link.
        if step.get("session_headers") or request["path"] in paths:
            return False
        elsewhere = specific and _things(step, request["path"]) and not involved & _things(step, step)
        return request["method"] in READS or bool(elsewhere)

    return lambda step: "wait_ms" not in step and not lets_in([step]) and all(map(is_bystander, requests_in([step])))


def _things(step: Written, part: Any) -> set[str]:
    """The variables that the step makes, and those that this part of it uses."""
    used = names_read([step]) if part is step else names_in(part)
    return {name for name in used if name[0] != "$"}.union(step.get("extract", ()), step.get("let", ()))


def _lists(plan: Written, phase: str) -> list[Address]:
    """Where the lists of steps and of lanes are. A stress block's iteration stays whole."""
    found = (address for address, _ in walk(plan.get(phase, []), (phase,)))
    return [address[:-1] for address in found if address[-1] == 0 and "stress" not in address]


def _steps(plan: Written) -> list[tuple[Address, Written]]:
    return [each for phase in ("setup", "steps") for each in walk(plan.get(phase, []), (phase,))]


def _fields(address: Address, value: Any) -> Iterator[Address]:
    for key in value if isinstance(value, dict) else ():
        yield (*address, key)
        yield from _fields((*address, key), value[key])


def _without_fields(plan: Written, address: Address, value: Any) -> Iterator[Written]:
    for key in value if isinstance(value, dict) else ():
        if not _is_precondition(key, value[key]):
            yield _changed(plan, address, {name: item for name, item in value.items() if name != key})
        yield from _without_fields(plan, (*address, key), value[key])


def _is_precondition(key: str, value: Any) -> bool:
    """Without a version or a key from an earlier answer, a correct service may rightly let both racers win."""
    return bool(_PRECONDITION.search(key)) or any(name[0] != "$" for name in names_in(value))


def _without_orphans(smaller: Written, plan: Written) -> Written:
    """Drops the cleanup of what is no longer created."""

    def made(one: Written) -> set[str]:
        return set(names_set(one.get("setup", []) + one["steps"]))

    if gone := plan.get("cleanup") and made(plan) - made(smaller):
        smaller["cleanup"] = [step for step in smaller["cleanup"] if not gone & names_read([step])]
    return smaller


def _at(value: Any, address: Address) -> Any:
    for key in address:
        value = value[key]
    return value


def _changed(plan: Written, address: Address, value: Any) -> Written:
    plan = copy.deepcopy(plan)
    _at(plan, address[:-1])[address[-1]] = copy.deepcopy(value)
    return plan
