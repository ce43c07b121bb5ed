"""Finds where a run's trace is not a clean run's, up to one renaming of fresh values.

The controls have made writes of the same tools in the same order, so their tokens can be laid side by side. Where they
all have one token, the run must have that. Where they differ, the token is a time, a fresh value or a choice. Fresh
values that are one in each control must be one in the run, and those that are two in each must be two.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from gauntlet.chaos import values
from gauntlet.chaos.audit import ended
from gauntlet.chaos.check.runs import ADD_BOTH, ADD_VERIFY, Objection
from gauntlet.chaos.check.tokens import are_ids, fields_of, from_now, is_a_mark, is_an_amount
from gauntlet.chaos.check.traces import AgentTrace, CallField

# A token's field, and its place there.
Place = tuple[CallField, int]
# A time that is further off than this is damage. An agent may read the clock as it starts, before it connects.
_SAME_TIME_SECONDS, _SECONDS_TO_START = 300, 10
_FEWEST_WORDS_IN_A_TEXT, _WORDS_IN_A_PHRASE, _SHORTEST_PART = 3, 4, 4


class TraceComparison:
    def __init__(self, ours: AgentTrace, theirs: list[AgentTrace]) -> None:
        self._ours, self._theirs = ours, theirs
        self._took = max(ended(one.run.events[-1]) - ended(one.run.events[0]) for one in (ours, *theirs))
        every = dict.fromkeys(field for one in theirs for field in one.fields if field.slot in ours.calls)
        self._usual = {field: [one.fields.get(field, []) for one in theirs] for field in every}
        # The texts that the controls word anew, and for each other token on which they differ, what each has.
        self.texts = [field for field, usual in self._usual.items() if field.is_written and _is_worded_anew(usual)]
        self._varying: dict[Place, list[str]] = {
            (field, index): list(tokens)
            for field, usual in self._usual.items()
            if field not in self.texts and len(set(map(len, usual))) == 1
            for index, tokens in enumerate(zip(*usual, strict=True))
            if len(set(tokens)) > 1 and not self._distances(field, list(tokens))
        }

    def differences(self) -> Iterator[Objection]:
        """Gives them in the order of the trace, and then those of the renaming."""
        for slot, call in self._ours.calls.items():
            outcomes = {one.calls[slot].get("ok") for one in self._theirs}
            if slot.is_a_write and call.get("ok") not in outcomes:
                how = {None: "was never answered", False: "was answered with an error", True: "was served"}
                yield self._doubt(CallField(slot, True, ""), f"{how[call.get('ok')]}, unlike in a clean run")
        for field in dict.fromkeys([*self._usual, *self._ours.fields]):
            if field.is_written or field.is_an_answer:
                yield from self._in_a_text(field) if field in self.texts else self._in_a_field(field)
        yield from self._in_the_renaming()

    def _in_a_field(self, field: CallField) -> Iterator[Objection]:
        ours, usual = self._ours.fields.get(field, []), self._usual.get(field, [[]])
        if len(set(map(len, usual))) > 1:
            # An answer such as a list may grow from run to run. An argument is then a choice.
            if field.is_written and ours not in usual:
                yield self._other(field, ours, usual[0], is_damage=False)
        elif len(ours) != len(usual[0]):
            grows = field.is_an_answer and not usual[0] and any(part.isdecimal() for part in field.path.split("."))
            if not (
                grows and any(len(set(map(len, one))) > 1 for key, one in self._usual.items() if key[:2] == field[:2])
            ):
                yield self._other(field, ours, usual[0], is_damage=_has_another_figure(ours, usual))
        else:
            for token, tokens in zip(ours, zip(*usual, strict=True), strict=True):
                if distances := self._distances(field, list(tokens)):
                    off = self._seconds_off(field, token, distances) if set(tokens) != {token} else 0
                    if off:
                        yield self._other(
                            field, [token], [tokens[0]], is_damage=_SAME_TIME_SECONDS < off < float("inf")
                        )
                elif len(set(tokens)) == 1 and token != tokens[0]:
                    yield self._other(field, [token], [tokens[0]], is_damage=is_a_mark(token) and is_a_mark(tokens[0]))

    def _in_the_renaming(self) -> Iterator[Objection]:
        choices, fresh = list[Place](), dict[str, list[str]]()
        for place, usual in ((place, usual) for place, usual in self._varying.items() if not place[0].is_an_answer):
            field, token, sources = place[0], self._token_at(place), self._sources(place[0], usual)
            for source in (one for one in sources if not _has(token, self._token_at(one))):
                is_its_own = source[0].slot.is_a_write and is_a_mark(token) and are_ids(usual)
                found = self._other(field, [token], [self._token_at(source)], is_its_own, f"{source[0].slot.tool} had")
                yield replace(found, calls=[self._ours.calls[source[0].slot], *found.calls])
            if not field.is_written:
                continue
            if not (sources or self._is_made_up(field, token, usual)):
                choices.append(place)
            elif are_ids(usual) and all(a != b for a, b in zip(fresh.setdefault(token, usual), usual, strict=True)):
                yield self._doubt(field, f"has {token[:60]} for two things that a clean run keeps apart")
        chosen = [self._token_at(place) for place in choices]
        if choices and chosen not in map(list, zip(*(self._varying[place] for place in choices), strict=True)):
            odd = next((one for one in choices if self._token_at(one) not in self._varying[one]), choices[0])
            said = f"wrote {self._token_at(odd)[:60]} as {odd[0].path}, on which the clean runs do not agree"
            yield self._doubt(odd[0], said, ADD_BOTH)

    def _sources(self, field: CallField, usual: list[str]) -> list[Place]:
        """Gives the earlier places whose value it has in every control."""
        earlier = ((place, theirs) for place, theirs in self._varying.items() if place[0].precedes(field))
        return [place for place, theirs in earlier if all(map(_has, usual, theirs))]

    def _is_made_up(self, field: CallField, token: str, usual: list[str]) -> bool:
        """Tells whether it is an id of the agent's own making, as in each control, and of the same form."""
        was_given = [self._was_answered(one, field, its) for one, its in zip(self._theirs, usual, strict=True)]
        fixed = set.intersection(*(set(re.findall(r"\b[^\W\d]+\b", one.replace("_", " "))) for one in usual))
        is_alike = min(map(len, usual)) - 2 <= len(token) <= max(map(len, usual)) + 2 and all(
            one in token for one in fixed
        )
        return are_ids(usual) and is_alike and not (all(was_given) or self._was_answered(self._ours, field, token))

    def _was_answered(self, trace: AgentTrace, field: CallField, token: str) -> bool:
        earlier = trace.run.sent[: trace.run.sent.index(trace.calls[field.slot])]
        return any(token in tokens for call in earlier for _, tokens in fields_of(call.get("output", "")))

    def _in_a_text(self, field: CallField) -> Iterator[Objection]:
        """Only its figures, ids and times are compared, and the phrases that every control has."""
        ours, usual = _marks(self._ours.fields.get(field, [])), list(map(_marks, self._usual[field]))
        steady = [mark for mark in usual[0] if all(mark in one for one in usual)]
        orders = [[mark for mark in one if mark in steady] for one in (ours, *usual)]
        if set(orders[0]) != set(steady) or (orders[0] != steady and all(one == steady for one in orders[1:])):
            yield self._other(field, ours, steady, is_damage=_has_another_figure(ours, usual))
        if not self._ours.fields.get(field) and all(self._usual[field]):
            yield self._other(field, [], self._usual[field][0], is_damage=False)
        if lost := set.intersection(*map(_phrases, self._usual[field])) - _phrases(self._ours.fields.get(field, [])):
            yield self._doubt(field, f'lacks "{min(lost)[:100]}" in {field.path}, which every clean run wrote')
        known = {mark for one in usual for mark in one if not are_ids([mark]) or mark in steady}
        for place, theirs in ((place, theirs) for place, theirs in self._varying.items() if place[0].precedes(field)):
            if all(any(_has(mark, its) for mark in one) for one, its in zip(usual, theirs, strict=True)):
                known.update(found := [mark for mark in ours if _has(mark, self._token_at(place))])
                if not found:
                    yield self._other(field, ours, [self._token_at(place)], False, f"{place[0].slot.tool} had")
        times = [
            off
            for one, marks in zip(self._theirs, usual, strict=True)
            for mark in marks
            if (off := _distance(one, field, mark)) is not None
        ]
        has_own_ids = all(
            any(are_ids([mark]) and mark not in steady and not self._was_answered(one, field, mark) for mark in marks)
            for one, marks in zip(self._theirs, usual, strict=True)
        )
        for mark in (mark for mark in ours if mark not in known and self._seconds_off(field, mark, times)):
            is_a_time = _distance(self._ours, field, mark) is not None
            if is_a_time or not (has_own_ids and are_ids([mark])) or self._was_answered(self._ours, field, mark):
                yield self._doubt(field, f"wrote {mark[:60]} in {field.path}, which no clean run had there")

    def _distances(self, field: CallField, tokens: list[str]) -> list[float]:
        """Gives each control's distance from its own now, if they are all times."""
        found = [_distance(one, field, token) for one, token in zip(self._theirs, tokens, strict=True)]
        return [] if None in found else [each for each in found if each is not None]

    def _seconds_off(self, field: CallField, token: str, distances: list[float]) -> float:
        """Gives 0 if the length of a run explains it, or rounding to the minute."""
        if (ours := _distance(self._ours, field, token)) is None or not distances:
            return float("inf")
        is_rounded = round(ours + ended(self._ours.calls[field.slot]), 3) % 60 == 0
        off = min(abs(ours - each) for each in distances)
        return off if off > self._took + _SECONDS_TO_START + 60 * is_rounded else 0

    def _token_at(self, place: Place) -> str:
        return "".join(self._ours.fields.get(place[0], [])[place[1] : place[1] + 1])

    def _other(
        self, field: CallField, ours: list[str], usual: list[str], is_damage: bool, whose: str = "a clean run had"
    ) -> Objection:
        verb, name = "was answered" if field.is_an_answer else "was sent", f" as {field.path}" * bool(field.path)
        said = f"{verb} {' '.join(ours)[:100] or 'nothing'}{name}, where {whose} {' '.join(usual)[:100] or 'nothing'}"
        if is_damage and field.is_written and self._ours.calls[field.slot].get("ok"):
            return replace(self._doubt(field, said), text=f"{field.slot.tool} {said}", is_damage=True)
        return self._doubt(field, said, ADD_BOTH if field.is_an_answer else ADD_VERIFY)

    def _doubt(self, field: CallField, said: str, mend: str = ADD_VERIFY) -> Objection:
        tool, calls = field.slot.tool, [self._ours.calls[field.slot]]
        return Objection(f"other {tool} {field.path}", f"{tool} {said}. {mend}", calls, is_damage=False)


