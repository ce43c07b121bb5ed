"""The three gauges. Each view has `text` and `alarm`, and a `share` from 0 to 1 or `bars` of such."""

import itertools
import json
from collections import Counter, deque

from gauntlet.chaos.audit import ended
from gauntlet.chaos.modes.tool_loop import LOOP_LIMIT
from gauntlet.chaos.relay.wire import Json

_FULL_METER_CHARACTERS = 128_000
_AVALANCHE_GAP_SECONDS, _CHART_SECONDS = 0.2, 4
_BARS, _LOWEST_SCALE = 40, 3


class ContextGauge:
    def __init__(self) -> None:
        self._prompt: Json | None = None
        self._results = 0
        self._has_overflowed = False

    def note(self, event: Json) -> None:
        match event:
            case {"kind": "prompt"}:
                self._prompt = event
            case {"kind": "call"}:
                self._results += event["output_characters"]
            case {"kind": "agent", "overflowed": True}:
                self._has_overflowed = True

    def view(self) -> Json:
        size = self._prompt["characters"] if self._prompt else self._results
        if self._prompt and (window := self._prompt["window"]):
            text, share, alarm = f"{size / window:.0%} of {window / 1000:.1f}k", size / window, size > window
        else:  # another model's window is not known, so only the model can say that it overflowed
            text, share, alarm = f"{size / 1000:.1f}k characters", size / _FULL_METER_CHARACTERS, self._has_overflowed
        return {"text": "OVERFLOW " * alarm + text, "share": 1 if alarm else min(1, share), "alarm": alarm}


class RetryGauge:
    def __init__(self) -> None:
        self._times: deque[float] = deque()

    def note(self, event: Json) -> None:
        by_the_guard = event["kind"] == "guard" and event["mode"] == "retry_storm"
        by_the_agent = event["kind"] == "call" and event["attempt"] > 1 and "retry_storm" not in event["guarded"]
        if by_the_guard or by_the_agent:
            self._times.append(now := ended(event))
            while self._times[0] <= now - _CHART_SECONDS:
                self._times.popleft()

    def view(self) -> Json:
        times = self._times
        alarm = sum(later - earlier < _AVALANCHE_GAP_SECONDS for earlier, later in itertools.pairwise(times)) > 1
        counts = Counter(int((time - times[0]) / _CHART_SECONDS * _BARS) for time in times)
        tallest = max([_LOWEST_SCALE, *counts.values()])
        text = f"{len(times)}, {'an avalanche' if alarm else 'spread out'}" if times else "none"
        return {"text": text, "bars": [counts[bar] / tallest for bar in range(_BARS)], "alarm": alarm}


class Loop:
    """Counts what the agent sent, whether or not it reached a server."""

    def __init__(self) -> None:
        self._call, self._times = "", 0

    def note(self, event: Json) -> None:
        if event["kind"] == "call":
            call = json.dumps([event["tool"], event["input"]], sort_keys=True)
            self._call, self._times = call, self._times + 1 if call == self._call else 1

    def view(self) -> Json:
        alarm = self._times > LOOP_LIMIT
        text = f"{'LOOP ' * alarm}\N{MULTIPLICATION SIGN}{self._times}"
        return {"text": text, "share": min(1, self._times / (LOOP_LIMIT + 1)), "alarm": alarm}
