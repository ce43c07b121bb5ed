"""Whether a round is evidence at all, and whether one that is not may have hit the bug.

Assertions say what must not happen, so they are all true of a round in which nothing happened: every racer was
refused, or the token had expired. Such a round can be violated, but it cannot hold, unless the refusal is the very
thing that the plan asserts. To tell that, the refusal is swapped for a success, and an assertion must then break.

An execution may hold with one round in ten that is no evidence. That allowance is for rounds that never got to the
test. One that got there and then went wrong may be the one that hit, and nothing outweighs it.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gauntlet.judge import races
from gauntlet.judge.checks.base import Check
from gauntlet.judge.evidence import Evidence
from gauntlet.judge.observation import Observation
from gauntlet.plan.jsonvalue import canonical
from gauntlet.plan.program import Call, Let, Place, Program, Race, StressBlock, Wait
from gauntlet.plan.templates import Scope
from gauntlet.trace import credentials
from gauntlet.trace.model import Exchange
from gauntlet.trace.response import Response
from gauntlet.trace.served import failed_in_body, says_served

# Each says that the request never reached its handler.
_TURNED_AWAY = {
    401: "Check the users' credentials",
    429: "Raise the service's rate limit, or send less",
    307: "Use the path that it redirects to, or set follow_redirects",
    308: "Use the path that it redirects to, or set follow_redirects",
}
CONFLICTS = (409, 412, 423)
_ONLY_HUNG_UP = "no racer in {} was served, and nothing shows that those who hung up were. Add a lane that does not"
_GONE = (404, 410)
# Each refuses this user, or the request in this state. Any other failure would come from a service with no checks too.
_REFUSALS = (401, 402, 403, 451, *_GONE, *CONFLICTS)
_SUCCESS = re.compile(r"\b[23](?:\d\d|xx)\b", re.IGNORECASE)


class Standing:
    def __init__(self, program: Program, checks: Sequence[Check[Any]]) -> None:
        self._program, self._checks = program, checks
        self._steps = [Place("steps", each.step_index) for each in program.steps if not isinstance(each, Wait | Let)]
        self._blocks: list[Race | StressBlock] = [*program.races, *program.stresses]
        self._judged = list(dict.fromkeys(place for claim in program.claims for place in program.places_read(claim)))
        judged = [place for claim in program.claims for place in claim.places.values() if place.phase == "steps"]
        blocks = [block.step_index for block in (*self._blocks, *filter(None, [program.interleave]))]
        self._test_begins = min([*(place.step_index for place in judged), *blocks], default=1)

    def lack_of_evidence(self, evidence: Evidence, refusals_had_effects: bool = False) -> str | None:
        """Why the round cannot hold, whatever its assertions say."""
        halt = evidence.round.halt
        if halt and evidence.round.has_a_poll_that_ran_out:
            return halt.message
        if halt is None and (reason := self._turned_away(evidence)):
            return reason
        for block in self._blocks:
            if halt and halt.step_index <= block.step_index:
                continue
            if not refusals_had_effects and (reason := self._idle(block, evidence)):
                return reason
            if isinstance(block, Race) and races.failed_to_overlap(block, evidence.round):
                return "the race never had two lanes in flight together"
        return None if halt else self._absent_from_a_failure(evidence)

    def may_have_hit(self, evidence: Evidence, lacks_evidence: bool, is_undecided: bool) -> bool:
        """For a round that did not hold. `is_undecided` says that some check could not rule on it."""
        halt = evidence.round.halt
        if evidence.round.has_a_poll_that_ran_out:
            return True
        tested = [place for place in self._steps if place.step_index >= self._test_begins]
        answers = [each for place in tested for each in evidence.by_status(place)]
        statuses = {each.response.status for each in answers}
        if not halt and not is_undecided:
            # A 503 for all is a service that sheds load, and any other 5xx may be one that crashed in the race.
            return any(status >= 500 and status != 503 for status in statuses)
        if any(each.response.status >= 500 or each.response.cut or each.response.unread for each in answers):
            return True
        if halt is None:
            return not lacks_evidence and statuses.isdisjoint(_TURNED_AWAY)
        if halt.cause != "not_processed" and any(
            evidence.counts(place).errors.keys() - {"hung_up"} for place in tested
        ):
            return True
        first_block = min((block.step_index for block in self._blocks), default=halt.step_index)
        # Stopped for want of something that should have been there after the race.
        return any(
            (each.call.step_index == halt.step_index and each.response.status in _GONE)
            or (each.served and each.exchange is not None and None in (each.exchange.extracted or {}).values())
            for each in answers
            if each.call.step_index > first_block
        )

    def _idle(self, block: Race | StressBlock, evidence: Evidence) -> str | None:
        acting = acting_calls(block)
        if any(evidence.served(call.place) for call in acting):
            return None
        place = Place("steps", block.step_index)
        answers = evidence.by_status(place)
        if self._refusals_are_asserted([each for each in answers if each.call in acting], answers, evidence):
            return None
        if evidence.hung_up(place):
            return None if self._may_have_won(acting, answers, evidence) else _ONLY_HUNG_UP.format(block.label)
        counts = evidence.counts(place)
        inside = ", with an error in the body" if counts.refused_in_body.total() else ""
        sender = "racer" if isinstance(block, Race) else "request"
        is_compared = any(check.assertion.uses_controls for check in self._checks)
        mend = "read what a refusal changes after the race" if is_compared else "assert that status on this step"
        return (
            f"no {sender} in {block.label} was served ({counts.answers}{inside}), so it tested nothing. "
            f"Mend the request; or if all must be refused, {mend}"
        )

    def _may_have_won(self, acting: list[Call], answers: list[Observation], evidence: Evidence) -> bool:
        """A racer that hung up has no answer. A rival's conflict, another round or a control must vouch for it."""
        return (
            any(each.response.status in CONFLICTS for each in answers)
            or any(check.assertion.uses_controls for check in self._checks)
            or any(other.served(call.place) for other in evidence.case.rounds for call in acting)
        )

    def _turned_away(self, evidence: Evidence) -> str | None:
        """All requests were; or all at one place that an assertion reads, and all else of the same users."""
        if evidence.statuses.isdisjoint(_TURNED_AWAY):
            return None
        answers = [each for place in self._steps for each in evidence.by_status(place)]
        let_in = {each.user for each in answers if each.response.status not in _TURNED_AWAY}
        if not let_in:
            status = self._unexpected_of_all(answers, evidence)
            return _explain("every answer was", status) if status else None
        if evidence.round.number == 0:
            let_in.update(each.user for each in evidence.case.trace.setup.exchanges)
        for place in self._judged:
            read = [each for each in answers if place.covers(each.call)]
            if not read or any(each.user in let_in or self._is_named(each, evidence) for each in read):
                continue
            # Without the user's own credentials, a 401 is what the plan set out to get.
            if all(each.response.status != 401 or _credentials(each, own_only=True) for each in read):
                return _explain(f"every answer to {read[0].user} was", read[0].response.status)
        return None

    def _absent_from_a_failure(self, evidence: Evidence) -> str | None:
        """The answer to a malformed request lacks the secret too, however little the service guards it."""
        if not (any(map(_is_a_failure, evidence.statuses)) or evidence.has_a_refusal_in_a_body):
            return None
        answers = [each for place in self._steps for each in evidence.by_status(place)]
        for check in self._checks:
            for name, place in check.claim.places.items():
                read = [each for each in answers if place.covers(each.call)]
                if not read or not all(map(_has_failed, read)):
                    continue
                empty = Response(200, [], "{}", 2)
                rest = [each for each in answers if not place.covers(each.call)]
                emptied = [*rest, *(replace(each, response=empty, served=True) for each in read)]
                if check.holds_on_the_content(place, emptied, evidence) and not self._is_meant(read, answers, evidence):
                    return _lack_shows_nothing(name, read[0].response.status)
        return None

    def _is_meant(self, failed: list[Observation], answers: list[Observation], evidence: Evidence) -> bool:
        """Whether the plan expects these failures, or shows that the request is sound by having it served elsewhere."""
        sound = [_request_of(each) for each in answers if each.served and each.exchange]
        return any(
            (_is_a_failure(each.response.status) and self._is_named(each, evidence))
            or _requires_a_refusal(each.call)
            or (each.response.status < 500 and each.response.status not in _TURNED_AWAY and _request_of(each) in sound)
            for each in failed
        ) or self._refusals_are_asserted(failed, answers, evidence)

    def _unexpected_of_all(self, answers: list[Observation], evidence: Evidence) -> int | None:
        statuses = {each.response.status for each in answers}
        named = statuses & {status for check in self._checks for status in check.named_statuses(evidence)}
        if named - {401}:
            return None
        with_credentials = [each for each in answers if each.response.status == 401 and _credentials(each)]
        if named:
            # Naming 401 for an intruder does not make it expected for the owner too.
            return None if all(self._is_named(each, evidence) for each in with_credentials) else 401
        if statuses == {401} and not with_credentials and self._refusals_are_asserted(answers, answers, evidence):
            return None
        return max(statuses)

    def _is_named(self, answer: Observation, evidence: Evidence) -> bool:
        """By an assertion about its step, or by the step's `require`."""
        status, require = answer.response.status, answer.call.require
        if require and status in evidence.statuses_in(require):
            return True
        return any(_reads(check, answer.call) and status in check.named_statuses(evidence) for check in self._checks)

    def _refusals_are_asserted(
        self, refused: list[Observation], answers: list[Observation], evidence: Evidence
    ) -> bool:
        """`answers` has all that the steps of those refusals got."""
        for one in {(each.call.place, each.response.status): each for each in refused}.values():
            if one.response.status >= 500 and not self._is_named(one, evidence):
                return False
            rest = [replace(one, times=one.times - 1) if each is one else each for each in answers]
            rest = [each for each in rest if each.times]
            # An assertion that also reads a later step breaks on the swap for that reason alone.
            if not any(
                _reads(check, one.call)
                and self._program.last_step_read(check.claim) <= max(each.call.step_index for each in answers)
                and all(check.breaks_on([*rest, _as_served(one, status)], evidence) for status in _successes(check))
                for check in self._checks
            ):
                return False
        return bool(refused)


