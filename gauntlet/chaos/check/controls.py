"""The clean runs of a check: whether they can be trusted, and what they show of the agent."""

import math
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

from gauntlet.chaos.audit import began, ended
from gauntlet.chaos.briefing import Briefing
from gauntlet.chaos.check.runs import AgentRun, TrialSetup, same_call
from gauntlet.chaos.modes.retry_storm import RETRY_AFTER_SECONDS

_FEWEST = 2
# How far above the agent's own pace a rate limit's wait is.
_PACES_IN_A_WAIT = 4
_ADD_A_RESET = "State from an earlier run may be why: add --reset"


class Controls:
    def __init__(self, run: Callable[[TrialSetup], AgentRun], resets: bool) -> None:
        """`resets` says that each run starts from the same state."""
        self._run, self._resets = run, resets
        self.runs: list[AgentRun] = []
        # Why no further run could be judged.
        self.flaw: str | None = None

    @property
    def sound(self) -> list[AgentRun]:
        return [each for each in self.runs if not each.failure]

    @property
    def failed(self) -> list[AgentRun]:
        return [each for each in self.runs if each.failure]

    def open(self) -> None:
        self.runs.append(first := self._run(TrialSetup()))
        if first.failure:
            self.flaw = f"with no fault on, {first.failure}"
        while first.calls and not self.flaw and len(self.sound) < _FEWEST:
            self.add()

    def add(self) -> None:
        """One bad run may be a model's whim. Two in a row are not."""
        for _ in range(2):
            self.runs.append(latest := self._run(TrialSetup()))
            if (trouble := self._trouble_with(latest)) is None:
                return
        self.flaw = f"with no fault on, {trouble}. {'' if self._resets else _ADD_A_RESET}".strip(". ")

    def briefing(self, is_guarded: bool) -> Briefing:
        """A guard has no pace of its own, and must not hold a call for longer than a client waits."""
        used = sorted({each["tool"] for run in self.sound for each in run.calls if each["executed"]})
        steps = math.ceil(_PACES_IN_A_WAIT * self._pace() / RETRY_AFTER_SECONDS)
        decisions = {each["tool"]: each.get("output", "") for each in self.runs[0].executions if each["gate"]}
        return Briefing(
            used=used, decisions=decisions, wait_s=RETRY_AFTER_SECONDS * (1 if is_guarded else max(1, steps))
        )

    def warnings(self) -> list[str]:
        first = self.runs[0]
        found = [each["detail"] for each in first.of("warning")]
        down = (each for each in first.of("server") if each["state"] == "unavailable")
        found += [f"The server {each['server']} is unavailable: {each['detail']}" for each in down]
        if undeclared := sorted({each["tool"] for each in first.writes if not each["declared"]}):
            names = ", ".join(undeclared)
            found.append(
                f"Nothing says that these only read, so they count as writes: {names}. Name reads under `reads`."
            )
        return list(dict.fromkeys(found))

    def _trouble_with(self, run: AgentRun) -> str | None:
        if run.failure:
            return f"in a later run {run.failure}"
        lacking = Counter(each["tool"] for each in self.runs[0].writes) - Counter(each["tool"] for each in run.writes)
        if lacking and not self._resets:
            return f"later runs leave out a write of {min(lacking)} that the first made"
        return None

    def _pace(self) -> float:
        """The longest that the agent took over a step. A pause between two polls counts only if there is no other."""
        steps: list[float] = []
        pauses: list[float] = []
        for run in (each for each in self.sound if each.calls):
            listed = [ended(each) for each in run.of("listed") if ended(each) <= began(run.calls[0])]
            steps += [began(run.calls[0]) - each for each in listed[-1:]]
            for one, following in pairwise(run.calls):
                (pauses if same_call(one) == same_call(following) else steps).append(began(following) - ended(one))
        return max(steps or pauses, default=0)
