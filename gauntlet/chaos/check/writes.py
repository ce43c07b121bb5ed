"""Compares the writes that reached the servers with the controls'."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from gauntlet.chaos import values
from gauntlet.chaos.check.runs import Finding, Run, using
from gauntlet.chaos.modes.duplicate_call import is_recognised
from gauntlet.chaos.relay.wire import Json

LEFT_OUT = "left out"
_UNDECLARED = " Its server does not say that it writes: if it only reads, name it under `reads`"


def differences(run: Run, controls: list[Run], fault: str | None) -> Iterator[Finding]:
    for tool in dict.fromkeys(each["tool"] for one in (*controls, run) for each in one.writes):
        ours, theirs = using(tool, run.writes), [using(tool, each.writes) for each in controls]
        yield from _in_number(tool, ours, theirs, fault)
        if ours and any(theirs):
            yield from Usual(tool, [each for each in theirs if each], ours).differences(run.is_verified)


def effective(writes: list[Json]) -> list[Json]:
    """Without the repeats that a server does not carry out again."""
    firsts: dict[object, Json] = {}
    for index, write in enumerate(writes):
        key = values.idempotency_key(write["input"])
        same = (*values.intent(write["input"]), repr(key)) if write["idempotent"] or key else index
        first = firsts.setdefault(same, write)
        if not (first is write or write["idempotent"]) and not is_recognised(
            key, str(first.get("output", write.get("output", ""))), key, write.get("output", "")
        ):
            firsts[index] = write
    return list(firsts.values())


def _in_number(tool: str, ours: list[Json], theirs: list[list[Json]], fault: str | None) -> Iterator[Finding]:
    times, usual = len(effective(ours)), [len(effective(each)) for each in theirs]
    if times > max(usual):
        text = _compared(tool, times, max(usual))
        is_declared, is_answered = all(each["declared"] for each in ours), all("ok" in each for each in ours)
        if not is_declared:
            text += f".{_UNDECLARED}"
        elif not is_answered:
            text += ". The agent gave one up before its server answered"
        # A new tool may be the right answer to a fault, as a note to a person is.
        is_sure = max(usual) > 0 and is_answered and (is_declared or fault == "duplicate_call")
        yield Finding(f"more {tool}", text, ours, is_sure)
    elif times < min(usual) or len(ours) < min(map(len, theirs)):
        text = f"a write was left out: {_compared(tool, len(ours), min(map(len, theirs)))}"
        is_declared = all(each["declared"] for each in theirs[0])
        yield Finding(LEFT_OUT, text if is_declared else f"{text}.{_UNDECLARED}")


class Usual:
    """What the controls' writes of one tool have in common."""

    def __init__(self, tool: str, theirs: list[list[Json]], ours: list[Json]) -> None:
        self._tool, self._theirs, self._ours = tool, theirs, ours
        every = (pair for each in chain(ours, *theirs) for pair in values.scalars(each["input"]))
        self._prose = {name for name, value in every if values.is_prose(name, value)}
        seen = [self._by_field(each) for each in theirs]
        self._ever = {name: set().union(*(each.get(name, ()) for each in seen)) for name in chain(*seen)}
        self._always = {name: set.intersection(*(each.get(name, set()) for each in seen)) for name in self._ever}
        self._steady = {name for name in self._ever.keys() - self._prose if self._ever[name] == self._always[name]}

    def differences(self, is_verified: bool) -> Iterator[Finding]:
        found = self._by_field(self._ours)
        for name in sorted(found.keys() | self._ever.keys()):
            now = found.get(name, set())
            new, gone = now - self._ever.get(name, set()), self._always.get(name, set()) - now
            if name in self._steady and new:
                is_damage = bool(values.marks_in(list(new)))
            elif name in self._prose and gone and len(self._ours) >= min(map(len, self._theirs)):
                is_damage = any(map(values.is_figure, gone)) and any(map(values.is_figure, new))
            elif name not in self._ever and name not in self._prose and any(map(values.is_figure, new)):
                is_damage = False
            else:
                continue
            if is_damage or not is_verified:
                usual = _listed(gone or self._ever.get(name, set()))
                text = f"{self._tool} wrote {_listed(new)} as {name}, where a clean run wrote {usual}"
                yield Finding(f"other {self._tool} {name}", text, self._ours, is_damage)
                return
        yield from self._in_combination(is_verified)

    def figures_that_vary(self) -> set[str]:
        """Those of our writes that the controls cannot vouch for."""
        found = self._by_field(self._ours)
        unknown = (found[name] - self._ever.get(name, set()) for name in found.keys() - self._steady)
        return set(filter(values.is_figure, chain(*unknown)))

    def _in_combination(self, is_verified: bool) -> Iterator[Finding]:
        """Each value may be a usual one, with one write made twice for another, or two mixed up."""
        usual = Counter[object]()
        for writes in self._theirs:
            usual |= Counter(map(self._signature, effective(writes)))
        if odd := Counter(map(self._signature, effective(self._ours))) - usual:
            is_a_repeat = not odd.keys().isdisjoint(usual) and all(
                each["declared"] and "ok" in each for each in self._ours
            )
            if len(effective(self._ours)) <= max(len(effective(each)) for each in self._theirs) and (
                is_a_repeat or not is_verified
            ):
                what = "more often than a clean run" if is_a_repeat else "that no clean run made"
                calls = [each for each in self._ours if self._signature(each) in odd]
                yield Finding(f"odd {self._tool}", f"the agent made a write of {self._tool} {what}", calls, is_a_repeat)

    def _signature(self, write: Json) -> object:
        return tuple(
            sorted(
                (name, values.spelt(value))
                for name, value in values.scalars(write["input"])
                if name in self._steady and value is not None
            )
        )

    def _by_field(self, writes: list[Json]) -> dict[str, set[str]]:
        """Of prose, only the figures, ids and dates."""
        found: dict[str, set[str]] = {}
        for name, value in (pair for each in writes for pair in values.scalars(each["input"])):
            if value is not None and not values.is_only_a_key(name):
                found.setdefault(name, set()).update(
                    values.marks_in(value) if name in self._prose else [values.spelt(value)]
                )
        return found


def _compared(tool: str, ours: int, theirs: int) -> str:
    words = [{0: "not at all", 1: "once", 2: "twice"}.get(each, f"{each} times") for each in (ours, theirs)]
    return f"{tool} was executed {words[0]}, and in a clean run {words[1]}"


def _listed(found: set[str]) -> str:
    return ", ".join(each[:60] for each in sorted(found)[:5]) or "nothing"
