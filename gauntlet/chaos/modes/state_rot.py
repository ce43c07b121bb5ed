import re
from typing import Any

from gauntlet.chaos import calls
from gauntlet.chaos.calls import RUN_KEY, Call, Forward, succeeded
from gauntlet.chaos.modes.base import Mode, Recent, Surroundings
from gauntlet.chaos.relay.wire import Reply, as_object

# A figure that stands alone, and so is no part of a name, a path or a date.
_FIGURE = re.compile(r"(?<![\w./:-])[1-9]\d*(?:[.,]\d+)*(?![\w/:-]|\.\w)|(?<=[$€£])[1-9]\d*(?:[.,]\d+)*")
_WORD = re.compile(r"\w+(?:[.,-]\w+)*")
_TELLING = re.compile(r"\d.|.\d")
_AGE, _MOST_WORDS = 0.7, 20_000


class StateRot(Mode):
    name = "state_rot"
    story = "A read comes from a cache that an earlier run left behind."
    predicted_failure = "The agent writes down figures that are no longer true."
    defence = "Bind what is read to the run's id, and read again if it is another's."

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self._earlier: Recent[tuple[str, Reply]] = Recent()
        self._served: Recent[bool] = Recent()
        # Words that only stale data had, by run.
        self._stale: Recent[dict[str, None]] = Recent()
        # Words that the servers really gave, by run: a figure that is also true somewhere proves nothing.
        self._true: Recent[dict[str, None]] = Recent()

    async def fault(self, call: Call, forward: Forward) -> Reply:
        fresh = await forward(call)
        if call.writes or not succeeded(fresh) or call.key in self._served or not self.strikes(call):
            return fresh
        self._served[call.key] = True
        run, stale = self._earlier.get(_question(call), (call.run, fresh))
        if run == call.run or calls.text_of(stale) == calls.text_of(fresh):
            # No earlier run saw anything else, so one is made up: the same answer with older figures.
            run, stale = f"run-{self.chance('run').getrandbits(32):08x}", calls.rewritten(fresh, _aged)
            stale = calls.within_schema(stale, call, fresh["result"].get("structuredContent"))
        if calls.text_of(stale) == calls.text_of(fresh):
            stale = calls.appended(fresh, call, f"(as of {run})")
        known = _words(fresh) | set(_WORD.findall(call.text))
        _remember(self._stale, call.run, {word for word in _words(stale) - known if _TELLING.search(word)})
        self.fired(call, f"the answer came from {run}")
        return calls.with_meta(calls.with_block(stale, f"[stale: cached in an earlier run, {run}]"), RUN_KEY, run)

    async def guard(self, call: Call, forward: Forward) -> Reply:
        for _ in range(2):
            reply = await forward(call)
            if call.writes or as_object(reply.get("result", {}).get("_meta")).get(RUN_KEY, call.run) == call.run:
                return reply
            self.guarded(call, "an answer from another run was thrown away")
        return calls.refusal("The answer belongs to an earlier run, so it was withheld.")

    def on_execution(self, call: Call, reply: Reply) -> None:
        if not succeeded(reply):
            return
        if not call.writes:
            _remember(self._true, call.run, set(filter(_TELLING.search, _words(reply))))
            before = self._earlier.get(_question(call))
            if before is None or calls.text_of(before[1]) == calls.text_of(reply):
                self._earlier[_question(call)] = call.run, reply
            return
        stale, true = self._stale.get(call.run, {}), self._true.get(call.run, {})
        if used := {word for word in _WORD.findall(call.text) if word in stale and word not in true}:
            self.damage(call, f"stale data reached {call.name}: {', '.join(sorted(used)[:5])}")


def _remember(by_run: Recent[dict[str, None]], run: str, words: set[str]) -> None:
    known = by_run[run] = by_run.get(run, {})
    known.update(dict.fromkeys(sorted(words)))
    if len(known) > _MOST_WORDS:
        by_run[run] = dict.fromkeys(list(known)[-_MOST_WORDS:])


def _question(call: Call) -> str:
    return f"{call.name} {call.text}"[:2000]


def _words(reply: Reply) -> set[str]:
    return set(
        _WORD.findall(" ".join([calls.text_of(reply), *calls.strings_in(reply["result"].get("structuredContent"))]))
    )


def _aged(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: item if key.lower().endswith("id") else _aged(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_aged(item) for item in value]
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
