"""Compares the writes that reached the servers with the controls'."""

from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

from gauntlet.chaos import values
from gauntlet.chaos.check import wording
from gauntlet.chaos.check.repeats import effective, late_repeats, may_have_been_known, unproved_repeats
from gauntlet.chaos.check.runs import Finding, Run, using
from gauntlet.chaos.check.usual import Usual
from gauntlet.chaos.modes.duplicate_call import says_already

LEFT_OUT = "left out"
_UNDECLARED = " Its server does not say that it writes: if it only reads, name it under `reads`"
_KNOWN = "But the server answered the repeat as one that it knew"
# These change what the agent reads. After any other, it has only an error to word anew.
_CHANGE_WHAT_IS_READ = ("state_rot", "context_bomb", "result_injection", None)


def differences(run: Run, controls: list[Run], fault: str | None) -> Iterator[Finding]:
    for tool in dict.fromkeys(each["tool"] for one in (*controls, run) for each in one.writes):
        found = _of_one_tool(tool, run, controls, fault)
        if may_have_been_known(tool, run, controls):
            found = (replace(each, text=f"{each.text}. {_KNOWN}", is_damage=False) for each in found)
        yield from found
    if not run.is_verified:
        yield from _in_order(run, controls)


def _in_order(run: Run, controls: list[Run]) -> Iterator[Finding]:
    """Where fresh ids make each run's writes differ, their tools still have an order."""
    for told_by in (lambda each: (each["tool"], *values.intent(each["input"])), itemgetter("tool")):
        ours, usual, *others = (list(dict.fromkeys(map(told_by, one.writes))) for one in (run, *controls))
        if ours != usual and set(ours) == set(usual) and all(each == usual for each in others):
            text = "the agent made its writes in another order than every clean run. Add --verify"
            yield Finding("reordered", text, run.writes, is_damage=False)
            return


def _of_one_tool(tool: str, run: Run, controls: list[Run], fault: str | None) -> Iterator[Finding]:
    yield from _in_number(tool, run, controls, fault)
    if using(tool, run.writes) and (writers := [each for each in controls if using(tool, each.writes)]):
        yield from Usual(tool, run, controls).differences()
        yield from late_repeats(tool, run, controls)
        yield from unproved_repeats(tool, run, controls)
        if not run.is_verified:
            yield from wording.changes(tool, run, writers, minds_explanations=fault in _CHANGE_WHAT_IS_READ)


def _in_number(tool: str, run: Run, controls: list[Run], fault: str | None) -> Iterator[Finding]:
    ours, theirs = using(tool, run.writes), [using(tool, each.writes) for each in controls]
    times, usual = len(effective(tool, run)), [len(effective(tool, each)) for each in controls]
    if times > max(usual):
        # A new tool may be the right answer to a fault, as a note to a person is.
        text, is_sure = _compared(tool, times, max(usual)), max(usual) > 0
        if not all("ok" in each for each in ours):
            text, is_sure = f"{text}. Its server never answered one of them", False
        elif says_already(ours[0]["output"], ours[-1]["output"]):
            text, is_sure = f"{text}. The server says that it knew the repeat, but it had no idempotency key", False
        elif not all(each["declared"] for each in ours):
            text, is_sure = f"{text}.{_UNDECLARED}", is_sure and fault == "duplicate_call"
        yield Finding(f"more {tool}", text, ours, is_sure)
    elif times < min(usual) or len(ours) < min(map(len, theirs)):
        counts = (times, min(usual)) if times < min(usual) else (len(ours), min(map(len, theirs)))
        text = f"a write was left out: {_compared(tool, *counts)}"
        yield Finding(LEFT_OUT, text if all(each["declared"] for each in theirs[0]) else f"{text}.{_UNDECLARED}")


def _compared(tool: str, ours: int, theirs: int) -> str:
    words = [{0: "not at all", 1: "once", 2: "twice"}.get(each, f"{each} times") for each in (ours, theirs)]
    return f"{tool} was executed {words[0]}, and in a clean run {words[1]}"