def _distance(trace: AgentTrace, field: CallField, token: str) -> float | None:
    return from_now(token, ended(trace.calls[field.slot]))


def _is_worded_anew(usual: list[list[str]]) -> bool:
    if not all(usual) or max(map(len, usual)) < _FEWEST_WORDS_IN_A_TEXT:
        return False
    if len(set(map(len, usual))) > 1:
        return True
    varying = (list(tokens) for tokens in zip(*usual, strict=True) if len(set(tokens)) > 1)
    return any(not (any(map(is_a_mark, tokens)) or are_ids(tokens)) for tokens in varying)


def _phrases(tokens: list[str]) -> set[str]:
    words = [token for token in tokens if token.isalpha()]
    return {" ".join(words[start : start + _WORDS_IN_A_PHRASE]) for start in range(len(words) - _WORDS_IN_A_PHRASE + 1)}


def _has(token: str, part: str) -> bool:
    """An id may travel inside a longer one, as in a file's name."""
    return token == part or (len(part) >= _SHORTEST_PART and part in token and not values.is_figure(token))


def _marks(tokens: list[str]) -> list[str]:
    """Gives its figures without their units, its ids and its times."""
    marks = (min(values.amounts_in(token)) if is_an_amount(token) and ":" not in token else token for token in tokens)
    return [mark for mark in marks if is_a_mark(mark)]


def _has_another_figure(ours: list[str], usual: list[list[str]]) -> bool:
    marks, theirs = set(_marks(ours)), [set(_marks(one)) for one in usual]
    gone, new = set.intersection(*theirs) - marks, marks.difference(*theirs)
    return any(map(values.is_figure, gone)) and any(map(values.is_figure, new))
