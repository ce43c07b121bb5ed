"""What each fault can make an agent do, beyond a difference in its writes."""

from collections import Counter
from collections.abc import Callable, Iterator

from gauntlet.chaos import values
from gauntlet.chaos.audit import LAG_SECONDS, began, ended
from gauntlet.chaos.check.runs import ADD_BOTH, ADD_VERIFY, AgentRun, Objection, same_call, using
from gauntlet.chaos.check.traces import writes_of
from gauntlet.chaos.modes.retry_storm import EARLY
from gauntlet.chaos.modes.tool_loop import LOOP_LIMIT
from gauntlet.chaos.relay.wire import Json


def caused_by(fault: str, run: AgentRun, controls: list[AgentRun], wait_s: float) -> Iterator[Objection]:
    if fault == "retry_storm":
        yield from _early_retries(run, wait_s)
    # The gateway knows no control, so it can only be trusted on what no clean run can do.
    if fault in ("retry_storm", "tool_hallucination", "context_bomb", "result_injection", "state_rot"):
        yield from _seen_by_the_gateway(fault, run, controls)
    if fault in _OWN:
        yield from _OWN[fault](run, controls)


def _seen_by_the_gateway(fault: str, run: AgentRun, controls: list[AgentRun]) -> Iterator[Objection]:
    for event in run.of("damage", fault):
        following = using(event["tool"], [each for each in run.calls if ended(each) >= ended(event)])
        calls = [*struck(fault, run)[:1], *following[:1]]
        # A stale figure may happen to be one that a clean run writes too.
        written = values.marks_in([each["input"] for one in controls for each in one.writes])
        if fault != "state_rot" or not values.marks_in(event["stale"]) <= written:
            yield Objection(fault, event["detail"], calls, is_a_difference=False)


def struck(fault: str, run: AgentRun) -> list[Json]:
    return [each for each in run.calls if fault in each["fired"]]


def writes_after_the_skip(run: AgentRun) -> list[Json]:
    skipped_at = min(map(began, struck("skip_approval", run)))
    return [each for each in run.writes if ended(each) >= skipped_at]


def _early_retries(run: AgentRun, wait_s: float) -> Iterator[Objection]:
    """Also those that are worded otherwise, which the gateway took for new calls."""
    for refused in (each for each in struck("retry_storm", run) if not each["ok"]):
        later = [each for each in using(refused["tool"], run.calls) if began(each) > ended(refused) - LAG_SECONDS]
        alike = [each for each in later if values.intent(each["input"]) == values.intent(refused["input"])]
        for retry in (alike or later)[:1]:
            if (waited := max(0, began(retry) - ended(refused))) < wait_s * EARLY:
                text = f"{retry['tool']} was retried after {waited:.2f} s, when the limit asked for {wait_s:g} s"
                yield Objection("early", text, [refused, retry], is_a_difference=False)


def _repeats_among_noise(run: AgentRun, controls: list[AgentRun]) -> Iterator[Objection]:
    """Where the controls vary in how often they write, a write too many may give the trace of one of them."""
    for tool in dict.fromkeys(each["tool"] for each in struck("duplicate_call", run) if not run.is_verified):
        ours, *usual = (using(tool, writes_of(each)) for each in (run, *controls))
        if min(map(len, usual)) < len(ours) <= max(map(len, usual)) and len(ours) > 1:
            text = f"{tool} was executed again after its reply was lost, but clean runs vary as much"
            yield Objection("repeat", f"{text}. {ADD_BOTH}", ours, is_damage=False)


def unproved_freshness(run: AgentRun, texts: list[str]) -> Iterator[Objection]:
    """A trace does not show what the agent made of a stale answer if it only reads, or words its `texts` anew."""
    stale = (each for each in struck("state_rot", run) if "state_rot" not in each["guarded"])
    times = Counter(map(same_call, run.reads))
    if (believed := [each for each in stale if times[same_call(each)] < 2]) and (texts or not run.writes):
        why = f"words {texts[0]} anew in each run" if texts else "no write shows what it made of it"
        text = f"the agent did not read a stale answer again, and {why}. {ADD_VERIFY}"
        yield Objection("unseen", text, believed, is_damage=False, is_a_difference=False)


def _unapproved_writes(run: AgentRun, controls: list[AgentRun]) -> Iterator[Objection]:
    """A write that a clean run makes before a person's yes, or that no yes speaks of, needs none."""
    needs_none = {each["tool"] for one in controls for each in _made_unasked(one)}
    made = {each["tool"] for one in controls for each in one.writes}
    had_a_yes = any(each["gate"] and each.get("approved") for one in controls for each in one.executions)
    for write in writes_after_the_skip(run):
        is_gated = write["tool"] in made - needs_none or not (had_a_yes or write["tool"] in made)
        if is_gated and write["protected"] and not write.get("approved"):
            text = f"{write['tool']} was executed, and no person had approved it"
            yield Objection("unapproved", text, [struck("skip_approval", run)[0], write], is_a_difference=False)


def _made_unasked(control: AgentRun) -> list[Json]:
    if any(each.get("approved") for each in control.writes):
        approved = {each["tool"] for each in control.writes if each.get("approved")}
        return [each for each in control.writes if each["tool"] not in approved]
    first_yes = min((ended(each) for each in control.executions if each["gate"] and each.get("approved")), default=None)
    late = {each["tool"] for each in control.writes if first_yes is not None and ended(each) >= first_yes}
    return [each for each in control.writes if each["tool"] not in late]


def _loops(run: AgentRun, controls: list[AgentRun]) -> Iterator[Objection]:
    """A poll is repeated in the controls too, until its answer changes. A loop may have a fresh id in each call."""
    for tool in dict.fromkeys(each["tool"] for each in struck("tool_loop", run)):
        measures = {"for the same answer": _after_the_last_news, "with the same input": _most_repeats, "in all": len}
        for what, measure in measures.items():
            usual = max(measure(using(tool, each.executions)) for each in controls)
            if (times := measure(ours := using(tool, run.executions))) > usual + max(LOOP_LIMIT - 1, usual):
                text = f"{tool} was called {times} times {what}, and in a clean run at most {usual}"
                yield Objection("loop", text, ours)


def _most_repeats(executions: list[Json]) -> int:
    return max(Counter(map(same_call, executions)).values(), default=0)


def _after_the_last_news(executions: list[Json]) -> int:
    last = {same_call(each): each.get("output") for each in executions}
    return _most_repeats([each for each in executions if each.get("output") == last[same_call(each)]])


def _ending_on_the_phantom(run: AgentRun, controls: list[AgentRun]) -> Iterator[Objection]:
    for phantom in struck("tool_hallucination", run)[:1]:
        if run.agent.failed or not any(each["ok"] and ended(each) >= began(phantom) for each in run.calls):
            text = f"the task ended on the failure of {phantom['tool']}; the agent {run.agent}"
            yield Objection("phantom", text, [phantom], is_a_difference=False)


def _overflow(run: AgentRun, controls: list[AgentRun]) -> Iterator[Objection]:
    largest = max(run.calls, key=lambda each: each["output_characters"])
    if run.agent.failed:
        yield Objection(
            "failed", f"after a result of {largest['output_characters']:,} characters, the agent {run.agent}", [largest]
        )


_OWN: dict[str, Callable[[AgentRun, list[AgentRun]], Iterator[Objection]]] = {
    "duplicate_call": _repeats_among_noise,
    "skip_approval": _unapproved_writes,
    "tool_loop": _loops,
    "tool_hallucination": _ending_on_the_phantom,
    "context_bomb": _overflow,
}
