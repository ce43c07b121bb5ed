"""A trace as checks see it: round by round, and alike for ordinary steps and for stress blocks."""

import weakref
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from gauntlet.judge.observation import Observation
from gauntlet.judge.variables import Variables
from gauntlet.plan.aborts import Aborts
from gauntlet.plan.matchers import Matcher, named_numbers
from gauntlet.plan.program import Call, Place, Program, Race, calls_of
from gauntlet.plan.templates import Scope, Unrenderable
from gauntlet.trace.load import Counts, buckets, total_of
from gauntlet.trace.model import Exchange, Round, Trace
from gauntlet.trace.response import Response
from gauntlet.trace.served import is_served, refused_in_body, says_served

UNSAMPLED = "it needs exchanges of the stress block that were not kept. Put it in the plan and execute that"


@dataclass
class Case:
    """All that the judge has before it."""

    program: Program
    trace: Trace
    # Whether the trace is a stored one, in which secrets are fingerprints.
    redacted: bool = False
    warnings: dict[str, None] = field(default_factory=dict)
    _calls: dict[Place, dict[tuple[int, int], Call]] = field(default_factory=dict)

    @cached_property
    def rounds(self) -> list["Evidence"]:
        """They last as long as the case. A cycle would keep each trace until a collection, which stalls the server."""
        return [Evidence(weakref.proxy(self), record) for record in self.trace.rounds]

    @cached_property
    def aborts(self) -> Aborts:
        return self.program.aborts

    @cached_property
    def has_conditions(self) -> bool:
        return any(call.when for call, _ in calls_of(self.program.stages))

    def calls_at(self, place: Place) -> dict[tuple[int, int], Call]:
        """By lane and place in the lane."""
        if place not in self._calls:
            self._calls[place] = {(call.lane, call.lane_step): call for call in self.program.calls_at(place)}
        return self._calls[place]

    def warn(self, warning: str) -> None:
        self.warnings[warning] = None


class Evidence:
    """One round, with the setup that came before it."""

    def __init__(self, case: Case, record: Round) -> None:
        self.case, self.round = case, record
        self._counts: dict[Place, Counts] = {}
        self._by_step: dict[int, list[Exchange]] = {}
        for exchange in record.exchanges:
            if exchange.phase == "steps" and not exchange.look:
                self._by_step.setdefault(exchange.step_index, []).append(exchange)

    @cached_property
    def variables(self) -> Variables:
        return Variables(self.case.program.constants, self.case.trace.setup, self.round)

    @property
    def statuses(self) -> set[int]:
        """All that the round's steps got."""
        kept = {each.response.status for step in self._by_step.values() for each in step if each.response}
        return kept.union(*(counts.statuses for load in self.round.loads for counts in load.steps))

    @property
    def has_a_refusal_in_a_body(self) -> bool:
        """Whether a step got an error with a status that says it was served."""
        return any(self.counts(Place("steps", index)).refused_in_body for index in self._by_step)

    def exchanges(self, place: Place) -> list[Exchange]:
        """Of a stress block, only those that were kept."""
        source = self.case.trace.setup.exchanges if place.phase == "setup" else self._by_step.get(place.step_index, ())
        is_whole_step = place.phase == "steps" and place.lane is None
        return list(source) if is_whole_step else [exchange for exchange in source if place.covers(exchange)]

    def requests(self, place: Place) -> int:
        return self.counts(place).requests if self.round.load_at(place) else len(self.exchanges(place))

    def was_skipped(self, place: Place) -> bool:
        """Whether the round got past it, and `when` kept all of its requests from being sent."""
        halt, calls = self.round.halt, self.case.calls_at(place).values()
        is_past = halt is None or place.phase == "setup" or halt.step_index > place.step_index
        return all(call.when for call in calls) and is_past and not self.requests(place)

    @property
    def ended_at(self) -> float:
        """In seconds since 1970."""
        ended_ns = max((each.finished_ns for step in self._by_step.values() for each in step), default=0)
        return datetime.fromisoformat(self.case.trace.started_at).timestamp() + ended_ns / 1e9

    def counts(self, place: Place) -> Counts:
        if (counts := self._counts.get(place)) is None:
            if load := self.round.load_at(place):
                counts = total_of(load.steps) if place.lane_step is None else load.steps[place.lane_step]
            else:
                counts = _count(self.exchanges(place), self.case.aborts)
            self._counts[place] = counts
        return counts

    def served(self, place: Place) -> int:
        counts = self.counts(place)
        refused = counts.refused_in_body.total()
        return sum([times for status, times in counts.statuses.items() if says_served(status)]) - refused

    def hung_up(self, place: Place) -> bool:
        return "hung_up" in self.counts(place).errors

    def observations(self, place: Place, templated: bool = False) -> list[Observation]:
        """One for each exchange that was kept and has an answer."""
        case = self.case
        calls = case.calls_at(place)
        return [
            Observation(
                calls[each.lane, each.lane_step],
                each.response,
                self.variables.seen_from(each) if templated else Scope(),
                is_served(each, case.aborts),
                exchange=each,
                redacted=case.redacted,
            )
            for each in self.exchanges(place)
            if each.response and not each.ran_out
        ]

    def by_status(self, place: Place) -> list[Observation]:
        """Every answer's status. Under load, one kept exchange stands for all of its request and status."""
        kept = self.observations(place)
        if not self.round.load_at(place):
            return kept
        first = {(each.call.lane_step, each.response.status): each for each in reversed(kept)}
        found = []
        for call in self.case.program.calls_at(place):
            for status, times in sorted(self.counts(call.place).statuses.items()):
                found.append(first.get((call.lane_step, status)) or self._unsampled(call, status))
                found[-1].times = times
        return found

    def loss(self, place: Place) -> str:
        """Why some of the requests have no answer."""
        counts, lost = self.counts(place), [each for each in self.exchanges(place) if not each.response]
        if self.round.halt and any(each.ran_out for each in self.exchanges(place)):
            return self.round.halt.message
        if lost and lost[0].ending == "hung_up":
            return f"the plan hung up on {lost[0].label}, so it has no answer to judge"
        if self.round.load_at(place) or not lost:
            return f"{counts.unanswered:,} of {counts.requests:,} requests got no response"
        return f"{lost[0].label} got no response: {lost[0].note}"

    def statuses_in(self, matcher: Matcher) -> set[int]:
        try:
            return named_numbers(matcher.shown(self.variables.at_the_end() if matcher.templated else Scope()))
        except Unrenderable:
            return set()

    def race_at(self, step_index: int) -> Race | None:
        stage = self.case.program.steps[step_index - 1]
        return stage if isinstance(stage, Race) else None

    def _unsampled(self, call: Call, status: int) -> Observation:
        response = Response(status, [], "", 0, unread=UNSAMPLED)
        return Observation(call, response, Scope(), says_served(status))


def _count(exchanges: list[Exchange], aborts: Aborts) -> Counts:
    counts = Counts()
    for each in exchanges:
        if each.response:
            counts.statuses[each.response.status] += 1
            if refused_in_body(each, aborts):
                counts.refused_in_body[each.response.status] += 1
        if each.ending != "ok":
            counts.errors[each.ending] += 1
            counts.broken_off += each.response is not None
        if each.ending in ("ok", "timeout"):
            counts.latencies.update(buckets([(each.finished_ns - each.sent_ns) // 1000]))
    return counts
