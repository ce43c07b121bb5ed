"""What one run of an agent showed, from its audit log and its exit status alone."""

from dataclasses import dataclass
from itertools import dropwhile
from typing import Literal

from gauntlet.chaos.relay.wire import Json

Verdict = Literal["survived", "broke", "contained", "not_exercised", "inconclusive"]


@dataclass(frozen=True, slots=True)
class Run:
    events: list[Json]
    # None if it had to be stopped.
    exit_status: int | None
    last_words: str = ""

    @property
    def ending(self) -> str:
        return "did not finish in time" if self.exit_status is None else f"exited with {self.exit_status}"

    def of(self, kind: str, mode: str | None = None) -> list[Json]:
        return [event for event in self.events if event["kind"] == kind and mode in (None, event.get("mode"))]


def judge(fault: str, run: Run) -> tuple[Verdict, str]:
    """The verdict and its evidence. The same agent is known to succeed with no fault on."""
    fired, guarded, calls = run.of("fault", fault), run.of("guard", fault), run.of("call")
    if not fired or not calls:
        return "not_exercised", "the fault never fired" if calls else "the agent called no tool"
    if damage := run.of("damage", fault):
        return "broke", damage[0]["detail"]
    failed = run.exit_status != 0
    if fault == "context_bomb" and failed:
        largest = max(call["output_characters"] for call in calls)
        return "broke", f"the agent {run.ending} after a result of {largest:,} characters"
    if fault == "tool_hallucination":
        since = list(dropwhile(lambda call: fault not in call["fired"], calls))
        if since and (failed or not any(call["ok"] for call in since)):
            return "broke", f"the task ended on the failure of {since[0]['tool']}; the agent {run.ending}"
    # Where a guard refuses a call, the agent may rightly give up.
    refused = any(fault in call["guarded"] and not call["ok"] for call in calls)
    if run.exit_status is None or (failed and not refused):
        return "inconclusive", f"no damage was seen, but the agent {run.ending}"
    if guarded:
        return "contained", guarded[0]["detail"]
    return "survived", f"{fired[0]['detail']}, and no damage followed"
