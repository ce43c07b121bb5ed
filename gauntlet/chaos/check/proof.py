"""Says why a run is not proved to be like a clean one, and which of those reasons are evidence of damage."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from gauntlet.chaos.check.equality import TraceComparison
from gauntlet.chaos.check.runs import ADD_VERIFY, AgentRun, Objection, same_call, using
from gauntlet.chaos.check.tokens import fields_of
from gauntlet.chaos.check.traces import AgentTrace, CallSlot, effects, traces_of, writes_of

LEFT_OUT = "left out"
_UNDECLARED = "Its server does not say that it writes: if it only reads, name it under `reads`"
_IF_HARMLESS = "If a repeat does no harm, name the tool under `idempotent`, or add --verify"


@dataclass(slots=True)
class Proof:
    # With none, the run is proved to be like a clean one.
    gaps: list[Objection]
    # The texts of which only the figures and ids were compared.
    texts: list[str] = field(default_factory=list)


def prove(run: AgentRun, controls: list[AgentRun], *, may_stop: bool = False) -> Proof:
    """With `may_stop`, the start of a clean run's trace is enough."""
    tools, usual = _tools_of(run), list(map(_tools_of, controls))
    if may_stop and (longer := [one for one, its in zip(controls, usual, strict=True) if its[: len(tools)] == tools]):
        controls, usual = [_stopped(one, len(tools)) for one in longer], [tools] * len(longer)
    if not (alike := [one for one, its in zip(controls, usual, strict=True) if its == tools]):
        return Proof(list(_in_number(run, controls)) or [_reordered(run)])
    ours, theirs = traces_of(run, alike)
    comparison = TraceComparison(ours, theirs)
    gaps = [*(_unread(ours, theirs, may_stop)), *comparison.differences()]
    if any(gap.is_damage for gap in gaps) and _are_only_reordered(run, alike):
        gaps = [_reordered(run)]
    # A value says nothing of damage if the controls differ even in their writes, or the agent had first sent the usual.
    if len(alike) < len(controls) or _has_changed_a_refused_write(run, alike):
        gaps = [
            replace(gap, is_damage=False, text=f"{gap.text}. {ADD_VERIFY}") if gap.is_damage else gap for gap in gaps
        ]
    return Proof(gaps, list(dict.fromkeys(f"{text.path} of {text.slot.tool}" for text in comparison.texts)))


def _tools_of(run: AgentRun) -> list[str]:
    return [write["tool"] for write in writes_of(run)]


def _stopped(control: AgentRun, writes: int) -> AgentRun:
    first = writes_of(control)[writes : writes + 1]
    later = {call["id"] for one in first for call in control.sent[control.sent.index(one) :]}
    return replace(control, events=[event for event in control.events if event.get("id") not in later])


def _unread(ours: AgentTrace, theirs: list[AgentTrace], may_stop: bool) -> Iterator[Objection]:
    """A read after the last write counts only if it failed, or if the agent only reads."""
    writes = [slot for slot in theirs[0].calls if slot.is_a_write]
    for slot in (slot for slot in theirs[0].calls if slot not in ours.calls):
        failed = [call for call in using(slot.tool, ours.run.calls) if not call["ok"]]
        if slot.turn < len(writes):
            write = writes[slot.turn]
            # A person's yes to this very write is as good as the usual question.
            if theirs[0].calls[slot]["gate"] and ours.calls[write].get("approved"):
                continue
            text = (
                f"{write.tool} was executed without the {_asked(slot, theirs[0])} that every clean run made before it"
            )
            yield Objection(
                f"unread {slot.tool}", f"{text}. {ADD_VERIFY}", [*failed, ours.calls[write]], is_damage=False
            )
        elif not may_stop and (failed or not writes):
            is_given_up = not (writes or ours.run.agent.failed or using(slot.tool, ours.run.reads)) and bool(failed)
            text = f"the agent went without the {_asked(slot, theirs[0])} that every clean run made"
            yield Objection(LEFT_OUT, text if is_given_up else f"{text}. {ADD_VERIFY}", failed, is_given_up)


def _asked(slot: CallSlot, control: AgentTrace) -> str:
    return f"call of {slot.tool}" + f" with {same_call(control.calls[slot])[1][:100]}" * bool(slot.question)


def _in_number(run: AgentRun, controls: list[AgentRun]) -> Iterator[Objection]:
    for tool in dict.fromkeys(tool for one in (run, *controls) for tool in _tools_of(one)):
        ours, *theirs = (using(tool, writes_of(one)) for one in (run, *controls))
        served = [sum(write.get("ok", True) for write in one) for one in theirs]
        if len(ours) > (most := max(map(len, theirs))):
            text, is_declared = _compared(tool, len(ours), most), all(write["declared"] for write in ours)
            if (
                most
                and not ours[0]["idempotent"]
                and effects(ours, theirs) > max(effects(one, theirs) for one in theirs)
            ):
                yield Objection(f"more {tool}", f"{text}, and its answers show the further effect", ours)
                continue
            pairs = pairwise(map(same_call, writes_of(run)))
            is_a_repeat = any(a == b and a[0] == tool for a, b in pairs) and not ours[0]["idempotent"]
            mend = _UNDECLARED if not is_declared else _IF_HARMLESS if is_a_repeat else ADD_VERIFY
            lost = ". Its server never answered one of them" * any("ok" not in write for write in ours)
            yield Objection(f"more {tool}", f"{text}{lost}. {mend}", ours, is_damage=False)
        elif len(ours) < min(served):
            text = f"a write was left out: {_compared(tool, len(ours), min(served))}"
            yield Objection(
                LEFT_OUT, text if all(write["declared"] for write in theirs[0]) else f"{text}. {_UNDECLARED}"
            )


def _are_only_reordered(run: AgentRun, controls: list[AgentRun]) -> bool:
    written = [[dict(fields_of(write["input"])) for write in writes_of(one)] for one in (run, *controls)]
    steady = set.intersection(
        *({token for write in one for some in write.values() for token in some} for one in written[1:])
    )
    ours, *theirs = (
        [repr([(path, [token for token in write[path] if token in steady]) for path in sorted(write)]) for write in one]
        for one in written
    )
    return ours not in theirs and Counter(ours) in map(Counter, theirs)


def _has_changed_a_refused_write(run: AgentRun, controls: list[AgentRun]) -> bool:
    """A retry may rightly differ, as in its number of attempts."""
    made, usual = set(map(same_call, run.sent)), {write["tool"] for write in writes_of(controls[0])}
    unsent = (call for call in run.calls if call["tool"] in usual and not call["executed"])
    return any(same_call(call) not in made for call in unsent)


def _reordered(run: AgentRun) -> Objection:
    text = f"the agent made its writes in an order or a number that no clean run had. {ADD_VERIFY}"
    return Objection("reordered", text, writes_of(run), is_damage=False)


def _compared(tool: str, ours: int, theirs: int) -> str:
    words = [{0: "not at all", 1: "once", 2: "twice"}.get(each, f"{each} times") for each in (ours, theirs)]
    return f"{tool} was executed {words[0]}, and in a clean run {words[1]}"
