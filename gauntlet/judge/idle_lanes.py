"""Lanes that were never served while a rival was. A race holds on any service once only one racer does anything.

Such a lane may be a fair loser, or a request that the plan means to be refused, or a mistake. The plan's assertions
tell the second. A control in which the lane goes first tells the first from the third, since it cannot lose there.
A lane that the plan calls a `stranger` may be served or denied access, and is not idle for being denied.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from gauntlet.judge import races
from gauntlet.judge.checks.base import Check
from gauntlet.judge.evidence import Case, Evidence
from gauntlet.judge.forcing.solos import schedule_led_by
from gauntlet.judge.standing import CONFLICTS, acting_calls, demands_the_refusal
from gauntlet.plan.experiments import Control
from gauntlet.plan.freshness import starts_fresh
from gauntlet.plan.program import Race, Turn
from gauntlet.trace.model import Exchange, Round
from gauntlet.trace.served import is_served

# What a racer gets for coming second, and what it gets for a method or a body that the route never takes.
_LOST, _MALFORMED = (*CONFLICTS, 429), (405, 415)
# A 401 is not among them, since it says that the credentials are bad.
_DENIED = (403, 404)
_MEND = "Mend the request or its user's credentials; or if it must be refused, give it an id and assert that status"


@dataclass(frozen=True, slots=True)
class IdleLane:
    race: Race
    # The first racer of the lanes that are written alike, and its last refusal, with the raced round that has it.
    leader: Turn
    refusal: Exchange
    evidence: Evidence
    # How many racers of its race were, or may have been, served.
    active_racers: int

    @property
    def in_words(self) -> str:
        inside = " with an error in the body" if self.refusal.result.startswith("2") else ""
        return f"{self.refusal.label} always gets {self.refusal.result}{inside}"


@dataclass(slots=True)
class LaneReview:
    # Why the execution cannot hold.
    gap: str | None = None
    wanted: list[Control] = field(default_factory=list)


def idle_lanes(case: Case) -> Iterator[IdleLane]:
    """A race in which nobody was served is left to the rules for each round."""
    for race in (race for race in case.program.races if len(race.leaders) > 1):
        acting = {call.place for call in acting_calls(race)}
        sent = [one for run in case.trace.judged_rounds() for one in races.racing(race, run) if one.place in acting]
        leader_of = {turn.lane: race.leader_of(turn) for turn in race.first_turns}
        # One that has no answer may have been served.
        active = {leader_of[one.lane] for one in sent if one.response is None or is_served(one, case.aborts)}
        refusals = {
            leader_of[one.lane]: (one, evidence)
            for evidence in (case.rounds if 0 < len(active) < len(race.leaders) else ())
            for one in races.racing(race, evidence.round)
            if one.place in acting and leader_of[one.lane] not in active
        }
        count = sum(leader_of[turn.lane] in active for turn in race.first_turns)
        for leader, (refusal, evidence) in refusals.items():
            own = (one for one in sent if leader_of[one.lane] == leader)
            if not (race.lanes[leader.lane].is_a_stranger and all(map(_is_denied, own))):
                yield IdleLane(race, leader, refusal, evidence, count)


def _is_denied(refusal: Exchange) -> bool:
    """A page or GraphQL may deny access with a redirect, or with an error in the body."""
    return refusal.response is not None and (refusal.response.status in _DENIED or refusal.response.status < 400)


def review_lanes(case: Case, checks: Sequence[Check[Any]]) -> LaneReview:
    """For an execution that would otherwise hold. It warns of an idle lane beside which others still raced."""
    review = LaneReview()
    for lane in idle_lanes(case):
        if demands_the_refusal(lane.refusal, lane.evidence, checks) or _has_a_say(lane, case):
            continue
        status = lane.refusal.response and lane.refusal.response.status
        if has_led := any(_is_led_by(lane, control, case) for control in case.trace.controls):
            said = f"{lane.in_words}, even when it goes first and alone"
        else:
            said = lane.in_words
        if has_led or status in _MALFORMED:
            if lane.active_racers > 1:
                case.warn(f"{said}, so only the other lanes raced. {_MEND}.")
            else:
                review.gap = review.gap or f"{said}, so {lane.race.label} tested nothing. {_MEND}"
        elif status not in _LOST:
            case.warn(f"{said}. Nothing shows whether it only lost the race, or would never be served.")
            review.wanted += _control_led_by(lane, case)
    return review


def _control_led_by(lane: IdleLane, case: Case) -> list[Control]:
    program = case.program
    if program.stresses or program.interleave or not starts_fresh(program.plan):
        return []
    schedule = schedule_led_by(lane.leader, program)
    return [] if any(control.schedule == schedule for control in case.trace.controls) else [Control(schedule)]


def _is_led_by(lane: IdleLane, control: Round, case: Case) -> bool:
    """A control in which nobody was served may have found its state used up, and so shows nothing."""
    sent = sorted(races.racing(lane.race, control), key=lambda one: one.sent_ns)
    own = {turn.lane for turn in lane.race.first_turns if lane.race.leader_of(turn) == lane.leader}
    acting = {call.place for call in acting_calls(lane.race)}
    ahead = list(itertools.takewhile(lambda one: one.lane in own, sent))
    went_first = any(one.place == lane.refusal.place for one in ahead)
    return went_first and any(one.place in acting and is_served(one, case.aborts) for one in sent)


def _has_a_say(lane: IdleLane, case: Case) -> bool:
    """Tells whether the order decides its own refusal or a lone rival's answer, which shows that the two meet.

    An empty code gets 404 before a sign-up and 403 after it, and a right PIN is refused after wrong ones.
    """
    statuses: dict[Turn, set[int]] = {}
    for one in (one for run in case.trace.judged_rounds() for one in races.racing(lane.race, run)):
        is_own = one.lane == lane.refusal.lane
        # Load alone can bring a 429 or a 5xx. A lane that could never win is still told that it came second.
        ignored = _LOST if is_own else (429,)
        is_telling = is_own or lane.active_racers == 1
        if is_telling and one.response and one.response.status < 500 and one.response.status not in ignored:
            statuses.setdefault(one.turn, set()).add(one.response.status)
    return any(len(seen) > 1 for seen in statuses.values())