def acting_calls(block: Race | StressBlock) -> list[Call]:
    """The requests that do a block's work: in each lane, its writes from the barrier on, or else its reads."""
    lanes = [lane.calls[lane.barrier_at :] for lane in block.lanes] if isinstance(block, Race) else [block.calls]
    return [call for calls in lanes for call in [each for each in calls if not each.request.only_reads] or calls]


def demands_the_refusal(refusal: Exchange, evidence: Evidence, checks: Sequence[Check[Any]]) -> bool:
    """Whether the plan says that this racer in particular must be refused, where a rival was served.

    An assertion must break if the racer is served. That is also so of one that allows any single winner, so it must
    name the status as well, or still break if the rivals get the refusal in their turn.
    """
    answers = evidence.observations(Place("steps", refusal.step_index))
    own = [each for each in answers if each.call.place == refusal.place]
    if not own:
        return False
    call, response = own[0].call, own[0].response
    if call.require and min(evidence.statuses_in(call.require), default=0) >= 300:
        return True
    rest = [each for each in answers if each is not own[0]]
    turned = [replace(each, response=response, served=False) if each.served else each for each in rest]

    def breaks(check: Check[Any], others: list[Observation]) -> bool:
        return all(check.breaks_on([*others, _as_served(own[0], status)], evidence) for status in _successes(check))

    return any(
        _reads(check, call)
        and evidence.case.program.last_step_read(check.claim) <= refusal.step_index
        and breaks(check, rest)
        and ((response.status >= 300 and response.status in check.named_statuses(evidence)) or breaks(check, turned))
        for check in checks
    )


