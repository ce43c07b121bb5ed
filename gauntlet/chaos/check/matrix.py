"""Runs an agent clean, and then under each fault, without and with its guard."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from gauntlet.chaos.check.agent import CONFIG_VARIABLE
from gauntlet.chaos.check.controls import Controls
from gauntlet.chaos.check.runs import AgentRun, TrialSetup
from gauntlet.chaos.check.verdicts import ChaosRuling, Verdict, judge
from gauntlet.chaos.relay.wire import Json

# So many controls must have agreed, one of them after the run, before a difference is blamed on a fault.
_CONTROLS_TO_CONFIRM = 4
_MOST_CALLS_SHOWN, _LONGEST_SHOWN = 6, 160


@dataclass(frozen=True, slots=True)
class MatrixRow:
    fault: str
    guard: bool
    verdict: Verdict
    evidence: str
    # False where the guard ran alone.
    fault_on: bool = True
    calls: list[str] = field(default_factory=list)
    folder: str | None = None


class Matrix:
    """One run at a time, since the agent's servers may keep state."""

    def __init__(self, run: Callable[[TrialSetup], AgentRun], resets: bool) -> None:
        self._run, self.controls = run, Controls(run, resets)
        self.controls.open()

    def rows(self, faults: Sequence[str], guards_alone: bool) -> Iterator[MatrixRow]:
        for fault in faults:
            yield self._row(fault, fault_on=True, guard=False)
            yield self._row(fault, fault_on=True, guard=True)
            if guards_alone:
                yield self._row(fault, fault_on=False, guard=True)

    def _row(self, name: str, fault_on: bool, guard: bool) -> MatrixRow:
        run = self.controls.runs[-1]
        if self.controls.flaw:
            ruling = ChaosRuling("inconclusive", self.controls.flaw)
        elif not self.controls.runs[0].calls:
            ruling = ChaosRuling("not_exercised", f"the agent called no tool. Does it use ${CONFIG_VARIABLE}?")
        else:
            trial = TrialSetup([name] * fault_on, [name] * guard, self.controls.briefing(guard))
            ruling = self._confirmed(trial, run := self._run(trial))
        folder = str(run.folder) if run.folder else None
        return MatrixRow(name, guard, ruling.verdict, ruling.evidence, fault_on, _shown(ruling.calls), folder)

    def _confirmed(self, trial: TrialSetup, run: AgentRun) -> ChaosRuling:
        controls, ruling, is_followed = self.controls, judge(trial, run, self.controls), False
        while ruling.is_a_difference and not controls.flaw:
            if is_followed and len(controls.sound) >= _CONTROLS_TO_CONFIRM:
                break
            controls.add()
            ruling, is_followed = judge(trial, run, controls), True
        return (
            ChaosRuling("inconclusive", controls.flaw, ruling.calls)
            if controls.flaw and ruling.verdict != "broke"
            else ruling
        )


def _shown(calls: list[Json]) -> list[str]:
    def cut(text: str) -> str:
        return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…"

    lines = [
        f"{each['tool']} {cut(json.dumps(each['input'], ensure_ascii=False))} -> "
        + cut(" ".join(str(each.get("output", "no answer")).split()))
        for each in calls
    ]
    if len(lines) > _MOST_CALLS_SHOWN:
        lines[2:-3] = [f"… and {len(lines) - 5} more"]
    return lines
