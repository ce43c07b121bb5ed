"""The outcomes that the controls gave, and how a raced round compares with them."""

import itertools
from collections.abc import Container, Hashable, Iterator
from dataclasses import dataclass, field, replace

from gauntlet.judge.serial.field_names import FieldName, status_of
from gauntlet.judge.serial.outcome import Fields, OutcomeReader, Racing, State, differing
from gauntlet.judge.serial.pages import explained_by_paging
from gauntlet.judge.serial.runs import RoundReading
from gauntlet.judge.serial.samples import key
from gauntlet.judge.serial.schedules import Skipped, shape_of
from gauntlet.plan.program import Schedule, Turn

_MOST_ABORTS_TO_CHOOSE_AMONG = 3


@dataclass(frozen=True, slots=True)
class Outcome:
    racing: Racing
    # None where the run did not get to read it.
    state: State | None
    schedule: Schedule = ()


@dataclass(slots=True)
class Group:
    """The controls in which the same racers are left out."""

    outcomes: list[Outcome] = field(default_factory=list)
    # Where the orders are only a sample: the fields that were not equal in all of it.
    varying: frozenset[FieldName] = frozenset()


@dataclass(frozen=True, slots=True)
class Gap:
    """The fields in which a round differs from one control."""

    skipped: Skipped
    ours: Outcome
    theirs: Outcome
    answers: list[FieldName]
    state: list[FieldName]
    reads: list[FieldName]
    observed: list[FieldName]

    @property
    def size(self) -> tuple[bool, int]:
        """An order whose racers were answered alike is nearer than any other."""
        return bool(self.answers), len(self.answers + self.state + self.reads + self.observed)

    @property
    def is_empty(self) -> bool:
        return not (self.answers or self.state or self.reads or self.observed)

    @property
    def rows(self) -> list[FieldName]:
        """The tables that differ, among those that alone make no violation."""
        return differing(self.ours.state.rows, self.theirs.state.rows) if self.ours.state and self.theirs.state else []

    def without(self, names: Container[str]) -> "Gap":
        state, reads = ([name for name in some if name not in names] for some in (self.state, self.reads))
        return replace(self, state=state, reads=reads)


@dataclass(slots=True)
class Comparison:
    # Nearest first.
    gaps: list[Gap]
    # Racers that were refused, for whose absence there is no control yet.
    uncontrolled: Skipped | None = None

    @property
    def matches(self) -> list[Gap]:
        return [gap for gap in self.gaps if gap.is_empty]


@dataclass(slots=True)
class Standard:
    reader: OutcomeReader
    groups: dict[Hashable, Group]
    # Fields that change by being read, so that only their first look means anything.
    changed_by_reading: frozenset[FieldName] = frozenset()
    # Fields of a reading racer's body that vary when that read races only itself.
    loose: frozenset[FieldName] = frozenset()

    def compare(self, run: RoundReading) -> Comparison:
        """Raises Undecidable."""
        state = self.state_of(run, run.last_look)
        gaps: list[Gap] = []
        for skipped in ways_to_skip(run, [each.turn for each in run.racers if run.setting.is_abort(each)]):
            if (found := self.gaps(run, skipped, state)) is None:
                return Comparison(sorted(gaps, key=_size), skipped)
            gaps += found
            if any(gap.is_empty for gap in found):
                break
        return Comparison(sorted(gaps, key=_size))

    def state_of(self, run: RoundReading, look: int) -> State | None:
        if run.was_stopped_in_a_race or run.is_put_off(look):
            return None
        state = self.reader.state(run, look)
        if self.changed_by_reading and look != run.first_answered_look:
            first = self.reader.state(run, run.first_answered_look).fields
            state.fields = {name: value for name, value in state.fields.items() if name not in self.changed_by_reading}
            state.fields |= {name: value for name, value in first.items() if name in self.changed_by_reading}
        return state

    def gaps(self, run: RoundReading, skipped: Skipped, state: State | None) -> list[Gap] | None:
        """To each control that leaves out those racers; or None, if there is none."""
        if (group := self.groups.get(shape_of(run.setting.racers, skipped))) is None:
            return None
        ours = Outcome(self.reader.racing(run, skipped), state)
        return [self._gap(skipped, ours, theirs, group) for theirs in group.outcomes]

    def _gap(self, skipped: Skipped, ours: Outcome, theirs: Outcome, group: Group) -> Gap:
        def apart(one: Fields, other: Fields) -> list[FieldName]:
            return [name for name in differing(one, other) if name not in group.varying]

        raced, serial = ours.racing, theirs.racing
        answers = apart(answer_fields(raced), answer_fields(serial))
        reads = [name for name in apart(raced.reads, serial.reads) if name not in self.loose]
        if reads and (paged := self.reader.setting.assertion.paged):
            orders = [each.racing.reads for each in group.outcomes]
            explained = explained_by_paging(paged, raced.reads, serial.reads, orders)
            reads = [name for name in reads if name not in explained]
        # 201 for 200 is the same answer only if the bodies say the same too.
        if not answers and apart(raced.writes, serial.writes):
            answers = [status_of(name.step) for name in apart(raced.served_statuses, serial.served_statuses)]
        state = apart(ours.state.fields, theirs.state.fields) if ours.state and theirs.state else []
        return Gap(skipped, ours, theirs, answers, state, reads, apart(raced.observed, serial.observed))


def answer_fields(racing: Racing) -> Fields:
    """One refusal is as good as another here, and so is one success."""
    return {status_of(name): key(sorted(answers.items())) for name, answers in racing.answers.items()}


def ways_to_skip(run: RoundReading, turns: list[Turn]) -> Iterator[Skipped]:
    """First none of these racers counts as never sent, and then all, and then some. What was not sent is left out."""
    yield frozenset()
    if any(run.setting.answer_to(each) == "no answer" for each in run.racers):
        return
    sent = {each.turn for each in run.racers}
    unsent = frozenset(turn for racer in run.setting.racers for turn in racer.turns(frozenset()) if turn not in sent)
    # A refusal that comes by polling is that of the request which started the work.
    move_of = {turn: tuple(move) for racer in run.setting.racers for move in racer.moves(frozenset()) for turn in move}
    moves = list(dict.fromkeys(move_of[turn] for turn in turns))
    sizes = range(len(moves), 0, -1) if len(moves) <= _MOST_ABORTS_TO_CHOOSE_AMONG else [len(moves)]
    for size in sizes:
        yield from (unsent.union(*some) for some in itertools.combinations(moves, size))


def _size(gap: Gap) -> tuple[bool, int]:
    return gap.size
