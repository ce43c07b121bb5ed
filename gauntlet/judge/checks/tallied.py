"""A check that takes answers one at a time.

It has three parts: `observe` adds an answer to a tally, `merge` joins two tallies, and `rule` reads one. An ordinary
round is observed here, from the trace. A stress block keeps too little for that, so each of its shards observes as
the answers arrive, and the trace has their merged tally. An assertion that a finding adds later has no such tally:
it observes the exchanges that were kept, and the rest count as unknown. All three end in the same `rule`.
"""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

from gauntlet.judge.checks.base import A, Check, Opinion
from gauntlet.judge.evidence import UNSAMPLED, Case, Evidence
from gauntlet.judge.observation import Observation
from gauntlet.judge.verdicts import Ruling, undecided
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.program import Place, calls_of
from gauntlet.plan.templates import Unrenderable
from gauntlet.trace.load import Counts, Load, Tally
from gauntlet.trace.model import Exchange, Halt

# For each assertion, so that one which always breaks cannot crowd out another's only violation.
_MOST_KEPT_VIOLATIONS = 10
# How many requests a step that was stopped might have gone on to send.
_ANY_NUMBER = 10**12


class TalliedCheck(Check[A]):
    # True if one answer can break it, whatever the others and the round's last variables were.
    judges_each: ClassVar[bool] = True
    # False if what it observes cannot be stored, so that it needs a stress block's counts or all of its exchanges.
    observes_in_shards: ClassVar[bool] = True
    # Whether `observe` reads the observation's scope.
    templated = False

    @abstractmethod
    def observe(self, tally: Tally, answer: Observation) -> bool:
        """True if the exchange is worth keeping. It may raise Undecidable, but only before it changes the tally."""

    def merge(self, tally: Tally, other: Tally) -> None:
        tally.add(other)

    @abstractmethod
    def rule(self, tally: Tally, evidence: Evidence) -> Ruling:
        """It may raise Undecidable. `held` is withdrawn if any exchange was unknown."""

    def reads_statuses_only(self, place: Place) -> bool:
        """Then a stress block's counts decide it, at no cost for each request."""
        return False

    def reads_content(self, place: Place, answers: list[Observation], evidence: Evidence) -> bool:
        """Whether it looks at the bodies or headers of those of the answers that are at that place."""
        return True

    def take(self, tally: Tally, answer: Observation) -> bool:
        """`observe`, for an answer that may turn out to be unknown."""
        try:
            return self.observe(tally, answer)
        except (Undecidable, Unrenderable) as doubt:
            tally.miss(doubt, answer.times, doubt.lacked)
            return tally.unknown == 1

    @staticmethod
    def note(tally: Tally, holds: bool, expected: Any, actual: Any, times: int = 1) -> bool:
        """For `observe`: counts one answer as sound or broken, and says whether it is worth keeping."""
        if tally.example is None or not (holds or tally.broken):
            tally.example = [expected, actual]
        if holds:
            return False
        tally.broken += times
        return tally.broken <= _MOST_KEPT_VIOLATIONS

    def counts(self, evidence: Evidence) -> Counts:
        """For an assertion about one step: how that step was answered."""
        (place,) = self.claim.places.values()
        return evidence.counts(place)

    def judge(self, case: Case) -> Opinion:
        last_step = self.program.last_step_read(self.claim)
        return Opinion([self._judge_round(evidence, last_step) for evidence in case.rounds])

    def breaks_on(self, answers: list[Observation], evidence: Evidence) -> bool:
        return self._ruled_on(answers, evidence).verdict == "violated"

    def holds_on_the_content(self, place: Place, answers: list[Observation], evidence: Evidence) -> bool:
        return self._ruled_on(answers, evidence).verdict == "held" and self.reads_content(place, answers, evidence)

    def _ruled_on(self, answers: list[Observation], evidence: Evidence) -> Ruling:
        tally = Tally()
        for answer in answers:
            if self.templated and answer.exchange:
                answer = replace(answer, scope=evidence.variables.seen_from(answer.exchange))
            if any(place.covers(answer.call) for place in self.claim.places.values()):
                self.take(tally, answer)
        return self._ruled(tally, evidence)

    def _judge_round(self, evidence: Evidence, last_step: int) -> Ruling:
        halt = evidence.round.halt
        if halt and not self._can_break_despite(halt, evidence, last_step):
            return undecided(halt.message)
        tally, witness = Tally(), None
        skipped = (
            [name for name, place in self.claim.places.items() if evidence.was_skipped(place)]
            if evidence.case.has_conditions
            else []
        )
        if skipped and self.assertion.has_subject:
            return _passed_over(skipped[0])
        for name, place in self.claim.places.items():
            if name in skipped:
                continue
            if not evidence.requests(place):
                return undecided(halt.message if halt else f"the step {name} was never sent")
            witness = self._feed(tally, place, evidence)
            if halt and self._is_stopped(place, evidence):
                tally.miss(halt.message, 0 if self._all_were_sent(place, evidence) else _ANY_NUMBER)
        ruling = self._ruled(tally, evidence)
        if ruling.verdict == "inconclusive" and not halt and (step := self._lacked(ruling, skipped, evidence)):
            return _passed_over(step)
        return ruling._replace(exchange=witness) if self.judges_each and ruling.verdict != "inconclusive" else ruling

    def _lacked(self, ruling: Ruling, skipped: list[str], evidence: Evidence) -> str | None:
        """The skipped step for want of which, or of whose variables, it is undecided. Any other doubt stands."""
        if ruling.lacked in skipped:
            return ruling.lacked
        lacking = self.claim.variables - evidence.variables.at_the_end().keys()
        calls = [call for call, _ in calls_of(self.program.steps) if lacking.intersection(dict(call.extract))]
        are_skipped = calls and all(evidence.was_skipped(call.place) for call in calls)
        return calls[0].name if are_skipped and ruling.lacked in lacking else None

    def _feed(self, tally: Tally, place: Place, evidence: Evidence) -> Exchange | None:
        """Gives the exchange that the tally's example comes from, if it is known."""
        if (load := evidence.round.load_at(place)) is None:
            answers = evidence.observations(place, self.templated)
            if lost := evidence.requests(place) - len(answers):
                tally.miss(evidence.loss(place), lost)
        else:
            answers = self._under_load(tally, place, load, evidence)
        witness = None
        for answer in answers:
            example = tally.example
            self.take(tally, answer)
            witness = witness if tally.example is example else answer.exchange
        return witness

    def _under_load(self, tally: Tally, place: Place, load: Load, evidence: Evidence) -> list[Observation]:
        """Adds to the tally what the shards saw or lost, and gives what is left to observe."""
        counts = evidence.counts(place)
        if counts.unanswered:
            tally.miss(evidence.loss(place), counts.unanswered)
        if self.reads_statuses_only(place):
            return evidence.by_status(place)
        if self.claim.signature in load.tallies:
            self.merge(tally, load.tallies[self.claim.signature])
            return []
        # An iteration's own variables are not stored.
        answers = [] if self.templated else evidence.observations(place)
        if unkept := counts.statuses.total() - len(answers):
            tally.miss(UNSAMPLED, unkept)
        return answers

    def _ruled(self, tally: Tally, evidence: Evidence) -> Ruling:
        try:
            ruling = self.rule(tally, evidence)
        except (Undecidable, Unrenderable) as doubt:
            return undecided(tally.doubt, tally.lacked) if tally.doubt else undecided(doubt, doubt.lacked)
        return undecided(tally.doubt, tally.lacked) if tally.doubt and ruling.verdict == "held" else ruling

    @staticmethod
    def _is_stopped(place: Place, evidence: Evidence) -> bool:
        halt = evidence.round.halt
        return halt is not None and place.phase == "steps" and place.step_index >= halt.step_index

    def _all_were_sent(self, place: Place, evidence: Evidence) -> bool:
        race = evidence.race_at(place.step_index)
        return all(len(lane.calls) == 1 for lane in race.lanes) if race else not place.many

    def _can_break_despite(self, halt: Halt, evidence: Evidence, last_step: int) -> bool:
        """Whether what it reads of a round that was stopped can still show a violation."""
        stopped = [place for place in self.claim.places.values() if self._is_stopped(place, evidence)]
        if any(place.step_index > halt.step_index for place in stopped):
            return False
        if not self.judges_each and self.claim.variables and last_step >= halt.step_index:
            return False
        if not stopped or evidence.round.load_at(stopped[0]):
            return True
        # After an offset, a request may rely on one that was lost. Simultaneous ones cannot.
        bursts = (burst for burst in evidence.round.bursts if burst.step_index == halt.step_index)
        return halt.cause in ("no_response", "cut_short") and not any(burst.has_offsets for burst in bursts)


def _passed_over(step: str) -> Ruling:
    return Ruling("held", reason=f"{step} was skipped", passed_over=True)
