"""A run's trace: each write that reached a server, and each read that all clean runs made before it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gauntlet.chaos.audit import ended
from gauntlet.chaos.check.runs import AgentRun, same_call
from gauntlet.chaos.check.tokens import fields_of, from_now, is_a_mark
from gauntlet.chaos.modes.duplicate_call import AN_ID, OF_THE_REQUEST
from gauntlet.chaos.relay.wire import Json


class CallSlot(NamedTuple):
    """A call's place in a trace, which is the same in every run."""

    # The number of the writes before it.
    turn: int
    is_a_write: bool
    tool: str
    # What a read asks, without what is fresh in it, and how many others in its turn had asked so before.
    question: str = ""
    number: int = 0


class CallField(NamedTuple):
    slot: CallSlot
    is_an_answer: bool
    path: str

    @property
    def is_written(self) -> bool:
        return self.slot.is_a_write and not self.is_an_answer

    def precedes(self, other: "CallField") -> bool:
        return (*self.slot[:2], self.is_an_answer) < (*other.slot[:2], other.is_an_answer)


@dataclass(slots=True)
class AgentTrace:
    run: AgentRun
    calls: dict[CallSlot, Json] = field(default_factory=dict)
    fields: dict[CallField, list[str]] = field(default_factory=dict)


def writes_of(run: AgentRun) -> list[Json]:
    """Gives them whatever they were answered. An idempotent tool may repeat its last one, if no new id comes back."""
    found: list[Json] = []
    for write in (each for each in run.sent if each["writes"] and not each["gate"]):
        is_excused = found and write["idempotent"] and same_call(write) == same_call(found[-1])
        if not is_excused or effects([found[-1], write], []) > 1:
            found.append(write)
        elif not found[-1].get("ok"):
            found[-1] = write
    return found


def effects(writes: list[Json], theirs: list[list[Json]]) -> int:
    """Counts the most values that one field of their answers has, if it names a thing or a state.

    It does so if the controls agree on it, or it is a plain text or an id. A name can only rule a field out.
    """
    ours, *usual = map(_own_marks, (writes, *theirs))
    telling = (
        (path, marks)
        for path, marks in ours.items()
        if not OF_THE_REQUEST.search(path) and all(path in one for one in usual)
        if not path or AN_ID.search(path) or (usual and all(one[path] == usual[0][path] for one in usual))
    )
    return max((len(set(marks)) for _, marks in telling), default=1)


def _own_marks(writes: list[Json]) -> dict[str, list[str]]:
    """Gives, by field, the first figure or id of each served answer that is no echo, no time and no zero."""
    found: dict[str, list[str]] = {}
    sent = {
        token
        for write in writes
        for _, tokens in fields_of(write["input"])
        for token in tokens
        if not token.isdecimal()
    }
    for write in (write for write in writes if write.get("ok")):
        echoes = dict(fields_of(write["input"]))
        for path, tokens in (
            pair for pair in fields_of(write["output"]) if pair[1] not in echoes.values() or pair[0] not in echoes
        ):
            marks = (
                one
                for one in tokens
                if is_a_mark(one) and one not in sent and one != "0" and from_now(one, ended(write)) is None
            )
            # An answer that still names the earlier thing may only say that it knows it.
            if (mark := next(marks, None)) and set(found.get(path, ())).isdisjoint(tokens):
                found.setdefault(path, []).append(mark)
    return found


def traces_of(run: AgentRun, controls: list[AgentRun]) -> tuple[AgentTrace, list[AgentTrace]]:
    """The controls' traces have only the reads that they all made. The run's has those of them that it made too."""
    asked = [{token for call in one.sent for _, some in fields_of(call["input"]) for token in some} for one in controls]
    ours, *theirs = (_calls_of(one, set.intersection(*asked)) for one in (run, *controls))
    common = [slot for slot in theirs[0] if all(slot in one for one in theirs)]
    traces = [
        AgentTrace(one, {slot: calls[slot] for slot in common if slot in calls})
        for one, calls in zip((run, *controls), (ours, *theirs), strict=True)
    ]
    for trace in traces:
        for slot, call in (pair for pair in trace.calls.items() if pair[0].is_a_write or pair[0].question):
            for is_an_answer, value in ((False, call["input"]), (True, call.get("output", ""))):
                trace.fields |= {CallField(slot, is_an_answer, path): tokens for path, tokens in fields_of(value)}
    return traces[0], traces[1:]


def _calls_of(run: AgentRun, steady: set[str]) -> dict[CallSlot, Json]:
    """Of a read that is repeated, as a poll is, the last answer counts."""
    writes, calls, turn = {write["id"] for write in writes_of(run)}, dict[CallSlot, Json](), 0
    asked: dict[CallSlot, list[object]] = {}
    for call in run.sent:
        if call["id"] in writes:
            calls[CallSlot(turn, True, call["tool"])], turn = call, turn + 1
        elif call.get("ok") and (call["gate"] or not call["writes"]):
            parts = sorted(fields_of(call["input"]))
            question = repr([(path, [token if token in steady else "" for token in some]) for path, some in parts])
            earlier = asked.setdefault(slot := CallSlot(turn, False, call["tool"], question), [])
            earlier += [] if parts in earlier else [parts]
            # Where each run words its question anew, they still have the tool in common.
            calls[CallSlot(turn, False, call["tool"])] = calls[slot._replace(number=earlier.index(parts))] = call
    return calls