def _is_a_failure(status: int) -> bool:
    return not says_served(status) and status not in _REFUSALS


def _has_failed(answer: Observation) -> bool:
    return _is_a_failure(answer.response.status) or (answer.exchange is not None and failed_in_body(answer.exchange))


def _lack_shows_nothing(step: str, status: int) -> str:
    if says_served(status):
        return (
            f"{step} got an error that says the request was not run, so what its answer lacks shows nothing. "
            "Mend the request; or if that error is right, assert it"
        )
    return (
        f"{step} got {status}, which is no refusal of access, so what its answer lacks shows nothing. "
        f"{_TURNED_AWAY.get(status, 'Mend the request')}; or if {status} is right, assert that status"
    )


def _requires_a_refusal(call: Call) -> bool:
    return call.require is not None and not call.require.templated and not call.require.test(200, Scope())


def _request_of(answer: Observation) -> tuple[str, str, Any] | None:
    return (sent.method, sent.path, sent.request_body) if (sent := answer.exchange) else None


def _explain(who: str, status: int) -> str:
    mend = f"{_TURNED_AWAY[status]}; or if {status} is right, name it in an assertion"
    return f"{who} {status}, so nothing was tested. {mend}"


def _reads(check: Check[Any], call: Call) -> bool:
    return any(place.covers(call) for place in check.claim.places.values())


def _successes(check: Check[Any]) -> set[int]:
    """The statuses that success would have: those that the assertion mentions, since it may allow 201 and not 200."""
    written = canonical(check.assertion.model_dump(exclude={"name"}, exclude_unset=True))
    mentioned = {int(each.lower().replace("xx", "00")) for each in _SUCCESS.findall(written)}
    return mentioned.difference(_TURNED_AWAY) or {200}


def _as_served(answer: Observation, status: int) -> Observation:
    response = Response(status, answer.response.headers, "{}", 2)
    return replace(answer, response=response, served=True, times=1)


def _credentials(answer: Observation, own_only: bool = False) -> bool:
    """Whether the request bore its user's credentials; or, unless `own_only`, some that its step wrote."""
    if (exchange := answer.exchange) is None:
        return True
    written = answer.call.request.header_names
    for name, value in exchange.request_headers:
        if name.lower() in written:
            if not own_only and credentials.is_secret_name(name):
                return True
        elif name.lower() not in credentials.HARMLESS_HEADERS and (name, value) != ("X-User", exchange.user):
            return True
    return not own_only and credentials.in_text(exchange.path, lambda _: "") != exchange.path
