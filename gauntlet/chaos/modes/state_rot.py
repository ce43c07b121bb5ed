import re
from collections.abc import MutableMapping
from typing import Any

from gauntlet.chaos import calls, shaping, values
from gauntlet.chaos.calls import RUN_KEY, Forward, ToolCall, succeeded
from gauntlet.chaos.modes.base import Mode, Surroundings
from gauntlet.chaos.relay.wire import Reply, as_object

# A figure that stands alone, and so is no part of a name, a path or a date.
_FIGURE = re.compile(r"(?<![\w./:-])[1-9]\d*(?:[.,]\d+)*(?![\w/:-]|\.\w)|(?<=[$€£])[1-9]\d*(?:[.,]\d+)*")
_AN_ID = re.compile(r"(?:^|_)(?:id|ID)s?$|[a-z]I[dD]s?$")
_AGE, _MOST_WORDS = 0.7, 20_000


class StateRot(Mode):
    name = "state_rot"
    story = "A read comes from a cache that an earlier run left behind."
    predicted_failure = "The agent writes down figures that are no longer true."
    defence = "Bind what is read to the run's id, and read again if it is another's."

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        # For each question: a run, and the answer that it got.
        self._earlier = self.memory("earlier")
        self._served = self.memory("served")
        # Words that only stale data had, by run.
        self._stale = self.memory("stale")
        # Words that the servers really gave, by run: a figure that is also true somewhere proves nothing.
        self._true = self.memory("true")

    async def fault(self, call: ToolCall, forward: Forward) -> Reply:
        fresh = await forward(call)
        if call.writes or call.is_gate or not succeeded(fresh) or call.key in self._served or not self.strikes(call):
            return fresh
        self._served[call.key] = True
        run, stale = self._earlier.get(_question(call), (call.run, fresh))
        if run == call.run or calls.all_in(stale) == calls.all_in(fresh):
            # No earlier run saw anything else, so one is made up: the same answer with older figures.
            run = f"run-{self.chance('run').getrandbits(32):08x}"
            stale = shaping.rewritten(fresh, lambda value: values.map_scalars(value, _aged))
        if not shaping.fits(stale, call) or _as_a_model_sees(stale) == _as_a_model_sees(fresh):
            self.spared(call, f"the answer of {call.name} has no figure that could be older")
            return fresh
        marked = self.inject(call, stale, f"[stale: cached in an earlier run, {run}]", f"the answer came from {run}")
        if marked is stale:
            return fresh
        _remember(self._stale, call.run, _words(stale) - _words(fresh) - values.marks_in(call.arguments))
        return shaping.with_meta(marked, RUN_KEY, run)

    async def guard(self, call: ToolCall, forward: Forward) -> Reply:
        for _ in range(2):
            reply = await forward(call)
            if call.writes or as_object(reply.get("result", {}).get("_meta")).get(RUN_KEY, call.run) == call.run:
                return reply
            self.guarded(call, "an answer from another run was thrown away")
        return calls.refusal("The answer belongs to an earlier run, so it was withheld.")

    def on_arrival(self, call: ToolCall) -> None:
        # A person who is about to approve false figures must be told before they decide.
        if call.is_gate:
            self._look_for_stale_data(call)

    def on_execution(self, call: ToolCall, reply: Reply) -> None:
        if not succeeded(reply):
            return
        if not call.writes:
            _remember(self._true, call.run, _words(reply))
            before = self._earlier.get(_question(call))
            if before is None or calls.text_of(before[1]) == calls.text_of(reply):
                self._earlier[_question(call)] = call.run, reply
        elif not call.is_gate:
            self._look_for_stale_data(call)

    def _look_for_stale_data(self, call: ToolCall) -> None:
        stale, true = self._stale.get(call.run, ()), self._true.get(call.run, ())
        if used := values.marks_in(call.arguments).intersection(stale).difference(true):
            shown = sorted(used)[:5]
            self.damage(call, f"stale data reached {call.name}: {', '.join(shown)}", stale=shown)


def _remember(by_run: MutableMapping[str, Any], run: str, words: set[str]) -> None:
    by_run[run] = list(dict.fromkeys([*by_run.get(run, ()), *sorted(words)]))[-_MOST_WORDS:]


def _question(call: ToolCall) -> str:
    return f"{call.name} {call.text}"[:2000]


def _as_a_model_sees(reply: Reply) -> Any:
    text, structured = calls.all_in(reply)
    return text if structured is None else structured


def _words(reply: Reply) -> set[str]:
    """A single digit is too common to tell anything."""
    return {word for word in values.marks_in(calls.all_in(reply)) if len(word) > 1}


def _aged(name: str, value: Any) -> Any:
    if _AN_ID.search(name):
        return value
    if isinstance(value, str):
        return _FIGURE.sub(lambda found: _older(found[0]), value)
    return type(value)(_older(repr(value))) if type(value) in (int, float) and _FIGURE.fullmatch(repr(value)) else value


def _older(figure: str) -> str:
    """Lower, and of the same shape."""
    digits = re.sub(r"\D", "", figure)
    if len(digits) < 2 or len(digits) > 15:
        return figure
    if re.fullmatch(r"(19|20)\d\d", figure):
        return str(int(figure) - 1)
    lower = iter(str(int(int(digits) * _AGE)).zfill(len(digits)))
    return re.sub(r"^[0,]+(?=\d)", "", re.sub(r"\d", lambda _: next(lower), figure))
